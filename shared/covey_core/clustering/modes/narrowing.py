"""Narrow the coordinates whose lattice is coarser than the cells.

Cells that are much smaller than a step lie in separate layers, one for each value of a score or a flag, and the empty
space between two layers looks like a valley from every one of them. Once a step is no longer than a cell, it does not.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.queries.space import Space

from . import tuning


@dataclass(frozen=True)
class Narrowing:
    """A factor on each coordinate of a space. Arrays have an entry per coordinate, and lengths are unnarrowed."""

    factors: Floats  # Powers of two, which add no digits to a published scale.
    steps: Floats  # Between neighbouring values; 0 is continuous.
    extents: Floats  # Of the central range.
    finest_step: float  # Among the coordinates that vary. To narrow them all would change nothing.

    @classmethod
    def none(cls, space: Space, ranges: ColumnRanges, steps: Floats, varies: Array) -> Self:
        """The space as it is. `varies` says in which coordinates the rows of a pile differ."""
        extents = (ranges.high - ranges.low)[space.columns] * space.scale
        finest_step = float(steps[varies].min()) if varies.any() else float(steps.max())
        return cls(np.ones(space.n_dims), steps, np.fmax(extents, steps), finest_step)

    def to_step(self, longest: float) -> Self:
        """Narrowed until no step is much longer than this. Nothing is widened again."""
        longest = max(longest, self.finest_step)
        coarse = self.steps * self.factors > longest
        wanted = (longest / self.steps[coarse]).clip(min=1 / tuning.MAX_NARROWING)
        factors = self.factors.copy()
        factors[coarse] = 2.0 ** np.log2(wanted).round()
        return replace(self, factors=factors)

    def share_of_cells(self, radius: float) -> float:
        """The cells of this radius that it takes to cover the rows, over those that it took before the narrowing."""
        cells_across = self.extents / max(tuning.RADII_PER_CELL * radius, 1e-30)
        return float(((cells_across * self.factors).clip(1) / cells_across.clip(1)).prod())

    def of(self, space: Space) -> Space:
        """The narrowed space."""
        return space.replace(scale=space.scale * self.factors)
