"""One group of all rows."""

from functools import cache
from typing import Literal

import numpy as np

from covey_core.base.arrays import Groups
from covey_core.engine.table import Block
from covey_core.queries.work import Work

from .base import _Grouping


@cache
def _zeros(size: int) -> Groups:
    return np.zeros(size, np.int32)


class AllRows(_Grouping):
    words = "over all rows"
    kind: Literal["all"] = "all"

    @property
    def n_groups(self) -> int:
        return 1

    @property
    def work(self) -> Work:
        return Work()

    def assign(self, block: Block) -> Groups:
        return _zeros(1 << len(block).bit_length())[: len(block)]
