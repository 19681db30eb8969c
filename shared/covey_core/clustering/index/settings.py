"""The `[method]` table of an `index` study."""

from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.limits import MAX_FEATURES
from covey_core.clustering.method import ModelSettings
from covey_core.design.study import Study


class IndexSettings(ModelSettings):
    """The settings of Index Clustering. None derives one from the data."""

    asks = ModelSettings.asks | {"fingerprint_slots", "primary_counts"}
    words = "Index Clustering (Chen and Estrada, 2017), which finds groups that gaps in single columns set apart"

    name: Literal["index"] = "index"
    depth: Annotated[int, Field(ge=2, le=15)] | None = None  # Each column has 2^depth bins.
    min_density: Annotated[float, Field(ge=0)] | None = None  # The paper's minDensity: a dense bin has more rows.
    min_cluster_size: Annotated[int, Field(ge=1)] | None = None  # The paper's minThreshold, in rows.
    tolerance: Annotated[int, Field(ge=0, le=MAX_FEATURES)] | None = None  # The columns in which a row may stray.

    def check(self, study: Study) -> None:
        if any(feature.weight != 1 for feature in study.features.values()):
            raise ValueError("a weight changes distances, so it is not for the index method")
