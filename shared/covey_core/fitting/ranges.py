"""The early rounds that find each column's central range and clipping bounds."""

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study
from covey_core.disclosure.ranges import ColumnRanges, central_ranges, clipping_bounds
from covey_core.disclosure.shapes import RANKS, ColumnShapes
from covey_core.disclosure.significance import significance
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Histograms, Magnitudes, Total

from .budget import Budget
from .steps import Round, Steps
from .sufficiency import what_is_enough

_MAX_ZOOMS = 4  # Arbitrary: at the exact level. Each one takes a round.
_MAX_ZOOM_BUDGET_SHARE = 0.1  # Arbitrary: a zoom that would cost more is left out.
_ZOOM_SIGNIFICANCE = 2.5  # Arbitrary: low, since a false alarm only keeps a bound as wide as it was.
_MAX_MAGNITUDES_BUDGET_SHARE = 0.3  # Arbitrary: more finds sparser columns, and leaves less for the clusters.
# Arbitrary: the false alarms that a study may expect among its certain bins. Fewer need more rows in a far group.
_CERTAIN_FALSE_ALARMS = 1e-6
_TAIL_OCTAVES = 2  # Arbitrary: bins so far above a column's certain ones are its tail, and need no further evidence.


def find_feature_ranges(
    study: Study, n_rows: float, budget: Budget, *, tail: float = 0.0, refine_declared: bool = True
) -> Steps[ColumnRanges]:
    """`find_ranges` for a study's features. Raises StudyFailed if none has enough values."""
    ranges = yield from find_ranges(study.encoding, n_rows, study.privacy, budget, tail, refine_declared)
    if not ranges.usable.any():
        raise StudyFailed(_no_values(study, budget, n_rows))
    return ranges


def find_ranges(
    encoding: FeatureEncoding,
    n_rows: float,
    privacy: Privacy,
    budget: Budget,
    tail: float = 0.0,
    refine_declared: bool = True,
) -> Steps[ColumnRanges]:
    """Find each column's central range: first its orders of magnitude, unless it is declared, and then by zooming in.

    A central range may leave out a share `tail` at each end. Zooming in on declared ranges costs budget, so under
    noise it is done only with `refine_declared`.
    """
    declared = np.array([feature.bounds or (np.nan, np.nan) for feature in encoding.features])
    declared[~encoding.numeric] = 0, 1
    low, high = declared.T.copy()
    unknown = np.flatnonzero(np.isnan(low))
    if len(unknown):
        magnitudes = Magnitudes(columns=encoding.in_table[unknown])
        z = significance(magnitudes.width)
        needed = budget.share_for(n_rows / 7 / z, len(unknown))
        cost = budget.spend(min(max(needed, min(100 * needed, 0.05)), _MAX_MAGNITUDES_BUDGET_SHARE))
        (total,) = yield Round("finding bounds", 0.05, [Query(grouping=AllRows(), statistic=magnitudes, cost=cost)])
        total = without_far_false_alarms(total, z, magnitudes.edges, n_rows)
        low[unknown], high[unknown] = central_ranges(total, z, magnitudes.edges, tail, privacy)

    may_zoom = np.isnan(declared[:, 0]) | (refine_declared or not budget.private)
    coarse = np.flatnonzero(~np.isnan(low) & encoding.numeric & may_zoom)
    unzoomed = low.copy(), high.copy()
    yield from _zoom(encoding, budget, n_rows, low, high, coarse, tail, privacy)

    usable = ~np.isnan(low)
    # Under noise a zoom sees only a column's core, which would set the clipping bounds too close.
    central = unzoomed if budget.private else (low, high)
    floor, ceiling = clipping_bounds(*central, privacy)
    floor = np.fmax(floor, declared[:, 0])
    ceiling = np.fmin(ceiling, declared[:, 1])
    notes = [f"{encoding.names[feature]!r} was left out: it has too few values." for feature in np.flatnonzero(~usable)]
    notes += [
        f"{encoding.names[feature]!r} is 0 in nearly all rows, and counts as 0 in all; declare its range or levels."
        for feature in np.flatnonzero(usable & (high - low <= 2.0**-62))
    ]
    low = np.maximum(low, floor)
    high = np.minimum(high, ceiling)
    shapes = _even_shapes(np.where(encoding.numeric, low, np.nan), np.where(encoding.numeric, high, np.nan))
    return ColumnRanges(n_rows, low, high, floor, ceiling, usable, notes, privacy, shapes)


