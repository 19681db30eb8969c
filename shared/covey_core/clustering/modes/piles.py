"""Find piles: a few points, in some of the columns, on which nearly all rows lie.

The search for valleys needs rows near a boundary, and between two piles there are none. It also cannot tell two piles
from two neighbouring values of a score. So piles are found first, from histograms, and each is then searched alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import squared_distances
from covey_core.fitting.lattice import FineHistograms
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.queries.grid import Grid, PrimaryClusters, primary_clusters
from covey_core.queries.groupings import FingerprintList
from covey_core.queries.query import Completeness, Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import PrimaryCounts

_MAX_PILES = 24  # More are better traced by cells.
_COVERED = 0.97  # The share of the rows that must lie on piles. The others join the nearest.
_SIGNIFICANCE = 4  # Standard deviations of the noise that a count needs. A few hundred counts are tested.
_GAP_PER_WIDTH = 8  # A pile's neighbours are at least so many of its widths away.
_EVEN_GAPS = 3  # So many equal gaps make a column a score, or a measurement that was rounded.
_FILLED_GRID = 6  # More piles than this that fill half of their columns' combinations are a lattice too.

# Piles part the rows only if they stand out from the spread in the other columns.
_LEAST_VARIANCE = 0.08  # Of the whole: one standardised column in twelve.
_LEAST_GAP = 0.5  # Between the closest two, over the others' root mean square spread.
_STRETCHED_GAP = 8  # The same, once the piles' columns are stretched so that no cell takes another pile's rows.

_MAX_ROUNDS = 5
_ROUND_SHARE = 0.02  # Of the budget, at most.
_ROWS_PER_NOISE = 400  # So that a pile with 1% of the rows is seen.


@dataclass(frozen=True)
class Piles:
    """Piles in a space that is stretched along `axes`, the coordinates in which rows are piled."""

    space: Space
    axes: Integers
    centers: Floats  # (piles, all coordinates)
    sizes: Floats

    def nearest(self, points: Floats) -> Integers:
        """The pile that each point belongs to."""
        piles: Integers = squared_distances(points[:, self.axes], self.centers[:, self.axes]).argmin(axis=1)
        return piles


@dataclass(frozen=True)
class _Spikes:
    """The few values on which nearly all of one column's rows lie."""

    position: int  # Of the column among the histograms.
    runs: list[tuple[int, int]]  # [start, end) in bins.
    values: Floats  # After the feature's transform.
    rows: Floats
    whole: bool  # Some are neighbouring whole numbers, as in a flag.
    even: bool

    @property
    def variance(self) -> float:
        mean = np.average(self.values, weights=self.rows)
        return float(np.average((self.values - mean) ** 2, weights=self.rows))


def find_piles(
    encoding: FeatureEncoding,
    ranges: ColumnRanges,
    scaling: Scaling,
    space: Space,
    histograms: FineHistograms,
    budget: Budget,
) -> Steps[Piles | None]:
    """The piles, or None if the rows are not piled, or if they are a lattice."""
    columns = _piled_columns(encoding, ranges, histograms)
    if not columns:
        return None
    positions = [column.position for column in columns]
    features = histograms.grid.columns[positions]
    axes = np.searchsorted(space.columns, features)
    variance = sum(column.variance * scale**2 for column, scale in zip(columns, space.scale[axes], strict=True))
    if variance < _LEAST_VARIANCE * scaling.spread**2:
        return None

    grid = histograms.grid
    grid = Grid(columns=features, first=grid.first[positions], exponent=grid.exponent[positions], depth=grid.depth)
    primaries = primary_clusters(grid, [column.runs for column in columns])
    combinations = yield from _combinations(primaries, ranges, budget)
    if combinations is None:
        return None
    ids, sizes = combinations
    if _is_lattice(columns, ids):
        return None

    centers = np.tile((scaling.space.fill - space.fill) * space.scale, (len(ids), 1))
    values = np.column_stack([column.values[own] for column, own in zip(columns, ids.T, strict=True)])
    centers[:, axes] = (values - space.fill[axes]) * space.scale[axes]
    squared_gaps = squared_distances(centers[:, axes], centers[:, axes])
    gap = math.sqrt(squared_gaps[np.triu_indices(len(ids), 1)].min())
    n_varying = np.count_nonzero(_varying(encoding, ranges, histograms)[space.columns])
    others_spread = math.sqrt(max(scaling.spread**2 - variance, 0)) if n_varying > len(axes) else 0.0
    if gap < _LEAST_GAP * others_spread:
        return None
    stretch = np.ones(space.n_dims)
    stretch[axes] = 2.0 ** math.ceil(math.log2(max(_STRETCHED_GAP * others_spread / gap, 1)))  # Adds no digits.
    return Piles(space.replace(scale=space.scale * stretch), axes, centers * stretch, sizes)


def _piled_columns(encoding: FeatureEncoding, ranges: ColumnRanges, histograms: FineHistograms) -> list[_Spikes]:
    """The columns with a few values that are not steps of a scale. Flags count only if nothing else varies."""
    spikes = [_spikes(encoding, ranges, histograms, position) for position in range(len(histograms.counts))]
    few_valued = [one for one in spikes if one and len(one.runs) > 1 and not one.even]
    if piled := [one for one in few_valued if not one.whole]:
        return piled
    only_flags = 1 < len(few_valued) == np.count_nonzero(_varying(encoding, ranges, histograms))
    return few_valued if only_flags else []


