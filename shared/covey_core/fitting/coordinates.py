"""The space in which rows are compared, in the form that a model file stores."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.base.documents import Document, require
from covey_core.design.study import Study
from covey_core.queries.space import Space


class Coordinate(Document):
    """One axis of a space.

    A row's coordinate is (its value clipped to [low, high] − fill) × scale, after the feature's transform. A missing
    value gives 0.
    """

    column: int  # In `Study.columns`.
    low: float
    high: float
    fill: float
    scale: float


def coordinates_of(space: Space, used: Integers) -> list[Coordinate]:
    """The axes of a space over the `used` ones of `Study.columns`. `space_of` is the inverse."""
    axes = zip(used.tolist(), space.low, space.high, space.fill, space.scale, strict=True)
    return [
        Coordinate(column=column, low=low, high=high, fill=fill, scale=scale) for column, low, high, fill, scale in axes
    ]


def listed_points(points: Floats) -> list[list[float]]:
    """Points with no more digits than the float32 in which rows are compared with them."""
    shortest_digits = points.astype(np.float32).astype(str)
    listed: list[list[float]] = shortest_digits.astype(np.float64).tolist()
    return listed


def space_of(study: Study, coordinates: Sequence[Coordinate]) -> Space:
    """The space with these axes. Raises ValueError if there are none, or if one is no column of the study."""
    n_columns = len(study.columns)
    require(coordinates and all(0 <= axis.column < n_columns for axis in coordinates), "an unknown column is used")
    return Space.over(
        study,
        used=np.array([axis.column for axis in coordinates]),
        low=np.array([axis.low for axis in coordinates]),
        high=np.array([axis.high for axis in coordinates]),
        fill=np.array([axis.fill for axis in coordinates]),
        scale=np.array([axis.scale for axis in coordinates]),
    )
