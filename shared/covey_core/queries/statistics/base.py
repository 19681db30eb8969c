"""What every statistic provides."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.base.documents import Document
from covey_core.engine.table import Block
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.work import Work


@dataclass(frozen=True)
class Total:
    """A statistic over all sites, as (groups, width), and the standard deviation of each cell's noise."""

    values: Floats
    noise: float


class _Statistic(Document):
    words: ClassVar[str]  # For the audit log.

    @property
    @abstractmethod
    def width(self) -> int:
        """Integers per group."""

    @property
    @abstractmethod
    def l2_sensitivity_squared(self) -> int:
        """No row adds a vector whose squared length is more than this."""

    @property
    def cell_bound(self) -> int:
        """No row adds more than this to any one cell."""
        return 1

    def shape(self, n_groups: int) -> tuple[int, int]:
        return n_groups, self.width

    @abstractmethod
    def work(self, n_groups: int) -> Work: ...

    @abstractmethod
    def add(self, block: Block, groups: Groups, sums: Integers) -> None: ...

    def merge(self, a: Integers, b: Integers) -> Integers:
        """Combine the answers of two sets of rows. Integers wrap around, as masks need."""
        return a + b


class _Quantised(_Statistic):
    @property
    def cell_bound(self) -> int:
        return UNIT
