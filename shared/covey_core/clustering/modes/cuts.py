"""Replace boundaries by cuts along single columns, wherever a cut separates the same rows."""

import math
from dataclasses import dataclass, fields

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.columns.encoding import FORWARD, FeatureEncoding
from covey_core.disclosure.rules import without_extremes
from covey_core.fitting.lattice import grid_over
from covey_core.fitting.profiles import level_depth
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.grid import Grid
from covey_core.queries.query import Query
from covey_core.queries.statistics import Histograms

from . import tuning
from .rule import Cut, ModesRule
from .search import Search


@dataclass(frozen=True)
class _Candidates:
    """Possible cuts. A level has one, and a numeric column has one per inner bin edge."""

    # Per cut.
    columns: Integers  # In `Study.columns`.
    thresholds: Floats
    widths: Floats  # Of a bin; 0 for a level.
    # As (clusters, cuts), shares of the cluster's rows. These two decide whether a cut fits.
    passing: Floats
    missing: Floats
    # These two place a cut. Where figures are screened they leave out a cluster's extremes, which it would else show.
    inner_passing: Floats
    crowding: Floats  # Weighted by closeness to the cut.


def with_cuts(search: Search, rule: ModesRule, cluster_sizes: Floats) -> Steps[ModesRule]:
    """The rule with a tree of cuts before its cells. There are no cuts if the noise would hide misplaced rows."""
    study = search.study
    tuned = search.tuned
    n_clusters = len(cluster_sizes)
    features = np.flatnonzero(search.ranges.usable)
    depth = max(tuned.cut_depth, level_depth(study.encoding))
    # The noise in a sum over all of a column's bins must not exceed the rows that the smallest cluster may lose.
    bearable_noise = tuned.cut_tolerance * cluster_sizes.min() / 2 ** (depth / 2)
    needed_share = search.budget.share_for(bearable_noise, len(features))
    n_entries = n_clusters * len(features) * 2**depth
    most_share = min(tuning.MAX_CUT_BUDGET_SHARE, tuning.MAX_CUT_SHARE_OF_REST * search.budget.left)
    if n_clusters == 1 or needed_share > most_share or n_entries > tuned.max_cut_entries:
        return rule

    grid = _grid(search, features, depth)
    regions, _ = rule.grouping(study)
    wanted_share = max(tuning.CUT_BUDGET_FACTOR * needed_share, tuning.LEAST_CUT_BUDGET_SHARE)
    cost = search.budget.spend(min(wanted_share, most_share))
    query = Query(grouping=regions, statistic=Histograms(grid=grid), cost=cost)
    (total,) = yield Round("looking for cuts", 0.88, [query])

    candidates = _candidates(search, grid, total.values.reshape(n_clusters, len(features), -1))
    cuts, leaf_of_cluster = _grow_tree(study.encoding, candidates, tuned.cut_tolerance)
    cells = [cell.replace(leaf=leaf_of_cluster[cell.cluster]) for cell in rule.cells]
    return rule.replace(cuts=cuts, cells=cells)


def _grid(search: Search, features: Integers, depth: int) -> Grid:
    """Bins over each numeric feature's central range, and a bin for each level of the others."""
    grid = grid_over(search.ranges, features, depth)
    numeric = search.study.encoding.numeric[features]
    return grid.replace(first=np.where(numeric, grid.first, 0), exponent=np.where(numeric, grid.exponent, 0))


def _candidates(search: Search, grid: Grid, counts: Floats) -> _Candidates:
    """Every feature's possible cuts. `counts` is (clusters, features, bins), with a last bin for missing values."""
    encoding = search.study.encoding
    inner_counts = counts.copy()
    if search.ranges.screened:
        numeric = encoding.numeric[grid.columns]
        inner_counts[:, numeric, :-1] = without_extremes(counts[:, numeric, :-1], search.ranges.privacy.min_rows)
    n_rows = np.maximum(counts.sum(axis=2, keepdims=True), 1)
    shares = counts / n_rows
    inner_shares = inner_counts / n_rows

    per_feature = []
    for position, (feature, edges) in enumerate(zip(grid.columns, grid.edges, strict=True)):
        column = encoding.starts[feature]
        if encoding.numeric[feature]:
            per_feature.append(_cuts_at_edges(column, edges, shares[:, position], inner_shares[:, position]))
        else:
            per_feature.append(_cuts_at_levels(column, encoding.n_levels[feature], shares[:, position]))
    names = [field.name for field in fields(_Candidates)]
    return _Candidates(*(np.concatenate([getattr(cuts, name) for cuts in per_feature], axis=-1) for name in names))


