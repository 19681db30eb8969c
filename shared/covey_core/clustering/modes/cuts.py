"""Replace boundaries by cuts along single columns wherever a cut parts the same rows."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.columns.encoding import FORWARD, FeatureEncoding
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import without_extremes
from covey_core.fitting.budget import Budget
from covey_core.fitting.lattice import grid_over
from covey_core.fitting.profiles import level_depth
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Regions
from covey_core.queries.query import Query
from covey_core.queries.statistics import Histograms

from .rule import Cut

_EXACT_TOLERANCE, _NOISY_TOLERANCE = 0.005, 0.02  # The share of a cluster's rows that a cut may misplace.
_MAX_MISSING = 0.2
_MAX_SHARE = 0.08
_NOISY_VALUES = 8_000
_EXACT_VALUES = 1 << 22


@dataclass(frozen=True)
class _Candidates:
    """Possible cuts. A level has one, and a numeric column has one per bin edge."""

    columns: Integers
    thresholds: Floats
    widths: Floats  # Of a bin; 0 for a level.
    passing: Floats  # (clusters, cuts): the share of the cluster's rows. So are the next three.
    missing: Floats
    # These two place a cut. Where figures are screened they leave out a cluster's extremes, which it would else show.
    inner_passing: Floats
    crowding: Floats  # Weighted by closeness to the cut.


def find_cuts(
    encoding: FeatureEncoding, ranges: ColumnRanges, clusters: Regions, sizes: Floats, budget: Budget
) -> Steps[tuple[list[Cut], Integers]]:
    """A tree of cuts, and each cluster's leaf. There are no cuts if the noise would hide misplaced rows."""
    features = np.flatnonzero(ranges.usable)
    depth = max(5 if budget.private else 7, level_depth(encoding))
    tolerance = _NOISY_TOLERANCE if budget.private else _EXACT_TOLERANCE
    share = budget.share_for(tolerance * sizes.min() / 2 ** (depth / 2), len(features))
    n_values = len(sizes) * len(features) * 2**depth
    if len(sizes) == 1 or share > _MAX_SHARE or n_values > (_NOISY_VALUES if budget.private else _EXACT_VALUES):
        return [], np.zeros(len(sizes), np.int64)
    grid, numeric = grid_over(ranges, features, depth), encoding.numeric[features]
    grid = grid.replace(first=grid.first * numeric, exponent=grid.exponent * numeric)
    cost = budget.spend(min(max(4 * share, 0.01), _MAX_SHARE))
    (total,) = yield Round(
        "looking for cuts", 0.88, [Query(grouping=clusters, statistic=Histograms(grid=grid), cost=cost)]
    )
    counts = total.values.reshape(len(sizes), len(features), -1)
    inner = counts.copy()
    if ranges.screened:
        inner[:, numeric, :-1] = without_extremes(counts[:, numeric, :-1], ranges.privacy.min_rows)
    n_rows = np.maximum(counts.sum(axis=2, keepdims=True), 1)
    return _grow_tree(encoding, _candidates(encoding, features, grid.edges, counts / n_rows, inner / n_rows), tolerance)


def _candidates(
    encoding: FeatureEncoding, features: Integers, edges: Floats, shares: Floats, inner_shares: Floats
) -> _Candidates:
    """Both kinds of shares are (clusters, features, bins), with a last bin for missing values."""
    pieces = []
    for position, feature in enumerate(features):
        bins = shares[:, position, :-1]
        inner_bins = inner_shares[:, position, :-1]
        start = encoding.starts[feature]
        if n_levels := encoding.n_levels[feature]:
            columns, thresholds, width = start + np.arange(n_levels), np.zeros(n_levels), 0.0
            passing = inner_passing = bins[:, :n_levels]
            crowding = np.zeros((len(bins), n_levels))
        else:
            thresholds = edges[position, 1:-1]
            width = edges[position, 1] - edges[position, 0]
            columns = np.full(len(thresholds), start)
            passing, inner_passing = (counts[:, :0:-1].cumsum(axis=1)[:, ::-1] for counts in (bins, inner_bins))
            closeness = 0.7 ** abs(np.arange(1 - bins.shape[1], bins.shape[1] - 1) + 0.5)
            crowding = np.array([np.convolve(row, closeness, "valid") for row in inner_bins])
        missing = shares[:, position, -1:].repeat(len(columns), axis=1)
        pieces.append((columns, thresholds, np.full(len(columns), width), passing, missing, inner_passing, crowding))
    return _Candidates(*(np.concatenate(arrays, axis=-1) for arrays in zip(*pieces, strict=True)))


def _best_cut(candidates: _Candidates, clusters: Integers, tolerance: float) -> tuple[int, Array] | None:
    """The cut with most room around it and fewest missing values, and which of the clusters pass it."""
    passing, missing = candidates.passing[clusters], candidates.missing[clusters]
    passes = passing > (1 - missing) / 2
    misplaced = abs(passing - passes * (1 - missing))
    fit = (misplaced.max(axis=0) <= tolerance) & (missing.max(axis=0) <= _MAX_MISSING)
    fit &= passes.any(axis=0) & ~passes.all(axis=0)
    if not fit.any():
        return None
    inner_misplaced = abs(candidates.inner_passing[clusters] - passes * (1 - missing))
    costs = (inner_misplaced + missing + candidates.crowding[clusters]).sum(axis=0)
    best = int(np.where(fit, costs, np.inf).argmin())
    return best, passes[:, best]


def _grow_tree(encoding: FeatureEncoding, candidates: _Candidates, tolerance: float) -> tuple[list[Cut], Integers]:
    nodes = [np.arange(len(candidates.passing))]
    splits, leaves = {}, []
    for node, clusters in enumerate(nodes):  # The list grows as it is walked.
        if len(clusters) > 1 and (choice := _best_cut(candidates, clusters, tolerance)):
            best, passes = choice
            splits[node] = best, len(nodes)
            nodes += clusters[~passes], clusters[passes]
        else:
            leaves.append(node)
    number_of = {node: number for number, node in enumerate([*splits, *leaves])}
    cuts = [
        Cut(
            column=candidates.columns[best],
            threshold=_roundest(
                encoding, candidates.columns[best], candidates.thresholds[best], candidates.widths[best]
            ),
            failed=number_of[child],
            passed=number_of[child + 1],
        )
        for best, child in splits.values()
    ]
    leaf_of_cluster = np.empty(len(candidates.passing), np.int64)
    for leaf, node in enumerate(leaves):
        leaf_of_cluster[nodes[node]] = leaf
    return cuts, leaf_of_cluster


def _roundest(encoding: FeatureEncoding, column: int, threshold: float, width: float) -> float:
    """The threshold with the fewest digits in the data's units, up to half a bin lower.

    Never higher, because whole numbers lie on the bins' lower edges, and must stay on their side.
    """
    ends = np.array([[threshold - width / 2], [threshold]]).repeat(len(encoding.feature_of), axis=1)
    low, high = encoding.to_data_units(ends)[:, column]
    if not low < high:
        return threshold
    digits = -math.ceil(math.log10(max(abs(low), abs(high))))
    while not low <= (value := round(float(low + high) / 2, digits) + 0.0) <= high:
        digits += 1
    transform = encoding.features[encoding.feature_of[column]].transform
    return float(FORWARD[transform](value)) if transform else value
