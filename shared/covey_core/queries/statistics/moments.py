"""Sums for each column's mean and variance."""

from typing import Literal, Self

from pydantic import model_validator

from covey_core.base.arrays import Groups, Integers
from covey_core.base.documents import require
from covey_core.engine.table import Block
from covey_core.kernels.cpu import columns
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.fields import Reals, Whole
from covey_core.queries.work import Work

from .base import _Quantised


class Moments(_Quantised):
    """Each column's mean and variance, with values clipped to middle ± reach."""

    words = "sums for means and variances"
    kind: Literal["moments"] = "moments"
    columns: Whole
    middle: Reals
    reach: Reals

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.columns) == len(self.middle) == len(self.reach), "arrays differ in length")
        require(self.reach.min() >= 1e-100, "a reach is too small")
        return self

    @property
    def width(self) -> int:
        return 3 * len(self.columns)

    @property
    def l2_sensitivity_squared(self) -> int:
        """u² + (2u² − 1)² is at most 2, and a missing value adds 1 instead."""
        return 2 * len(self.columns) * UNIT**2

    def work(self, n_groups: int) -> Work:
        """One row can make the kernel unpack the sums of every group once more."""
        n_cells = n_groups * (len(self.columns) + 4)
        return Work(lane_steps=len(self.columns), vector_steps=columns.CHUNK + 4 * n_cells, set_up_bytes=8 * n_cells)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_moments(block.take(self.columns), groups, self.middle, self.reach, sums)
