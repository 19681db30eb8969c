"""The rounds that the dominance rule needs: how each group's values are spread in each numeric column."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.dominance import Screened, screen, with_closer_look
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import MAX_ENTRIES, MAX_QUERIES, Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import Distances, Histograms

from .means import distances_from
from .steps import Round, Steps

# A histogram has 2^depth bins between a column's clipping bounds.
_FINEST_DEPTH = 12  # Arbitrary: about a thousand bins across the central range. More make a longer answer.
_USUAL_DEPTH = 8  # Arbitrary: with fewer bins, most tight clusters need a closer look.
_COARSEST_DEPTH = 4  # Arbitrary: only for so many groups and columns that the usual depth would pass a round's limit.
_CHEAP_ENTRIES = 1 << 19  # Arbitrary: bins are finer than usual only while the answer stays within this, 4 MB.

# Derived: two steps of float32, in which rows are compared. It is a share of the distance between the clipping bounds.
_SHORTEST_DISTANCE = 2.0**-22
# Arbitrary: bounds a request, in which each column's query repeats the grouping. Columns past this keep fewer digits.
_CLOSER_LOOK_BYTES = 16 << 20


def screen_numbers(
    encoding: FeatureEncoding,
    ranges: ColumnRanges,
    grouping: Grouping,
    means: Floats,
    variances: Floats,
    stage: str,
    progress: float,
) -> Steps[dict[int, Screened]]:
    """Put every group's mean and variance through the dominance rule. The result is by usable numeric feature.

    `means` and `variances` are (groups, study columns). Histograms show which rows dominate. Where a group is too
    tight for their bins, one more round takes a closer look.
    """
    screened = {}
    for features, grid in _grids(encoding, ranges, grouping.n_groups):
        (total,) = yield Round(stage, progress, [Query(grouping=grouping, statistic=Histograms(grid=grid))])
        histograms = total.values.reshape(grouping.n_groups, len(features), -1).swapaxes(0, 1)
        for feature, counts, edges in zip(features.tolist(), histograms, grid.edges, strict=True):
            column = encoding.starts[feature]
            clipped = _clipped(counts[:, :-1], edges, ranges.floor[feature], ranges.ceiling[feature])
            screened[feature] = screen(clipped, edges, means[:, column], variances[:, column], ranges.privacy)

    tight = [feature for feature, figures in screened.items() if figures.flat.any()]
    if not tight:
        return screened
    statistics = [_deviations(encoding, ranges, feature, screened[feature].means) for feature in tight[:MAX_QUERIES]]
    queries = _one_round_of(grouping, statistics)
    totals = yield Round(stage, progress, queries)
    for feature, statistic, total in zip(tight, statistics, totals, strict=False):
        counts = total.values.copy()
        counts[:, 0] -= counts.sum(axis=1) - screened[feature].n_values  # A missing value lies at distance 0.
        distances = statistic.upper_edges / statistic.space.scale[0]
        raw_means = means[:, encoding.starts[feature]]
        screened[feature] = with_closer_look(screened[feature], raw_means, counts, distances, ranges.privacy)
    return screened


def _one_round_of(grouping: Grouping, statistics: list[Distances]) -> list[Query]:
    """Queries for the first of these statistics, as many as fit into one request and one answer."""
    fit_request = _CLOSER_LOOK_BYTES // len(grouping.model_dump_json())
    fit_answer = MAX_ENTRIES // (grouping.n_groups * statistics[0].n_bins)
    n_queries = max(1, min(fit_request, fit_answer))
    return [Query(grouping=grouping, statistic=statistic) for statistic in statistics[:n_queries]]


def _grids(encoding: FeatureEncoding, ranges: ColumnRanges, n_groups: int) -> list[tuple[Integers, Grid]]:
    """The numeric features in batches that fit into a round, each with a grid between their clipping bounds."""
    numeric = np.flatnonzero(encoding.numeric & ranges.usable)
    if not len(numeric):
        return []
    n_histograms = n_groups * len(numeric)
    cheap_depth = int(np.log2(_CHEAP_ENTRIES / n_histograms))
    wanted_depth = min(max(cheap_depth, _USUAL_DEPTH), _FINEST_DEPTH)
    depth_for_one_round = int(np.log2(max(MAX_ENTRIES / n_histograms - 1, 1)))
    depth = max(min(wanted_depth, depth_for_one_round), _COARSEST_DEPTH)
    per_round = max(1, MAX_ENTRIES // (n_groups * (2**depth + 1)))
    batches = np.split(numeric, range(per_round, len(numeric), per_round))
    return [
        (batch, Grid.covering(encoding.in_table[batch], ranges.floor[batch], ranges.ceiling[batch], depth))
        for batch in batches
    ]


def _clipped(counts: Floats, edges: Floats, floor: float, ceiling: float) -> Floats:
    """The histograms of the values as the moments saw them, since a grid reaches beyond the clipping bounds."""
    first, last = np.searchsorted(edges[1:-1], [floor, ceiling], "right")
    clipped = np.zeros(counts.shape)
    clipped[:, first : last + 1] = counts[:, first : last + 1]
    clipped[:, first] += counts[:, :first].sum(axis=1)
    clipped[:, last] += counts[:, last + 1 :].sum(axis=1)
    return clipped


def _deviations(encoding: FeatureEncoding, ranges: ColumnRanges, feature: int, means: Floats) -> Distances:
    """Histograms of how far one feature's values lie from their own group's mean, on a logarithmic scale."""
    floor = ranges.floor[[feature]]
    ceiling = ranges.ceiling[[feature]]
    space = Space(
        columns=encoding.in_table[[feature]],
        levels=np.array([NUMERIC]),
        low=floor,
        high=ceiling,
        fill=(floor + ceiling) / 2,
        scale=1 / np.maximum(ceiling - floor, 1e-90),
        skip_missing=True,
    )
    anchors = (means.clip(floor, ceiling) - space.fill) * space.scale
    return distances_from(space, anchors[:, None], _SHORTEST_DISTANCE, 1, pooled=False)
