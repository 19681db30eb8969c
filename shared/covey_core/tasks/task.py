"""What a task provides: its settings, its steps, its result and its part of the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from covey_core.design.study import Settings, Study
from covey_core.disclosure.raw import RawResult
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps
from covey_core.sections.parts import Contents

from .result import ResultFile


@dataclass(frozen=True)
class Task:
    """Something that a study can ask for.

    `steps` takes the study, its settings, the sites' names and the budget. It yields rounds of queries, receives
    their totals, and does no I/O, so the same totals always lead to the same result. `contents` takes the result.
    """

    settings: tuple[type[Settings], ...]  # One for each name that `[method]` may have.
    steps: Callable[[Study, Any, Sequence[str], Budget], Steps[RawResult]]
    result: type[ResultFile]
    contents: Callable[[Any], Contents]
