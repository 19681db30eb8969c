"""Whether there are enough rows for the budget, and if not, what would be enough."""

import math

from covey_core.base.errors import StudyFailed
from covey_core.design.study import Study
from covey_core.privacy.accounting import epsilon_for, rho_for
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count

from .budget import Budget
from .steps import Round, Steps

# Under the first ratio, centres are mostly noise. At the second, the cost is within a few percent of pooled.
_LEAST_SIGNAL_TO_NOISE, _GOOD_SIGNAL_TO_NOISE = 2, 12


def check_enough_rows(study: Study, n_clusters: int, budget: Budget, n_rows: float, count_noise: float) -> list[str]:
    """Raises StudyFailed, before the budget is wasted, or returns any warning."""
    if not budget.private:
        if n_rows < study.privacy.min_rows:
            raise StudyFailed(f"the sites have fewer than {study.privacy.min_rows} rows (privacy.min_count)")
        return []
    per_row = budget.signal_to_noise(1 / n_clusters, len(study.columns), 1.0)
    if n_rows * per_row >= _GOOD_SIGNAL_TO_NOISE and n_rows >= 3 * count_noise:
        return []
    enough = what_is_enough(study, max(_GOOD_SIGNAL_TO_NOISE / per_row, 10 * count_noise), n_rows, count_noise)
    if n_rows * per_row < _LEAST_SIGNAL_TO_NOISE or n_rows < max(study.privacy.min_rows, 3 * count_noise):
        raise StudyFailed(f"too few rows for epsilon = {study.privacy.epsilon:g}: clusters would be noise. {enough}")
    return [f"There are few rows for this budget, so the clusters are rough. {enough}"]


def what_is_enough(study: Study, rows_needed: float, n_rows: float, count_noise: float = 0.0) -> str:
    privacy, choices = study.privacy, [f"about {_round_up(rows_needed):,.0f} rows"]
    if n_rows > max(1, 3 * count_noise):
        rho = rho_for(privacy.epsilon, privacy.delta) * math.ceil(100 * (rows_needed / n_rows) ** 2) / 100
        choices.append(f"epsilon = {_round_up(epsilon_for(rho, privacy.delta)):g}")
    return f"Enough would be {' or '.join(choices)}; fewer features or clusters also help."


def _round_up(value: float) -> float:
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step) * step


def count_rows(study: Study, n_clusters: int, budget: Budget) -> Steps[tuple[float, list[str]]]:
    """The number of rows, and any warning that they are few."""
    n_rows, count_noise = yield from _count(budget, 0.01)
    if n_rows < 8 * count_noise:  # Every later step is sized by this count.
        n_rows, count_noise = yield from _count(budget, 0.05)
    return n_rows, check_enough_rows(study, n_clusters, budget, n_rows, count_noise)


def _count(budget: Budget, share: float) -> Steps[tuple[float, float]]:
    (total,) = yield Round(
        "counting rows", 0.02, [Query(grouping=AllRows(), statistic=Count(), cost=budget.spend(share))]
    )
    return float(total.values[0, 0]), total.noise
