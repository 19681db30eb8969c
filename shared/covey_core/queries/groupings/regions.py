"""Groups by cuts along columns, and then by the nearest cell."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from covey_core.base.arrays import Array, Groups
from covey_core.base.documents import Document, require
from covey_core.kernels.cpu import cuts
from covey_core.queries.fields import Points, Reals, Whole
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work, distances_work

from .base import Grouping

MAX_CENTERS = 1_000  # Of cells. Boundary histograms need a table of every two.


class CutTree(Document):
    """A decision tree that leads each row to a leaf, starting at cut 0.

    A row passes a cut if its value in that column is at least the threshold or, for a category, is the level.
    """

    columns: Whole
    levels: Whole  # NUMERIC for a cut at a threshold.
    thresholds: Reals
    branches: Whole  # Two per cut: where a row goes if it fails, and if it passes. Numbers past the cuts are leaves.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_cuts = len(self.columns)
        require(n_cuts < MAX_CENTERS, "too many cuts")
        require(len(self.levels) == len(self.thresholds) == n_cuts, "arrays differ in length")
        require(len(self.branches) == 2 * n_cuts, "needs two branches per cut")
        require((self.branches > np.arange(n_cuts).repeat(2)).all(), "a branch leads back")
        require(self.branches.max() <= 2 * n_cuts, "a branch leads to no leaf")
        return self


class Regions(Grouping):
    """Groups that are sets of Voronoi cells, within the leaves of a tree of cuts.

    A row joins the group of the nearest cell in its leaf, or in any leaf if it lacks a value that a cut needs. The
    leaf and the cell both follow from the row's own values.
    """

    words = "per region"
    permission = "values"
    kind: Literal["regions"] = "regions"
    space: Space
    tree: CutTree | None = None
    centers: Points
    leaf_of_cell: Whole
    group_of_cell: Whole

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_cells = len(self.centers)
        require(n_cells <= MAX_CENTERS, "too many cells")
        require(self.centers.shape[1] == self.space.n_dims, "centres do not fit the space")
        require(len(self.leaf_of_cell) == len(self.group_of_cell) == n_cells, "arrays differ in length")
        require(self.group_of_cell.min() >= 0 and self.group_of_cell.max() < n_cells, "a group is out of range")
        n_leaves = len(self.tree.columns) + 1 if self.tree else 1
        require(set(self.leaf_of_cell.tolist()) == set(range(n_leaves)), "needs a cell for each leaf, and no others")
        return self

    @property
    def reads(self) -> Reads:
        cut_columns = tuple(self.tree.columns.tolist()) if self.tree else ()
        return self.space.reads + Reads(cut_columns)

    @property
    def n_groups(self) -> int:
        return int(self.group_of_cell.max()) + 1

    @property
    def work(self) -> Work:
        cutting = Work(vector_steps=4 * len(self.tree.columns)) if self.tree else Work()
        return cutting + self.space.work + distances_work(*self.centers.shape)

    def _assign(self, rows: Rows, groups: Groups) -> None:
        # `groups` holds each row's leaf, then its cell, and at last its group.
        if tree := self.tree:
            values = rows.values_holding(tree.columns)
            cuts.follow_cuts(values, tree.columns, tree.levels, tree.thresholds, tree.branches, groups)
        points = rows.points(self.space)
        cuts.nearest_in_leaf(points, self.centers, self.space.skip_missing, self.leaf_of_cell, self._sole_cells, groups)
        groups[:] = self.group_of_cell.take(groups)

    @cached_property
    def _sole_cells(self) -> Array:
        """Per leaf, a cell that can stand for all its cells since they are in one group, or else -1.

        One more -1 at the end serves the rows that have no leaf.
        """
        n_leaves = self.leaf_of_cell.max() + 1
        sole_cells = np.full(n_leaves + 1, -1)
        for leaf in range(n_leaves):
            cells = np.flatnonzero(self.leaf_of_cell == leaf)
            if np.ptp(self.group_of_cell[cells]) == 0:
                sole_cells[leaf] = cells[0]
        return sole_cells
