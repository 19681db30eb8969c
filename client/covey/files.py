"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from covey_core.base.arrays import Array
from covey_core.report.csv_files import FORMULA


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file to write, which takes the place of `path` once the block ends without an error.

    It is readable by its owner only. With `durable`, its content is on the disk before it takes that place.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a file by this text, in UTF-8."""
    with replacing(path) as file:
        file.write(text.encode())


def write_csv(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Write a frame as CSV that is safe to open in a spreadsheet.

    A spreadsheet would run a text that starts like a formula, so such a text gets a leading apostrophe.
    """

    def as_text(cells: pl.Expr) -> pl.Expr:
        formula = cells.str.contains(FORMULA) & cells.cast(pl.Float64, strict=False).is_null()
        return pl.when(formula).then("'" + cells).otherwise(cells)

    text_columns = frame.select(pl.col(pl.String)).columns
    frame = frame.with_columns(as_text(pl.col(name)).alias(name) for name in text_columns)
    frame = frame.rename(lambda name: f"'{name}" if re.match(FORMULA, name) else name)
    frame.write_csv(file)


def with_ids(frame: pl.DataFrame, ids: pl.Series | None) -> pl.DataFrame:
    """The frame with any ids put in as its first column. If their name is taken, it gets "_id" at its end."""
    if ids is None:
        return frame
    name = f"{ids.name}_id" if ids.name in frame.columns else ids.name
    return frame.insert_column(0, ids.alias(name))


def write_labels(path: Path, labels: Array, ids: pl.Series | None) -> None:
    """Replace a file by a CSV of each row's cluster, after its id if there are any."""
    with replacing(path) as file:
        write_csv(with_ids(pl.DataFrame({"cluster": labels}), ids), file)
