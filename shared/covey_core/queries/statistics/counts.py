"""Counts of rows."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from covey_core.base.arrays import Groups, Integers
from covey_core.base.limits import MAX_SITES
from covey_core.design.permissions import Permission
from covey_core.kernels.cpu import columns
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Statistic


class Count(Statistic):
    """The number of rows in each group."""

    words = "the number of rows"
    permission: ClassVar[Permission] = "counts"
    kind: Literal["count"] = "count"

    @property
    def reads(self) -> Reads:
        return Reads()

    @property
    def width(self) -> int:
        return 1

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 to one count."""
        return 1

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=1)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        columns.add_counts(groups, sums, 0)


class SiteCounts(Count):
    """The number of rows in each group, in the answering site's own entry. The site sets `position` itself."""

    words = "this site's number of rows"
    permission = "site_shares"
    kind: Literal["site_counts"] = "site_counts"  # type: ignore[assignment]
    n_sites: Annotated[int, Field(ge=1, le=MAX_SITES)]
    position: Annotated[int, Field(ge=0)] = 0

    @property
    def width(self) -> int:
        return self.n_sites

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        columns.add_counts(groups, sums, self.position % self.n_sites)

    def at_site(self, position: int) -> Self:
        return self.replace(position=position)
