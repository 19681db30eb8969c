"""Open any kind of source, so that a study can read it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey_core.base.errors import DataError

from . import formats, frames
from .cells import Cells
from .dataset import Dataset
from .forms import settle

Source = Any  # A path, a `Dataset` or a TOML file that holds one, or a pandas or polars frame.


@dataclass(frozen=True)
class Opened:
    """A source whose form is settled."""

    name: str  # For messages.
    dataset: Dataset
    frame: frames.Frame | None = None

    def fetch(self) -> Iterator[Cells]:
        """The source's rows, a batch at a time."""
        return formats.fetch(self.dataset, self.frame)


def open_source(
    source: Source, *, person: str | None = None, id_column: str | None = None, known_names: Collection[str] = ()
) -> Opened:
    """Open a source, and settle its form. A data set that is settled already is taken as it is, and no file is touched.

    See `settle` for `known_names`.
    """
    frame = None
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        source = Dataset.from_file(path) if path.suffix.lower() == ".toml" else Dataset(path=path)
    elif frames.is_frame(source):
        frame = frames.Frame.of(source)
        source = Dataset()
    if not isinstance(source, Dataset) or not (source.path or source.url or frame is not None):
        raise DataError(f"columns match by name, so give a path or a data frame, not a {type(source).__name__}")

    keys = {name: getattr(source, name) for name in Dataset.model_fields}
    if person:
        keys |= {"person": person, "one_row_per_person": False}
    if id_column:
        keys["id"] = id_column
    dataset = Dataset.parse(keys, "the data set", DataError)
    if not dataset.settled:
        dataset = settle(dataset, frame=frame, known_names=known_names)
    return Opened(dataset.source_name, dataset, frame)
