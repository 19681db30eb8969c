"""The closed list of statistics. Each is a vector of integers per group, and states the most that one row adds."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..documents import Document
from ..kernels import columns, fingerprints, getindex, margins, offsets, samples
from ..kernels.arrays import Floats, Groups, Integers
from ..kernels.offsets import UNIT
from ..limits import MAX_SITES
from .fields import Points, Reals, Seed, Whole, require
from .grid import Grid, PrimaryClusters
from .groupings import MAX_CENTERS
from .space import Space
from .table import Block
from .work import Work, distances_work


@dataclass(frozen=True)
class Total:
    """A statistic over all sites, as (groups, width), and the standard deviation of each cell's noise."""

    values: Floats
    noise: float


class _Statistic(Document):
    words: ClassVar[str]  # For the audit log.

    @property
    @abstractmethod
    def width(self) -> int:
        """Integers per group."""

    @property
    @abstractmethod
    def squared_bound(self) -> int:
        """No row adds a vector whose squared length is more than this."""

    @property
    def cell_bound(self) -> int:
        """No row adds more than this to any one cell."""
        return 1

    def shape(self, n_groups: int) -> tuple[int, int]:
        return n_groups, self.width

    @abstractmethod
    def work(self, n_groups: int) -> Work: ...

    @abstractmethod
    def add(self, block: Block, groups: Groups, sums: Integers) -> None: ...

    def merge(self, a: Integers, b: Integers) -> Integers:
        """Combine the answers of two sets of rows. Integers wrap around, as masks need."""
        return a + b


class Count(_Statistic):
    words = "the number of rows"
    kind: Literal["count"] = "count"

    @property
    def width(self) -> int:
        return 1

    @property
    def squared_bound(self) -> int:
        return 1

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=1)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_counts(groups, sums, 0)


class SiteCounts(Count):
    """A count in the answering site's own cell. The site sets `position` itself."""

    words = "this site's number of rows"
    kind: Literal["site_counts"] = "site_counts"  # type: ignore[assignment]
    n_sites: Annotated[int, Field(ge=1, le=MAX_SITES)]
    position: Annotated[int, Field(ge=0)] = 0

    @property
    def width(self) -> int:
        return self.n_sites

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_counts(groups, sums, self.position % self.n_sites)


class Histograms(_Statistic):
    """getindex bin densities. Each column ends with a bin for missing values."""

    words = "histograms of columns"
    kind: Literal["histograms"] = "histograms"
    grid: Grid

    @property
    def width(self) -> int:
        return len(self.grid.columns) * (self.grid.n_bins + 1)

    @property
    def squared_bound(self) -> int:
        return len(self.grid.columns)

    def work(self, n_groups: int) -> Work:
        """One row can change how the kernel counts the thousand values around it."""
        return Work(lane_steps=len(self.grid.columns), vector_steps=getindex.CHUNK)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        grid, values = self.grid, block.take(self.grid.columns)
        getindex.add_histograms(values, groups, *grid.kernel_settings(values), grid.n_bins, sums)


class PrimaryCounts(_Statistic):
    """getindex histograms whose bins are the primary clusters."""

    words = "counts of dense ranges"
    kind: Literal["primary_counts"] = "primary_counts"
    primaries: PrimaryClusters

    @property
    def width(self) -> int:
        return int(self.primaries.per_column.sum())

    @property
    def squared_bound(self) -> int:
        return len(self.primaries.ids)

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.primaries.per_column) - self.primaries.per_column

    def work(self, n_groups: int) -> Work:
        return self.primaries.work + Work(lane_steps=len(self.primaries.ids))

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        fingerprints.add_primary_counts(block.fingerprints(self.primaries), groups, self.starts, sums)


class Magnitudes(_Statistic):
    """A fixed signed-logarithmic histogram. Each column ends with a bin for missing values."""

    words = "histograms of orders of magnitude"
    kind: Literal["magnitudes"] = "magnitudes"
    columns: Whole

    @property
    def width(self) -> int:
        return len(self.columns) * (columns.MAGNITUDE_BINS + 1)

    @property
    def squared_bound(self) -> int:
        return len(self.columns)

    @property
    def edges(self) -> Floats:
        positive = np.ldexp(1.0, np.arange(-columns.OCTAVES, columns.OCTAVES + 1))
        return np.tile(np.concatenate([-positive[::-1], positive]), (len(self.columns), 1))

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=len(self.columns))

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_magnitudes(block.take(self.columns), groups, sums)


