"""What every statistic provides."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.base.documents import Document
from covey_core.design.permissions import Permission
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work


@dataclass(frozen=True)
class Total:
    """A query's answer, added up over all sites."""

    values: Floats = field(repr=False)  # (groups, the statistic's width)
    noise: float  # The standard deviation of the noise in each entry; 0 at the exact level.


class Statistic(Document):
    """A vector of integers per group, to which each row adds an amount that follows from that row alone."""

    if TYPE_CHECKING:  # A field here would come first in the JSON, and so change the digests that sites agree on.
        kind: str  # Its name on the wire.
    words: ClassVar[str]  # For the audit log.
    permission: ClassVar[Permission]
    is_sum: ClassVar[bool] = True  # Only a sum can be masked.

    @property
    @abstractmethod
    def reads(self) -> Reads:
        """Every column that `add` looks at."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of integers per group."""

    @property
    @abstractmethod
    def l2_sensitivity_squared(self) -> int:
        """The largest squared length of what one row adds. The noise follows from it, so each kind argues its own."""

    @property
    def largest_entry(self) -> int:
        """The most that one row adds to any one entry. It rules out overflow."""
        return 1

    def shape(self, n_groups: int) -> tuple[int, int]:
        """The shape of an answer."""
        return n_groups, self.width

    @abstractmethod
    def work(self, n_groups: int) -> Work:
        """The most that one row adds to the time of `add`."""

    @abstractmethod
    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        """Add each row to its group's line of `sums`, and pass over the rows of group -1."""

    def merge(self, a: Integers, b: Integers) -> Integers:
        """Combine the answers of two sets of rows. Integers wrap around, as masks need."""
        return a + b

    def at_site(self, position: int) -> Self:
        """The statistic as the site at this position of the roster sums it."""
        return self
