"""The rounds that measure numeric outcomes' means in each cluster."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawNumbers
from covey_core.disclosure.outcome_means import Clipping, OutcomeMeans
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.shapes import RANKS, ColumnShapes
from covey_core.fitting.profiles import profile
from covey_core.fitting.steps import Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.statistics import Moments

from .labelled import PROGRESS, STAGE, LabelledRows

# Arbitrary: the shares of the rows beyond three quantiles, each a fifth of the last. Further out a noisy shape is a guess.
_THINNING = 5
_TAIL_SHARES = 0.5, 0.1, 0.02
_GROWTHS = 1.01, 2.6  # Arbitrary: of the distance between those, from an exponential tail to a very skewed cost's.
_CLIPPED_PER_NOISE = 1.0  # Fitted: benchmarks/study_intervals.py. The rows beyond a bound, per unit of a sum's noise.
_RANKS_PER_DEVIATION = 0.4  # Derived: near the middle of normal values.


@dataclass(frozen=True)
class _Bounds:
    """Where one column's values are clipped. Arrays have the lower end, and then the upper."""

    ends: Floats
    excesses: Floats  # How far a value lies beyond an end, on average over all values.
    flat: bool  # Nearly all rows share a value, and nothing tells how far the others lie.

    @classmethod
    def of(cls, encoding: FeatureEncoding, shapes: ColumnShapes, feature: int, share_of_rows: float) -> Self:
        """Bounds that about this share of all rows lies beyond, at each end."""
        quantiles = shapes.quantiles[feature]
        middle, inner, outer = (np.interp([share, 1 - share], RANKS, quantiles) for share in _TAIL_SHARES)
        growth = (abs(outer - inner) / abs(inner - middle).clip(1e-300)).clip(*_GROWTHS)
        share = min(share_of_rows / max(shapes.present[feature], 0.01), _TAIL_SHARES[-1])
        n_lengths = math.log(_TAIL_SHARES[-1] / share, _THINNING)
        # A generalised Pareto tail, through those three quantiles.
        scale = (outer - inner) * growth / (growth - 1)
        ends = outer + scale * (growth**n_lengths - 1)
        index = np.log(growth) / math.log(_THINNING)
        excesses = share * abs(scale) * growth**n_lengths * index / (1 - index)
        flat = bool(ends[0] == ends[1])
        if declared := encoding.features[feature].bounds:
            ends = np.array(declared) if outer[0] == outer[1] else ends.clip(*declared)
            return cls(ends, np.minimum(excesses, share * abs(ends - declared)), flat=False)
        return cls(ends, excesses, flat)

    @property
    def middle(self) -> float:
        return float(self.ends.mean())

    @property
    def reach(self) -> float:
        return max(float(np.ptp(self.ends)) / 2, 1e-90)


@dataclass(frozen=True, repr=False)
class ClippedSums:
    """One column's noisy `Moments` in each cluster, in units of its bounds' reach."""

    bounds: _Bounds
    firsts: Floats
    seconds: Floats
    noise: float

    def means(self, column: RawNumbers) -> OutcomeMeans:
        """The means. The column tells how many values each cluster has."""
        presence = column.presence
        n_values = presence.recorded.clip(1)
        means = (self.firsts / n_values).clip(-1, 1)
        # The sampling error must not vanish where the noise has made a variance small.
        variances = ((self.seconds / n_values + 1) / 2 - means**2).clip(self.noise / n_values / 2, 1)
        errors = np.sqrt(self.noise**2 + (means * presence.recorded_noise) ** 2 + n_values * variances) / n_values
        reach = self.bounds.reach
        return OutcomeMeans(
            means=self.bounds.middle + reach * means,
            errors=reach * errors,
            n_values=presence.recorded,
            flat=np.full(len(means), self.bounds.flat),
            dominated=np.zeros(len(means), bool),
            count_noise=_RANKS_PER_DEVIATION * self.noise * reach / max(column.deviation, reach / 100),
            clipping=Clipping(self.bounds.ends, self.bounds.excesses * n_values.sum()),
        )


def measure_exact_means(
    encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers, rows: LabelledRows
) -> Steps[list[OutcomeMeans]]:
    """These features' means, screened if the study hides small groups."""
    only_these = replace(ranges, usable=np.isin(np.arange(len(ranges.usable)), features))
    groups = yield from profile(encoding, only_these, rows.grouping, rows.budget, 1.0, STAGE, PROGRESS)
    means = []
    for start in encoding.starts[features]:
        at = rows.group_of_cluster, start
        errors = np.sqrt(groups.variances[at] / groups.observed[at].clip(1))
        means.append(OutcomeMeans(groups.means[at], errors, groups.observed[at], groups.flat[at], groups.dominated[at]))
    return means


def measure_noisy_means(
    encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers, rows: LabelledRows
) -> Steps[list[ClippedSums]]:
    """These features' sums. The noise grows with the bounds, so those leave out about as much as it would blur."""
    n_clipped = _CLIPPED_PER_NOISE * rows.budget.noise(1.0, 2 * len(features))
    bounds = [_Bounds.of(encoding, ranges.shapes, feature, n_clipped / rows.n_rows) for feature in features.tolist()]
    moments = Moments(
        columns=encoding.in_table[features], middle=[one.middle for one in bounds], reach=[one.reach for one in bounds]
    )
    total = yield from rows.ask(moments, 1.0)
    _, firsts, seconds = total.values.reshape(rows.n_clusters, 3, -1).transpose(1, 2, 0) / UNIT
    return [ClippedSums(*own, total.noise / UNIT) for own in zip(bounds, firsts, seconds, strict=True)]
