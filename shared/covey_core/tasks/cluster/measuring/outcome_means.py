"""The rounds that measure numeric outcomes' means in each cluster."""

from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawNumbers
from covey_core.disclosure.outcome_means import Clipping, OutcomeMeans
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.profiles import profile
from covey_core.fitting.steps import Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.statistics import Moments

from .labelled import PROGRESS, STAGE, LabelledRows
from .tails import clipping_for

_RANKS_PER_DEVIATION = 0.4  # Derived: near the middle of normal values.


@dataclass(frozen=True, repr=False)
class ClippedSums:
    """One column's noisy `Moments` in each cluster, in units of its bounds' reach."""

    clipping: Clipping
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
        reach = self.clipping.reach
        return OutcomeMeans(
            means=self.clipping.middle + reach * means,
            errors=reach * errors,
            n_values=presence.recorded,
            flat=np.full(len(means), np.ptp(self.clipping.ends) == 0),
            dominated=np.zeros(len(means), bool),
            count_noise=_RANKS_PER_DEVIATION * self.noise * reach / max(column.deviation, reach / 100),
            clipping=self.clipping,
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
    """These features' sums, of clipped values."""
    shapes = ranges.shapes
    n_values = rows.n_rows * shapes.present.clip(0.01, 1)
    noise = rows.budget.noise(1.0, 2 * len(features))
    clippings = [
        clipping_for(shapes.quantiles[feature], encoding.features[feature].bounds, noise / n_values[feature])
        for feature in features
    ]
    middles = [one.middle for one in clippings]
    moments = Moments(columns=encoding.in_table[features], middle=middles, reach=[one.reach for one in clippings])
    total = yield from rows.ask(moments, 1.0)
    _, firsts, seconds = total.values.reshape(rows.n_clusters, 3, -1).transpose(1, 2, 0) / UNIT
    return [ClippedSums(*own, total.noise / UNIT) for own in zip(clippings, firsts, seconds, strict=True)]
