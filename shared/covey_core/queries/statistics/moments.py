"""Sums for each column's mean and variance."""

from typing import Literal, Self

from pydantic import model_validator

from covey_core.base.arrays import Groups, Integers
from covey_core.base.documents import require
from covey_core.kernels.cpu import columns
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.fields import Reals, Whole
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Statistic


class Moments(Statistic):
    """Sums for each column's mean and variance, of values that are clipped to middle ± reach.

    With u = (value − middle) / reach, a group has three sums for each column: the number of missing values, the sum
    of u, and the sum of 2u² − 1. All are multiplied by UNIT.
    """

    words = "sums for means and variances"
    permission = "values"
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
    def reads(self) -> Reads:
        return Reads.of(self.columns)

    @property
    def width(self) -> int:
        return 3 * len(self.columns)

    @property
    def l2_sensitivity_squared(self) -> int:
        """In each column a row adds u and 2u² − 1, whose squares add up to at most 2, or else 1 if it has no value."""
        return 2 * len(self.columns) * UNIT**2

    @property
    def largest_entry(self) -> int:
        return UNIT

    def work(self, n_groups: int) -> Work:
        # One row can make the kernel unpack the sums of every group once more.
        n_sums = n_groups * (len(self.columns) + 4)
        return Work(lane_steps=len(self.columns), vector_steps=columns.CHUNK + 4 * n_sums, set_up_bytes=8 * n_sums)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        columns.add_moments(rows.take(self.columns), groups, self.middle, self.reach, sums)