def _cuts_at_edges(column: int, edges: Floats, shares: Floats, inner_shares: Floats) -> _Candidates:
    """A numeric column's cuts. Both kinds of shares are (clusters, bins), with a last bin for missing values."""
    thresholds = edges[1:-1]
    n_cuts = len(thresholds)
    inner_bins = inner_shares[:, :-1]
    distances_in_bins = abs(np.arange(-n_cuts, n_cuts) + 0.5)  # From an edge to the middles of the bins around it.
    closeness = tuning.CROWDING_DECAY**distances_in_bins
    return _Candidates(
        columns=np.full(n_cuts, column),
        thresholds=thresholds,
        widths=np.full(n_cuts, edges[1] - edges[0]),
        passing=_above_inner_edges(shares[:, :-1]),
        missing=shares[:, -1:].repeat(n_cuts, axis=1),
        inner_passing=_above_inner_edges(inner_bins),
        crowding=np.array([np.convolve(cluster, closeness, "valid") for cluster in inner_bins]),
    )


def _above_inner_edges(bins: Floats) -> Floats:
    """Per histogram and edge between two of its bins, the sum of the bins above."""
    from_the_top = bins[:, :0:-1].cumsum(axis=1)
    return from_the_top[:, ::-1]


def _cuts_at_levels(first_column: int, n_levels: int, shares: Floats) -> _Candidates:
    """A categorical feature's cuts. `shares` is (clusters, bins), with a last bin for missing values."""
    passing = shares[:, :n_levels]
    return _Candidates(
        columns=first_column + np.arange(n_levels),
        thresholds=np.zeros(n_levels),
        widths=np.zeros(n_levels),
        passing=passing,
        missing=shares[:, -1:].repeat(n_levels, axis=1),
        inner_passing=passing,
        crowding=np.zeros(passing.shape),
    )


def _grow_tree(encoding: FeatureEncoding, candidates: _Candidates, tolerance: float) -> tuple[list[Cut], Integers]:
    """Divide the clusters by cuts for as long as one fits. Returns the cuts, and each cluster's leaf."""
    n_clusters = len(candidates.passing)
    nodes = [np.arange(n_clusters)]  # The clusters at each.
    forks = {}  # By node: its cut among the candidates, and the node of the clusters that fail. The next one passes.
    leaves = []
    for node, clusters in enumerate(nodes):  # The list grows as it is walked.
        choice = _best_cut(candidates, clusters, tolerance)
        if choice is None:
            leaves.append(node)
            continue
        best, passes = choice
        forks[node] = best, len(nodes)
        nodes.append(clusters[~passes])
        nodes.append(clusters[passes])

    number_of = {node: number for number, node in enumerate([*forks, *leaves])}  # The rule numbers leaves after cuts.
    cuts = []
    for best, failing in forks.values():
        column = candidates.columns[best]
        threshold = _roundest(encoding, column, candidates.thresholds[best], candidates.widths[best])
        cuts.append(Cut(column=column, threshold=threshold, failed=number_of[failing], passed=number_of[failing + 1]))
    leaf_of_cluster = np.empty(n_clusters, np.int64)
    for leaf, node in enumerate(leaves):
        leaf_of_cluster[nodes[node]] = leaf
    return cuts, leaf_of_cluster


def _best_cut(candidates: _Candidates, clusters: Integers, tolerance: float) -> tuple[int, Array] | None:
    """The cut with most room around it and fewest missing values, and which of the clusters pass it.

    None unless some cut divides the clusters, and leaves each nearly whole.
    """
    passing = candidates.passing[clusters]
    missing = candidates.missing[clusters]
    present = 1 - missing
    passes = passing > present / 2
    should_pass = np.where(passes, present, 0)

    divides = passes.any(axis=0) & ~passes.all(axis=0)
    leaves_whole = abs(passing - should_pass).max(axis=0) <= tolerance
    has_values = missing.max(axis=0) <= tuning.MAX_CUT_MISSING
    fits = divides & leaves_whole & has_values
    if not fits.any():
        return None
    misplaced = abs(candidates.inner_passing[clusters] - should_pass)
    costs = (misplaced + missing + candidates.crowding[clusters]).sum(axis=0)
    best = int(np.where(fits, costs, np.inf).argmin())
    return best, passes[:, best]


def _roundest(encoding: FeatureEncoding, column: int, threshold: float, width: float) -> float:
    """The threshold with the fewest digits in the data's units, up to half a bin lower.

    Never higher, because whole numbers lie on the bins' lower edges, and must stay on their side.
    """
    feature = encoding.feature_of[column]
    low, high = encoding.value_in_data_units(feature, np.array([threshold - width / 2, threshold]))
    if not low < high:
        return threshold
    middle = float(low + high) / 2
    n_decimals = -math.ceil(math.log10(max(abs(low), abs(high))))
    while not low <= round(middle, n_decimals) <= high:
        n_decimals += 1
    value = round(middle, n_decimals) or 0.0  # Never −0.0, which would be printed with its sign.
    transform = encoding.features[feature].transform
    return float(FORWARD[transform](value)) if transform else value
