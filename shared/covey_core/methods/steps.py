"""What every method works with: rounds, a budget, and the findings that it returns."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TypeVar

from ..errors import StudyFailed
from ..kernels.arrays import Array, Floats, Integers
from ..model import Choice
from ..privacy.accounting import NoisePlan
from ..privacy.dominance import is_screened
from ..queries.query import MAX_CELLS, MAX_NOISY_CELLS, Query
from ..queries.space import Space
from ..queries.statistics import Total
from ..rules import Rule
from ..study import Privacy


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


@dataclass(frozen=True)
class Survey:
    """Arrays have an entry per feature."""

    n_rows: float
    low: Floats  # The bulk of the values lies in [low, high]. Neither is a minimum or a maximum.
    high: Floats
    floor: Floats  # Values beyond [floor, ceiling] are wild, and count as if they lay on that fence.
    ceiling: Floats
    usable: Array
    notes: list[str]
    privacy: Privacy  # What may be published about these columns.

    @property
    def screened(self) -> bool:
        return is_screened(self.privacy)


@dataclass(frozen=True)
class PointSpace:
    """Rows join the nearest centre in `space`, whose coordinates are the `used` ones of `Study.columns`."""

    space: Space
    used: Integers
    penalties: Floats | None = None


@dataclass(frozen=True)
class Findings:
    """A method's result, not yet fit to be published. Errors are the noise's standard deviations.

    At the exact level its centres, scales and rule hold only figures that `profile` has screened.
    """

    sizes: Floats
    size_error: float
    centers: Floats  # (clusters, study columns), transformed but not scaled.
    center_errors: Floats
    rule: PointSpace | Rule
    found: Survey | None  # Without it the clusters cannot be described.
    scale: Floats  # Per column: what turns a difference into a distance. NaN leaves the column out.
    observed: Floats | None = None  # The values behind each centre's coordinate, if not the cluster's size.
    stabilities: Floats | None = None  # NaN is unknown.
    structured: bool | None = None
    unclustered: float = 0.0
    curve: list[Choice] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Budget:
    """Hands out an attempt's budget as query costs. At the exact level everything is free and noiseless."""

    def __init__(self, plan: NoisePlan, parts: int) -> None:
        self.private = plan.private
        self._plan, self._whole, self._left = plan, parts, parts

    @property
    def left(self) -> float:
        """The share of the whole that is unspent."""
        return self._left / self._whole

    def rest(self, extra_parts: int) -> "Budget":
        """A budget whose whole is what this one has left, and more."""
        return Budget(self._plan, self._left + extra_parts)

    def portion(self, share: float) -> "Budget":
        """Set a share aside as a budget of its own, until `take_back`."""
        return Budget(self._plan, self.spend(share) or self._whole)

    def take_back(self, portion: "Budget") -> None:
        self._left += portion._left * self.private

    def spend(self, share: float) -> int:
        if not self.private:
            return 0
        cost = min(self._cost(share), self._left)
        if cost < 1:
            raise StudyFailed("the study's privacy budget is spent")
        self._left -= cost
        return cost

    def noise(self, share: float, squared_bound: int = 1) -> float:
        """The noise in a total that is bought with this share."""
        return self._plan.total_sigma(squared_bound, self._cost(share))

    def share_for(self, noise: float, squared_bound: int = 1) -> float:
        return (self.noise(1.0, squared_bound) / noise) ** 2

    def clarity(self, n_rows: float, n_dims: int, share: float) -> float:
        """A group's radius over the error of its mean, were this share spent on that mean."""
        return n_rows / (self.noise(share) * math.sqrt(n_dims))

    def _cost(self, share: float) -> int:
        return max(1, math.floor(share * self._whole))


def significance(n_cells: int, false_alarms: float = 0.002) -> float:
    """How many standard deviations make it unlikely that any of so many cells stands out by chance."""
    return -NormalDist().inv_cdf(min(false_alarms / n_cells, 0.25))
