"""A query: one grouping, one statistic, and what it costs."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Annotated

import numpy as np
from pydantic import Field

from covey_core.base.arrays import Array, Groups, Integers
from covey_core.base.documents import Document
from covey_core.base.limits import MAX_FEATURES
from covey_core.design.permissions import Permission
from covey_core.kernels.cpu.rows import MAX_SAMPLE

from .fields import Whole
from .groupings import ListedGrouping
from .reads import Reads
from .rows import Rows
from .statistics import ListedStatistic
from .work import Work

BUDGET_PARTS = 1_000_000  # A study's budget is counted in whole parts, so that costs add up exactly.
CHECK_PARTS = 10_000  # For a site's own check of whether the study misreads its data.
TIMING_PARTS = 10_000  # For what the times of a site's replies still show.
SITE_PARTS = CHECK_PARTS + TIMING_PARTS  # Charged at approval, so no round can spend them.
MAX_QUERIES = 1_000  # per round
MAX_ENTRIES = 1 << 24  # per round
MAX_NOISY_ENTRIES = 1 << 20  # per round: about half a minute of drawing noise
MAX_SET_UP_BYTES = 512 << 20  # per round


class Completeness(Document):
    """A filter on rows: one counts only if it has values in at least `least` of the columns."""

    columns: Whole
    least: Annotated[int, Field(ge=1, le=MAX_FEATURES)]

    def restrict(self, rows: Rows, groups: Groups) -> Groups:
        """The rows' groups, with -1 for each row that has too few values."""

        def derive() -> Array:
            n_missing = np.isnan(rows.take(self.columns)).sum(axis=1)
            sparse: Array = n_missing > len(self.columns) - self.least
            return sparse

        return np.where(rows.remember("sparse", self.digest, derive), np.int32(-1), groups)


class Query(Document):
    """A statistic per group of rows. It is all that a coordinator can ask a site about its rows."""

    grouping: ListedGrouping
    statistic: ListedStatistic
    cost: Annotated[int, Field(ge=0, le=BUDGET_PARTS)] = 0  # In millionths of the study's budget.
    sample: Annotated[int, Field(ge=0, le=MAX_SAMPLE)] = 0  # Only about one row in 2^sample counts.
    needs: Completeness | None = None

    @property
    def permissions(self) -> set[Permission]:
        """The permissions that a study must have for a site to answer this."""
        needed = {self.grouping.permission, self.statistic.permission}
        if self.sample:  # At the exact level, a hash of a row's values decides whether it is in the sample.
            needed.add("values")
        return needed

    @property
    def reads(self) -> Reads:
        """Every column that answering it looks at."""
        completeness = Reads.of(self.needs.columns) if self.needs else Reads()
        return self.grouping.reads + completeness + self.statistic.reads

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of its answer."""
        return self.statistic.shape(self.grouping.n_groups)

    @property
    def size(self) -> int:
        """The number of entries in its answer."""
        return math.prod(self.shape)

    @property
    def work(self) -> Work:
        """The most that one row adds to the time of answering it, and the memory that it sets up."""
        completeness = Work(lane_steps=len(self.needs.columns)) if self.needs else Work()
        return self.grouping.work + completeness + self.statistic.work(self.grouping.n_groups)


def total_work(queries: Sequence[Query]) -> Work:
    """The work of a round of these queries."""
    return sum((query.work for query in queries), Work())


def merge_answers(queries: Sequence[Query], answers: Sequence[Sequence[Integers]]) -> list[Integers]:
    """Each query's answer over several sets of rows together. `answers` is by set of rows, and then by query."""
    return [reduce(query.statistic.merge, parts) for query, *parts in zip(queries, *answers, strict=True)]
