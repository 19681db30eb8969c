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
    """A test of one column.

    A row passes if its value, after the feature's transform, is at least `threshold`, or if it has the level.
    """

    column: int  # In `Study.columns`.
    threshold: float
    failed: int  # Where the row goes next: a later cut, or the number of cuts plus a leaf.
    passed: int

    def conditions(self, study: Study) -> tuple[str, str]:
        """What failing and passing say, in the data's units."""
        encoding = study.encoding
        feature = encoding.feature_of[self.column]
        name = encoding.names[feature]
        levels = encoding.features[feature].levels
        if levels:
            level = levels[encoding.level_of[self.column]]
            return f"{name} != {level}", f"{name} = {level}"
        (value,) = encoding.value_in_data_units(feature, np.array([self.threshold]))
        return f"{name} < {value:.12g}", f"{name} >= {value:.12g}"


class Cell(Document):
    """A cell's centre in the rule's coordinates, the leaf of the tree of cuts that it is in, and its cluster."""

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
    def _clusters(self) -> set[int]:
        return {cell.cluster for cell in self.cells if cell.cluster is not None}

    def check(self, study: Study, n_clusters: int) -> None:
        require(self._clusters == set(range(n_clusters)), "needs cells per cluster")
        n_columns = len(study.columns)
        require(all(0 <= cut.column < n_columns for cut in self.cuts), "an unknown column is cut")
        targets = sorted(node for cut in self.cuts for node in (cut.failed, cut.passed))
        require(targets == list(range(1, 2 * len(self.cuts) + 1)), "the cuts do not form a tree")
        self.grouping(study)  # Making it checks the rest.

    def grouping(self, study: Study) -> tuple[Regions, Sequence[int]]:
        n_clusters = len(self._clusters)
        tree = self._tree(study) if self.cuts else None
        regions = Regions(
            space=space_of(study, self.coordinates),
            tree=tree,
            centers=np.array([cell.point for cell in self.cells]),
            leaf_of_cell=np.array([cell.leaf for cell in self.cells]),
            group_of_cell=np.array([n_clusters if cell.cluster is None else cell.cluster for cell in self.cells]),
        )
        return regions, range(n_clusters)

    def _tree(self, study: Study) -> CutTree:
        columns = [cut.column for cut in self.cuts]
        return CutTree(
            columns=study.encoding.feature_of[columns],
            levels=study.encoding.level_of[columns],
            thresholds=np.array([cut.threshold for cut in self.cuts]),
            branches=np.ravel([(cut.failed, cut.passed) for cut in self.cuts]),
        )

    def keeping(self, shown: Sequence[int]) -> Self:
        """Only the `shown` clusters, renumbered in that order. The others' cells stay, to mark rows as noise."""
        number_of: dict[int | None, int] = {cluster: number for number, cluster in enumerate(shown)}
        return self.replace(cells=[cell.replace(cluster=number_of.get(cell.cluster)) for cell in self.cells])

    def describe(self, study: Study) -> list[str]:
        """Each cluster's region in words."""
        leaf_conditions = self._leaf_conditions(study)
        descriptions = []
        for cluster in range(len(self._clusters)):
            leaves = sorted({cell.leaf for cell in self.cells if cell.cluster == cluster})
            regions = [self._region_in_leaf(cluster, leaf, leaf_conditions[leaf]) for leaf in leaves]
            descriptions.append(", or ".join(regions))
        return descriptions

    def _leaf_conditions(self, study: Study) -> list[list[str]]:
        """Per leaf, the conditions that lead to it."""
        paths: dict[int, list[str]] = {0: []}
        for node, cut in enumerate(self.cuts):
            is_numeric = study.encoding.level_of[cut.column] == NUMERIC
            for child, condition in zip((cut.failed, cut.passed), cut.conditions(study), strict=True):
                earlier = paths[node]
                if is_numeric:  # A later bound on the same side of a column is tighter, so it replaces the earlier one.
                    earlier = [old for old in earlier if _without_value(old) != _without_value(condition)]
                paths[child] = [*earlier, condition]
        n_cuts = len(self.cuts)
        return [paths[n_cuts + leaf] for leaf in range(n_cuts + 1)]

    def _region_in_leaf(self, cluster: int, leaf: int, conditions: list[str]) -> str:
        """In words, the rows of a leaf that belong to this cluster."""
        owners = [cell.cluster for cell in self.cells if cell.leaf == leaf]
        n_own = owners.count(cluster)
        if n_own < len(owners):
            nearest = f"nearest to its {n_own} of {len(owners)} cell centres (an oblique or curved boundary)"
            conditions = [*conditions, nearest]
        return " and ".join(conditions) or "all rows"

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


def _without_value(condition: str) -> str:
    """A condition's column and sign: `age >=` for `age >= 60`."""
    return condition.rpartition(" ")[0]
