"""How complete columns are."""

from typing import Literal

from covey_core.base.arrays import Groups, Integers
from covey_core.kernels.cpu.recorded import add_recorded
from covey_core.queries.fields import Whole
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Statistic


class Recorded(Statistic):
    """Per column, the rows that have a value less those that have none.

    At the same sensitivity as a count of either kind, this gives both with half the noise.
    """

    words = "counts of recorded and missing values"
    permission = "counts"
    kind: Literal["recorded"] = "recorded"
    columns: Whole

    @property
    def reads(self) -> Reads:
        return Reads.of(self.columns)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def l2_sensitivity_squared(self) -> int:
        """A row adds 1 or −1 in each column."""
        return len(self.columns)

    def work(self, n_groups: int) -> Work:
        return Work(lane_steps=len(self.columns))

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        add_recorded(rows.take(self.columns), groups, sums)
