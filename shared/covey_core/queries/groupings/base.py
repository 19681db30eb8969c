"""What every grouping provides."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from covey_core.base.arrays import Groups
from covey_core.base.documents import Document
from covey_core.design.permissions import Permission
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work


class Grouping(Document):
    """A way to put each row in at most one group, by that row's values alone.

    That is its whole part in the guarantee: one more row changes one group's sums, and no other row's group.
    """

    if TYPE_CHECKING:  # A field here would come first in the JSON, and so change the digests that sites agree on.
        kind: str  # Its name on the wire.
    words: ClassVar[str]  # For the audit log.
    permission: ClassVar[Permission]

    @property
    @abstractmethod
    def reads(self) -> Reads:
        """Every column that `assign` looks at."""

    @property
    @abstractmethod
    def n_groups(self) -> int: ...

    @property
    @abstractmethod
    def work(self) -> Work:
        """The most that one row adds to the time of `assign`."""

    def _assign(self, rows: Rows, groups: Groups) -> None:
        """Write each row's group into `groups`, which starts as zeros."""
        raise NotImplementedError

    def assign(self, rows: Rows) -> Groups:
        """Each row's group; -1 is none."""

        def derive() -> Groups:
            groups = np.zeros(len(rows), np.int32)
            self._assign(rows, groups)
            return groups

        return rows.remember("groups", self.digest, derive)
