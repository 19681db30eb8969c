"""The nearest centre, as `plsh` assigns rows."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from ..documents import Document
from ..kernels.arrays import Floats, Integers
from ..queries.fields import require
from ..queries.groupings import Nearest
from ..queries.space import Space
from ..study import Study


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


class CenterRule(Document):
    """A row joins the nearest of `points`."""

    kind: Literal["centers"] = "centers"
    coordinates: list[Coordinate]
    points: list[list[float]]
    penalties: list[float] | None = None  # Added to each squared distance; they keep balanced clusters in balance.

    def check(self, study: Study, n_clusters: int) -> None:
        require(self.grouping(study)[0].n_groups == n_clusters, "needs one point per cluster")

    def grouping(self, study: Study) -> tuple[Nearest, Sequence[int]]:
        penalties = None if self.penalties is None else np.array(self.penalties)
        nearest = Nearest(space=space_of(study, self.coordinates), centers=np.array(self.points), penalties=penalties)
        return nearest, range(len(self.points))

    def keeping(self, shown: Sequence[int]) -> Self:
        """Only the `shown` clusters, renumbered in that order. The others' rows join the nearest of these."""
        penalties = None if self.penalties is None else [self.penalties[cluster] for cluster in shown]
        return self.replace(points=[self.points[cluster] for cluster in shown], penalties=penalties)
