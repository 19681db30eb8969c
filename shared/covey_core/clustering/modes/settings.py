"""The `[method]` table of a `modes` study."""

from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.documents import Document
from covey_core.base.limits import MAX_MODES


class ModesMethod(Document):
    name: Literal["modes"] = "modes"
    k: Annotated[int, Field(ge=1, le=MAX_MODES)] | None = None