def _even_shapes(low: Floats, high: Floats) -> ColumnShapes:
    """Values that are spread evenly over their central ranges."""
    width = high - low
    quantiles = low[:, None] + width[:, None] * RANKS
    return ColumnShapes(np.ones(len(low)), low + width / 2, width / 12**0.5, quantiles, np.zeros(len(low)), low, high)


def without_far_false_alarms(total: Total, z: float, edges: Floats, n_rows: float) -> Total:
    """Histograms of magnitudes, less the doubtful bins far above each column's certain ones.

    A false alarm there would widen the column's range by up to 18 powers of ten, and its noise with it. Near the
    certain bins, `z` times the noise is enough.
    """
    if not total.noise:
        return total
    histograms = total.values.reshape(len(edges), -1).copy()
    counts = histograms[:, :-1]
    zero_bin = counts.shape[1] // 2
    certain = counts > significance(counts.size, _CERTAIN_FALSE_ALARMS) * total.noise

    # A sparse column may have no certain bin. Its fullest will do, if the rows that are not missing or 0 could fill it.
    # Their number is noisy too, so this stops most false alarms in an empty column, but not all.
    nonzero_counts = np.where(np.arange(counts.shape[1]) == zero_bin, 0, counts)
    n_nonzero = n_rows - histograms[:, -1] - counts[:, zero_bin]
    believable = np.flatnonzero(2 * n_nonzero > nonzero_counts.max(axis=1))
    certain[believable, nonzero_counts.argmax(axis=1)[believable]] = True

    octaves = np.log2(np.maximum(abs(edges[:, :-1]), abs(edges[:, 1:])))
    highest_certain = np.where(certain, octaves, -np.inf).max(axis=1, keepdims=True)
    beyond_tail = (octaves - highest_certain - _TAIL_OCTAVES).clip(0)
    # Each further octave is allowed about half the false alarms of the one before, so that together they add few.
    needed = np.sqrt(z**2 + 2 * np.log(2) * beyond_tail)
    counts[(beyond_tail > 0) & (counts <= needed * total.noise)] = 0
    return Total(histograms.reshape(total.values.shape), total.noise)


def _zoom(
    encoding: FeatureEncoding,
    budget: Budget,
    n_rows: float,
    low: Floats,
    high: Floats,
    coarse: Array,
    tail: float,
    privacy: Privacy,
) -> Steps[None]:
    """Narrow `low` and `high` in place, while a `coarse` column's central range fills little of its histogram."""
    for _ in range(2 if budget.private else _MAX_ZOOMS):
        if not len(coarse):
            return
        # Estimated bounds exclude their upper end, which under noise would double the bins' width.
        top = np.nextafter(high, -np.inf) if budget.private else high
        grid = Grid.covering(encoding.in_table[coarse], low[coarse], top[coarse], 4 if budget.private else 8)
        histograms = Histograms(grid=grid)
        needed = budget.share_for(n_rows / 12 / _ZOOM_SIGNIFICANCE, len(coarse))
        if needed > _MAX_ZOOM_BUDGET_SHARE:
            return
        cost = budget.spend(min(max(4 * needed, min(100 * needed, 0.02)), _MAX_ZOOM_BUDGET_SHARE))
        (total,) = yield Round("narrowing bounds", 0.1, [Query(grouping=AllRows(), statistic=histograms, cost=cost)])
        edges = grid.edges
        new_low, new_high = central_ranges(total, _ZOOM_SIGNIFICANCE, edges, tail, privacy)
        found = ~np.isnan(new_low) | (not budget.private)  # Without noise, finding nothing is final.
        low[coarse[found]] = new_low[found]
        high[coarse[found]] = new_high[found]
        coarse = coarse[new_high - new_low <= (edges[:, -1] - edges[:, 0]) / 8]


def _no_values(study: Study, budget: Budget, n_rows: float) -> str:
    """The message for a study in which no feature has enough values."""
    if not budget.private:
        return f"fewer than {study.privacy.min_rows} rows (privacy.min_count) have values"
    rows_needed = max(2 * n_rows, 50 * budget.noise(_MAX_MAGNITUDES_BUDGET_SHARE, len(study.features)))
    return f"no feature's values stand out from the noise; declare ranges. {what_is_enough(study, rows_needed, n_rows)}"
