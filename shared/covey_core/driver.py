"""Steps a study's method from round to round. The coordinator, `simulate` and the estimators all use it."""

from collections.abc import Sequence
from dataclasses import replace

from .kernels.arrays import Integers
from .methods.describing import describe
from .methods.index import index
from .methods.modes import modes
from .methods.plsh import plsh
from .methods.steps import Budget, Round, Steps
from .methods.survey import count_rows
from .methods.validating import validate
from .model import ModelFile
from .privacy.accounting import NoisePlan
from .privacy.publication import publish
from .queries.query import BUDGET_PARTS, CHECK_PARTS
from .rounds import as_totals
from .study import IndexMethod, ModesMethod, Study, Validation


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
    if not (study.report_share and findings.found):
        return model
    return (yield from describe(model, findings.found, budget.rest(reserved)))


class Run:
    """`round` is what to ask the sites next. The same sums always lead to the same rounds and model."""

    def __init__(self, study: Study, sites: Sequence[str], plan: NoisePlan, spent: int = 0) -> None:
        self._plan, self._steps = plan, _steps(study, sites, plan, BUDGET_PARTS - CHECK_PARTS - spent)
        self.round: Round = next(self._steps)
        self.number = 1

    def advance(self, sums: Sequence[Integers]) -> ModelFile | None:
        """Take the round's sums. Returns the model after the last round; raises StudyFailed if there is none."""
        try:
            self.round = self._steps.send(as_totals(self.round.queries, sums, self._plan))
        except StopIteration as end:
            model: ModelFile = end.value
            return model
        self.number += 1
        return None
