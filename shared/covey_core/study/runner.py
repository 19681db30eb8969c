"""Steps a study's task from round to round. The coordinator, `simulate` and the estimators all use it."""

from collections.abc import Mapping, Sequence

from covey_core.base.arrays import Integers
from covey_core.base.errors import StudyFailed
from covey_core.design.privacy import Unit
from covey_core.design.study import Study
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Round
from covey_core.privacy.accounting import NoisePlan
from covey_core.privacy.timing import Delay, too_heavy
from covey_core.queries.query import BUDGET_PARTS, SITE_PARTS, Query, total_work
from covey_core.queries.statistics import Total
from covey_core.tasks.result import ResultFile

from .tasks import task_named


class Run:
    """One attempt at a study. `round` is what to ask the sites next, and `number` counts the rounds from 1.

    `spent` is the budget that earlier attempts used. The same sums always lead to the same rounds and result.
    """

    def __init__(
        self,
        study: Study,
        sites: Sequence[str],
        plan: NoisePlan,
        spent: int = 0,
        units: Mapping[str, Unit] | None = None,
    ) -> None:
        self._study = study
        self._sites = sites
        self._plan = plan
        self._units = units
        self._task = task_named(study.method.name)
        budget = Budget(plan, BUDGET_PARTS - SITE_PARTS - spent)
        self._steps = self._task.steps(study, study.method, sites, budget)
        self.round = self._checked(next(self._steps))
        self.number = 1

    def advance(self, sums: Sequence[Integers]) -> ResultFile | None:
        """Take the round's sums. Returns the published result after the last round, or raises StudyFailed."""
        totals = as_totals(self.round.queries, sums, self._plan)
        try:
            self.round = self._checked(self._steps.send(totals))
        except StopIteration as end:
            return self._task.result.publish(end.value, self._study, self._sites, self._plan.kind, self._units)
        self.number += 1
        return None

    def _checked(self, asked: Round) -> Round:
        """The round, unless sites would refuse it and so seem to be the cause."""
        settings = self._study.method
        kinds = {part.kind for query in asked.queries for part in (query.grouping, query.statistic)}
        if undeclared := kinds - settings.asks:
            raise TypeError(f"{type(settings).__name__}.asks does not list {min(undeclared)!r}")
        delay = Delay.after_round(self._study, asked.queries)
        if problem := too_heavy(self._study, total_work(asked.queries), delay):
            raise StudyFailed(f"{asked.stage} {problem}; use fewer features, clusters or rows_per_person")
        return asked


def as_totals(queries: Sequence[Query], sums: Sequence[Integers], plan: NoisePlan) -> list[Total]:
    """The sites' summed answers in their statistics' own units, each with the size of its noise."""
    totals = []
    for query, entries in zip(queries, sums, strict=True):
        noise = plan.site_noise(query)
        largest = plan.largest_total(query, noise)
        if query.statistic.is_sum and not -largest <= entries.min() <= entries.max() <= largest:
            raise StudyFailed("the sites' answers do not add up: one was malformed, or their masks differ")
        totals.append(Total(entries / noise.gain, noise.sigma * plan.n_sites**0.5 / noise.gain))
    return totals
