"""Sums that describe columns with little noise.

Few of a row's values lie in their columns' tails. So clipping all that the row adds to one length takes far less
noise than allowing for the worst in every column.
"""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from covey_core.base.arrays import Groups, Integers
from covey_core.base.documents import require
from covey_core.base.limits import MAX_FEATURES
from covey_core.kernels.cpu import summaries
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.fields import Reals, Whole
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .bands import MAX_CUTS
from .base import Statistic


class Decimals(Statistic):
    """A histogram of each column by the decimals in the data's units: 0 to 3, more, the value 0, and missing."""

    words = "counts of values by their number of decimals"
    permission = "values"
    kind: Literal["decimals"] = "decimals"
    columns: Whole
    transforms: Whole  # What to undo first: PLAIN, LOG or LOG1P.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.columns) == len(self.transforms), "arrays differ in length")
        known = np.isin(self.transforms, [summaries.PLAIN, summaries.LOG, summaries.LOG1P])
        require(known.all(), "a transform is unknown")
        return self

    @property
    def reads(self) -> Reads:
        return Reads.of(self.columns)

    @property
    def width(self) -> int:
        return len(self.columns) * summaries.DECIMAL_CLASSES

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to one bin of each column."""
        return len(self.columns)

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=len(self.columns) + int(np.count_nonzero(self.transforms)))

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        summaries.add_decimals(rows.take(self.columns), groups, self.transforms, sums)


class _ClippedTogether(Statistic):
    """A statistic to which a row adds a vector no longer than UNIT, over all columns together."""

    columns: Whole

    @model_validator(mode="after")
    def _cannot_overflow(self) -> Self:
        require(len(self.columns) <= MAX_FEATURES, "too many columns")
        return self

    @property
    def reads(self) -> Reads:
        return Reads.of(self.columns)

    @property
    def l2_sensitivity_squared(self) -> int:
        """The kernel clips all that a row adds, in integers, to a length of at most UNIT."""
        return UNIT**2

    @property
    def largest_entry(self) -> int:
        return UNIT


class WeightedBands(_ClippedTogether):
    """A histogram of each column between its own cuts, in which a value counts with its band's weight.

    A value's band is the number of cuts that it reaches, and the last band is for missing values.
    """

    words = "weighted counts of values between cut points"
    permission = "values"
    kind: Literal["weighted_bands"] = "weighted_bands"
    cuts: Reals  # The same number for each column, one column after another.
    weights: Whole  # Likewise, with two more for each column.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_cuts, left_over = divmod(len(self.cuts), len(self.columns))
        require(not left_over and n_cuts <= MAX_CUTS, "the cuts do not fit the columns")
        require(len(self.weights) == len(self.columns) * (n_cuts + 2), "the weights do not fit the cuts")
        require(abs(self.weights).max() <= UNIT, "a weight is too large")
        return self

    @property
    def width(self) -> int:
        return len(self.weights)

    def work(self, n_groups: int) -> Work:
        return Work(vector_steps=len(self.cuts), lane_steps=2 * len(self.columns))

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        cuts = self.cuts.reshape(len(self.columns), -1)
        weights = self.weights.reshape(len(self.columns), -1)
        summaries.add_weighted_bands(rows.take(self.columns), groups, cuts, weights, sums)


class JointMoments(_ClippedTogether):
    """Sums for each column's mean and variance, as corrections to a guess of them.

    With z = (value − middle) × scale for a value clipped to [low, high], a group has the weighted sums of z, and then
    those of z² − 1. All are multiplied by UNIT, and a missing value adds 0. Each column may be summed in two layers,
    each with its own bounds and weights.
    """

    words = "clipped sums for means and variances"
    permission = "values"
    kind: Literal["joint_moments"] = "joint_moments"
    middle: Reals
    scale: Reals
    low: Reals  # This and the rest have one layer's columns after another's.
    high: Reals
    first_weights: Reals
    second_weights: Reals

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_columns = len(self.columns)
        require(len(self.middle) == len(self.scale) == n_columns, "arrays differ in length")
        require(all(len(array) == len(self.low) for array in self._layers), "arrays differ in length")
        require(len(self.low) in (n_columns, 2 * n_columns), "needs one layer or two")
        return self

    @property
    def _layers(self) -> list[Reals]:
        return [self.low, self.high, self.first_weights, self.second_weights]

    @property
    def width(self) -> int:
        return 2 * len(self.low)

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=self.width)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        layers = np.reshape(self._layers, (4, -1, len(self.columns)))
        summaries.add_joint_moments(rows.take(self.columns), groups, self.middle, self.scale, layers, sums)
