"""Steps a study's method from round to round. The coordinator, `simulate` and the estimators all use it."""

from collections.abc import Sequence
from dataclasses import replace

from .kernels.arrays import Integers
from .methods.index import index
from .methods.modes import modes
from .methods.plsh import plsh
from .methods.steps import Budget, Findings, Round, Steps
from .methods.survey import count_rows
from .model import ModelFile
from .privacy.accounting import NoisePlan
from .privacy.publication import publish
from .queries.query import BUDGET_PARTS
from .rounds import as_totals
from .study import IndexMethod, ModesMethod, Study


def _start(study: Study, budget: Budget) -> Steps[Findings]:
    n_rows, warnings = yield from count_rows(study, budget)
    match method := study.method:
        case IndexMethod():
            findings = yield from index(study, method, n_rows, budget)
        case ModesMethod():
            findings = yield from modes(study, method, n_rows, budget)
        case _:
            findings = yield from plsh(study, method, n_rows, budget)
    return replace(findings, notes=warnings + findings.notes)


class Run:
    """`round` is what to ask the sites next. The same sums always lead to the same rounds and model."""

    def __init__(self, study: Study, sites: Sequence[str], plan: NoisePlan, unspent: int = BUDGET_PARTS) -> None:
        self._study, self._sites, self._plan = study, sites, plan
        self._steps = _start(study, Budget(plan, unspent))
        self.round: Round = next(self._steps)
        self.number = 1

    def advance(self, sums: Sequence[Integers]) -> ModelFile | None:
        """Take the round's sums. Returns the model after the last round; raises StudyFailed if there is none."""
        try:
            self.round = self._steps.send(as_totals(self.round.queries, sums, self._plan))
        except StopIteration as end:
            return publish(self._study, end.value, self._sites, self._plan)
        self.number += 1
        return None
