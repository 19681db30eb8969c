"""The nearest centre, as `plsh` assigns rows."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from covey_core.base.documents import Document, require
from covey_core.design.study import Study
from covey_core.fitting.coordinates import Coordinate, space_of
from covey_core.queries.groupings import Nearest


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
