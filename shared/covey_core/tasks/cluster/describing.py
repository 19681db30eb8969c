"""The rounds that describe a published model's clusters: a Table 1, outcomes, each site's share and a map."""

import math
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.disclosure.columns import RawColumn
from covey_core.disclosure.overview import RawClusterShares, RawMap, RawMedians, RawSiteShares
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.raw import RawTree
from covey_core.fitting.budget import Budget
from covey_core.fitting.means import distances_from
from covey_core.fitting.profiles import level_depth, level_grid, profile
from covey_core.fitting.ranges import find_ranges
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Densities, Histograms, SiteCounts, Statistic, Total

from .result import ModelFile

STAGE = "describing clusters"
MAX_CLUSTERS = 100
# The most entries in the answers for one set of columns.
_NOISY_ENTRIES = 40_000
_EXACT_ENTRIES = 1 << 21
_OUTCOMES_SHARE = 0.6  # Of the description's budget.


@dataclass(frozen=True)
class _Clusters:
    """The rows as the published model labels them."""

    grouping: Grouping
    group_of_cluster: Integers  # Any further group is noise.
    privacy: Privacy
    budget: Budget
    n_rows: float

    @property
    def count(self) -> int:
        return len(self.group_of_cluster)

    @property
    def max_entries(self) -> float:
        return _NOISY_ENTRIES if self.budget.private else _EXACT_ENTRIES

    def of(self, total: Total) -> Floats:
        """The total's line for each cluster."""
        return total.values[self.group_of_cluster]

    def query(self, statistic: Statistic, budget_share: float) -> Query:
        return Query(grouping=self.grouping, statistic=statistic, cost=self.budget.spend(budget_share))


def describe(model: ModelFile, ranges: ColumnRanges, budget: Budget) -> Steps[tuple[RawTree, list[str]]]:
    """The raw figures of the model's `description`, and notes about them."""
    study = model.study
    if len(model.clusters) > MAX_CLUSTERS:
        return None, [f"More than {MAX_CLUSTERS} clusters are not described."]
    grouping, cluster_of_group = model.rule.grouping(study)
    clusters = _Clusters(grouping, np.argsort(cluster_of_group), study.privacy, budget, ranges.n_rows)
    outcomes: list[RawColumn] = []
    notes: list[str] = []
    if study.describe:
        outcomes, notes = yield from _outcomes(study.described_encoding, clusters)

    budget_left = budget.left
    by_site = study.report.site_shares
    if by_site:
        counts = clusters.query(SiteCounts(n_sites=len(model.sites)), 0.2 * budget_left)
    else:
        counts = clusters.query(Count(), 0.05 * budget_left)
    space, centers = model.geometry
    spread = math.hypot(*np.nan_to_num(ranges.high - ranges.low)[space.columns] * space.scale) or 1.0
    spread = min(max(spread, 1e-12), 1e15)
    shortest = spread / (64 if budget.private else 4096)
    distances = distances_from(space, centers[list(cluster_of_group)], shortest, spread, pooled=False)
    sizes, spreads = yield Round(STAGE, 0.99, [counts, clusters.query(distances, 0.08 * budget_left)])
    medians = RawMedians(clusters.of(spreads), np.append(0, distances.upper_edges), spreads.noise)

    features = yield from _columns(study.encoding, ranges, clusters, 0.75 * budget.left)
    plane = None
    if space.n_dims > 1:
        shown_medians = [median for median in medians.publish(study, []) if median]
        plane = yield from _map(model, float(np.median(shown_medians or [spread / 6])), clusters)
    if (ranges.usable.any() and not features) or (study.describe and not outcomes):
        notes = ["Some columns are not described: they are too many for so many clusters, or have no values.", *notes]
    description: RawTree = {
        "shares": _cluster_shares(sizes, clusters),
        "distances": medians,
        "columns": features + outcomes,
        "map": plane,
        "site_shares": RawSiteShares(model.sites, clusters.of(sizes), sizes.noise) if by_site else {},
    }
    return description, notes


def _cluster_shares(sizes: Total, clusters: _Clusters) -> RawClusterShares:
    n_rows = clusters.of(sizes).sum(axis=1)
    noise = sizes.noise * math.sqrt(sizes.values.shape[1])
    return RawClusterShares(n_rows, sizes.values.sum() - n_rows.sum(), noise)


def _outcomes(encoding: FeatureEncoding, clusters: _Clusters) -> Steps[tuple[list[RawColumn], list[str]]]:
    """The described columns, with means for the numeric ones, and any notes about them."""
    budget = clusters.budget
    share = _OUTCOMES_SHARE * budget.left
    portion = budget.portion(share / 4)
    ranges = yield from find_ranges(encoding, clusters.n_rows, clusters.privacy, portion, refine_declared=False)
    budget.take_back(portion)
    share -= share / 4 * (1 - portion.left)
    numeric = ranges.usable & encoding.numeric
    means_share = share / 2 * numeric.sum() / max(1, ranges.usable.sum())
    columns = yield from _columns(encoding, ranges, clusters, share - means_share)
    if not (numeric.any() and columns):
        return columns, ranges.notes

    # Under noise the central range misses the tails, and clipping them would bias a mean.
    padding = (ranges.high - ranges.low) / 2
    low = np.maximum(ranges.low - padding, ranges.floor)
    high = np.minimum(ranges.high + padding, ranges.ceiling)
    only_numbers = replace(ranges, usable=numeric, low=low, high=high)
    groups = yield from profile(encoding, only_numbers, clusters.grouping, budget, means_share, STAGE, 0.99)
    means = groups, clusters.group_of_cluster
    return [replace(column, means=means) if numeric[column.feature] else column for column in columns], ranges.notes


