"""Sums of signs about cuts, which tell ranks with far less noise than histograms do.

The first sign is +1 above a column's middle cut and −1 below it. Each half has one more about its own middle cut, which
is 0 outside that half, and so on down to a depth. A row has one sign at each depth, so its scores have one length.
A missing value has a score of its own, at a right angle to these, and so costs next to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.disclosure.presence import ClusterSizes, Presence
from covey_core.queries.statistics import BandScores, Total

_LENGTH = 1024  # Arbitrary: of the heaviest column's scores. It leaves the lightest whole numbers enough digits.
# Fitted: benchmarks/studies.py. What a recorded value takes from the missing ones' score, as a share of that score.
# It lessens the noise in a count of missing values by its own size, and adds half its square to that of the signs.
_AGAINST_MISSING = 0.3


@cache
def sign_table(depth: int) -> Integers:
    """(bands, signs): each band's signs, the outermost first."""
    bands = np.arange(1 << depth)
    signs = []
    for level in range(depth):
        part, side = np.divmod(bands >> (depth - level - 1), 2)
        signs += [np.where(part == own, 2 * side - 1, 0) for own in range(1 << level)]
    return np.column_stack(signs)


@dataclass(frozen=True, repr=False)
class Reading:
    """One column's answer in one round."""

    sums: Floats  # (clusters, signs)
    noises: Floats  # Per sign.
    gaps: Floats  # Per cluster: the missing values, less `size_part` of all rows.
    gap_noise: float
    size_part: float

    def presence(self, sizes: ClusterSizes) -> Presence:
        return presence_of([self], sizes)


def sums_from_shares(readings: Sequence[Reading]) -> tuple[Floats, Floats]:
    """The mean signs as a linear function of the shares below the cuts: its slopes (signs, cuts), and its constant."""
    tables = [sign_table(len(reading.noises).bit_length()) for reading in readings]
    at_zero = np.concatenate([table[-1] for table in tables]).astype(np.float64)
    slopes = np.zeros((len(at_zero), len(at_zero)))
    start = 0
    for table in tables:
        own = slice(start, start + table.shape[1])
        slopes[own, own] = -np.diff(table, axis=0).T
        start = own.stop
    return slopes, at_zero


def presence_of(readings: Sequence[Reading], sizes: ClusterSizes) -> Presence:
    """What these rounds together say about a column's missing values."""
    precisions = np.array([reading.gap_noise**-2 for reading in readings])
    size_part = float(np.average([reading.size_part for reading in readings], weights=precisions))
    gaps = np.average([reading.gaps for reading in readings], axis=0, weights=precisions)
    return Presence(sizes, gaps + size_part * sizes.rows, float(precisions.sum() ** -0.5), size_part)


@dataclass(frozen=True)
class Signs:
    """The sizes of some columns' scores."""

    by_depth: Integers  # (columns, depths)
    missing: Integers  # Per column, as is the next.
    against_missing: Integers

    @classmethod
    def weighted(cls, column_weights: Floats, depth_weights: Floats) -> Self:
        """Scores that deal the budget out to the columns, and to each one's depths, in these proportions."""
        lengths = _LENGTH * np.sqrt(column_weights / column_weights.max())
        parts = np.sqrt((1 - _AGAINST_MISSING**2) * depth_weights / depth_weights.sum())
        sizes = np.outer(lengths, parts), lengths, _AGAINST_MISSING * lengths
        return cls(*(size.astype(np.int64).clip(1) for size in sizes))

    @property
    def depth(self) -> int:
        return int(self.by_depth.shape[1])

    @property
    def _by_sign(self) -> Integers:
        return np.repeat(self.by_depth, 1 << np.arange(self.depth), axis=1)

    def statistic(self, columns: Integers, cuts: Floats) -> BandScores:
        """`cuts` is (groups, columns, 2^depth − 1), and rises along its last axis."""
        n_bands = 1 << self.depth
        scores = np.zeros((len(columns), n_bands + 1, n_bands), np.int64)
        scores[:, :-1, :-1] = sign_table(self.depth) * self._by_sign[:, None]
        scores[:, :-1, -1] = -self.against_missing[:, None]
        scores[:, -1, -1] = self.missing
        return BandScores(columns=columns, cuts=cuts, scores=scores)

    def readings(self, total: Total) -> list[Reading]:
        """The answer to `statistic`, by column."""
        by_column = total.values.reshape(len(total.values), len(self.missing), -1).swapaxes(0, 1)
        spans = self.missing + self.against_missing
        return [
            Reading(sums[:, :-1] / sizes, total.noise / sizes, sums[:, -1] / span, total.noise / span, against / span)
            for sums, sizes, span, against in zip(by_column, self._by_sign, spans, self.against_missing, strict=True)
        ]
