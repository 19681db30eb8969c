"""A round of queries, and the type of the generators that ask them."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

from covey_core.base.errors import StudyFailed
from covey_core.queries.query import MAX_ENTRIES, MAX_NOISY_ENTRIES, Query
from covey_core.queries.statistics import Total

# The kinds of grouping and statistic that the steps in this package, and the description of a model, may ask for.
SHARED_KINDS = frozenset(
    {"all", "nearest", "fingerprint_list", "regions"}
    | {"count", "site_counts", "histograms", "magnitudes", "densities", "moments", "offsets", "distances", "margins"}
    | {"band_scores", "recorded", "decimals", "weighted_bands", "joint_moments"}
)


@dataclass(frozen=True)
class Round:
    """Queries that every site answers together."""

    stage: str  # What the analyst sees meanwhile.
    progress: float  # About how much of the study is done, from 0 to 1.
    queries: list[Query]

    def __post_init__(self) -> None:
        limit = MAX_NOISY_ENTRIES if self.queries[0].cost else MAX_ENTRIES
        if sum(query.size for query in self.queries) > limit:
            raise StudyFailed(f"{self.stage} needs more than {limit:,} numbers; use fewer features, levels or clusters")


Result = TypeVar("Result")
# A generator that yields rounds, is sent a total for each of a round's queries, and returns a `Result`.
Steps = Generator[Round, list[Total], Result]
