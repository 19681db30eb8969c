"""The model file: one versioned JSON document that labels rows without a server."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from .documents import Document, Name
from .kernels.arrays import Floats, Groups
from .queries.query import assign_rows
from .queries.table import Table
from .rules import Rule
from .study import Study

NOISE = -1


class Cluster(Document):
    size: Annotated[int, Field(ge=0)]
    center: list[float | None]  # In the data's units, by `Study.columns`; null where it is unknown or hidden.

    @classmethod
    def of(cls, size: float, center: Floats) -> Self:
        return cls(size=round(size), center=[None if math.isnan(value) else value for value in center.tolist()])


class ModelFile(Document):
    format: Literal["covey-model"] = "covey-model"
    version: Literal[1] = 1
    study: Study
    sites: list[Name]
    noise: Literal["none", "own", "shared"]
    clusters: list[Cluster]
    unclustered: int | None  # Rows that are noise; null if so few that they are hidden.
    notes: list[str]
    rule: Annotated[Rule, Field(discriminator="kind")]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_columns = len(self.study.columns)
        if any(len(cluster.center) != n_columns for cluster in self.clusters):
            raise ValueError("a centre does not fit the study's features")
        self.rule.check(self.study, len(self.clusters))
        return self

    @property
    def centers(self) -> Floats:
        return np.array([cluster.center for cluster in self.clusters], np.float64)

    def label(self, table: Table) -> Groups:
        grouping, cluster_of_group = self.rule.grouping(self.study)
        labels: Groups = np.array([*cluster_of_group, NOISE], np.int32).take(assign_rows(grouping, table))
        return labels
