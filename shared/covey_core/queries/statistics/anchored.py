"""Sums of rows' offsets from a point and of their products, and histograms of their distances from it."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.base.documents import require
from covey_core.kernels.cpu import offsets
from covey_core.kernels.cpu.offsets import PAIR_WEIGHT, PRODUCT_ROOT, SQUARE_WEIGHT, UNIT
from covey_core.queries.fields import Points, Reals
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work

from .base import Statistic, Total


class _Anchored(Statistic):
    """A statistic of rows' offsets from a point. `anchors` has a point for each group, or one for all."""

    space: Space
    anchors: Points

    @model_validator(mode="after")
    def _anchors_fit(self) -> Self:
        require(self.anchors.shape[1] == self.space.n_dims, "anchors do not fit the space")
        return self

    @property
    def reads(self) -> Reads:
        return self.space.reads

    def work(self, n_groups: int) -> Work:
        return self.space.work + Work(lane_steps=self.space.n_dims + 1)


class ClippedSums(_Anchored):
    """Each group's count and its sum of offsets from the anchor, from which its mean follows.

    A row adds `count_unit` to the first entry. To the others it adds its offset, clipped to the radius, on a scale on
    which that radius is UNIT.
    """

    words = "sums of clipped offsets"
    permission = "values"
    kind: Literal["offsets"] = "offsets"
    radii: Reals  # One for each group, or one for all.
    count_unit: Annotated[int, Field(ge=1, le=UNIT)]

    @model_validator(mode="after")
    def _radii_are_positive(self) -> Self:
        require(self.radii.min() >= 1e-30, "a radius is too small")
        return self

    @property
    def width(self) -> int:
        return 1 + self.space.n_dims

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds `count_unit`, and an offset that the kernel clips, in integers, to a length of at most UNIT."""
        return UNIT**2 + self.count_unit**2

    @property
    def largest_entry(self) -> int:
        return UNIT

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        points = rows.points(self.space)
        offsets.add_offsets(points, groups, self.anchors, self.space.skip_missing, self.radii, self.count_unit, sums)


class Products(_Anchored):
    """Sums of the products of each two coordinates of rows' offsets, from which their covariances follow.

    An offset is clipped to `radius` first.
    """

    words = "sums for covariances"
    permission = "values"
    kind: Literal["products"] = "products"
    radius: Annotated[float, Field(ge=1e-30, le=1e100)]

    @property
    def width(self) -> int:
        return self.space.n_dims * (self.space.n_dims + 1) // 2

    @property
    def l2_sensitivity_squared(self) -> int:
        """The kernel clips an offset x, in integers, to a length of at most PRODUCT_ROOT.

        |x|⁴ is the sum of the squares' squares and twice that of the pairs', and PAIR_WEIGHT² < 2 × SQUARE_WEIGHT².
        """
        return (SQUARE_WEIGHT * PRODUCT_ROOT**2) ** 2

    @property
    def largest_entry(self) -> int:
        return SQUARE_WEIGHT * PRODUCT_ROOT**2

    def work(self, n_groups: int) -> Work:
        # A row's products lie side by side, so about four take one step.
        return super().work(n_groups) + Work(lane_steps=self.space.n_dims + self.width // 4)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        points = rows.points(self.space)
        offsets.add_products(points, groups, self.anchors, self.space.skip_missing, np.array([self.radius]), sums)

    def matrix(self, total: Total) -> tuple[Floats, float]:
        """The first group's sums of products as a symmetric matrix, and the noise off its diagonal."""
        n_dims = self.space.n_dims
        unit = (self.radius / PRODUCT_ROOT) ** 2
        upper = np.zeros((n_dims, n_dims))
        upper[np.triu_indices(n_dims)] = total.values[0]
        matrix = (upper + upper.T) / PAIR_WEIGHT
        np.fill_diagonal(matrix, upper.diagonal() / SQUARE_WEIGHT)
        return matrix * unit, total.noise / PAIR_WEIGHT * unit


class Distances(_Anchored):
    """A histogram of distances to the anchor, four bins per octave; `pooled` adds up all the groups."""

    words = "histograms of distances"
    permission = "values"
    kind: Literal["distances"] = "distances"
    first_bin: Annotated[int, Field(ge=-250, le=250)]
    n_bins: Annotated[int, Field(ge=1, le=500)]
    pooled: bool = False

    @property
    def width(self) -> int:
        return self.n_bins

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to one bin."""
        return 1

    @property
    def upper_edges(self) -> Floats:
        """Each bin's longest distance. The first bin also holds all shorter ones, and the last all longer ones."""
        # Squared distances are cut at 1 and 1.5 times each power of two.
        octave, half = np.divmod(self.first_bin + 1 + np.arange(self.n_bins), 2)
        edges: Floats = np.sqrt(np.ldexp(1 + half / 2, octave))
        return edges

    def shape(self, n_groups: int) -> tuple[int, int]:
        n_histograms = 1 if self.pooled else n_groups
        return n_histograms, self.width

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        points = rows.points(self.space)
        offsets.add_distances(points, groups, self.anchors, self.space.skip_missing, self.first_bin, sums)
