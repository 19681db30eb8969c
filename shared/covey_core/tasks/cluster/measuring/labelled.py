"""The rows as a published model labels them, and how to ask about them."""

from dataclasses import dataclass, replace
from typing import Self

from covey_core.base.arrays import Floats, Integers
from covey_core.design.privacy import Privacy
from covey_core.disclosure.presence import ClusterSizes
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Result, Round, Steps
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import Query
from covey_core.queries.statistics import Statistic, Total

STAGE = "describing clusters"
PROGRESS = 0.99
# Arbitrary: the most entries in a round's answers for one set of columns. More describe more, and take longer.
_NOISY_ENTRIES = 40_000
_EXACT_ENTRIES = 1 << 21
_SMALLEST_LEEWAY = 4  # Arbitrary: the smallest cluster's figures may be so many times as noisy as is thought sure.


@dataclass(frozen=True)
class LabelledRows:
    """The clusters' rows, and the budget for one thing that is asked about them."""

    grouping: Grouping
    group_of_cluster: Integers  # Any further group is noise.
    sizes: ClusterSizes
    privacy: Privacy
    budget: Budget

    @property
    def n_clusters(self) -> int:
        return len(self.group_of_cluster)

    @property
    def n_rows(self) -> float:
        return max(float(self.sizes.rows.sum()), 1.0)

    @property
    def deciding_size(self) -> float:
        """The size by which Table 1 is judged to have enough budget: a usual cluster's, unless one is far smaller."""
        return max(min(self.n_rows / self.n_clusters, _SMALLEST_LEEWAY * float(self.sizes.rows.min())), 1.0)

    @property
    def entries_per_group(self) -> float:
        """The most that a round should ask for."""
        return (_NOISY_ENTRIES if self.budget.private else _EXACT_ENTRIES) / self.grouping.n_groups

    def with_share(self, share: float) -> Self:
        """The same rows, with this share of the budget as their own."""
        return replace(self, budget=self.budget.portion(share))

    def with_rest(self) -> Self:
        """The same rows, with what is left of the budget as their own. This one must not be used again."""
        return replace(self, budget=self.budget.rest(0))

    def query(self, statistic: Statistic, budget_share: float) -> Query:
        return Query(grouping=self.grouping, statistic=statistic, cost=self.budget.spend(budget_share))

    def ask(self, statistic: Statistic, budget_share: float) -> Steps[Total]:
        """The statistic's total, with a line for each cluster."""
        (total,) = yield Round(STAGE, PROGRESS, [self.query(statistic, budget_share)])
        return Total(total.values[self.group_of_cluster], total.noise)

    def by_group(self, by_cluster: Floats) -> Floats:
        """The clusters' lines in the order of their groups."""
        return by_cluster[self.group_of_cluster.argsort()]


def at_once(result: Result) -> Steps[Result]:
    """Steps that ask nothing."""
    yield from ()
    return result
