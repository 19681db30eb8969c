"""Balanced k-means on the rows: a full cluster gets a penalty, which is added to the squared distances from its centre.

Sites count each cluster's true load. The cells (transport.py) predict which change of penalties would mend it.
"""

import math

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.rules import PublicPoints, rounded_penalties
from covey_core.fitting.kmeans import Cells
from covey_core.fitting.means import clipped_sums, read_means
from covey_core.fitting.public_points import public_points
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Total

from . import tuning
from .problem import Problem, Solution
from .transport import Transport, balance_cells

_STAGE = "balancing clusters"


def balance(problem: Problem, cells: Cells, cap: float) -> Steps[Solution]:
    """Centres and penalties with which no cluster holds more than the proportion `cap` of the rows, if any are found.

    Lloyd rounds move the centres and steer the penalties, and later rounds only steer.
    """
    balancer = _Balancer(problem, cells, cap)
    for number in range(problem.level.moving_rounds):
        yield from balancer.move(number)
    penalties = yield from balancer.steer()
    return Solution(
        balancer.centers,
        n_wanted=problem.max_k,
        errors=balancer.errors[:, None],
        penalties=penalties,
        public=balancer.public,
    )


class _Balancer:
    """The centres and penalties as they stand between rounds. `errors` and `public` are as in `Solution`."""

    def __init__(self, problem: Problem, cells: Cells, cap: float) -> None:
        k = problem.max_k
        start = balance_cells(cells, k, cap, problem.rng)
        self.centers = start.centers
        self.errors = np.full(k, math.nan)
        self.public: PublicPoints | None = None
        self._penalties = start.penalties
        self._transport = Transport(cells, start.centers)
        self._problem = problem
        self._cells = cells
        self._cap = cap
        # Aim under the cap, but no lower than half way to equal loads, below which not all rows would fit.
        self._aim = max(cap * problem.level.aim, (cap + 1 / k) / 2)

        self._n_rounds = problem.level.moving_rounds + problem.level.steering_rounds
        budget_share = tuning.REFINING_BUDGET_SHARE * problem.budget.left
        self._counts_budget_share = tuning.COUNTING_SHARE * budget_share / self._n_rounds
        self._sums_budget_share = (1 - tuning.COUNTING_SHARE) * budget_share / problem.level.moving_rounds

    def move(self, number: int) -> Steps[None]:
        """One round that moves the centres to their clusters' means, and corrects the penalties."""
        problem = self._problem
        nearest = self._grouping()
        radius = problem.level.balancing_radius * problem.radius
        offsets = clipped_sums(problem.scaling.space, self.centers, radius)
        count_query = self._count_query(nearest)
        sums_query = Query(grouping=nearest, statistic=offsets, cost=problem.budget.spend(self._sums_budget_share))
        total, sums = yield Round(_STAGE, self._progress(number), [count_query, sums_query])

        counts = _counts_in(total)
        loads = counts / counts.sum()
        if problem.ranges.screened and number == problem.level.moving_rounds - 1:
            # The last move is to the screened means, so that the penalties fit the centres that are published.
            self.public = yield from public_points(
                problem.study, problem.ranges, nearest, problem.budget, _STAGE, progress=0.75
            )
            loads = self._move_to(np.nan_to_num(self.public.points), loads)
        elif loads.max() < tuning.FAR_OFF_LOAD * self._cap:
            _, means = read_means(offsets, sums, counts.clip(1))
            self.errors = sums.noise / offsets.largest_entry * radius / counts.clip(1)
            loads = self._move_to(means, loads)
        self._correct(loads, tuning.FIRST_GAIN)

    def steer(self) -> Steps[Floats]:
        """Rounds that only correct the penalties, until the cap is met. Returns the best penalties that were tried."""
        gain = tuning.FIRST_GAIN
        best_penalties = self._penalties
        lowest_peak = math.inf
        for number in range(self._problem.level.moving_rounds, self._n_rounds):
            (total,) = yield Round(_STAGE, self._progress(number), [self._count_query(self._grouping())])
            counts = _counts_in(total)
            loads = counts / counts.sum()
            if loads.max() < lowest_peak:
                lowest_peak = loads.max()
                best_penalties = self._penalties
                if counts.max() + total.noise <= np.ceil(self._cap * counts.sum()):
                    break
            else:
                gain = max(tuning.GAIN_DECAY * gain, tuning.MIN_GAIN)
            self._correct(loads, gain)
        return best_penalties

    def _grouping(self) -> Nearest:
        """The clusters as they stand. Penalties that will be published rounded are rounded before they are tried."""
        scaling = self._problem.scaling
        if self._problem.ranges.screened:
            self._penalties = rounded_penalties(self._penalties, scaling.spread, scaling.n_rows)
        return Nearest(space=scaling.space, centers=self.centers, penalties=self._penalties)

    def _count_query(self, nearest: Nearest) -> Query:
        return Query(grouping=nearest, statistic=Count(), cost=self._problem.budget.spend(self._counts_budget_share))

    def _move_to(self, centers: Floats, loads: Floats) -> Floats:
        """Take these centres. Returns the counted `loads` plus the change that the cells predict."""
        before = self._transport.loads(self._penalties)
        self.centers = centers
        self._transport = Transport(self._cells, centers)

        def predicted() -> Floats:
            return loads + (self._transport.loads(self._penalties) - before)

        if predicted().max() > tuning.FAR_OFF_LOAD * self._cap:  # Too far for Newton's method.
            self._penalties = self._transport.cool(self._penalties, self._aim)
        return predicted()

    def _correct(self, loads: Floats, gain: float) -> None:
        """Change the penalties so as to close the proportion `gain` of the way from `loads` to the aim."""
        self._penalties = self._transport.correct(self._penalties, gain * (loads - self._aim))

    def _progress(self, number: int) -> float:
        return 0.7 + 0.25 * number / self._n_rounds


def _counts_in(total: Total) -> Floats:
    """Each cluster's rows, kept above 0 whatever the noise."""
    counts: Floats = total.values[:, 0].clip(1e-9)
    return counts
