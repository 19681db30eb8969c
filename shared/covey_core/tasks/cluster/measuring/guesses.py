"""What a column's distribution in each cluster is likely to be, before any cluster has been asked about it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import RANKS
from covey_core.disclosure.values import PossibleValues

# A cluster's distribution is taken to be the overall one with its log odds shifted, and stretched.
_SHIFTS = np.linspace(-8, 8, 65)
_USUAL_SHIFT = 1.2  # Arbitrary: the spread of clusters' shifts in a column. It is about 0.7 standard deviations.
_CENTER_MISFIT = 0.08  # Fitted: benchmarks/studies.py. How far a centre is from the guess's mean, in deviations.
_LEAST_WITHIN = 0.15  # Arbitrary: a cluster's variance is guessed to be at least this share of all rows'.
_KNOT_EVERY = 2  # Of the overall quantiles. Arbitrary: more knots follow the shape more closely, and take longer.
_PADDING = 0.1  # Arbitrary: of the shape's range. The outer knots lie so far beyond it.
_RAREST = 1e-3  # Arbitrary: ranks are kept this far from 0 and 1, where their log odds are infinite.


def log_odds(ranks: Floats) -> Floats:
    inside = ranks.clip(_RAREST, 1 - _RAREST)
    odds: Floats = inside / (1 - inside)
    return np.log(odds)


@dataclass(frozen=True, repr=False)
class Guess:
    """The share of each cluster's values that lies below each knot."""

    knots: Floats
    below: Floats  # (clusters, knots)
    shift_errors: Floats  # Per cluster: how far off its log odds may be.

    @classmethod
    def of(
        cls, possible: PossibleValues, quantiles: Floats, centers: Floats, center_errors: Floats, sizes: Floats
    ) -> Self:
        """The guess from the column's quantiles over all rows, and from the clusters' centres, which may be NaN."""
        knots, overall = _overall(possible, quantiles, centers)
        middles = (knots[1:] + knots[:-1]) / 2
        mean = (np.diff(overall) * middles).sum()
        variance = max((np.diff(overall) * (middles - mean) ** 2).sum(), possible.hair**2)

        known = np.isfinite(centers) & np.isfinite(center_errors)
        weights = np.where(known, sizes, 1e-9)
        offsets = np.where(known, centers, mean)
        offsets = offsets - np.average(offsets, weights=weights) if known.all() else offsets - mean
        offset_variances = np.where(known, center_errors**2 + _CENTER_MISFIT**2 * variance, np.inf)
        between = np.average((offsets**2 - offset_variances).clip(0), weights=weights)
        stretch = max(1 - between / variance, _LEAST_WITHIN) ** -0.5

        means = (np.diff(_shifted(overall, _SHIFTS, stretch)) * middles).sum(axis=1)
        misfits = (means - mean - offsets[:, None]) ** 2 / offset_variances[:, None]
        log_chances = -misfits / 2 - 3 * np.log1p((_SHIFTS / _USUAL_SHIFT) ** 2 / 5)  # Student's t, for far clusters.
        chances = np.exp(log_chances - log_chances.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        shifts = (chances * _SHIFTS).sum(axis=1)
        errors = np.sqrt((chances * (_SHIFTS - shifts[:, None]) ** 2).sum(axis=1))
        return cls(knots, _shifted(overall, shifts, stretch), stretch * errors)

    def below_at(self, values: Floats) -> Floats:
        """The shares below each cluster's own values."""
        return np.array([np.interp(own, self.knots, below) for own, below in zip(values, self.below, strict=True)])


def _overall(possible: PossibleValues, quantiles: Floats, centers: Floats) -> tuple[Floats, Floats]:
    """Knots between possible values that span the rows and the centres, and the share of all rows below each."""
    inside = np.concatenate([quantiles[::_KNOT_EVERY], possible.shared, centers[np.isfinite(centers)]])
    beyond = _PADDING * np.ptp(inside)  # The shape may end too soon.
    inside = np.append(inside, [inside.min() - beyond, inside.max() + beyond])
    if bounds := possible.encoding.features[possible.feature].bounds:
        inside = inside.clip(*bounds)
    knots = np.unique(possible.cuts_around(inside))
    if len(knots) == 1:
        knots = knots + possible.hair * np.array([-1, 1])
    below = np.interp(knots, quantiles, RANKS)
    below[[0, -1]] = 0, 1
    return knots, below


def _shifted(overall: Floats, shifts: Floats, stretch: float) -> Floats:
    below: Floats = 1 / (1 + np.exp(-stretch * (log_odds(overall) - shifts[:, None])))
    below[:, [0, -1]] = 0, 1
    return below
