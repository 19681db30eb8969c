"""The `[method]` table of a `modes` study."""

from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.limits import MAX_MODES
from covey_core.clustering.method import ModelSettings


class ModesSettings(ModelSettings):
    """The settings of `modes`. Without `k` it finds the number of clusters itself."""

    asks = ModelSettings.asks | {"primary_counts"}
    words = "Covey's modes method, which joins small cells of rows until valleys in the density part the groups"

    name: Literal["modes"] = "modes"
    k: Annotated[int, Field(ge=1, le=MAX_MODES)] | None = None

    @property
    def fewest_clusters(self) -> int:
        return self.k or super().fewest_clusters
