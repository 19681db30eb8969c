"""Where a column's values lie, told without its extremes. These bounds end up in a model's rule and histograms."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.design.privacy import Privacy
from covey_core.queries.statistics import Total

from .dominance import is_screened
from .shapes import ColumnShapes

_MAX_SPARED = 0.25  # Of the rows at each end, so that the central range of a tiny table is still its middle half.
_FEW_OF_THE_WHOLE = 0.02


@dataclass(frozen=True)
class ColumnRanges:
    """Where each feature's values lie, after its transform. Arrays have an entry per feature."""

    n_rows: float
    low: Floats  # The central range is [low, high]. Neither end is a minimum or a maximum.
    high: Floats
    floor: Floats  # Extreme outliers are clipped to [floor, ceiling], well outside the central range.
    ceiling: Floats
    usable: Array  # Whether it has enough values.
    notes: list[str]
    privacy: Privacy  # What may be published about these columns.
    shapes: ColumnShapes

    @property
    def screened(self) -> bool:
        """Whether means and spreads need the dominance rule."""
        return is_screened(self.privacy)


def spare_rows(n_rows: Floats | float, min_count: int) -> Floats:
    """How many rows may lie beyond a published bound: too few to be a cluster, and few of the whole."""
    rows: Floats = np.minimum(min_count - 1, _FEW_OF_THE_WHOLE * np.asarray(n_rows))
    return rows


def central_ranges(total: Total, edges: Floats, tail: float, privacy: Privacy) -> tuple[Floats, Floats]:
    """Per column, the span of the values, less a few rows or a share `tail` at each end; NaN if they are too few.

    `total` holds the columns' exact histograms, and `edges` is (columns, bins + 1).
    """
    counts = total.values.reshape(len(edges), -1)[:, :-1]
    n_values = counts.sum(axis=1, keepdims=True)
    min_count = privacy.min_rows
    spared = spare_rows(n_values, min_count)
    if is_screened(privacy):  # With no noise, a bound that fewer than `min_count` rows reach would be their value.
        spared = np.minimum(min_count - 1, _MAX_SPARED * n_values)
    left_out = np.maximum(spared, tail * n_values)
    first = (counts.cumsum(axis=1) > left_out).argmax(axis=1)
    end = counts.shape[1] - (counts[:, ::-1].cumsum(axis=1) > left_out).argmax(axis=1)
    columns = np.arange(len(edges))
    enough = n_values[:, 0] >= min_count
    return np.where(enough, edges[columns, first], np.nan), np.where(enough, edges[columns, end], np.nan)


def clipping_bounds(low: Floats, high: Floats, privacy: Privacy) -> tuple[Floats, Floats]:
    """Bounds outside the central ranges, rounded coarsely since a central range ends on rows' values."""
    width = high - low
    if is_screened(privacy):  # Close, so that the few rows beyond the central range cannot dominate a mean or a scale.
        padding = width
        step = 2 ** np.floor(np.log2(width / 2))
    else:
        padding = 2 * width
        step = 2 ** np.ceil(np.log2(2 * width))
    return np.floor((low - padding) / step) * step, np.ceil((high + padding) / step) * step
