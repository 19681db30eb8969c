"""The closest fingerprint, as `index` assigns rows."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from covey_core.base.documents import Document, Name, require
from covey_core.base.errors import ModelError
from covey_core.clustering.method import Marks, Rule
from covey_core.design.study import Study
from covey_core.kernels.cpu.fingerprints import MAX_PRIMARY_CLUSTERS, MISSING
from covey_core.queries.grid import Grid, primary_clusters
from covey_core.queries.groupings import FingerprintList

PrimaryId = Annotated[int, Field(ge=0, lt=MAX_PRIMARY_CLUSTERS)]


class PrimaryColumn(Document):
    """Primary clusters as [start, end) runs of bins. Bin b starts at (first + b) × 2^exponent."""

    feature: Name
    first: int
    exponent: int
    runs: Annotated[list[tuple[int, int]], Field(max_length=MAX_PRIMARY_CLUSTERS)]


class FingerprintRule(Rule):
    """A row joins the first fingerprint that differs in the fewest columns, if in at most `tolerance`."""

    uses_distances = False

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

    def marks(self, study: Study, feature: str) -> Marks:
        columns = [column for column in self.columns if column.feature == feature]
        return Marks(
            runs=[[(one.first + end) * 2.0**one.exponent for end in run] for one in columns for run in one.runs]
        )

    @property
    def marks_caption(self) -> str:
        return "Bars above a histogram mark its primary clusters."

    def without(self, features: Collection[str]) -> tuple[Self, list[list[int]]]:
        kept = [number for number, column in enumerate(self.columns) if column.feature not in features]
        if not kept:
            raise ModelError("at least one feature must stay")
        members: dict[tuple[int | None, ...], list[int]] = {}
        for fingerprint, cluster in zip(self.fingerprints, self.clusters, strict=True):
            members.setdefault(tuple(fingerprint[number] for number in kept), []).append(cluster)
        rule = self.replace(
            columns=[self.columns[number] for number in kept],
            fingerprints=[list(fingerprint) for fingerprint in members],
            clusters=list(range(len(members))),
            tolerance=self.tolerance * len(kept) // len(self.columns),
        )
        return rule, list(members.values())
