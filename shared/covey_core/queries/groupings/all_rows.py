"""One group of all rows."""

from functools import cache
from typing import Literal

import numpy as np

from covey_core.base.arrays import Groups
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Grouping


@cache
def _zeros(size: int) -> Groups:
    """Zeros that all blocks share, so nothing may write to them."""
    return np.zeros(size, np.int32)


class AllRows(Grouping):
    """One group. A row is in it whatever its values."""

    words = "over all rows"
    permission = "counts"
    kind: Literal["all"] = "all"

    @property
    def reads(self) -> Reads:
        return Reads()

    @property
    def n_groups(self) -> int:
        return 1

    @property
    def work(self) -> Work:
        return Work()

    def assign(self, rows: Rows) -> Groups:
        """Group 0 for every row."""
        size = 1 << len(rows).bit_length()  # A power of two, so that few arrays are ever kept.
        return _zeros(size)[: len(rows)]