def _varying(encoding: FeatureEncoding, ranges: ColumnRanges, histograms: FineHistograms) -> Array:
    """Per feature, whether it is usable and has more than one value."""
    varying: Array = ranges.usable.copy()
    for position, feature in enumerate(histograms.grid.columns):
        counts = histograms.counts[position]
        varying[feature] = counts.max() < _COVERED * (ranges.n_rows - histograms.missing[position])
    return varying


def _spikes(
    encoding: FeatureEncoding, ranges: ColumnRanges, histograms: FineHistograms, position: int
) -> _Spikes | None:
    """One column's few values, or None if its rows are spread out."""
    counts = histograms.counts[position]
    edges = histograms.edges[position]
    least = max(ranges.privacy.min_rows, _SIGNIFICANCE * histograms.noise)
    filled = counts > _SIGNIFICANCE * histograms.noise
    bounds = np.flatnonzero(np.diff(filled, prepend=False, append=False)).reshape(-1, 2)
    running = np.append(0, counts.cumsum())
    rows = running[bounds[:, 1]] - running[bounds[:, 0]]
    bounds, rows = bounds[rows >= least], rows[rows >= least]
    n_values = ranges.n_rows - histograms.missing[position]
    if not 0 < len(rows) <= _MAX_PILES or rows.sum() < _COVERED * n_values - least:
        return None

    starts, ends = bounds.T
    widths = ends - starts - 1  # A single value can fill one bin.
    if (starts[1:] - ends[:-1] < 2 + _GAP_PER_WIDTH * np.maximum(widths[1:], widths[:-1])).any():
        return None
    feature = histograms.grid.columns[position]
    lows = encoding.value_in_data_units(feature, edges[starts])
    highs = encoding.value_in_data_units(feature, edges[ends])
    shortest_gaps = lows[1:] - highs[:-1]
    longest_gaps = highs[1:] - lows[:-1]
    holds_whole = np.ceil(lows - 1e-9) < highs
    one_apart = (shortest_gaps < 1) & (longest_gaps > 1) & holds_whole[1:] & holds_whole[:-1]
    n_even = np.count_nonzero(shortest_gaps < longest_gaps.min(initial=np.inf))
    return _Spikes(
        position=position,
        runs=[(start, end) for start, end in bounds.tolist()],
        values=(edges[starts] + edges[ends]) / 2,
        rows=rows,
        whole=bool(one_apart.any()),
        even=bool(n_even >= max(_EVEN_GAPS, len(shortest_gaps) / 2)),
    )


def _combinations(
    primaries: PrimaryClusters, ranges: ColumnRanges, budget: Budget
) -> Steps[tuple[Array, Floats] | None]:
    """Each pile's value numbers as (piles, columns), and its rows; None if they are too many or leave rows out.

    A group of rows that has several values in some column is split by that column, until no group has.
    """
    n_columns = len(primaries.ids)
    statistic = PrimaryCounts(primaries=primaries)
    complete = Completeness(columns=primaries.grid.columns, least=n_columns)
    share = min(budget.share_for(ranges.n_rows / _ROWS_PER_NOISE, n_columns), _ROUND_SHARE)
    groups = np.full((1, n_columns), MISSING, np.uint8)  # MISSING matches any value.
    n_complete = 0.0
    for _ in range(_MAX_ROUNDS):
        grouping = FingerprintList(primaries=primaries, fingerprints=groups, tolerance=0)
        query = Query(grouping=grouping, statistic=statistic, needs=complete, cost=budget.spend(share))
        (total,) = yield Round("looking for piles", 0.19, [query])
        least = max(ranges.privacy.min_rows, _SIGNIFICANCE * total.noise)
        n_complete = n_complete or total.values[0].sum() / n_columns
        parts = [
            part
            for counts in total.values[:-1]  # The last group is that of the rows which match none.
            for part in _split(np.split(counts, statistic.starts[1:]), least)
        ]
        if not 1 < len(parts) <= _MAX_PILES:
            return None
        groups = np.array([ids for ids, _ in parts], np.uint8)
        sizes = np.array([size for _, size in parts])
        if (groups != MISSING).all():
            covered = sizes.sum() >= _COVERED * n_complete - least and n_complete > ranges.n_rows / 2
            return (groups, sizes * ranges.n_rows / sizes.sum()) if covered else None
    return None


def _split(counts: list[Floats], least: float) -> list[tuple[list[int], float]]:
    """One group's parts and their rows, given its rows per value of each column. It splits where it has most values."""
    present = [np.flatnonzero(column >= least).tolist() for column in counts]
    if not all(present):
        return []
    ids = [values[0] if len(values) == 1 else MISSING for values in present]
    widest = max(range(len(present)), key=lambda column: len(present[column]))
    return [([*ids[:widest], value, *ids[widest + 1 :]], counts[widest][value]) for value in present[widest]]


def _is_lattice(columns: list[_Spikes], ids: Array) -> bool:
    """Whether the combinations are those of independent scores or flags, between which there is no valley."""
    if columns[0].whole:  # Two combinations that differ in one flag are neighbours.
        return bool(((ids[:, None] != ids).sum(axis=2) == 1).any())
    n_possible = math.prod(len(column.runs) for column in columns)
    return len(columns) > 1 and len(ids) > _FILLED_GRID and 2 * len(ids) >= n_possible
