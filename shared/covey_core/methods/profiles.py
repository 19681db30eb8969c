"""Each group's size, and the mean and variance of each of the study's columns within it."""

from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Array, Floats
from ..kernels.offsets import UNIT
from ..layout import Layout
from ..queries.grid import Grid
from ..queries.groupings import Grouping
from ..queries.query import Query
from ..queries.statistics import Count, Histograms, Moments, Total
from ..rules import RegionRule
from .steps import Budget, Findings, PointSpace, Round, Steps, Survey

_COUNT_SHARE = 0.15


@dataclass(frozen=True)
class Profiles:
    """(groups, study columns), apart from `sizes`. A level's mean is its share. Unusable columns are NaN."""

    sizes: Total
    observed: Floats
    means: Floats
    errors: Floats  # Of the means.
    variances: Floats
    binary: Array  # Per column: it is numeric, and exact moments show that it holds two neighbouring whole numbers.

    def findings(
        self, rule: PointSpace | RegionRule, found: Survey, scale: Floats, n_clusters: int | None = None
    ) -> Findings:
        """The first `n_clusters` groups, or all, as clusters; the others are noise."""
        sizes, kept = self.sizes.values[:, 0], slice(n_clusters)
        return Findings(
            sizes=sizes[kept],
            size_error=self.sizes.noise,
            centers=self.means[kept],
            center_errors=self.errors[kept],
            rule=rule,
            found=found,
            scale=scale,
            observed=self.observed[kept],
            binary=self.binary,
            unclustered=float(sizes.sum() - sizes[kept].sum()),
        )

    @property
    def pooled_variances(self) -> Floats:
        weights = self.observed.clip(1e-9)
        squares = (self.means - np.average(self.means, 0, weights)) ** 2
        variances: Floats = np.average(self.variances + squares, 0, weights)
        return variances


def level_grid(columns: Array, depth: int) -> Grid:
    """A bin for every level."""
    zeros = np.zeros(len(columns))
    return Grid(columns=columns, first=zeros, exponent=zeros, depth=depth)


def level_depth(layout: Layout) -> int:
    return max(1, int(layout.n_levels.max() - 1).bit_length())


def profile(
    layout: Layout, found: Survey, grouping: Grouping, budget: Budget, share: float, stage: str, progress: float
) -> Steps[Profiles]:
    numeric, categorical = np.flatnonzero(layout.numeric & found.usable), np.flatnonzero(~layout.numeric & found.usable)
    per_column = share * (1 - _COUNT_SHARE) / (2 * len(numeric) + len(categorical))
    queries = [Query(grouping=grouping, statistic=Count(), cost=budget.spend(share * _COUNT_SHARE))]
    if len(numeric):
        moments = _moments_around_bulk(found, numeric, budget.private).replace(columns=layout.in_table[numeric])
        queries.append(Query(grouping=grouping, statistic=moments, cost=budget.spend(2 * len(numeric) * per_column)))
    if len(categorical):
        levels = Histograms(grid=level_grid(layout.in_table[categorical], level_depth(layout)))
        queries.append(Query(grouping=grouping, statistic=levels, cost=budget.spend(len(categorical) * per_column)))
    sizes, *totals = yield Round(stage, progress, queries)

    shape = grouping.n_groups, len(layout.feature_of)
    observed, (means, errors, variances) = np.zeros(shape), np.full((3, *shape), np.nan)
    if len(numeric):
        at = layout.starts[numeric]
        observed[:, at], means[:, at], errors[:, at], variances[:, at] = _read_moments(moments, totals[0], sizes)
    for position, feature in enumerate(categorical):
        histograms = totals[-1].values.reshape(grouping.n_groups, len(categorical), -1)
        counts, at_levels = (histograms[:, position, : layout.n_levels[feature]].clip(0), layout.levels_of(feature))
        observed[:, at_levels] = counts.sum(axis=1, keepdims=True)
        means[:, at_levels] = counts / np.maximum(observed[:, at_levels], 1)
        others = (layout.n_levels[feature] - 1) * means[:, at_levels] ** 2
        errors[:, at_levels] = (
            totals[-1].noise * np.sqrt((1 - means[:, at_levels]) ** 2 + others) / observed[:, at_levels].clip(1)
        )
        variances[:, at_levels] = means[:, at_levels] * (1 - means[:, at_levels])
    above = means - np.floor(means + 1e-3)
    two_valued = ((abs(variances - above * (1 - above)) < 1e-3) | (observed == 0)).all(axis=0)
    two_valued &= (layout.numeric & (found.high - found.low >= 1))[layout.feature_of]
    two_valued &= (found.high - found.low < 3)[layout.feature_of] & (not budget.private)
    return Profiles(sizes, observed, means, errors, variances, two_valued)


def _moments_around_bulk(found: Survey, columns: Array, private: bool) -> Moments:
    """Noise grows with the clipping range, so under noise the range stays close to the bulk."""
    low, high = found.floor, found.ceiling
    if private:
        margin = (found.high - found.low) / 10
        low, high = np.maximum(low, found.low - margin), np.minimum(high, found.high + margin)
    reach = np.maximum((high - low)[columns] / 2, 1e-90)
    return Moments(columns=columns, middle=(low + high)[columns] / 2, reach=reach)


def _read_moments(moments: Moments, total: Total, sizes: Total) -> tuple[Floats, Floats, Floats, Floats]:
    missing, first, second = total.values.reshape(len(total.values), 3, -1).swapaxes(0, 1) / UNIT
    noise = total.noise / UNIT
    observed = sizes.values - np.where(missing > 2 * noise, missing, 0)
    divisor = np.maximum(observed, max(1, 3 * noise))
    mean = (first / divisor).clip(-1, 1)
    # A variance is taken to be at least its own uncertainty, or scaling would blow a column up.
    variance = np.maximum((second / divisor + 1).clip(0, 2) / 2 - mean**2, noise / divisor / 2 + 1 / UNIT)
    error = np.sqrt(noise**2 + (mean * sizes.noise) ** 2) / divisor
    return observed, moments.middle + moments.reach * mean, moments.reach * error, moments.reach**2 * variance
