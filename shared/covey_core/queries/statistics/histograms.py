"""Histograms of values."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.base.documents import require
from covey_core.kernels.cpu import columns, fingerprints, getindex
from covey_core.queries.fields import Points, Reals, Whole
from covey_core.queries.grid import Grid, PrimaryClusters
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work

from .base import Statistic


class Histograms(Statistic):
    """A histogram of each column, on a grid's bins. Each ends with a bin for missing values."""

    words = "histograms of columns"
    permission = "values"
    kind: Literal["histograms"] = "histograms"
    grid: Grid

    @property
    def reads(self) -> Reads:
        return self.grid.reads

    @property
    def width(self) -> int:
        return len(self.grid.columns) * (self.grid.n_bins + 1)

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to one bin of each column."""
        return len(self.grid.columns)

    def work(self, n_groups: int) -> Work:
        # One row can change how the kernel counts the thousand values around it.
        return Work(lane_steps=len(self.grid.columns), vector_steps=getindex.CHUNK)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        values = rows.take(self.grid.columns)
        getindex.add_histograms(values, groups, *self.grid.kernel_settings(values), self.grid.n_bins, sums)


class PrimaryCounts(Statistic):
    """A histogram of each column, whose bins are that column's primary clusters."""

    words = "counts of dense ranges"
    permission = "values"
    kind: Literal["primary_counts"] = "primary_counts"
    primaries: PrimaryClusters

    @property
    def reads(self) -> Reads:
        return self.primaries.grid.reads

    @property
    def width(self) -> int:
        return int(self.primaries.per_column.sum())

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to at most one primary cluster of each column."""
        return len(self.primaries.ids)

    @property
    def starts(self) -> Integers:
        """Where each column's bins start among a group's entries."""
        return np.cumsum(self.primaries.per_column) - self.primaries.per_column

    def work(self, n_groups: int) -> Work:
        return self.primaries.work + Work(lane_steps=len(self.primaries.ids))

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        fingerprints.add_primary_counts(rows.fingerprints(self.primaries), groups, self.starts, sums)


class Magnitudes(Statistic):
    """A histogram of each column by sign and power of two. Each ends with a bin for missing values."""

    words = "histograms of orders of magnitude"
    permission = "values"
    kind: Literal["magnitudes"] = "magnitudes"
    columns: Whole

    @property
    def reads(self) -> Reads:
        return Reads.of(self.columns)

    @property
    def width(self) -> int:
        return len(self.columns) * (columns.MAGNITUDE_BINS + 1)

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to one bin of each column."""
        return len(self.columns)

    @property
    def edges(self) -> Floats:
        """The bins' edges, as (columns, bins + 1). The middle bin holds 0."""
        positive = np.ldexp(1.0, np.arange(-columns.OCTAVES, columns.OCTAVES + 1))
        return np.tile(np.concatenate([-positive[::-1], positive]), (len(self.columns), 1))

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=len(self.columns))

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        columns.add_magnitudes(rows.take(self.columns), groups, sums)


class Densities(Statistic):
    """A square histogram along two directions. Coordinates from 0 to `n_bins` fall inside it, and others nowhere."""

    words = "a two-dimensional histogram"
    permission = "values"
    kind: Literal["densities"] = "densities"
    space: Space
    directions: Points
    origin: Reals
    n_bins: Annotated[int, Field(ge=1, le=256)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.directions.shape == (2, self.space.n_dims) and len(self.origin) == 2, "needs two directions")
        return self

    @property
    def reads(self) -> Reads:
        return self.space.reads

    @property
    def width(self) -> int:
        return self.n_bins**2

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to at most one bin."""
        return 1

    def work(self, n_groups: int) -> Work:
        return self.space.work + Work(vector_steps=3 * self.space.n_dims, lane_steps=1)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        getindex.add_densities(rows.points(self.space), groups, self.directions, self.origin, self.n_bins, sums)
