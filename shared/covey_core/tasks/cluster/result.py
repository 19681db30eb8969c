"""The model file: a result that labels rows without a server."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base.arrays import Floats, Groups
from covey_core.base.documents import Document, Name, added_later, require
from covey_core.base.limits import MAX_MAGNITUDE
from covey_core.clustering.table import ListedRule
from covey_core.disclosure.clusters import Cluster
from covey_core.disclosure.columns import with_described_shares
from covey_core.disclosure.curve import Choice
from covey_core.disclosure.description import Description
from covey_core.engine.prediction import distances_to_centers, label_rows
from covey_core.engine.table import Table
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.space import Space
from covey_core.tasks.result import ResultFile


class Alternative(Document):
    """The model of a k that was compared and not chosen. It has the chosen one's scales, and no description."""

    k: int
    clusters: list[Cluster]
    rule: ListedRule
    notes: list[str]


class ModelFile(ResultFile):
    """Clusters, their description, and the rule that assigns a row to one."""

    file_name = "model.json"

    format: Literal["covey-model"] = "covey-model"
    features: list[Name]  # Their order, which tools that sort JSON keys would lose from the study.
    clusters: list[Cluster]
    unclustered: int | None  # Rows that are noise; null if so few that they are hidden.
    structured: bool | None  # Some valley in the density stands out from chance; null if not tested.
    curve: list[Choice]
    scale: list[Annotated[float, Field(gt=0)] | None]  # Per column: what turns a difference into a distance.
    rule: ListedRule
    description: Description | None = None
    validation: None = None  # Only the subclass of the `validate` task has one.
    chosen_k: int | None = added_later(None)  # Set if the study chose it from `curve`.
    alternatives: list[Alternative] = added_later([])

    @classmethod
    def assemble(cls, published: dict[str, Any]) -> Self:
        clustering = published.pop("clustering")
        model = cls(features=list(published["study"].features), **clustering, **published)
        if not model.description:
            return model
        return model.replace(clusters=with_described_shares(model.study, model.clusters, model.description))

    @model_validator(mode="before")
    @classmethod
    def _restore_feature_order(cls, content: Any) -> Any:
        match content:
            case {"study": {"features": dict(features)} as study, "features": list(order)}:
                names = list(map(str, order))
                if sorted(features) == sorted(names):
                    return {**content, "study": {**study, "features": {name: features[name] for name in names}}}
        return content

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.features == list(self.study.features), "the features are not the study's")
        n_columns = len(self.study.columns)
        for clusters, rule in [(self.clusters, self.rule), *((one.clusters, one.rule) for one in self.alternatives)]:
            fits = all(len(cluster.center) == len(cluster.center_margin) == n_columns for cluster in clusters)
            require(fits, "a centre does not fit the study's features")
            rule.check(self.study, len(clusters))
        require(len(self.scale) == n_columns and any(self.scale), "the scales do not fit the study's features")
        if self.description:
            self.description.check(self.study, len(self.clusters))
        return self

    @property
    def centers(self) -> Floats:
        """(clusters, study columns), in the data's units. NaN is unknown or hidden."""
        return np.array([cluster.center for cluster in self.clusters], np.float64)

    @property
    def center_margins(self) -> Floats:
        return np.array([cluster.center_margin for cluster in self.clusters], np.float64)

    @property
    def stabilities(self) -> Floats:
        return np.array([cluster.stability for cluster in self.clusters], np.float64)

    @property
    def reproducibility(self) -> Floats:
        return np.array([cluster.reproducibility for cluster in self.clusters], np.float64)

    @cached_property
    def geometry(self) -> tuple[Space, Floats]:
        """The space in which distances are reported, whatever the method, and the centres in it."""
        centers = self.study.encoding.from_data_units(self.centers)
        scale = np.array(self.scale, np.float64)
        used = np.flatnonzero(~np.isnan(scale))
        sizes = np.array([[cluster.size + 1e-9] for cluster in self.clusters])
        weights = np.where(np.isnan(centers), 0, sizes)
        mean = (np.nansum(centers * weights, axis=0) / weights.sum(axis=0).clip(1e-30))[used]
        far = np.full(len(used), MAX_MAGNITUDE)
        points = np.nan_to_num((centers[:, used] - mean) * scale[used]).clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)
        return Space.over(self.study, used, -far, far, mean, scale[used]), points

    def distances(self, table: Table, labels: Groups) -> tuple[Floats, Floats]:
        """Each row's distance to its cluster's centre, and how much further the nearest other centre is."""
        return distances_to_centers(table, labels, *self.geometry)

    def label(self, table: Table) -> Groups:
        """Each row's cluster; -1 is noise."""
        grouping, cluster_of_group = self.rule.grouping(self.study)
        return label_rows(table, grouping, cluster_of_group, len(self.features))
