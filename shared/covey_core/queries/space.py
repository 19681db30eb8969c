"""The space in which distances are measured, and how table rows become its points."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base import public_random
from covey_core.base.arrays import Array, Tiles
from covey_core.base.documents import Document, require
from covey_core.base.limits import MAX_DIMENSIONS
from covey_core.design.study import Study
from covey_core.kernels.cpu import tiles

from .fields import Reals, Seed, Whole
from .reads import Reads
from .work import Work


class Projection(Document):
    """A random linear map to `dims` dimensions that roughly keeps distances (Johnson-Lindenstrauss)."""

    dims: Annotated[int, Field(ge=1, le=1_000)]
    seed: Seed


class Space(Document):
    """How a row becomes a point. Each array has an element per coordinate.

    A coordinate is (value − fill) × scale, and 0 if the value is missing. The value is a column's number clipped to
    [low, high], or else 1 or 0 for whether the column holds a level.
    """

    columns: Whole
    levels: Whole  # NUMERIC for a number.
    low: Reals
    high: Reals
    fill: Reals
    scale: Reals
    skip_missing: bool = False  # Leave a missing value out of distances and offsets, instead of filling it in.
    projection: Projection | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        others = (self.levels, self.low, self.high, self.fill, self.scale)
        require(all(len(array) == len(self.columns) for array in others), "arrays differ in length")
        require(len(self.columns) <= MAX_DIMENSIONS, "too many coordinates")
        require(not (self.skip_missing and self.projection), "a projection needs every value")
        require((self.scale > 0).all(), "scales must be positive")
        return self

    @classmethod
    def over(cls, study: Study, used: Array, low: Array, high: Array, fill: Array, scale: Array) -> Self:
        """The space over those of `study.columns` whose numbers are in `used`."""
        encoding = study.encoding
        used = used.astype(np.int64)
        columns = encoding.feature_of[used]
        levels = encoding.level_of[used]
        skip = study.missing_values == "skip"
        return cls(columns=columns, levels=levels, low=low, high=high, fill=fill, scale=scale, skip_missing=skip)

    @property
    def n_dims(self) -> int:
        """A point's number of coordinates, after any projection."""
        return self.projection.dims if self.projection else len(self.columns)

    @property
    def reads(self) -> Reads:
        """The columns that a point is made from, and the most coordinates that it has on the way."""
        return Reads(tuple(self.columns.tolist()), n_coordinates=max(len(self.columns), self.n_dims))

    @property
    def work(self) -> Work:
        """The work of making a row into a point."""
        encoding = Work(lane_steps=len(self.columns))
        if not self.projection:
            return encoding
        n_entries = self.n_dims * len(self.columns)
        return encoding + Work(vector_steps=n_entries, lane_steps=self.n_dims, set_up_bytes=4 * n_entries)

    @cached_property
    def matrix(self) -> Array:
        """The projection, as (dimensions after, dimensions before). Every party derives it from the seed."""
        assert self.projection
        matrix = public_random.normal(self.projection.seed, "projection", (self.n_dims, len(self.columns)))
        return np.asarray(matrix / self.n_dims**0.5, np.float32)

    def points(self, values: Array) -> Tiles:
        """The points of these rows. `values` is (rows, all the table's columns)."""
        points = tiles.empty_tiles(len(values), len(self.columns))
        tiles.encode(values, self.columns, self.levels, self.low, self.high, self.fill, self.scale, points)
        if not self.projection:
            return points
        projected = tiles.empty_tiles(len(values), self.n_dims)
        tiles.project(points, self.matrix, projected)
        return np.clip(projected, -tiles.COORDINATE_LIMIT, tiles.COORDINATE_LIMIT, out=projected)
