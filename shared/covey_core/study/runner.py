"""Steps a study's method from round to round. The coordinator, `simulate` and the estimators all use it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from covey_core.base.arrays import Integers
from covey_core.base.errors import StudyFailed
from covey_core.clustering.index.settings import IndexMethod
from covey_core.clustering.index.steps import index
from covey_core.clustering.modes.settings import ModesMethod
from covey_core.clustering.modes.steps import modes
from covey_core.clustering.plsh.steps import plsh
from covey_core.design.privacy import Unit
from covey_core.design.study import Study
from covey_core.disclosure.publication import publish
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Round, Steps
from covey_core.fitting.sufficiency import count_rows
from covey_core.privacy.accounting import NoisePlan
from covey_core.privacy.timing import Delay, too_heavy
from covey_core.queries.query import BUDGET_PARTS, SITE_PARTS, Query, total_work
from covey_core.queries.statistics import SampledRows, Total
from covey_core.tasks.cluster.describing import describe
from covey_core.tasks.cluster.result import ModelFile
from covey_core.tasks.validate.settings import Validation
from covey_core.tasks.validate.steps import validate


def _steps(study: Study, sites: Sequence[str], plan: NoisePlan, parts: int) -> Steps[ModelFile]:
    if isinstance(method := study.method, Validation):
        return (yield from validate(study, method, sites, plan, Budget(plan, parts)))
    reserved = int(study.report_share * parts)
    budget = Budget(plan, parts - reserved)
    n_rows, warnings = yield from count_rows(study, budget)
    match method:
        case IndexMethod():
            findings = yield from index(study, method, n_rows, budget)
        case ModesMethod():
            findings = yield from modes(study, method, n_rows, budget)
        case _:
            findings = yield from plsh(study, method, n_rows, budget)
    model = publish(study, replace(findings, notes=warnings + findings.notes), sites, plan)
    if not (study.report_share and findings.ranges):
        return model
    return (yield from describe(model, findings.ranges, budget.rest(reserved)))


class Run:
    """One attempt at a study. `round` is what to ask the sites next.

    The same sums always lead to the same rounds and model.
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
        self._plan = plan
        self._units = dict(units or {})
        self._steps = _steps(study, sites, plan, BUDGET_PARTS - SITE_PARTS - spent)
        self.round = self._bearable(next(self._steps))
        self.number = 1

    def advance(self, sums: Sequence[Integers]) -> ModelFile | None:
        """Take the round's sums. Returns the model after the last round; raises StudyFailed if there is none."""
        try:
            self.round = self._bearable(self._steps.send(as_totals(self.round.queries, sums, self._plan)))
        except StopIteration as end:
            model: ModelFile = end.value
            return model.replace(units=self._units)
        self.number += 1
        return None

    def _bearable(self, asked: Round) -> Round:
        """Sites would refuse a round that is too heavy, and seem to be the cause."""
        delay = Delay.after_round(self._study, asked.queries)
        if problem := too_heavy(self._study, total_work(asked.queries), delay):
            raise StudyFailed(f"{asked.stage} {problem}; use fewer features, clusters or rows_per_person")
        return asked


def as_totals(queries: Sequence[Query], sums: Sequence[Integers], plan: NoisePlan) -> list[Total]:
    noises = [plan.site_noise(query) for query in queries]
    for query, cells, noise in zip(queries, sums, noises, strict=True):
        largest = plan.largest_total(query, noise)
        if not isinstance(query.statistic, SampledRows) and not -largest <= cells.min() <= cells.max() <= largest:
            raise StudyFailed("the sites' answers do not add up: one was malformed, or their masks differ")
    return [
        Total(cells / noise.gain, noise.sigma * plan.n_sites**0.5 / noise.gain)
        for cells, noise in zip(sums, noises, strict=True)
    ]
