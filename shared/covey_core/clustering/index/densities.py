"""Step 1: choose each column's getindex bins, and count the rows in them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.budget import Budget
from covey_core.fitting.lattice import rounding_bounds
from covey_core.fitting.profiles import level_depth
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Histograms

from . import tuning
from .tuning import LevelTuning


@dataclass(frozen=True)
class BinDensities:
    """A histogram of each usable feature. These features are the method's columns."""

    grid: Grid
    counts: Floats  # (columns, bins): rows per bin.
    n_missing: Floats  # Per column: the rows that have no value.
    n_levels: Integers  # Per column: 0 if it is numeric. Otherwise bin i holds level i.
    noise: float  # The standard deviation of the privacy noise in each count.
    n_rows: float

    @property
    def numeric(self) -> Array:
        """Per column, whether it holds numbers, so that its bins have an order."""
        numeric: Array = self.n_levels == 0
        return numeric

    def without_faint_bins(self) -> "BinDensities":
        """The histograms with 0 wherever a bin and the two beside it may well hold only noise."""
        padded = np.pad(self.counts, [(0, 0), (1, 1)])
        around = padded[:, :-2] + self.counts + padded[:, 2:]
        filled = around > tuning.FAINT_ERRORS * 3**0.5 * self.noise
        return replace(self, counts=np.where(filled, self.counts.clip(0), 0))

    def of_columns(self, columns: Integers) -> "BinDensities":
        """The histograms of these columns alone."""
        grid = self.grid
        return replace(
            self,
            grid=grid.replace(
                columns=grid.columns[columns], first=grid.first[columns], exponent=grid.exponent[columns]
            ),
            counts=self.counts[columns],
            n_missing=self.n_missing[columns],
            n_levels=self.n_levels[columns],
        )


def measure_densities(
    encoding: FeatureEncoding, ranges: ColumnRanges, depth: int | None, budget: Budget, tuned: LevelTuning
) -> Steps[BinDensities]:
    """Ask for the histograms, in one round. Without a `depth`, it follows from the rows and the noise."""
    features = np.flatnonzero(ranges.usable)
    budget_share = budget.left * tuning.DENSITIES_BUDGET_SHARE

    deepest = int(math.log2(tuned.max_entries / len(features) - 1))  # Each column has one more bin, for missing values.
    if depth is None:
        noise = budget.noise(budget_share, len(features))
        depth = min(automatic_depth(ranges.n_rows, noise), deepest - tuning.SPARE_DEPTH)
    depth = max(depth, level_depth(encoding))
    if depth > deepest:
        raise StudyFailed(f"depth {depth} over {len(features)} features is too large a query; the limit is {deepest}")

    grid = _grid(encoding, ranges, depth, tuned)
    query = Query(grouping=AllRows(), statistic=Histograms(grid=grid), cost=budget.spend(budget_share))
    (total,) = yield Round("bin densities", 0.3, [query])
    histograms = total.values.reshape(len(features), -1)
    return BinDensities(
        grid=grid,
        counts=histograms[:, :-1],
        n_missing=histograms[:, -1],
        n_levels=encoding.n_levels[features],
        noise=total.noise,
        n_rows=ranges.n_rows,
    )


def without_combs(densities: BinDensities, encoding: FeatureEncoding, ranges: ColumnRanges) -> BinDensities:
    """The histograms with a lattice's rows spread over their steps. The few values of a flag or a score stay apart."""
    counts = densities.counts.copy()
    for column, (feature, edges) in enumerate(zip(densities.grid.columns, densities.grid.edges, strict=True)):
        step = ranges.shapes.steps[feature]
        low, high = encoding.value_in_data_units(feature, np.array([ranges.low[feature], ranges.high[feature]]))
        if step > 0 and high - low >= tuning.MAX_SCORE_VALUES * step:
            counts[column] = _spread(counts[column], edges, *rounding_bounds(encoding, feature, step, edges))
    return replace(densities, counts=counts)


def _spread(counts: Floats, edges: Floats, starts: Floats, ends: Floats) -> Floats:
    """A histogram that is even between each edge's rounding bounds, wherever those are wide enough to leave gaps."""
    below = np.append(0, counts.cumsum())
    leaves_gaps = ends - starts >= min(tuning.VALLEY_WIDTHS) * (edges[1] - edges[0])
    below_start = np.interp(starts, edges, below)
    below_end = np.interp(ends, edges, below)
    way_across = ((edges - starts) / np.where(leaves_gaps, ends - starts, 1)).clip(0, 1)
    return np.diff(np.where(leaves_gaps, below_start + way_across * (below_end - below_start), below))


def automatic_depth(n_rows: float, noise: float) -> int:
    """The depth whose bins grow in number with √n, but are not so fine that an average one drowns in the noise."""
    bins_for_rows = tuning.BINS_PER_ROOT_ROW * n_rows**0.5
    bins_above_noise = n_rows / (tuning.BIN_SIGNAL_TO_NOISE * noise + 1)
    n_bins = max(min(bins_for_rows, bins_above_noise), 1)
    return min(max(round(math.log2(n_bins)), tuning.MIN_DEPTH), tuning.MAX_DEPTH)


def _grid(encoding: FeatureEncoding, ranges: ColumnRanges, depth: int, tuned: LevelTuning) -> Grid:
    """Bins over each numeric feature's central range and some padding, and a bin per level for the other features."""
    features = np.flatnonzero(ranges.usable)
    padding = (ranges.high - ranges.low) / tuned.range_per_padding
    low = np.maximum(ranges.low - padding, ranges.floor)
    high = np.minimum(ranges.high + padding, ranges.ceiling)
    grid = Grid.covering(features, low[features], high[features], depth)
    numeric = encoding.numeric[features]
    return grid.replace(first=np.where(numeric, grid.first, 0), exponent=np.where(numeric, grid.exponent, 0))
