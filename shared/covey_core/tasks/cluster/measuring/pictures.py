"""The rounds behind the histograms, the map and the median distances. Under noise they get what the table can spare."""

import math

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.histograms import Bins
from covey_core.disclosure.overview import RawMap, RawMedians
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.means import distances_from
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Densities, Histograms
from covey_core.tasks.cluster.result import ModelFile

from .labelled import PROGRESS, STAGE, LabelledRows

_PADDING = 1 / 8  # Derived: of the central range, at each end. With 32 bins or more the open ones then lie outside it.
_NOISY_DEPTHS = 6, 5, 4  # The finest that the noise allows is taken. Most of a group's rows lie in a third of the bins.
_CLEAR_BAR = 12  # Arbitrary: a usual bar over its noise. With less, the bars that are left out would change the shape.
_DISTANCES_SHARE = 0.4  # Arbitrary: of the budget that they have together with the map.


def count_bins(
    encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers, rows: LabelledRows, depth: int
) -> Steps[tuple[list[Bins], Floats]]:
    """Each feature's histogram in each cluster, and its missing values as (features, clusters)."""
    grid = _grid(encoding, ranges, features, depth)
    total = yield from rows.ask(Histograms(grid=grid), 1.0)
    counts = total.values.reshape(rows.n_clusters, len(features), -1).swapaxes(0, 1)
    bins = [Bins(own[:, :-1], edges, total.noise) for own, edges in zip(counts, grid.edges, strict=True)]
    return bins, counts[:, :, -1]


def plan_histograms(n_features: int, rows: LabelledRows, budget_share: float) -> tuple[int, bool] | None:
    """The depth of the histograms that this share buys, and whether they are of all rows; None if they are noise."""
    noise = rows.budget.noise(budget_share, n_features)
    for pooled in (False, True):
        n_rows = rows.n_rows if pooled else max(rows.sizes.rows.min(), rows.n_rows / rows.n_clusters / 2)
        room = rows.entries_per_group * (rows.grouping.n_groups if pooled else 1) / n_features
        for depth in _NOISY_DEPTHS:
            if 2**depth < room and 3 * n_rows / 2**depth >= _CLEAR_BAR * noise:
                return depth, pooled
    return None


def measure_histograms(
    encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers, rows: LabelledRows, depth: int, pooled: bool
) -> Steps[list[Bins]]:
    """Each feature's noisy histogram: in each cluster, or if `pooled` of all rows."""
    if not pooled:
        bins, _ = yield from count_bins(encoding, ranges, features, rows, depth)
        return bins
    grid = _grid(encoding, ranges, features, depth)
    query = Query(grouping=AllRows(), statistic=Histograms(grid=grid), cost=rows.budget.spend(1.0))
    (total,) = yield Round(STAGE, PROGRESS, [query])
    counts = total.values.reshape(len(features), 1, -1)[:, :, :-1]
    return [Bins(own, edges, total.noise, pooled=True) for own, edges in zip(counts, grid.edges, strict=True)]


def _grid(encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers, depth: int) -> Grid:
    low = ranges.low[features]
    high = ranges.high[features]
    padding = _PADDING * (high - low)
    return Grid.covering(encoding.in_table[features], low - padding, high + padding, depth)


def measure_spread(
    model: ModelFile, ranges: ColumnRanges, rows: LabelledRows
) -> Steps[tuple[RawMedians, RawMap | None]]:
    """Each cluster's median distance to its centre, and then the map, which needs two dimensions."""
    space, centers = model.geometry
    spread = math.hypot(*np.nan_to_num(ranges.high - ranges.low)[space.columns] * space.scale) or 1.0
    spread = min(max(spread, 1e-12), 1e15)
    shortest = spread / (64 if rows.budget.private else 4096)
    _, cluster_of_group = model.rule.grouping(model.study)
    distances = distances_from(space, centers[list(cluster_of_group)], shortest, spread, pooled=False)
    total = yield from rows.ask(distances, _DISTANCES_SHARE if space.n_dims > 1 else 1.0)
    medians = RawMedians(total.values, np.append(0, distances.upper_edges), total.noise)
    if space.n_dims == 1:
        return medians, None
    shown = [median for median in medians.publish(model.study, []) if median]
    plane = yield from _map(model, float(np.median(shown or [spread / 6])), rows)
    return medians, plane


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


def _map(model: ModelFile, typical_distance: float, rows: LabelledRows) -> Steps[RawMap]:
    """The clusters' rows on the plane through their centres, with all the budget that is left."""
    budget = rows.budget
    space, centers = model.geometry
    axes = _plane(centers)
    positions = np.einsum("cd,ad->ca", centers, axes)
    side = max(np.ptp(positions, axis=0).max() + 6 * typical_distance / space.n_dims**0.35, 1e-12)
    most_bins = math.sqrt(rows.entries_per_group / 8)
    clear_bins = math.sqrt(rows.n_rows / (4 * budget.noise(budget.left) + rows.privacy.min_rows / 2))
    n_bins = int(min(max(clear_bins, 6), most_bins, 48))
    origin = ((positions.min(axis=0) + positions.max(axis=0)) / side - 1) * n_bins / 2
    densities = Densities(space=space, directions=axes * n_bins / side, origin=origin, n_bins=n_bins)
    total = yield from rows.ask(densities, budget.left)
    loadings = np.zeros((2, len(model.scale)))
    loadings[:, [scale is not None for scale in model.scale]] = axes
    counts = total.values.reshape(-1, n_bins, n_bins)
    return RawMap(counts, total.noise, loadings, positions * n_bins / side - origin)
