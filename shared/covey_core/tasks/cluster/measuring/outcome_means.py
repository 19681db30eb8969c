"""The rounds that measure numeric outcomes' means in each cluster."""

from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawNumbers
from covey_core.disclosure.outcome_means import OutcomeMeans
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.shapes import RANKS
from covey_core.fitting.profiles import profile
from covey_core.fitting.steps import Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.statistics import Moments, Total

from .labelled import PROGRESS, STAGE, LabelledRows

_SEEN_TAIL = 0.02  # Arbitrary: a column's shape is trusted up to this share of its rows from each end.
# Fitted: benchmarks/study_intervals.py, as is the next. Values are clipped so many lengths of the tail beyond that.
_TAIL_LENGTHS = 2.5
_CLIPPED_SHARE = 0.003  # The share of all values that is taken to lie one more length beyond a bound.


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


class ClippedMeans:
    """Noisy means of values that are clipped far enough out to leave little bias, which intervals allow for."""

    def __init__(self, encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers) -> None:
        quantiles = ranges.shapes.quantiles[features]
        ranks = [_SEEN_TAIL, 5 * _SEEN_TAIL, 1 - 5 * _SEEN_TAIL, 1 - _SEEN_TAIL]
        outer_low, inner_low, inner_high, outer_high = quantiles[:, np.searchsorted(RANKS, np.subtract(ranks, 1e-9))].T
        # A tail's length is the distance over which it thins out fivefold.
        self._tails = np.array([inner_low - outer_low, outer_high - inner_high])
        low = np.minimum(outer_low - _TAIL_LENGTHS * self._tails[0], ranges.shapes.lowest_sure[features])
        high = np.maximum(outer_high + _TAIL_LENGTHS * self._tails[1], ranges.shapes.highest_sure[features])
        declared = np.array([encoding.features[feature].bounds or (np.nan, np.nan) for feature in features]).T
        # Where nearly all rows share a value, the shape does not tell how far the others lie.
        unseen = outer_low == outer_high
        low = np.where(unseen & np.isfinite(declared[0]), declared[0], np.fmax(low, declared[0]))
        high = np.where(unseen & np.isfinite(declared[1]), declared[1], np.fmin(high, declared[1]))
        self._flat = unseen & np.isnan(declared[0])
        self._tails[np.array([low, high]) == declared] = 0
        reach = np.maximum((high - low) / 2, 1e-90)
        self.statistic = Moments(columns=encoding.in_table[features], middle=(low + high) / 2, reach=reach)

    def read(self, total: Total, columns: list[RawNumbers]) -> list[OutcomeMeans]:
        """The means from the answer to `statistic`. `columns` tell how many values there are."""
        _, firsts, seconds = total.values.reshape(len(total.values), 3, -1).transpose(1, 2, 0) / UNIT
        noise = total.noise / UNIT
        return [self._means(n, column, firsts[n], seconds[n], noise) for n, column in enumerate(columns)]

    def _means(self, position: int, column: RawNumbers, first: Floats, second: Floats, noise: float) -> OutcomeMeans:
        presence = column.presence
        n_values = presence.recorded.clip(1)
        means = first / n_values
        # The sampling error must not vanish where the noise has made a variance small.
        variances = ((second / n_values + 1) / 2 - means**2).clip(noise / n_values / 2, 1)
        errors = np.sqrt(noise**2 + (means.clip(-1, 1) * presence.recorded_noise) ** 2 + n_values * variances)
        reach = self.statistic.reach[position]
        raised, lowered = _CLIPPED_SHARE * n_values.sum() * self._tails[:, position]
        return OutcomeMeans(
            means=self.statistic.middle[position] + reach * means,
            errors=reach * errors / n_values,
            n_values=presence.recorded,
            flat=np.full(len(means), self._flat[position]),
            dominated=np.zeros(len(means), bool),
            count_noise=noise / 2,
            clipped=(raised, lowered),
        )
