"""Histograms across the boundaries between groups of cells."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.base.documents import require
from covey_core.kernels.cpu import margins
from covey_core.queries.fields import Points, Reals, Whole
from covey_core.queries.groupings import MAX_CENTERS
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work, distances_work

from .base import Statistic


class _Tables(NamedTuple):
    """What the kernel looks up about cells and parts."""

    starts: Integers  # Each part's first cell, and then the number of cells.
    gaps: Floats  # (cells, cells): the distance between two centres.
    fronts: Integers  # (cells, parts): the part's cell that is nearest to this cell.
    pair_of: Integers  # (parts, parts): the pair's position in `pairs`, or -1.


class BoundaryHistograms(Statistic):
    """For listed pairs of parts, a histogram of rows' signed distances to the boundary between the two.

    A part is a set of cells, and a row counts toward the `ranks` nearest other parts. See `kernels.cpu.margins`.
    """

    words = "histograms across boundaries"
    permission = "values"
    kind: Literal["margins"] = "margins"
    space: Space
    centers: Points
    inflation: Reals  # Per cell: a factor on the squared distance of the rows nearest to it.
    parts: Whole  # Per cell: 0, 0, 1, 2, 2, ...
    pairs: Whole  # Lower part × number of parts + higher part.
    units: Reals  # Per pair: the distance that counts as 1 in its histogram.
    edges: Reals  # The bins' far edges on each side of a boundary, in the pair's unit.
    ranks: Annotated[int, Field(ge=1, le=16)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.centers.shape[1] == self.space.n_dims, "centres do not fit the space")
        require(len(self.centers) <= MAX_CENTERS and len(self.edges) <= 64, "too many cells or bins")
        require(len(self.centers) == len(self.inflation) == len(self.parts), "needs one entry per cell")
        require(self.inflation.min() >= 1 and self.inflation.max() <= 4, "an inflation is out of range")
        require(self.parts[0] == 0 and np.isin(np.diff(self.parts), (0, 1)).all(), "parts must be numbered in order")
        lower, higher = np.divmod(self.pairs, self.parts[-1] + 1)
        require(((lower >= 0) & (lower < higher)).all(), "a pair does not exist")
        require((np.diff(self.pairs) > 0).all() and (np.diff(self.edges) > 0).all(), "pairs and edges must rise")
        require(len(self.units) == len(self.pairs) and self.units.min() >= 1e-30, "needs a positive unit per pair")
        return self

    @property
    def reads(self) -> Reads:
        return self.space.reads

    @property
    def width(self) -> int:
        return 2 * len(self.edges) * len(self.pairs)

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row's ranks are different parts, so it adds 1 to at most so many different histograms."""
        return self.ranks

    @cached_property
    def _tables(self) -> _Tables:
        n_parts = int(self.parts[-1]) + 1
        starts = np.searchsorted(self.parts, np.arange(n_parts + 1))
        gaps = margins.center_gaps(self.centers)
        fronts = np.column_stack([start + gaps[:, start:end].argmin(axis=1) for start, end in pairwise(starts)])
        pair_of = np.full((n_parts, n_parts), -1)
        pair_of.flat[self.pairs] = np.arange(len(self.pairs))
        return _Tables(starts, gaps, fronts, np.maximum(pair_of, pair_of.T))

    def work(self, n_groups: int) -> Work:
        n_cells, n_dims = self.centers.shape
        ranking = Work(vector_steps=2 * n_cells * (self.ranks + 2))
        binning = Work(lane_steps=self.ranks * (n_dims + 4), vector_steps=self.ranks * len(self.edges))
        tables = Work(set_up_bytes=4 * 8 * n_cells**2)
        return self.space.work + distances_work(n_cells, n_dims) + ranking + binning + tables

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        tables = self._tables
        margins.add_margins(
            rows.points(self.space),
            groups,
            self.space.skip_missing,
            self.centers,
            self.inflation,
            self.parts,
            tables.starts,
            tables.gaps,
            tables.fronts,
            tables.pair_of,
            self.units,
            self.edges,
            self.ranks,
            sums,
        )
