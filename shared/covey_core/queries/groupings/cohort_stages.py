"""Groups by how far a row gets through the cohort's conditions."""

from typing import Literal, Self

from pydantic import model_validator

from covey_core.base.arrays import Groups
from covey_core.base.documents import require
from covey_core.base.limits import MAX_DESCRIBED
from covey_core.queries.fields import Whole
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.work import Work

from .base import Grouping

_MAX_STAGES = MAX_DESCRIBED + 2


class CohortStages(Grouping):
    """A group for each stage of the cohort's flow; see `Study.counts_excluded_rows`.

    A row's stage follows from its own cells. Stages past the end of `group_of_stage` count as its last.
    """

    words = "per stage of the cohort's flow"
    permission = "cohort_flow"
    kind: Literal["cohort_stages"] = "cohort_stages"
    group_of_stage: Whole  # -1 leaves a stage out.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.group_of_stage) <= _MAX_STAGES, "too many stages")
        require(self.group_of_stage.min() >= -1 and 0 < self.n_groups <= _MAX_STAGES, "a group is out of range")
        return self

    @property
    def reads(self) -> Reads:
        return Reads()  # The stage is not one of the study's columns. The permission covers it.

    @property
    def n_groups(self) -> int:
        return int(self.group_of_stage.max()) + 1

    @property
    def work(self) -> Work:
        return Work(lane_steps=30)  # Each numpy call takes longer for one row than for none: 0.8 µs in all.

    def _assign(self, rows: Rows, groups: Groups) -> None:
        groups[:] = self.group_of_stage.take(rows.cohort_stages(), mode="clip")
