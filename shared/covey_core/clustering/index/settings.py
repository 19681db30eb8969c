"""The `[method]` table of an `index` study."""

from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.documents import Document
from covey_core.base.limits import MAX_FEATURES


class IndexMethod(Document):
    name: Literal["index"] = "index"
    depth: Annotated[int, Field(ge=2, le=15)] | None = None
    min_density: Annotated[float, Field(ge=0)] | None = None
    min_cluster_size: Annotated[int, Field(ge=1)] | None = None
    tolerance: Annotated[int, Field(ge=0, le=MAX_FEATURES)] | None = None
