"""pandas and polars frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from covey_core.base.errors import DataError

from .cells import Cells, column_of, is_usable, text_of
from .form import Form
from .headers import draft_form
from .limits import rows_per_batch


def is_frame(source: object) -> bool:
    """Whether it is a polars or a pandas frame. pandas need not be installed."""
    return isinstance(source, pl.DataFrame) or (hasattr(source, "columns") and hasattr(source, "iloc"))


@dataclass(frozen=True)
class Frame:
    """A frame's columns. Unlike a polars frame, it may have two of one name."""

    names: list[str]
    columns: list[pl.Series]

    @classmethod
    def of(cls, frame: Any) -> "Frame":
        """Take the columns of a polars or a pandas frame."""
        names = [str(name) for name in frame.columns]
        if not names:
            raise DataError("the data frame has no columns")
        if isinstance(frame, pl.DataFrame):
            return cls(names, frame.get_columns())
        return cls(names, [_from_pandas(frame.iloc[:, position]) for position in range(len(names))])

    def examine(self) -> tuple[Form, Iterator[Cells]]:
        """The frame's form, and its batches."""
        unusable = [position for position, column in enumerate(self.columns) if not is_usable(column.dtype)]
        return draft_form("the data frame", "frame", self.names, unusable), self.batches()

    def batches(self) -> Iterator[Cells]:
        """The frame's rows, a batch at a time."""
        n_rows = len(self.columns[0])
        step = rows_per_batch(len(self.columns))
        for start in range(0, n_rows, step):
            places = range(start + 1, min(start + step, n_rows) + 1)
            yield Cells([column_of(column.slice(start, step)) for column in self.columns], places)


def _from_pandas(column: Any) -> pl.Series:
    """A pandas column as a polars series. Numbers stay numbers, and all else becomes text."""
    if column.dtype.kind == "f":
        dtype = np.dtype(f"f{max(4, column.dtype.itemsize)}")  # At least a float32.
        return pl.Series(column.to_numpy(dtype=dtype, na_value=np.nan), nan_to_null=True)
    if column.dtype.kind in "iub" and not column.hasnans:
        return pl.Series(column.to_numpy())
    if column.dtype.kind in "iu":
        return pl.Series(column.to_numpy(dtype=object, na_value=None).tolist(), dtype=pl.Int128)
    texts = [None if gap else text_of(cell) for cell, gap in zip(column.tolist(), column.isna().tolist(), strict=True)]
    return pl.Series(texts, dtype=pl.String)
