"""A numeric column's distribution in a group of rows, as far as counts below cuts tell it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats

from .significance import Z

QUARTILES = np.array([0.25, 0.5, 0.75])
_UNRESOLVED_SHARE = 0.35  # Arbitrary: cuts aim to have 0.25 between them. With far more, a spike may lie there.
_JUST_INSIDE = 1e-6  # Of the way between two knots. A knot itself lies halfway between two possible values.


def rising(values: Floats) -> Floats:
    """The values, made not to fall along the last axis. Noise can make counts below cuts do so."""
    from_above = np.minimum.accumulate(values[..., ::-1], axis=-1)[..., ::-1]
    result: Floats = (np.maximum.accumulate(values, axis=-1) + from_above) / 2
    return result


@dataclass(frozen=True, repr=False)
class Distribution:
    """The share of a group's values below each knot. It rises from 0 to 1, and evenly between knots."""

    knots: Floats
    below: Floats
    errors: Floats  # The standard error of each share, apart from sampling.
    n_values: float
    cuts: Floats = field(default_factory=lambda: np.empty(0))  # Under noise, the knots that sites were asked about.

    @classmethod
    def of_counts(cls, knots: Floats, counts_below: Floats) -> Self:
        """The distribution with so many values below each knot, in any order. All are below the last."""
        order = np.lexsort((counts_below, knots))
        n_values = float(counts_below.max())
        below = rising(counts_below[order]).clip(0) / max(n_values, 1)
        return cls(knots[order], below, np.zeros(len(knots)), n_values)

    @classmethod
    def pooled(cls, parts: Sequence[Self], count_noise: float = 0.0) -> Self:
        """The distribution of several groups together. `count_noise` is that of their `n_values`."""
        # Exact counts are known together only at the knots that they all have.
        knots = reduce(np.union1d if count_noise else np.intersect1d, [part.knots for part in parts])
        n_values = max(sum(part.n_values for part in parts), 1)
        weights = np.array([[part.n_values / n_values] for part in parts])
        shares = np.array([np.interp(knots, part.knots, part.below) for part in parts])
        errors = np.array([np.interp(knots, part.knots, part.errors) for part in parts])
        below = (weights * shares).sum(axis=0)
        variances = (weights * errors) ** 2 + ((shares - below) * count_noise / n_values) ** 2
        return cls(knots, below, np.sqrt(variances.sum(axis=0)), n_values)

    def quantiles(self, ranks: Floats) -> Floats:
        return _crossings(self.knots, self.below, ranks)

    def brackets(self, ranks: Floats) -> tuple[Floats, Floats, Floats]:
        """The knots on either side of each quantile, and the share of the values between them."""
        after = np.searchsorted(self.below, ranks).clip(1, len(self.knots) - 1)
        return self.knots[after - 1], self.knots[after], self.below[after] - self.below[after - 1]

    def sampling_errors(self, ranks: Floats) -> Floats:
        """The standard errors of these ranks in a sample of this size."""
        return np.sqrt(ranks * (1 - ranks) / max(self.n_values, 1))

    def rank_errors(self, ranks: Floats) -> Floats:
        """The standard error of each quantile's rank, for all causes."""
        return np.hypot(np.interp(self.quantiles(ranks), self.knots, self.errors), self.sampling_errors(ranks))

    def median_interval(self) -> Floats:
        """The ends of the values whose rank could be a half, at 95%."""
        margins = Z * np.hypot(self.errors, 0.5 / math.sqrt(max(self.n_values, 1)))
        half = np.array([0.5])
        low = _crossings(self.knots, np.maximum.accumulate(self.below + margins), half)
        high = _crossings(self.knots, np.minimum.accumulate((self.below - margins)[::-1])[::-1], half)
        ends = np.append(low, high)
        if self.errors.any():
            return self._out_to(np.unique(self.cuts), ends, _UNRESOLVED_SHARE)
        return self._out_to(self.knots, ends, 0)

    def _out_to(self, cuts: Floats, ends: Floats, least_share: float) -> Floats:
        """An interval out to the next cuts, where more than this share of the values lies somewhere between two."""
        if len(cuts) < 2:
            return ends
        after = np.searchsorted(cuts, ends)
        inside = (after > 0) & (after < len(cuts))
        start, end = cuts[after.clip(1) - 1], cuts[after.clip(max=len(cuts) - 1)]
        shares = np.interp(end, self.knots, self.below) - np.interp(start, self.knots, self.below)
        inward = _JUST_INSIDE * (end - start)
        return np.where(inside & (shares > least_share), [start[0] + inward[0], end[1] - inward[1]], ends)


def _crossings(knots: Floats, curve: Floats, levels: Floats) -> Floats:
    """Where a curve that never falls first reaches each level; an outer knot if it does so outside them."""
    after = np.searchsorted(curve, levels).clip(1, len(knots) - 1)
    part = ((levels - curve[after - 1]) / (curve[after] - curve[after - 1]).clip(1e-300)).clip(0, 1)
    crossings: Floats = knots[after - 1] + part * (knots[after] - knots[after - 1])
    return crossings