def _columns(
    encoding: FeatureEncoding, ranges: ColumnRanges, clusters: _Clusters, budget_share: float
) -> Steps[list[RawColumn]]:
    """Every usable column's histogram per cluster; none if they are too many."""
    grids = _grids(encoding, ranges, clusters, budget_share)
    if not grids:
        return []
    n_columns = int(ranges.usable.sum())
    queries = [clusters.query(Histograms(grid=grid), budget_share * len(grid.columns) / n_columns) for grid in grids]
    totals = yield Round(STAGE, 0.99, queries)
    columns = []
    for grid, total in zip(grids, totals, strict=True):
        histograms = clusters.of(total).reshape(clusters.count, len(grid.columns), -1).swapaxes(0, 1)
        features = grid.columns - encoding.in_table[0]
        for feature, counts, edges in zip(features, histograms, grid.edges, strict=True):
            columns.append(RawColumn(encoding, feature, counts[:, :-1], counts[:, -1], edges, total.noise))
    return sorted(columns, key=lambda column: column.feature)


def _grids(encoding: FeatureEncoding, ranges: ColumnRanges, clusters: _Clusters, budget_share: float) -> list[Grid]:
    """A grid for the categorical columns and one for the numeric ones, as far as there are any and they fit."""
    budget = clusters.budget
    n_columns = int(ranges.usable.sum())
    n_groups = clusters.grouping.n_groups
    numeric = np.flatnonzero(encoding.numeric & ranges.usable)
    categorical = np.flatnonzero(~encoding.numeric)
    room = clusters.max_entries / n_groups - len(categorical) * (2 ** level_depth(encoding) + 1)
    if not n_columns or room < 9 * len(numeric):
        return []
    grids = []
    if len(categorical):
        grids.append(level_grid(encoding.in_table[categorical], level_depth(encoding)))
    if len(numeric):
        # As many bins as keep the error of a quartile's rank near 3%.
        clear_bins = (0.06 * clusters.n_rows / clusters.count / max(budget.noise(budget_share, n_columns), 1e-9)) ** 2
        finest = 1024 if n_groups * len(numeric) <= 64 else 256
        n_bins = min(max(clear_bins, 16), 64 if budget.private else finest, room / len(numeric) - 1)
        depth = int(math.log2(max(n_bins, 8)))
        grids.append(Grid.covering(encoding.in_table[numeric], ranges.low[numeric], ranges.high[numeric], depth))
    return grids


def _plane(centers: Floats) -> Floats:
    """The two directions in which the centres differ most; where they span fewer, the first other columns."""
    _, sizes, directions = np.linalg.svd(centers - centers.mean(axis=0), full_matrices=False)
    axes: list[Floats] = []
    for candidate in [*directions[sizes > 1e-3 * sizes[0]][:2], *np.eye(3, centers.shape[1])]:
        rest = candidate - sum(axis * (axis @ candidate) for axis in axes)
        length = np.linalg.norm(rest)
        if len(axes) < 2 and length > 0.5:
            axes.append(rest / length * np.sign(rest[abs(rest).argmax()]))
    return np.round(axes, 4)  # Fewer digits than a linear algebra library could change in a replay.


def _map(model: ModelFile, typical_distance: float, clusters: _Clusters) -> Steps[RawMap]:
    """The clusters' rows on the plane through their centres, with all the budget that is left."""
    budget = clusters.budget
    space, centers = model.geometry
    axes = _plane(centers)
    positions = np.einsum("cd,ad->ca", centers, axes)
    side = max(np.ptp(positions, axis=0).max() + 6 * typical_distance / space.n_dims**0.35, 1e-12)
    most_bins = math.sqrt(clusters.max_entries / 8 / clusters.grouping.n_groups)
    clear_bins = math.sqrt(clusters.n_rows / (2 * budget.noise(budget.left) + clusters.privacy.min_rows / 2))
    n_bins = int(min(max(clear_bins, 6), most_bins, 48))
    origin = ((positions.min(axis=0) + positions.max(axis=0)) / side - 1) * n_bins / 2
    densities = Densities(space=space, directions=axes * n_bins / side, origin=origin, n_bins=n_bins)
    (total,) = yield Round(STAGE, 0.99, [clusters.query(densities, budget.left)])
    loadings = np.zeros((2, len(model.scale)))
    loadings[:, [scale is not None for scale in model.scale]] = axes
    counts = clusters.of(total).reshape(-1, n_bins, n_bins)
    return RawMap(counts, total.noise, loadings, positions * n_bins / side - origin)
