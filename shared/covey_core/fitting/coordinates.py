"""A space as a model's rule writes it down."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.base.documents import Document, require
from covey_core.design.study import Study
from covey_core.queries.space import Space


class Coordinate(Document):
    """(value clipped to [low, high] − fill) × scale, after the feature's transform; 0 for a missing value."""

    column: int  # In `Study.columns`.
    low: float
    high: float
    fill: float
    scale: float


def coordinates_of(space: Space, used: Integers) -> list[Coordinate]:
    """The inverse of `space_of`, for a space over the `used` ones of `Study.columns`."""
    axes = zip(used.tolist(), space.low, space.high, space.fill, space.scale, strict=True)
    return [Coordinate(column=c, low=low, high=high, fill=fill, scale=scale) for c, low, high, fill, scale in axes]


def listed_points(points: Floats) -> list[list[float]]:
    """Points with no more digits than the float32 in which rows are compared with them."""
    listed: list[list[float]] = points.astype(np.float32).astype(str).astype(np.float64).tolist()
    return listed


def space_of(study: Study, coordinates: Sequence[Coordinate]) -> Space:
    n_columns = len(study.columns)
    require(coordinates and all(0 <= axis.column < n_columns for axis in coordinates), "an unknown column is used")
    return Space.over(study, *np.array([list(dict(axis).values()) for axis in coordinates]).T)
