"""Fetch named columns from any kind of source."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey_core.errors import DataError

from . import office_files, parquet
from .columns import BATCH_VALUES, Cells, Wanted, positions
from .dataset import Dataset
from .text_files import from_text

Source = Any  # A path, a `Dataset` or a TOML file that holds one, or a pandas or polars frame.


@dataclass(frozen=True)
class Opened:
    name: str  # For messages.
    dataset: Dataset
    frame: Any = None

    def fetch(self, wanted: Wanted) -> Iterator[Cells]:
        try:
            yield from self._batches(wanted)
        except OSError as error:
            raise DataError(f"cannot read {error.filename or self.name}: {error.strerror or error}") from None

    def _batches(self, wanted: Wanted) -> Iterator[Cells]:
        dataset, path = self.dataset, self.dataset.path
        if dataset.url and dataset.query:
            from .databases import from_query

            return from_query(dataset.url, dataset.query, wanted)
        if path is None:
            return _from_frame(self.frame, wanted)
        if path.suffix.lower() in parquet.SUFFIXES or path.is_dir():
            return (partition.read(wanted) for partition in parquet.partitions(path, len(wanted.names)))
        if path.suffix.lower() in office_files.WORKBOOKS:
            return office_files.from_workbook(path, dataset, wanted)
        if path.suffix.lower() in office_files.STATISTICS:
            return office_files.from_statistics(path, wanted)
        return from_text(path, dataset, wanted)


def open_source(source: Source, *, person: str | None = None, id_column: str | None = None) -> Opened:
    frame = None
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        source = Dataset.from_file(path) if path.suffix.lower() == ".toml" else Dataset(path=path)
    elif hasattr(source, "columns") and (isinstance(source, pl.DataFrame) or hasattr(source, "iloc")):
        source, frame = Dataset(), source
    if not isinstance(source, Dataset) or not (source.path or source.url or frame is not None):
        raise DataError(f"columns match by name, so give a path or a data frame, not a {type(source).__name__}")
    columns = {"person": person or source.person, "id": id_column or source.id}
    dataset = Dataset.parse(dict(source) | columns, "the data set", DataError)
    return Opened(str(dataset.path or ("the query" if dataset.url else "the data frame")), dataset, frame)


def _from_frame(frame: Any, wanted: Wanted) -> Iterator[Cells]:
    found = positions("the data frame", [str(name) for name in frame.columns], wanted)
    is_polars, step = isinstance(frame, pl.DataFrame), max(1, BATCH_VALUES // len(found))
    columns = {
        name: frame.to_series(at) if is_polars else _from_pandas(frame.iloc[:, at]) for name, at in found.items()
    }
    for start in range(0, len(frame), step):
        places = range(start + 1, min(start + step, len(frame)) + 1)
        yield Cells({name: column.slice(start, step) for name, column in columns.items()}, places)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(dtype=f"f{max(4, column.dtype.itemsize)}", na_value=np.nan), nan_to_null=True)
    if column.dtype.kind in "iub" and not column.hasnans:
        return pl.Series(column.to_numpy())
    return pl.Series(
        [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)], dtype=pl.String
    )
