"""What every method works with: rounds, a budget, and the findings that it returns."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

from covey_core.base.errors import StudyFailed
from covey_core.queries.query import MAX_CELLS, MAX_NOISY_CELLS, Query
from covey_core.queries.statistics import Total


@dataclass(frozen=True)
class Round:
    stage: str
    progress: float
    queries: list[Query]

    def __post_init__(self) -> None:
        limit = MAX_NOISY_CELLS if self.queries[0].cost else MAX_CELLS
        if sum(query.size for query in self.queries) > limit:
            raise StudyFailed(f"{self.stage} needs more than {limit:,} numbers; use fewer features, levels or clusters")


Result = TypeVar("Result")
Steps = Generator[Round, list[Total], Result]
