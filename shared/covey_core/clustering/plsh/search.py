"""What the coordinator learns of the rows before it refines any centres, and its search for k centres in that.

Clinical data is mostly a continuum, which its columns' distributions and correlations describe well, at a small cost.
Groups that stand apart need cells, from product LSH.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.copula import draw_rows
from covey_core.fitting.covariance import Covariance, measure_covariance
from covey_core.fitting.kmeans import Cells, weighted_kmeans
from covey_core.fitting.means import clipped_sums
from covey_core.fitting.sampling import choose_complete_rows, on_some_rows
from covey_core.fitting.stand_in import Optimum, StandIn
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.pool import map_shares
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query

from . import tuning
from .cells import find_cells
from .clipping import RowDistances
from .private_lloyd import PrivateLloyd, signal_to_noise
from .problem import Problem


@dataclass(frozen=True)
class Survey:
    """What stands in for the rows: cells, made-up rows, or both."""

    problem: Problem
    cells: Cells | None
    stand_in: StandIn | None
    correlation_noise: float = 0.0
    distances: RowDistances | None = None  # From rows to their cells, if private rounds have measured them.
    _searched: dict[int, list[Optimum]] = field(default_factory=dict, init=False)

    def optima(self, k: int) -> list[Optimum]:
        """Sets of at most k centres, the best first."""
        if k not in self._searched:
            self._searched[k] = self._search(k)
        return self._searched[k]

    def _search(self, k: int) -> list[Optimum]:
        problem = self.problem
        starts = []
        if self.cells:
            min_weight = 0 if problem.budget.private else problem.min_rows
            centers, _ = weighted_kmeans(self.cells.points, self.cells.weights, k, problem.rng, min_weight)
            if not self.stand_in:
                return [Optimum(centers, explained=np.nan)]
            starts.append(centers)
        assert self.stand_in
        starts += self.stand_in.starts(k, n_starts(k, problem.scaling.space.n_dims), problem.rng)
        found = [optimum for some in map_shares(self.stand_in.optima, starts) for optimum in some]
        return sorted(found, key=lambda optimum: (not self._is_measurable(optimum, k), -optimum.explained))

    def _is_measurable(self, optimum: Optimum, k: int) -> bool:
        """Whether it has k clusters that the rows can confirm. A tiny one may rest on a tail that noise has made up."""
        assert self.stand_in
        problem = self.problem
        smallest = self.stand_in.shares(optimum.centers).min() * problem.scaling.n_rows
        if len(optimum.centers) < k or smallest < problem.min_rows:
            return False
        if self.cells:
            return True
        clearness = problem.budget.signal_to_noise(smallest, problem.scaling.space.n_dims, problem.budget.left)
        return clearness >= tuning.LEAST_SIGNAL_TO_NOISE

    def clusters_at(self, centers: Floats) -> Cells:
        """These centres, with the rows and the scatter that they should have."""
        scaling = self.problem.scaling
        if self.stand_in:
            shares = self.stand_in.shares(centers)
        else:
            assert self.cells
            shares = self.cells.shares(centers)
        sizes = (shares * scaling.n_rows).clip(1)
        return Cells(centers, sizes, scaling.unexplained(centers, sizes))


def n_starts(k: int, n_dims: int) -> int:
    """The starts of a search on the stand-in: fewer where each takes longer."""
    return min(max(tuning.STARTS_WORK // (k * n_dims), tuning.FEWEST_STARTS), tuning.MOST_STARTS)


def survey(problem: Problem) -> Steps[Survey]:
    """Measure the correlations if a stand-in is worth having, and find cells unless it suffices."""
    if not _wants_stand_in(problem):
        return (yield from _with_cells(Survey(problem, None, None)))

    scaling = problem.scaling
    budget = problem.budget
    sampled = replace(scaling, n_rows=scaling.n_rows / 2**problem.sample)
    measuring = measure_covariance(sampled, problem.ranges.shapes, budget, _covariance_share(problem))
    covariance = yield from on_some_rows(measuring, problem.sample)
    points, recorded = draw_rows(scaling, problem.ranges.shapes, covariance, tuning.STAND_IN_ROWS, problem.rng)
    stand_in = StandIn(points, recorded, np.ones(len(points)), skip_missing=scaling.space.skip_missing)
    found = Survey(problem, None, stand_in, covariance.noise)
    if budget.private and (yield from _suffices(problem, covariance, stand_in)):
        return found
    return (yield from _with_cells(found))


def _covariance_share(problem: Problem) -> float:
    """The most that the correlations may cost. With more clusters than columns they rule out no groups."""
    cells_will_follow = problem.max_k > problem.scaling.space.n_dims and _affords_cells(problem)
    part = tuning.COVARIANCE_BUDGET_SHARE_BESIDE_CELLS if cells_will_follow else tuning.COVARIANCE_BUDGET_SHARE
    return part * problem.budget.left


def _affords_cells(problem: Problem) -> bool:
    budget = problem.budget
    if not budget.private:
        return True
    return signal_to_noise(problem.scaling, budget, problem.max_k, budget.left) >= tuning.LEAST_SIGNAL_FOR_CELLS


def _wants_stand_in(problem: Problem) -> bool:
    """Whether one is affordable. Without a report, as in the estimators, speed comes first where there is no noise."""
    small = problem.scaling.space.n_dims <= tuning.MAX_STAND_IN_DIMS and problem.max_k <= tuning.MAX_STAND_IN_CLUSTERS
    few = len(problem.settings.ks) <= tuning.MAX_MODELS
    used = problem.budget.private or problem.study.report.share != 0
    return small and few and used and problem.settings.lloyd_rounds != 0


def _with_cells(found: Survey) -> Steps[Survey]:
    """The survey with cells of the complete rows. Under noise, Lloyd rounds of their own improve them."""
    problem = found.problem
    needs, complete = yield from choose_complete_rows(problem.scaling, problem.budget)
    cells = yield from on_some_rows(find_cells(replace(problem, scaling=complete)), needs=needs)
    distances = None
    if problem.budget.private and problem.settings.lloyd_rounds != 0:
        lloyd = PrivateLloyd(complete, cells, problem.budget, problem.rng)
        cells = yield from on_some_rows(lloyd.explore(problem.max_k), needs=needs)
        distances = lloyd.distances
    stand_in = found.stand_in.around(cells, problem.rng) if found.stand_in else None
    return replace(found, cells=cells, stand_in=stand_in, distances=distances)


def _suffices(problem: Problem, covariance: Covariance, stand_in: StandIn) -> Steps[bool]:
    """Whether the stand-in has to do. If the rows hold groups that it lacks, its clusters explain more of them."""
    scaling = problem.scaling
    budget = problem.budget
    if not _affords_cells(problem):
        return True
    if covariance.most_explained(problem.max_k) > tuning.MOST_EXPLAINED_IN_CONTINUUM:
        return False
    (start,) = stand_in.starts(problem.max_k, 1, problem.rng)
    expected = stand_in.settle(start)

    radius = tuning.PROBE_RADIUS * scaling.spread
    offsets = clipped_sums(scaling.space, expected.centers, radius)
    nearest = Nearest(space=scaling.space, centers=expected.centers)
    query = Query(grouping=nearest, statistic=offsets, cost=budget.spend(tuning.PROBE_BUDGET_SHARE * budget.left))
    (total,) = yield Round("looking for groups", 0.25, [query])

    # To first order, the rows explain more by twice their offsets' sums along their centres.
    whole = scaling.n_rows * scaling.spread**2
    excess = 2 * radius / UNIT * float((total.values[:, 1:] * expected.centers).sum()) / whole
    excess_noise = 2 * radius / UNIT * total.noise * float(np.linalg.norm(expected.centers)) / whole
    return excess - tuning.PROBE_ERRORS * excess_noise < tuning.PROBE_EXCESS * expected.explained