class _Quantised(_Statistic):
    @property
    def cell_bound(self) -> int:
        return UNIT


class Moments(_Quantised):
    """Each column's mean and variance, with values clipped to middle ± reach."""

    words = "sums for means and variances"
    kind: Literal["moments"] = "moments"
    columns: Whole
    middle: Reals
    reach: Reals

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.columns) == len(self.middle) == len(self.reach), "arrays differ in length")
        require(self.reach.min() >= 1e-100, "a reach is too small")
        return self

    @property
    def width(self) -> int:
        return 3 * len(self.columns)

    @property
    def squared_bound(self) -> int:
        """u² + (2u² − 1)² is at most 2, and a missing value adds 1 instead."""
        return 2 * len(self.columns) * UNIT**2

    def work(self, n_groups: int) -> Work:
        """One row can make the kernel unpack the sums of every group once more."""
        n_cells = n_groups * (len(self.columns) + 4)
        return Work(lane_steps=len(self.columns), vector_steps=columns.CHUNK + 4 * n_cells, set_up_bytes=8 * n_cells)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_moments(block.take(self.columns), groups, self.middle, self.reach, sums)


class _Anchored(_Statistic):
    """`anchors` has a point for each group, or one for all."""

    space: Space
    anchors: Points

    @model_validator(mode="after")
    def _anchors_fit(self) -> Self:
        require(self.anchors.shape[1] == self.space.n_dims, "anchors do not fit the space")
        return self

    def work(self, n_groups: int) -> Work:
        return self.space.work + Work(lane_steps=self.space.n_dims + 1)


class Offsets(_Anchored, _Quantised):
    """A count, in `count_unit`s, and the sum of offsets from the anchor, each clipped to the radius."""

    words = "sums of clipped offsets"
    kind: Literal["offsets"] = "offsets"
    radii: Reals
    count_unit: Annotated[int, Field(ge=1, le=UNIT)]

    @model_validator(mode="after")
    def _radii_are_positive(self) -> Self:
        require(self.radii.min() >= 1e-30, "a radius is too small")
        return self

    @property
    def width(self) -> int:
        return 1 + self.space.n_dims

    @property
    def squared_bound(self) -> int:
        return UNIT**2 + self.count_unit**2

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        points, skip = block.points(self.space), self.space.skip_missing
        offsets.add_offsets(points, groups, self.anchors, skip, self.radii, self.count_unit, sums)


class Distances(_Anchored):
    """A histogram of distances to the anchor, four bins per octave; `pooled` adds up all the groups."""

    words = "histograms of distances"
    kind: Literal["distances"] = "distances"
    first_bin: Annotated[int, Field(ge=-250, le=250)]
    n_bins: Annotated[int, Field(ge=1, le=500)]
    pooled: bool = False

    @property
    def width(self) -> int:
        return self.n_bins

    @property
    def squared_bound(self) -> int:
        return 1

    @property
    def upper_edges(self) -> Floats:
        """The first bin also holds all shorter distances, and the last all longer ones."""
        octave, half = np.divmod(self.first_bin + 1 + np.arange(self.n_bins), 2)
        edges: Floats = np.sqrt(np.ldexp(1 + half / 2, octave))
        return edges

    def shape(self, n_groups: int) -> tuple[int, int]:
        return 1 if self.pooled else n_groups, self.width

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        points, skip = block.points(self.space), self.space.skip_missing
        offsets.add_distances(points, groups, self.anchors, skip, self.first_bin, sums)


class Densities(_Statistic):
    """A square histogram along two directions. Coordinates from 0 to `n_bins` fall inside it, and others nowhere."""

    words = "a two-dimensional histogram"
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
    def width(self) -> int:
        return self.n_bins**2

    @property
    def squared_bound(self) -> int:
        return 1

    def work(self, n_groups: int) -> Work:
        return self.space.work + Work(vector_steps=3 * self.space.n_dims, lane_steps=1)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        getindex.add_densities(block.points(self.space), groups, self.directions, self.origin, self.n_bins, sums)


