"""The closed list of groupings. A site groups its rows in no way that is not listed here."""

from typing import Annotated

from covey_core.base.documents import one_of

from .all_rows import AllRows
from .base import Grouping
from .cohort_stages import CohortStages
from .fingerprint_list import FingerprintList
from .hashed import MAX_SLOTS, Buckets, FingerprintSlots
from .nearest import Nearest
from .regions import MAX_CENTERS, CutTree, Regions

GROUPINGS: tuple[type[Grouping], ...] = (
    AllRows,
    Buckets,
    CohortStages,
    FingerprintList,
    FingerprintSlots,
    Nearest,
    Regions,
)

ListedGrouping = Annotated[Grouping, one_of(GROUPINGS, "kind")]

__all__ = [
    "GROUPINGS",
    "MAX_CENTERS",
    "MAX_SLOTS",
    "AllRows",
    "Buckets",
    "CohortStages",
    "CutTree",
    "FingerprintList",
    "FingerprintSlots",
    "Grouping",
    "ListedGrouping",
    "Nearest",
    "Regions",
]
