"""Counts of rows."""

from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.arrays import Groups, Integers
from covey_core.base.limits import MAX_SITES
from covey_core.engine.table import Block
from covey_core.kernels.cpu import columns
from covey_core.queries.work import Work

from .base import _Statistic


class Count(_Statistic):
    words = "the number of rows"
    kind: Literal["count"] = "count"

    @property
    def width(self) -> int:
        return 1

    @property
    def l2_sensitivity_squared(self) -> int:
        return 1

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=1)

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_counts(groups, sums, 0)


class SiteCounts(Count):
    """A count in the answering site's own cell. The site sets `position` itself."""

    words = "this site's number of rows"
    kind: Literal["site_counts"] = "site_counts"  # type: ignore[assignment]
    n_sites: Annotated[int, Field(ge=1, le=MAX_SITES)]
    position: Annotated[int, Field(ge=0)] = 0

    @property
    def width(self) -> int:
        return self.n_sites

    def add(self, block: Block, groups: Groups, sums: Integers) -> None:
        columns.add_counts(groups, sums, self.position % self.n_sites)