class Margins(_Statistic):
    """For listed pairs of parts, a histogram of the signed distance to their boundary; see `kernels.margins`."""

    words = "histograms across boundaries"
    kind: Literal["margins"] = "margins"
    space: Space
    centers: Points
    inflation: Reals  # Per cell: a factor on the squared distance of the rows nearest to it.
    parts: Whole  # Per cell: 0, 0, 1, 2, 2, ...
    pairs: Whole  # Lower part × number of parts + higher part.
    units: Reals  # Per pair.
    edges: Reals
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
    def width(self) -> int:
        return 2 * len(self.edges) * len(self.pairs)

    @property
    def squared_bound(self) -> int:
        """A row's ranks are different parts, so it adds 1 to at most so many different histograms."""
        return self.ranks

    @cached_property
    def _tables(self) -> tuple[Integers, Floats, Integers, Integers]:
        n_parts = int(self.parts[-1]) + 1
        starts, gaps = np.searchsorted(self.parts, np.arange(n_parts + 1)), margins.center_gaps(self.centers)
        fronts = np.column_stack([start + gaps[:, start:end].argmin(axis=1) for start, end in pairwise(starts)])
        pair_of = np.full((n_parts, n_parts), -1)
        pair_of.flat[self.pairs] = np.arange(len(self.pairs))
        return starts, gaps, fronts, np.maximum(pair_of, pair_of.T)

    def work(self, n_groups: int) -> Work:
        n_cells, n_dims = self.centers.shape
        ranking = Work(vector_steps=2 * n_cells * (self.ranks + 2))
        binning = Work(lane_steps=self.ranks * (n_dims + 4), vector_steps=self.ranks * len(self.edges))
        tables = Work(set_up_bytes=4 * 8 * n_cells**2)
        return self.space.work + distances_work(n_cells, n_dims) + ranking + binning + tables

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        settings = self.centers, self.inflation, self.parts, *self._tables, self.units, self.edges, self.ranks
        margins.add_margins(block.points(self.space), groups, self.space.skip_missing, *settings, sums)


class SampledRows(_Statistic):
    """Real rows, uniform over each group at all sites. Not a sum: it can be neither noised nor masked."""

    words = "REAL SAMPLED ROWS"
    kind: Literal["sampled_rows"] = "sampled_rows"
    space: Space
    per_group: Annotated[int, Field(ge=1, le=100)]
    seed: Seed

    @property
    def width(self) -> int:
        return self.per_group * (1 + self.space.n_dims)

    @property
    def squared_bound(self) -> int:
        raise ValueError("no noise can hide sampled rows")

    def work(self, n_groups: int) -> Work:
        return self.space.work + Work(lane_steps=self.space.n_dims + self.per_group)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        kept = sums.reshape(len(sums), self.per_group, -1)
        samples.keep_samples(block.points(self.space), groups, block.first_row, self.seed, kept)

    def merge(self, a: Integers, b: Integers) -> Integers:
        both = np.hstack([a, b]).reshape(len(a), 2 * self.per_group, -1)
        winners = np.argsort(-both[:, :, :1], axis=1, kind="stable")[:, : self.per_group]
        return np.take_along_axis(both, winners, axis=1).reshape(a.shape)

    def rows(self, total: Total) -> tuple[Floats, Integers]:
        """The sampled points, and the group of each."""
        kept = total.values.reshape(len(total.values), self.per_group, -1)
        kept = np.take_along_axis(kept, np.argsort(-kept[:, :, :1], axis=1), axis=1)  # However they were merged.
        filled = kept[:, :, 0] > 0
        return kept[filled][:, 1:].astype(np.int32).view(np.float32).astype(np.float64), filled.nonzero()[0]


Statistic = Annotated[
    Count
    | SiteCounts
    | Densities
    | Histograms
    | PrimaryCounts
    | Magnitudes
    | Moments
    | Offsets
    | Distances
    | Margins
    | SampledRows,
    Field(discriminator="kind"),
]
