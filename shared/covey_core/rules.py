"""How a model assigns a row to a cluster, in a form that people can read."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from .documents import Document, Name
from .kernels.arrays import Array
from .kernels.fingerprints import GAP, MAX_PRIMARY_CLUSTERS, MISSING
from .queries.fields import require
from .queries.grid import Grid, PrimaryClusters
from .queries.groupings import FingerprintList, Nearest
from .queries.space import Space
from .study import Study

PrimaryId = Annotated[int, Field(ge=0, lt=MAX_PRIMARY_CLUSTERS)]


class Coordinate(Document):
    """(value clipped to [low, high] − fill) × scale, after the feature's transform; 0 for a missing value."""

    column: int  # In `Study.columns`.
    low: float
    high: float
    fill: float
    scale: float


class CenterRule(Document):
    """A row joins the nearest of `points`."""

    kind: Literal["centers"] = "centers"
    coordinates: list[Coordinate]
    points: list[list[float]]
    penalties: list[float] | None = None  # Added to each squared distance; they keep balanced clusters in balance.

    def check(self, study: Study, n_clusters: int) -> None:
        n_columns = len(study.columns)
        require(all(0 <= axis.column < n_columns for axis in self.coordinates), "an unknown column is used")
        require(self.grouping(study)[0].n_groups == n_clusters, "needs one point per cluster")

    def grouping(self, study: Study) -> tuple[Nearest, Sequence[int]]:
        space = Space.over(study, *np.array([list(dict(axis).values()) for axis in self.coordinates]).T)
        penalties = None if self.penalties is None else np.array(self.penalties)
        return Nearest(space=space, centers=np.array(self.points), penalties=penalties), range(len(self.points))


class PrimaryColumn(Document):
    """Primary clusters as [start, end) runs of bins. Bin b starts at (first + b) × 2^exponent."""

    feature: Name
    first: int
    exponent: int
    runs: Annotated[list[tuple[int, int]], Field(max_length=MAX_PRIMARY_CLUSTERS)]


class FingerprintRule(Document):
    """A row joins the first fingerprint that differs in the fewest columns, if in at most `tolerance`."""

    kind: Literal["fingerprints"] = "fingerprints"
    depth: int
    columns: list[PrimaryColumn]
    fingerprints: list[list[PrimaryId | None]]  # null matches anything.
    clusters: list[int]  # The cluster of each fingerprint.
    tolerance: int

    def check(self, study: Study, n_clusters: int) -> None:
        require(all(column.feature in study.features for column in self.columns), "an unknown feature is used")
        require(len(self.clusters) == len(self.fingerprints), "needs one cluster per fingerprint")
        require(set(self.clusters) == set(range(n_clusters)), "needs a fingerprint for each cluster")
        self.grouping(study)

    def grouping(self, study: Study) -> tuple[FingerprintList, Sequence[int]]:
        position = {name: number for number, name in enumerate(study.features)}
        grid = Grid(
            columns=np.array([position[column.feature] for column in self.columns]),
            first=np.array([column.first for column in self.columns]),
            exponent=np.array([column.exponent for column in self.columns]),
            depth=self.depth,
        )
        primaries = primary_clusters(grid, [column.runs for column in self.columns])
        table = np.array([[MISSING if id_ is None else id_ for id_ in row] for row in self.fingerprints])
        return FingerprintList(primaries=primaries, fingerprints=table, tolerance=self.tolerance), self.clusters

    def keeping(self, shown: Sequence[int]) -> Self:
        """Only the `shown` clusters, renumbered in that order. Fingerprints keep theirs, because it breaks ties."""
        number_of = {cluster: number for number, cluster in enumerate(shown)}
        kept = [position for position, cluster in enumerate(self.clusters) if cluster in number_of]
        return self.replace(
            fingerprints=[self.fingerprints[position] for position in kept],
            clusters=[number_of[self.clusters[position]] for position in kept],
        )


Rule = CenterRule | FingerprintRule
RegionRule = FingerprintRule  # Rules that do not depend on the centres, so that publication only drops clusters.


def primary_clusters(grid: Grid, runs: Sequence[Sequence[tuple[int, int]]]) -> PrimaryClusters:
    ids: Array = np.full((len(runs), grid.n_bins), GAP, np.uint8)
    for column, column_runs in zip(ids, runs, strict=True):
        for number, (start, end) in enumerate(column_runs):
            column[start:end] = number
    return PrimaryClusters(grid=grid, ids=ids)
