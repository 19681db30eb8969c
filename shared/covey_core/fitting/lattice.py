"""Find the columns that take only a few values. The space between two such values is not a valley."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import Histograms

from .budget import Budget
from .steps import Round, Steps

_MAX_SHARE = 0.03
_MAX_NOISY_COLUMNS = 40
_IN_SPIKES = 0.8  # A column is discrete if this share of its values is in isolated bins.


@dataclass(frozen=True)
class FineHistograms:
    """The numeric columns over all rows, in bins that are fine enough to show single values."""

    grid: Grid
    edges: Floats  # (columns, bins + 1)
    counts: Floats  # (columns, bins)
    missing: Floats
    noise: float


def grid_over(ranges: ColumnRanges, columns: Array, depth: int) -> Grid:
    margin = (ranges.high - ranges.low) / 20
    return Grid.covering(columns, (ranges.low - margin)[columns], (ranges.high + margin)[columns], depth)


def fine_histograms(encoding: FeatureEncoding, ranges: ColumnRanges, budget: Budget) -> Steps[FineHistograms | None]:
    """None if there is no numeric column, or if they are too many for the noise."""
    columns = np.flatnonzero(encoding.numeric & ranges.usable)
    if not len(columns) or (budget.private and len(columns) > _MAX_NOISY_COLUMNS):
        return None
    share = min(budget.share_for(ranges.n_rows / 200, len(columns)), _MAX_SHARE)
    grid = grid_over(ranges, columns, 7 if budget.private else 10)
    query = Query(grouping=AllRows(), statistic=Histograms(grid=grid), cost=budget.spend(share))
    (total,) = yield Round("finding discrete columns", 0.18, [query])
    counts = total.values.reshape(len(columns), -1)
    return FineHistograms(grid, grid.edges, counts[:, :-1], counts[:, -1], total.noise)


def lattice_steps(
    encoding: FeatureEncoding, ranges: ColumnRanges, space: Space, histograms: FineHistograms | None
) -> Floats:
    """Per coordinate of the space, the distance between neighbouring values; 0 if it is continuous."""
    steps = np.where(encoding.numeric, 0, math.sqrt(2))  # Two levels differ in two coordinates.
    if histograms:
        for position, column in enumerate(histograms.grid.columns):
            n_values = ranges.n_rows - histograms.missing[position]
            in_bins = _step(histograms.counts[position], n_values, histograms.noise)
            steps[column] = math.ldexp(in_bins, int(histograms.grid.exponent[position]))
    scaled: Floats = steps[space.columns] * space.scale
    return scaled


def _step(counts: Floats, n_values: float, noise: float) -> float:
    """In bins."""
    padded = np.pad(counts, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    spikes = np.flatnonzero((counts > max(1, 3.5 * noise)) & (beside <= np.maximum(3 * noise, counts / 50)))
    if len(spikes) < 2 or counts[spikes].sum() < _IN_SPIKES * n_values:
        return 0.0
    return float(np.quantile(np.diff(spikes), 0.25, method="lower"))
