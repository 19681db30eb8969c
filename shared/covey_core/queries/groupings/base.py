"""What every grouping provides."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from covey_core.base.arrays import Groups
from covey_core.base.documents import Document
from covey_core.engine.table import Block
from covey_core.queries.work import Work


class _Grouping(Document):
    words: ClassVar[str]  # For the audit log.

    @property
    @abstractmethod
    def n_groups(self) -> int: ...

    @property
    @abstractmethod
    def work(self) -> Work: ...

    def _assign(self, block: Block, groups: Groups) -> None:
        raise NotImplementedError

    def assign(self, block: Block) -> Groups:
        def derive() -> Groups:
            groups = np.zeros(len(block), np.int32)
            self._assign(block, groups)
            return groups

        return block.remember("groups", self.digest, derive)
