"""The rule of an `index` model: a row joins the cluster whose fingerprint is closest to its own."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from covey_core.base.arrays import Array
from covey_core.base.documents import Document, Name, require
from covey_core.base.errors import ModelError
from covey_core.clustering.method import Marks, Rule
from covey_core.design.study import Study
from covey_core.kernels.cpu.fingerprints import MAX_PRIMARY_CLUSTERS, MISSING
from covey_core.queries.grid import Grid, primary_clusters
from covey_core.queries.groupings import FingerprintList

from .primary import Runs

PrimaryId = Annotated[int, Field(ge=0, lt=MAX_PRIMARY_CLUSTERS)]


class PrimaryColumn(Document):
    """One feature's primary clusters, as [start, end) runs of bins. Bin b starts at (first + b) × 2^exponent."""

    feature: Name
    first: int
    exponent: int
    runs: Annotated[list[tuple[int, int]], Field(max_length=MAX_PRIMARY_CLUSTERS)]

    def edge(self, bin_: int) -> float:
        """The value at which a bin starts, after the feature's transform."""
        return (self.first + bin_) * 2.0**self.exponent


class FingerprintRule(Rule):
    """A row joins the first fingerprint that differs in the fewest columns, if in at most `tolerance`."""

    uses_distances = False

    kind: Literal["fingerprints"] = "fingerprints"
    depth: int
    columns: list[PrimaryColumn]
    fingerprints: list[list[PrimaryId | None]]  # null matches anything.
    clusters: list[int]  # The cluster of each fingerprint.
    tolerance: int

    @classmethod
    def of(cls, study: Study, grid: Grid, runs: Sequence[Runs], fingerprints: Array, tolerance: int) -> Self:
        """The rule with a cluster for each fingerprint. `runs` has each column's runs of the grid's bins."""
        names = study.encoding.names
        per_column = zip(grid.columns, grid.first.tolist(), grid.exponent.tolist(), runs, strict=True)
        return cls(
            depth=grid.depth,
            columns=[
                PrimaryColumn(feature=names[feature], first=first, exponent=exponent, runs=column_runs)
                for feature, first, exponent, column_runs in per_column
            ],
            fingerprints=[[None if id_ == MISSING else id_ for id_ in ids] for ids in fingerprints.tolist()],
            clusters=list(range(len(fingerprints))),
            tolerance=tolerance,
        )

    def check(self, study: Study, n_clusters: int) -> None:
        require(all(column.feature in study.features for column in self.columns), "an unknown feature is used")
        require(len(self.clusters) == len(self.fingerprints), "needs one cluster per fingerprint")
        require(set(self.clusters) == set(range(n_clusters)), "needs a fingerprint for each cluster")
        self.grouping(study)  # It validates the grid and the fingerprints.

    def grouping(self, study: Study) -> tuple[FingerprintList, Sequence[int]]:
        position = {name: number for number, name in enumerate(study.features)}
        grid = Grid(
            columns=np.array([position[column.feature] for column in self.columns]),
            first=np.array([column.first for column in self.columns]),
            exponent=np.array([column.exponent for column in self.columns]),
            depth=self.depth,
        )
        primaries = primary_clusters(grid, [column.runs for column in self.columns])
        table = np.array([[MISSING if id_ is None else id_ for id_ in ids] for ids in self.fingerprints])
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
        return Marks(runs=[[column.edge(start), column.edge(end)] for column in columns for start, end in column.runs])

    @property
    def marks_caption(self) -> str:
        return "Bars above a histogram mark its primary clusters."

    def without(self, features: Collection[str]) -> tuple[Self, list[list[int]]]:
        """Collapse these features, as in the paper: fingerprints that differ only in them become one cluster."""
        kept = [number for number, column in enumerate(self.columns) if column.feature not in features]
        if not kept:
            raise ModelError("at least one feature must stay")
        members: dict[tuple[int | None, ...], list[int]] = {}
        for fingerprint, cluster in zip(self.fingerprints, self.clusters, strict=True):
            collapsed = tuple(fingerprint[number] for number in kept)
            members.setdefault(collapsed, []).append(cluster)
        rule = self.replace(
            columns=[self.columns[number] for number in kept],
            fingerprints=[list(fingerprint) for fingerprint in members],
            clusters=list(range(len(members))),
            tolerance=self.tolerance * len(kept) // len(self.columns),
        )
        return rule, list(members.values())
