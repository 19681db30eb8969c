"""Cuts along columns and then the nearest cell, as `modes` assigns rows."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from covey_core.base.arrays import NUMERIC
from covey_core.base.documents import Document, require
from covey_core.clustering.method import Marks, Rule
from covey_core.design.study import Study
from covey_core.fitting.coordinates import Coordinate, space_of
from covey_core.queries.groupings import CutTree, Regions


class Cut(Document):
    """A row passes if its value, after the feature's transform, is at least `threshold`, or if it has the level."""

    column: int  # In `Study.columns`.
    threshold: float
    failed: int  # Where the row goes next: a later cut, or the number of cuts plus a leaf.
    passed: int

    def conditions(self, study: Study) -> tuple[str, str]:
        """What failing and passing say, in the data's units."""
        encoding = study.encoding
        number, level = encoding.feature_of[self.column], encoding.level_of[self.column]
        name, levels = encoding.names[number], encoding.features[number].levels
        if levels:
            return f"{name} != {levels[level]}", f"{name} = {levels[level]}"
        value = encoding.to_data_units(np.full((1, len(encoding.feature_of)), self.threshold))[0, self.column]
        return f"{name} < {value:.12g}", f"{name} >= {value:.12g}"


class Cell(Document):
    point: list[float]
    leaf: int
    cluster: Annotated[int, Field(ge=0)] | None  # null is noise.


class ModesRule(Rule):
    """A row follows the cuts to a leaf, and joins the cluster of the nearest of that leaf's cells.

    A row that lacks the value for a cut joins the nearest of all cells.
    """

    kind: Literal["modes"] = "modes"
    coordinates: list[Coordinate]
    cuts: list[Cut]
    cells: list[Cell]

    @property
    def _n_clusters(self) -> int:
        return len({cell.cluster for cell in self.cells} - {None})

    def check(self, study: Study, n_clusters: int) -> None:
        require({cell.cluster for cell in self.cells} - {None} == set(range(n_clusters)), "needs cells per cluster")
        n_columns = len(study.columns)
        require(all(0 <= cut.column < n_columns for cut in self.cuts), "an unknown column is cut")
        targets = sorted(node for cut in self.cuts for node in (cut.failed, cut.passed))
        require(targets == list(range(1, 2 * len(self.cuts) + 1)), "the cuts do not form a tree")
        self.grouping(study)

    def grouping(self, study: Study) -> tuple[Regions, Sequence[int]]:
        n_clusters, tree = self._n_clusters, None
        if cuts := self.cuts:
            encoding, columns = study.encoding, [cut.column for cut in cuts]
            branches = [(cut.failed, cut.passed) for cut in cuts]
            tree = CutTree(
                columns=encoding.feature_of[columns],
                levels=encoding.level_of[columns],
                thresholds=np.array([cut.threshold for cut in cuts]),
                branches=np.ravel(branches),
            )
        regions = Regions(
            space=space_of(study, self.coordinates),
            tree=tree,
            centers=np.array([cell.point for cell in self.cells]),
            leaf_of_cell=np.array([cell.leaf for cell in self.cells]),
            group_of_cell=np.array([n_clusters if cell.cluster is None else cell.cluster for cell in self.cells]),
        )
        return regions, range(n_clusters)

    def keeping(self, shown: Sequence[int]) -> Self:
        """Only the `shown` clusters, renumbered in that order. The others' cells stay, to mark rows as noise."""
        number_of: dict[int | None, int] = {cluster: number for number, cluster in enumerate(shown)}
        return self.replace(cells=[cell.replace(cluster=number_of.get(cell.cluster)) for cell in self.cells])

    def describe(self, study: Study) -> list[str]:
        """Each cluster's region in words."""
        paths: dict[int, list[str]] = {0: []}
        for node, cut in enumerate(self.cuts):
            for child, condition in zip((cut.failed, cut.passed), cut.conditions(study), strict=True):
                # A later bound on the same side of a column is tighter, so it replaces the earlier one.
                bound = condition.rpartition(" ")[0] if study.encoding.level_of[cut.column] == NUMERIC else None
                paths[child] = [*(old for old in paths[node] if old.rpartition(" ")[0] != bound), condition]
        descriptions = []
        for cluster in range(self._n_clusters):
            regions = []
            for leaf in sorted({cell.leaf for cell in self.cells if cell.cluster == cluster}):
                owners = [cell.cluster for cell in self.cells if cell.leaf == leaf]
                conditions, n_own = paths[len(self.cuts) + leaf], owners.count(cluster)
                if n_own < len(owners):
                    nearest = f"nearest to its {n_own} of {len(owners)} cell centres (an oblique or curved boundary)"
                    conditions = [*conditions, nearest]
                regions.append(" and ".join(conditions) or "all rows")
            descriptions.append(", or ".join(regions))
        return descriptions

    @property
    def is_plain(self) -> bool:
        return bool(self.cuts)

    def marks(self, study: Study, feature: str) -> Marks:
        encoding = study.encoding
        column = encoding.starts[encoding.names.index(feature)]
        return Marks(cuts=[cut.threshold for cut in self.cuts if cut.column == column])

    @property
    def marks_caption(self) -> str:
        return "Dashed lines mark cuts." if self.cuts else ""
