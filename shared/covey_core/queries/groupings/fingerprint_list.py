"""A group per listed fingerprint."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from covey_core.base.arrays import Groups
from covey_core.base.documents import require
from covey_core.base.limits import MAX_FEATURES
from covey_core.kernels.cpu import fingerprints
from covey_core.queries.fields import ByteTable
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Grouping


class FingerprintList(Grouping):
    """A group per listed fingerprint, and a last one for the rows that match none.

    A row joins the first fingerprint that differs from its own in the fewest columns, if in at most `tolerance`.
    """

    words = "per listed fingerprint"
    permission = "values"
    kind: Literal["fingerprint_list"] = "fingerprint_list"
    primaries: PrimaryClusters
    fingerprints: ByteTable  # (fingerprints, columns). MISSING matches anything.
    tolerance: Annotated[int, Field(ge=0, le=MAX_FEATURES)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.fingerprints.shape[1] == len(self.primaries.ids), "fingerprints do not fit the grid")
        require(len(self.fingerprints) <= fingerprints.MAX_FINGERPRINTS, "too many fingerprints")
        return self

    @property
    def reads(self) -> Reads:
        return self.primaries.grid.reads

    @property
    def n_groups(self) -> int:
        return len(self.fingerprints) + 1

    @property
    def work(self) -> Work:
        # Each fingerprint clears the kernel's counters, however few the rows.
        return self.primaries.work + Work(vector_steps=2 * self.fingerprints.size, lane_steps=2 * self.n_groups)

    def _assign(self, rows: Rows, groups: Groups) -> None:
        ids = rows.fingerprints(self.primaries)
        fingerprints.match_fingerprints(ids, self.fingerprints, self.tolerance, groups)
