"""Each group's size, and the mean and variance of each of the study's columns within it.

Every published mean and spread at the exact level comes from `profile`, which screens it before a method sees it.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.means import Profiles, screen_profiles
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Histograms, Moments, Total

from .budget import Budget
from .screening import screen_numbers
from .steps import Round, Steps

_COUNT_SHARE = 0.15
# The error of a group's mean, in standard deviations, that is worth taking on to clip less. Arbitrary: it is above
# what clipping then takes off a lognormal column, which the margin does not count.
_HARMLESS_ERROR = 0.1
_LEAST_PADDING = 0.1  # Of the central range. Arbitrary: more clips less, and adds noise.


def level_grid(columns: Array, depth: int) -> Grid:
    """A bin for every level."""
    zeros = np.zeros(len(columns))
    return Grid(columns=columns, first=zeros, exponent=zeros, depth=depth)


def level_depth(encoding: FeatureEncoding) -> int:
    """The depth of a grid that has a bin for every level of every feature."""
    return max(1, int(encoding.n_levels.max() - 1).bit_length())


def profile(
    encoding: FeatureEncoding,
    ranges: ColumnRanges,
    grouping: Grouping,
    budget: Budget,
    share: float,
    stage: str,
    progress: float,
) -> Steps[Profiles]:
    """The groups' profiles: with noise, or screened, or raw if the study hides no group."""
    raw = yield from _measure(encoding, ranges, grouping, budget, share, stage, progress)
    if not ranges.screened:
        return raw
    by_feature = yield from screen_numbers(encoding, ranges, grouping, raw.means, raw.variances, stage, progress)
    return screen_profiles(encoding, ranges, raw, by_feature)


def _measure(
    encoding: FeatureEncoding,
    ranges: ColumnRanges,
    grouping: Grouping,
    budget: Budget,
    share: float,
    stage: str,
    progress: float,
) -> Steps[Profiles]:
    numeric = np.flatnonzero(encoding.numeric & ranges.usable)
    categorical = np.flatnonzero(~encoding.numeric & ranges.usable)
    per_column = share * (1 - _COUNT_SHARE) / (2 * len(numeric) + len(categorical))
    queries = [Query(grouping=grouping, statistic=Count(), cost=budget.spend(share * _COUNT_SHARE))]
    if len(numeric):
        moments_share = 2 * len(numeric) * per_column
        error_per_reach = budget.noise(moments_share, 2 * len(numeric)) * grouping.n_groups / ranges.n_rows
        moments = _clipped_moments(ranges, numeric, error_per_reach).replace(columns=encoding.in_table[numeric])
        queries.append(Query(grouping=grouping, statistic=moments, cost=budget.spend(moments_share)))
    if len(categorical):
        levels = Histograms(grid=level_grid(encoding.in_table[categorical], level_depth(encoding)))
        queries.append(Query(grouping=grouping, statistic=levels, cost=budget.spend(len(categorical) * per_column)))
    sizes, *totals = yield Round(stage, progress, queries)

    shape = grouping.n_groups, len(encoding.feature_of)
    observed = np.zeros(shape)
    (means, errors, variances) = np.full((3, *shape), np.nan)
    if len(numeric):
        at = encoding.starts[numeric]
        observed[:, at], means[:, at], errors[:, at], variances[:, at] = read_moments(moments, totals[0], sizes)
    for position, feature in enumerate(categorical):
        histograms = totals[-1].values.reshape(grouping.n_groups, len(categorical), -1)
        counts = histograms[:, position, : encoding.n_levels[feature]].clip(0)
        at_levels = encoding.levels_of(feature)
        observed[:, at_levels] = counts.sum(axis=1, keepdims=True)
        means[:, at_levels] = counts / np.maximum(observed[:, at_levels], 1)
        others = (encoding.n_levels[feature] - 1) * means[:, at_levels] ** 2
        errors[:, at_levels] = (
            totals[-1].noise * np.sqrt((1 - means[:, at_levels]) ** 2 + others) / observed[:, at_levels].clip(1)
        )
        variances[:, at_levels] = means[:, at_levels] * (1 - means[:, at_levels])
    flat, dominated, untypical = np.zeros((3, *shape), bool)
    return Profiles(sizes, observed, means, errors, variances, flat, dominated, untypical)


def _clipped_moments(ranges: ColumnRanges, columns: Array, error_per_reach: float) -> Moments:
    """Noise grows with the clipping range, and a skewed column's bias falls. So it is as wide as the noise allows."""
    low = ranges.floor
    high = ranges.ceiling
    if error_per_reach:
        width = ranges.high - ranges.low
        affordable = _HARMLESS_ERROR * ranges.shapes.deviations / error_per_reach
        padding = np.fmax(_LEAST_PADDING * width, affordable - width / 2)
        low = np.maximum(low, ranges.low - padding)
        high = np.minimum(high, ranges.high + padding)
    reach = np.maximum((high - low)[columns] / 2, 1e-90)
    return Moments(columns=columns, middle=(low + high)[columns] / 2, reach=reach)


def read_moments(moments: Moments, total: Total, sizes: Total) -> tuple[Floats, Floats, Floats, Floats]:
    """Per group and column: the number of values, their mean, its error, and their variance."""
    missing, first, second = total.values.reshape(len(total.values), 3, -1).swapaxes(0, 1) / UNIT
    noise = total.noise / UNIT
    observed = sizes.values - np.where(missing > 2 * noise, missing, 0)
    divisor = np.maximum(observed, max(1, 3 * noise))
    mean = (first / divisor).clip(-1, 1)
    # A variance is taken to be at least its own uncertainty, or scaling would blow a column up.
    variance = np.maximum((second / divisor + 1).clip(0, 2) / 2 - mean**2, noise / divisor / 2 + 1 / UNIT)
    error = np.sqrt(noise**2 + (mean * sizes.noise) ** 2) / divisor
    return observed, moments.middle + moments.reach * mean, moments.reach * error, moments.reach**2 * variance
