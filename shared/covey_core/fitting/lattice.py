"""Find the columns whose values lie on a lattice, as whole numbers do. The space between two is not a valley."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.encoding import FORWARD, FeatureEncoding
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.shapes import RANKS
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import Histograms

from .budget import Budget
from .steps import Round, Steps


@dataclass(frozen=True)
class _Detail:
    """How fine the histograms are."""

    depth: int  # A column has 2^depth bins. Arbitrary: more show finer lattices, and each bin has its own noise.
    max_columns: float  # Arbitrary: the noise grows with the columns, until the round shows nothing.


_EXACT = _Detail(depth=10, max_columns=math.inf)
_PRIVATE = _Detail(depth=7, max_columns=40)

# A grid reaches beyond each end of the central range by its width over this. Arbitrary: rows in the tails against
# the bins' width.
_WIDTH_PER_PADDING = 20
# The histograms aim at this many rows of the study per standard deviation of a bin's noise, for at most this share
# of the budget. Arbitrary: rare values are seen at the later steps' expense.
_ROWS_PER_NOISE = 200
_MAX_BUDGET_SHARE = 0.03
# A bin is isolated if it exceeds so many standard deviations of the noise, and the bins beside it are empty: within so
# many standard deviations, or so many times smaller. Arbitrary: false lattices against missed ones.
_ISOLATED_ERRORS = 3.5
_EMPTY_ERRORS = 3
_ISOLATED_PER_EMPTY = 50
# A column is a lattice if this share of its values is in isolated bins. Arbitrary: it allows for rare values.
_LEAST_ISOLATED_SHARE = 0.8
# The step is this quantile of the distances between isolated bins. Arbitrary: low, since a value that is not seen
# doubles a distance.
_STEP_QUANTILE = 0.25
# A logarithm's steps are widest among its low values, and are taken at this rank. Arbitrary: fewer rows below it
# could hardly make a cluster, and a lower rank blurs the bulk for their sake.
_LOW_RANK = 0.02
# Derived: rows with different levels differ by 1 in each of two coordinates.
_LEVEL_STEP = math.sqrt(2)


@dataclass(frozen=True)
class FineHistograms:
    """The numeric columns over all rows, in bins that are fine enough to show single values."""

    grid: Grid
    edges: Floats  # (columns, bins + 1)
    counts: Floats  # (columns, bins)
    missing: Floats  # Per column, the rows without a value.
    noise: float  # The standard deviation in each count.


def grid_over(ranges: ColumnRanges, columns: Array, depth: int) -> Grid:
    """2^depth bins for each of these columns, which cover a little more than its central range."""
    padding = (ranges.high - ranges.low) / _WIDTH_PER_PADDING
    return Grid.covering(columns, (ranges.low - padding)[columns], (ranges.high + padding)[columns], depth)


def fine_histograms(encoding: FeatureEncoding, ranges: ColumnRanges, budget: Budget) -> Steps[FineHistograms | None]:
    """Ask for a fine histogram of each numeric column. None if there is none, or if they are too many for the noise."""
    detail = _PRIVATE if budget.private else _EXACT
    columns = np.flatnonzero(encoding.numeric & ranges.usable)
    if not 0 < len(columns) <= detail.max_columns:
        return None
    budget_share = min(budget.share_for(ranges.n_rows / _ROWS_PER_NOISE, len(columns)), _MAX_BUDGET_SHARE)
    grid = grid_over(ranges, columns, detail.depth)
    query = Query(grouping=AllRows(), statistic=Histograms(grid=grid), cost=budget.spend(budget_share))
    (total,) = yield Round("finding discrete columns", 0.18, [query])
    counts = total.values.reshape(len(columns), -1)
    return FineHistograms(grid, grid.edges, counts=counts[:, :-1], missing=counts[:, -1], noise=total.noise)


def lattice_steps(
    encoding: FeatureEncoding, ranges: ColumnRanges, space: Space, histograms: FineHistograms | None
) -> Floats:
    """Per coordinate of the space, the distance between neighbouring values; 0 if it is continuous.

    The column's decimals give it. The histograms add the wider steps that decimals do not show, as of multiples of 5.
    """
    steps = np.where(encoding.numeric, _recorded_steps(encoding, ranges), _LEVEL_STEP)
    if histograms:
        for position, column in enumerate(histograms.grid.columns):
            n_values = ranges.n_rows - histograms.missing[position]
            n_bins = _step_in_bins(histograms.counts[position], n_values, histograms.noise)
            steps[column] = max(steps[column], math.ldexp(n_bins, int(histograms.grid.exponent[position])))
    scaled: Floats = steps[space.columns] * space.scale
    return scaled


def rounding_bounds(encoding: FeatureEncoding, feature: int, step: float, values: Floats) -> tuple[Floats, Floats]:
    """For each value, the ends of the stretch that rounds to the same multiple of `step`, a step in the data's units.

    The values and the ends are after the feature's transform.
    """
    rounded = (encoding.value_in_data_units(feature, values) / step).round() * step
    transform = encoding.features[feature].transform
    if not transform:
        return rounded - step / 2, rounded + step / 2
    lowest = encoding.value_in_data_units(feature, np.array([-np.inf])) + step
    rounded = np.maximum(rounded, lowest)
    return FORWARD[transform](rounded - step / 2), FORWARD[transform](rounded + step / 2)


def _recorded_steps(encoding: FeatureEncoding, ranges: ColumnRanges) -> Floats:
    """Per feature, the step of its last decimal, after its transform. A logarithm's is the one among its low values."""
    steps = np.nan_to_num(ranges.shapes.steps)
    for feature in np.flatnonzero(steps).tolist():
        if encoding.features[feature].transform:
            low = ranges.shapes.quantiles[feature, RANKS.searchsorted([_LOW_RANK])]
            (start,), (end,) = rounding_bounds(encoding, feature, steps[feature], low)
            steps[feature] = end - start
    return steps


def _step_in_bins(counts: Floats, n_values: float, noise: float) -> float:
    """The usual distance between a histogram's isolated bins; 0 unless they hold most of its values."""
    padded = np.pad(counts, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    stands_out = counts > max(1, _ISOLATED_ERRORS * noise)
    stands_alone = beside <= np.maximum(_EMPTY_ERRORS * noise, counts / _ISOLATED_PER_EMPTY)
    isolated = np.flatnonzero(stands_out & stands_alone)
    if len(isolated) < 2 or counts[isolated].sum() < _LEAST_ISOLATED_SHARE * n_values:
        return 0.0
    return float(np.quantile(np.diff(isolated), _STEP_QUANTILE, method="lower"))
