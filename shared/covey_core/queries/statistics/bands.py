"""Sums of scores that follow from the band in which each value lies."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from covey_core.base.arrays import Groups, Integers
from covey_core.base.documents import require
from covey_core.kernels.cpu import bands
from covey_core.queries.fields import RealCube, Whole, WholeCube
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Statistic

MAX_CUTS = 64
MAX_SCORE = 1 << 12


class BandScores(Statistic):
    """For each column, the sum of a short vector of scores that depends only on the band that the value lies in.

    A value's band is the number of cuts that it reaches, and the last band is for missing values. With scores of 0
    and 1 this is a histogram with uneven bins. With scores of −1 and 1 it counts the values above a cut less those
    below, which tells a quantile's rank with far less noise than a histogram does.
    """

    words = "counts of values between cut points"
    permission = "values"
    kind: Literal["band_scores"] = "band_scores"
    columns: Whole
    cuts: RealCube  # (groups, columns, cuts). Groups past its end share the last, so one may serve all.
    scores: WholeCube  # (columns, cuts + 2, scores)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _, n_columns, n_cuts = self.cuts.shape
        require(n_columns == len(self.columns), "the cuts do not fit the columns")
        require(self.scores.shape[:2] == (n_columns, n_cuts + 2), "the scores do not fit the cuts")
        require(n_cuts <= MAX_CUTS and self.scores.shape[2] <= n_cuts + 2, "too many cuts or scores")
        require(0 < self.largest_entry <= MAX_SCORE, f"the largest score must be from 1 to {MAX_SCORE} in size")
        return self

    @property
    def reads(self) -> Reads:
        return Reads.of(self.columns)

    @property
    def width(self) -> int:
        return len(self.columns) * int(self.scores.shape[2])

    @property
    def l2_sensitivity_squared(self) -> int:
        """In each column a row adds one band's scores, which are no longer than that column's longest."""
        return self._longest_scores_squared

    @cached_property
    def _longest_scores_squared(self) -> int:
        return int((self.scores**2).sum(axis=2).max(axis=1).sum())

    @property
    def largest_entry(self) -> int:
        return int(abs(self.scores).max())

    def work(self, n_groups: int) -> Work:
        n_columns, n_bands, _ = self.scores.shape
        lane_steps = n_columns * (1 + n_bands // 2)  # A comparison takes far less than a miss of the cache.
        return Work(lane_steps=lane_steps, set_up_bytes=8 * n_groups * self.scores.size)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        counts = np.zeros((len(sums), *self.scores.shape[:2]), np.int64)
        bands.count_bands(rows.take(self.columns), groups, self.cuts, counts)
        sums += np.einsum("gcb,cbs->gcs", counts, self.scores).reshape(sums.shape)
