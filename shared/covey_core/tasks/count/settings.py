"""The `[method]` table of a count."""

from typing import Literal

from covey_core.design.permissions import Permission
from covey_core.design.study import Settings


class CountSettings(Settings):
    """A count has no settings of its own. Its columns are any under `[features]` and `[describe]`."""

    asks = frozenset({"cohort_stages", "count", "recorded", "site_counts"})
    needs_features = False
    # It takes about a fiftieth of a default study's budget, and counts five sites' patients to within about 75.
    default_epsilon = 0.25

    name: Literal["count"] = "count"

    @property
    def permissions(self) -> set[Permission]:
        return {"counts", "cohort_flow"}

    @property
    def purpose(self) -> str:
        return "count: the cohort's flow, and how complete the columns are"
