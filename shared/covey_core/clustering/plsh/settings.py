"""The `[method]` table of a `plsh` study."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from covey_core.base.limits import MAX_BALANCED, MAX_CENTER_VALUES, MAX_CLUSTERS, MAX_COMPARED, MAX_MAGNITUDE
from covey_core.clustering.method import ModelSettings
from covey_core.design.permissions import Permission
from covey_core.design.study import Study

ClusterCount = Annotated[int, Field(ge=1, le=MAX_CLUSTERS)]
# The tags make an error speak only of the form that was given.
CountOrRange = Annotated[
    Annotated[ClusterCount, Tag("(number)")] | Annotated[tuple[ClusterCount, ClusterCount], Tag("(range)")],
    Discriminator(lambda k: "(range)" if isinstance(k, list | tuple) else "(number)"),
]


class PlshSettings(ModelSettings):
    """The settings of k-means through product LSH. None derives one from the data."""

    asks = ModelSettings.asks | {"buckets", "sampled_rows", "products", "recorded"}
    words = (
        "k-means, started from a search among aggregates of the rows: product-LSH representatives (Bhaskara and "
        "Wijewardena, 2018), or the columns' distributions and correlations"
    )

    name: Literal["plsh"] = "plsh"
    k: CountOrRange
    max_cluster_share: Annotated[float, Field(gt=0, le=1)] | None = None
    representatives: Literal["means", "rows"] = "means"
    rows_per_bucket: Annotated[int, Field(ge=1, le=100)] = 2  # With representatives = "rows".
    hashes: Annotated[int, Field(ge=1, le=16)] = 3  # The paper's ℓ: the hashes that together name a bucket.
    hash_dims: Annotated[int, Field(ge=1, le=4)] = 2  # The paper's t: the dimensions that one hash projects to.
    width: Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)] | None = None  # The paper's w; no ladder.
    runs: Annotated[int, Field(ge=1, le=16)] | None = None  # Independent hashings at each width.
    lloyd_rounds: Annotated[int, Field(ge=0, le=300)] | None = None  # 0 skips refining.
    projection_dims: Annotated[int, Field(ge=0, le=1_000)] | None = None  # 0 hashes wide data as it is.
    bicriteria: bool = False  # The centres are the whole cover, which has more than k.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.k, tuple) and not (self.k[0] >= 2 and 1 <= len(self.ks) <= MAX_COMPARED):
            raise ValueError(f"a range of k is [fewest, most], from 2 up, with at most {MAX_COMPARED} values")
        if len(self.ks) > 1 and (self.bicriteria or self.max_cluster_share):
            raise ValueError("bicriteria and max_cluster_share need a single k")
        if self.max_cluster_share:
            if self.bicriteria or self.lloyd_rounds is not None:
                raise ValueError("max_cluster_share cannot go with bicriteria or lloyd_rounds")
            if self.ks[0] > MAX_BALANCED or self.max_cluster_share * self.ks[0] < 1 - 1e-9:
                raise ValueError(f"max_cluster_share must be at least 1 / k, and k at most {MAX_BALANCED}")
        return self

    @property
    def ks(self) -> range:
        """The values of k to compare; often just one."""
        fewest, most = self.k if isinstance(self.k, tuple) else (self.k, self.k)
        return range(fewest, most + 1)

    @property
    def fewest_clusters(self) -> int:
        return self.ks[0]

    @property
    def permissions(self) -> set[Permission]:
        if self.representatives == "rows":
            return super().permissions | {"sampled_rows"}
        return super().permissions

    def check(self, study: Study) -> None:
        if self.representatives == "rows" and study.private:
            raise ValueError('representatives = "rows" sends real rows, so it needs privacy.level = "exact"')
        limit = MAX_CENTER_VALUES[study.privacy.level]
        if self.ks[-1] * len(study.columns) > limit:
            raise ValueError(f"k × columns is more than {limit:,}, the limit at the {study.privacy.level} level")
