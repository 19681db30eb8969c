"""The numbers in a model's rule, as they may be published.

Sites count the clusters' rows by the very rule that is published, so a method needs these while its study runs.
"""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import NUMERIC, Floats, Integers
from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.queries.space import Space

from .digits import round_to, significant, step_below
from .dominance import MOST_APART
from .figures import blur_shares
from .ranges import ColumnRanges

_FILL_STEPS = 16  # A coarse fill value is a multiple of about this part of the central range.
_COARSE_STEP = 0.5  # In a space where rows lie about 1 from the mean.
_PENALTY_STEP = 1 / 8  # Of the squared spread per row. A penalty that changes by this moves a fraction of a row.
_RUN_GRAINS = 8  # However deep the bins, a published run ends on a multiple of about this part of its width.


@dataclass(frozen=True)
class PublicPoints:
    """The screened means of groups of rows. NaN stands for too few values."""

    sizes: Floats
    centers: Floats  # (groups, study columns), transformed but not scaled.
    points: Floats  # (groups, coordinates of the groups' own space)


def blurred_centers(encoding: FeatureEncoding, centers: Floats, sizes: Floats, min_count: int) -> Floats:
    """Noisy centres whose levels' shares are those of multiples of `min_count` rows. NaN if there are too few."""
    blurred = centers.copy()
    for feature in np.flatnonzero(~encoding.numeric):
        levels = encoding.levels_of(feature)
        blurred[:, levels] = blur_shares(centers[:, levels], sizes, min_count)
    return blurred


def public_cells(public: PublicPoints, centers: Floats, cluster_of_cell: Integers) -> tuple[Floats, Integers]:
    """The cells' points without gaps, and each one's cluster. Every cluster keeps at least one cell.

    `centers` are the unscreened points around which `public` was measured.
    """
    points = public.points.copy()
    known = ~np.isnan(points)
    kept = np.count_nonzero(known, axis=1) > 0
    for cluster in np.unique(cluster_of_cell):
        own = np.flatnonzero(cluster_of_cell == cluster)
        # Where a cell has too few values of a column, it takes the mean of its cluster's other cells, or else the fill.
        usual = np.nansum(points[own], axis=0) / known[own].sum(axis=0).clip(1)
        points[own] = np.where(known[own], points[own], usual)
        if not kept[own].any():
            # Its cells were means of `min_count` rows one move ago, and so coarse a place shows none of them.
            largest = own[public.sizes[own].argmax()]
            points[largest] = round_to(centers[largest], _COARSE_STEP)
            kept[largest] = True
    return points[kept], cluster_of_cell[kept]


def with_coarse_fill(space: Space, ranges: ColumnRanges) -> Space:
    """The space with rounded fill values. The true means of all rows would give away the clusters that are hidden."""
    extent = np.where(space.levels == NUMERIC, (ranges.high - ranges.low)[space.columns], 1)
    step = 2 ** np.floor(np.log2(np.maximum(extent, 1e-90) / _FILL_STEPS))
    return space.replace(fill=(space.fill / step).round() * step)


def fill_from_centers(centers: Floats, sizes: Floats) -> Floats:
    """Fill values that show nothing new: the means of the published centres. NaN where every centre is hidden."""
    weights = sizes[:, None] * ~np.isnan(centers)
    known = weights.any(axis=0)
    if not known.any():
        raise StudyFailed("no cluster has enough values of any feature (privacy.min_count)")
    means = np.nansum(centers * weights, axis=0) / np.maximum(weights.sum(axis=0), 1e-9)
    return np.where(known, means, np.nan)


def without_stray_digits(scales: Floats) -> Floats:
    """Scales that come from rounded variances, less the digits that arithmetic has added."""
    return np.array([significant(scale) for scale in scales])


def rounded_scales(scales: Floats, n_rows: float) -> Floats:
    """Scales with the digits that so many rows support: about one part in the root of twice their number."""
    return round_to(scales, step_below(scales / math.sqrt(2 * n_rows)))


def rounded_penalties(penalties: Floats, spread: float, n_rows: float) -> Floats:
    """Balanced clusters' penalties, too coarse to show the place of the one row that they were steered past."""
    return round_to(penalties, step_below(_PENALTY_STEP * spread**2 / n_rows))


def widened_run(first: int, last: int) -> tuple[int, int]:
    """A run of bins, ends included, widened to round bins so that neither end shows a row's value."""
    grain = 2 ** int(np.log2(max((last + 1 - first) / _RUN_GRAINS, 1)))
    return first - first % grain, last + -(last + 1) % grain


def without_extremes(counts: Floats, min_count: int) -> Floats:
    """Histograms along the last axis, with each end's fewer than `min_count` rows moved in to the next row's bin."""
    n_values = counts.sum(axis=-1, keepdims=True)
    spared = np.minimum(min_count - 1, np.floor(MOST_APART * n_values))
    running = counts.cumsum(axis=-1)
    running = np.where(running <= spared, 0, np.where(n_values - running <= spared, n_values, running))
    return np.diff(running, axis=-1, prepend=0)
