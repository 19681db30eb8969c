"""The nearest centre, as `plsh` assigns rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar, Literal, Self

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.base.documents import require
from covey_core.clustering.method import Rule
from covey_core.design.study import Study
from covey_core.disclosure.clusters import ShownClusters
from covey_core.disclosure.rules import fill_from_centers
from covey_core.fitting.coordinates import Coordinate, coordinates_of, space_of
from covey_core.queries.groupings import Nearest
from covey_core.queries.space import Space


class CenterRule(Rule):
    """A row joins the nearest of `points`."""

    kind: Literal["centers"] = "centers"
    coordinates: list[Coordinate]
    points: list[list[float]]  # (clusters, coordinates)
    penalties: list[float] | None = None  # Added to each squared distance; they keep balanced clusters in balance.

    def check(self, study: Study, n_clusters: int) -> None:
        nearest, _ = self.grouping(study)
        require(nearest.n_groups == n_clusters, "needs one point per cluster")

    def grouping(self, study: Study) -> tuple[Nearest, Sequence[int]]:
        penalties = None if self.penalties is None else np.array(self.penalties)
        nearest = Nearest(space=space_of(study, self.coordinates), centers=np.array(self.points), penalties=penalties)
        return nearest, range(len(self.points))

    def keeping(self, shown: Sequence[int]) -> Self:
        """Only the `shown` clusters, renumbered in that order. The others' rows join the nearest of these."""
        penalties = None if self.penalties is None else [self.penalties[cluster] for cluster in shown]
        return self.replace(points=[self.points[cluster] for cluster in shown], penalties=penalties)


@dataclass(frozen=True)
class NearestCenters:
    """A rule whose points will be the published centres. `space` is over the `used` ones of `Study.columns`."""

    labels_every_row: ClassVar[bool] = True

    space: Space
    used: Integers
    penalties: Floats | None = None

    def published_for(self, shown: ShownClusters) -> CenterRule:
        """The rule of the shown centres. A hidden coordinate counts as the fill value, as a missing value does."""
        centers = shown.centers[:, self.used]
        fill = fill_from_centers(centers, shown.sizes)
        known = ~np.isnan(fill)
        if shown.min_count == 1:  # Nothing is hidden, so the true means give nothing away.
            fill = self.space.fill
        coordinates = coordinates_of(self.space.replace(fill=np.nan_to_num(fill)), self.used)
        points = np.nan_to_num((centers - fill) * self.space.scale)
        return CenterRule(
            coordinates=list(compress(coordinates, known)),
            points=points[:, known].tolist(),
            penalties=None if self.penalties is None else self.penalties[shown.numbers].tolist(),
        )
