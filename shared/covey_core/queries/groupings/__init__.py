"""The closed list of groupings. Each puts a row in at most one group, by that row's values alone."""

from typing import Annotated

from pydantic import Field

from .all_rows import AllRows
from .fingerprint_list import FingerprintList
from .hashed import MAX_SLOTS, Buckets, FingerprintSlots
from .nearest import Nearest
from .regions import MAX_CENTERS, CutTree, Regions

Grouping = Annotated[
    AllRows | Nearest | Buckets | FingerprintSlots | FingerprintList | Regions, Field(discriminator="kind")
]

__all__ = [
    "MAX_CENTERS",
    "MAX_SLOTS",
    "AllRows",
    "Buckets",
    "CutTree",
    "FingerprintList",
    "FingerprintSlots",
    "Grouping",
    "Nearest",
    "Regions",
]
