"""The model file: one versioned JSON document that labels rows without a server."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from covey_core.base.arrays import Floats, Groups
from covey_core.base.documents import Document, Name
from covey_core.base.limits import MAX_MAGNITUDE
from covey_core.clustering.table import Rule
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Unit
from covey_core.design.study import Study
from covey_core.disclosure.description import Description
from covey_core.engine.table import Block, Table
from covey_core.kernels.cpu.nearest import own_and_rival
from covey_core.kernels.cpu.pool import map_shares
from covey_core.kernels.cpu.rows import finish_labels
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.space import Space
from covey_core.tasks.validate.result import Comparison

NOISE = -1


def listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


class Cluster(Document):
    """Lists follow `Study.columns`, in the data's units; null is unknown or hidden.

    A margin is the half-width of a 95% interval for the privacy noise alone.
    """

    size: Annotated[int, Field(ge=0)]
    size_margin: float
    center: list[float | None]
    center_margin: list[float | None]
    stability: Annotated[float, Field(ge=0, le=1)] | None  # 1 − valley / peak, at the cluster's weakest boundary.

    @classmethod
    def of(cls, size: float, size_margin: float, center: Floats, center_margin: Floats, stability: float) -> Self:
        return cls(
            size=round(size),
            size_margin=round(size_margin, 1),
            center=listed(center),
            center_margin=listed(center_margin + 0 * center),
            stability=None if math.isnan(stability) else round(stability, 2),
        )


class Choice(Document):
    """One point of the curve that k was chosen from."""

    k: int
    unexplained: float  # The share of the variance that stays within clusters.
    score: float


class ModelFile(Document):
    format: Literal["covey-model"] = "covey-model"
    version: Literal[2] = 2
    study: Study
    features: list[Name]  # Their order, which tools that sort JSON keys would lose from the study.
    sites: list[Name]
    units: dict[Name, Unit] = {}  # Of each site that stated one.
    noise: Literal["none", "own", "shared"]
    clusters: list[Cluster]
    unclustered: int | None  # Rows that are noise; null if so few that they are hidden.
    structured: bool | None  # Some valley in the density stands out from chance; null if not tested.
    curve: list[Choice]
    notes: list[str]
    scale: list[Annotated[float, Field(gt=0)] | None]  # Per column: what turns a difference into a distance.
    rule: Annotated[Rule, Field(discriminator="kind")]
    description: Description | None = None
    validation: Comparison | None = None

    @field_validator("version", mode="before")
    @classmethod
    def _upgrade(cls, version: Any) -> Any:
        """Version 1 only lacks `units`."""
        return 2 if version == 1 else version

    @model_validator(mode="before")
    @classmethod
    def _restore_feature_order(cls, content: Any) -> Any:
        match content:
            case {"study": {"features": dict(features)} as study, "features": list(order)} if sorted(
                features
            ) == sorted(map(str, order)):
                return {**content, "study": {**study, "features": {str(name): features[str(name)] for name in order}}}
        return content

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.features != list(self.study.features):
            raise ValueError("the features are not the study's")
        n_columns = len(self.study.columns)
        if any({len(cluster.center), len(cluster.center_margin)} != {n_columns} for cluster in self.clusters):
            raise ValueError("a centre does not fit the study's features")
        if len(self.scale) != n_columns or not any(self.scale):
            raise ValueError("the scales do not fit the study's features")
        if self.description:
            self.description.check(self.study, len(self.clusters))
        self.rule.check(self.study, len(self.clusters))
        return self

    @property
    def centers(self) -> Floats:
        return np.array([cluster.center for cluster in self.clusters], np.float64)

    @property
    def center_margins(self) -> Floats:
        return np.array([cluster.center_margin for cluster in self.clusters], np.float64)

    @property
    def stabilities(self) -> Floats:
        return np.array([cluster.stability for cluster in self.clusters], np.float64)

    @cached_property
    def geometry(self) -> tuple[Space, Floats]:
        """The space in which distances are reported, whatever the method, and the centres in it."""
        centers, scale = FeatureEncoding(self.study).from_data_units(self.centers), np.array(self.scale, np.float64)
        used = np.flatnonzero(~np.isnan(scale))
        weights = np.array([[cluster.size + 1e-9] for cluster in self.clusters]) * ~np.isnan(centers)
        mean = (np.nansum(centers * weights, axis=0) / weights.sum(axis=0).clip(1e-30))[used]
        far = np.full(len(used), MAX_MAGNITUDE)
        points = np.nan_to_num((centers[:, used] - mean) * scale[used]).clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)
        return Space.over(self.study, used, -far, far, mean, scale[used]), points

    def distances(self, table: Table, labels: Groups) -> tuple[Floats, Floats]:
        """Each row's distance to its cluster's centre, and how much further the nearest other centre is."""
        (space, centers), both = self.geometry, np.empty((len(labels), 2))
        points = np.ascontiguousarray(centers, np.float32)

        def measure(blocks: Sequence[Block]) -> None:
            for block in blocks:
                rows = slice(block.first_row, block.first_row + len(block))
                own_and_rival(block.points(space), points, space.skip_missing, labels[rows], both[rows])
                block.settle()

        map_shares(measure, table.blocks)
        return both[:, 0], np.where(np.isfinite(both[:, 1]), both[:, 1] - both[:, 0], np.nan)

    def label(self, table: Table) -> Groups:
        """A row with no value at all is noise."""
        grouping, cluster_of_group = self.rule.grouping(self.study)
        clusters = np.array([*cluster_of_group, NOISE], np.int32)
        labels, n_features = np.empty(sum(map(len, table.blocks)), np.int32), len(self.features)

        def label_blocks(blocks: Sequence[Block]) -> None:
            with table.arithmetic():
                for block in blocks:
                    groups = block.assign(grouping)
                    finish_labels(block.values, n_features, groups, clusters, labels[block.first_row :])
                    block.settle()

        map_shares(label_blocks, table.blocks)
        return labels
