"""Whether there are enough rows for the budget, and if not, what would be enough."""

import math

from covey_core.base.errors import StudyFailed
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study
from covey_core.privacy.accounting import epsilon_for, rho_for
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count

from .budget import Budget
from .steps import Round, Steps

# Of a cluster's centre, were the whole budget spent on it.
_LEAST_SIGNAL_TO_NOISE = 2  # Arbitrary: below it centres are mostly noise, and the study is refused.
_GOOD_SIGNAL_TO_NOISE = 12  # Arbitrary: at it the cost is within a few percent of pooled. Below it the study warns.

# The count of rows, in standard deviations of its own noise.
_LEAST_COUNT = 3  # Arbitrary: a lower count may be noise alone.
_SURE_COUNT = 8  # Arbitrary: a lower one is bought again, since every later step is sized by it.
_ADVISED_COUNT = 10  # Arbitrary: advice asks for at least this, which is clear of both bars above.

_COUNT_BUDGET_SHARE = 0.01  # Arbitrary: more spares a small study the second count, and costs every study.
_RECOUNT_BUDGET_SHARE = 0.05  # Arbitrary: more makes the second count surer, and leaves less for the clusters.


def count_rows(study: Study, n_clusters: int, budget: Budget) -> Steps[tuple[float, list[str]]]:
    """The number of rows, and any warning that they are few. Raises StudyFailed if they are too few."""
    n_rows, count_noise = yield from _count(budget, _COUNT_BUDGET_SHARE)
    if n_rows < _SURE_COUNT * count_noise:
        n_rows, count_noise = yield from _count(budget, _RECOUNT_BUDGET_SHARE)
    return n_rows, check_enough_rows(study, n_clusters, budget, n_rows, count_noise)


def _count(budget: Budget, budget_share: float) -> Steps[tuple[float, float]]:
    """A count of all rows, and the standard deviation of its noise."""
    query = Query(grouping=AllRows(), statistic=Count(), cost=budget.spend(budget_share))
    (total,) = yield Round("counting rows", 0.02, [query])
    return float(total.values[0, 0]), total.noise


def check_enough_rows(study: Study, n_clusters: int, budget: Budget, n_rows: float, count_noise: float) -> list[str]:
    """Any warning that the rows are few. Raises StudyFailed if they are too few, before the budget is wasted."""
    min_rows = study.privacy.min_rows
    if not budget.private:
        if n_rows < min_rows:
            raise StudyFailed(f"the sites have fewer than {min_rows} rows (privacy.min_count)")
        return []
    per_row = budget.signal_to_noise(1 / n_clusters, len(study.columns), 1.0)
    signal_to_noise = n_rows * per_row
    count_stands_out = n_rows >= _LEAST_COUNT * count_noise
    if signal_to_noise >= _GOOD_SIGNAL_TO_NOISE and count_stands_out:
        return []
    rows_needed = max(_GOOD_SIGNAL_TO_NOISE / per_row, _ADVISED_COUNT * count_noise)
    advice = what_is_enough(study, rows_needed, n_rows, count_noise)
    if signal_to_noise < _LEAST_SIGNAL_TO_NOISE or n_rows < min_rows or not count_stands_out:
        raise StudyFailed(f"too few rows for epsilon = {study.privacy.epsilon:g}: clusters would be noise. {advice}")
    return [f"There are few rows for this budget, so the clusters are rough. {advice}"]


def what_is_enough(study: Study, rows_needed: float, n_rows: float, count_noise: float = 0.0) -> str:
    """A sentence of advice: the rows that are needed and, if the count can be trusted, the ε that would do instead."""
    choices = [f"about {_round_up(rows_needed):,.0f} rows"]
    if n_rows > max(1, _LEAST_COUNT * count_noise):
        choices.append(f"epsilon = {epsilon_for_less_noise(study.privacy, rows_needed / n_rows):g}")
    return f"Enough would be {' or '.join(choices)}; fewer features or clusters also help."


def epsilon_for_less_noise(privacy: Privacy, factor: float) -> float:
    """The ε that divides the noise by `factor`, rounded up. The noise falls with the square root of ρ."""
    percent_needed = math.ceil(100 * factor**2)
    rho = rho_for(privacy.epsilon, privacy.delta) * percent_needed / 100
    return _round_up(epsilon_for(rho, privacy.delta))


def _round_up(value: float) -> float:
    """The value, rounded up to two significant digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step) * step
