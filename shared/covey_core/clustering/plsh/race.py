"""Several starts of Lloyd's algorithm in the same rounds, at the exact level.

Neighbouring optima of a continuum differ by under 1% in cost and by much in their labels, so only the rows themselves
can tell which is best, and only once each has nearly settled.
"""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.means import clipped_sums
from covey_core.fitting.overlap import jaccard_overlaps
from covey_core.fitting.stand_in import Optimum, StandIn
from covey_core.fitting.steps import Round, Steps
from covey_core.fitting.together import together
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.statistics import Recorded

from . import tuning
from .lloyd import STAGE, approaching
from .problem import Problem


@dataclass(frozen=True)
class _Finish:
    centers: Floats
    explained: float  # The share of the variance that lies between the clusters.
    n_publishable: int


def race(problem: Problem, stand_in: StandIn, optima: list[Optimum]) -> Steps[tuple[Floats, float | None]]:
    """The centres that explain most of the rows, from those of the stand-in's `optima` that are in the running.

    Also their lead over the best other optimum, as a share of the variance; None if there was only one start.
    """
    finishes: list[_Finish] = yield from together([_settle(problem, start) for start in contenders(stand_in, optima)])
    best = max(finishes, key=lambda finish: (finish.n_publishable, finish.explained))
    rivals = [finish.explained for finish in finishes if not is_same_optimum(stand_in, best.centers, finish.centers)]
    if len(finishes) == 1:
        return best.centers, None
    # A start that has run into the best optimum was none on the rows, so it trails by far.
    runner_up = max(rivals, default=best.explained - tuning.LEAD_OVER_NO_OPTIMUM * _at_stake(best.explained))
    return best.centers, max(best.explained - runner_up, 0)


def _at_stake(explained: float) -> float:
    """The share of the variance against which a gain is judged. Between groups that stand far apart, little is left."""
    return min(explained, abs(1 - explained))


def is_same_optimum(stand_in: StandIn, centers: Floats, others: Floats) -> bool:
    """Whether two sets of centres make nearly the same clusters."""
    overlaps = jaccard_overlaps(stand_in.labels(centers), stand_in.labels(others), len(centers), stand_in.weights)
    return bool(np.nanmin(overlaps) > tuning.SAME_OPTIMUM)


def contenders(stand_in: StandIn, optima: list[Optimum]) -> list[Floats]:
    """The centres of the optima, best first, that are nearly as good as the best and not the same as a better one."""
    best = optima[0].explained
    least = best - tuning.CONTENDER_GAP * _at_stake(best)
    chosen: list[Floats] = []
    for optimum in optima:
        in_the_running = optimum.explained >= least and len(chosen) < tuning.MAX_CONTENDERS
        if in_the_running and not any(is_same_optimum(stand_in, optimum.centers, other) for other in chosen):
            chosen.append(optimum.centers)
    return chosen


def _settle(problem: Problem, centers: Floats) -> Steps[_Finish]:
    """Lloyd's algorithm with long steps, in which each coordinate's mean is over the rows that have it."""
    space = problem.scaling.space
    columns, position_of_axis = np.unique(space.columns, return_inverse=True)
    radius = 2 * problem.radius
    whole = problem.scaling.spread**2 * problem.scaling.n_rows / 2**problem.sample
    for number in range(tuning.MAX_RACE_ROUNDS):
        nearest = Nearest(space=space, centers=centers)
        offsets = clipped_sums(space, centers, radius)
        queries = [Query(grouping=nearest, statistic=one) for one in (offsets, Recorded(columns=columns))]
        sums, recorded = yield Round(STAGE, approaching(0.9, number), queries)

        sizes = sums.values[:, :1] / offsets.count_unit
        n_values = (sizes + recorded.values[:, position_of_axis]) / 2 if space.skip_missing else sizes
        moves = sums.values[:, 1:] * radius / UNIT / n_values.clip(1)
        means = centers + moves
        explained = float((n_values * means**2).sum()) / whole
        if (n_values * moves**2).sum() / whole <= tuning.RACE_SETTLED * _at_stake(explained):
            break
        centers = centers + tuning.RACE_STRIDE * moves
    n_publishable = np.count_nonzero(sizes * 2**problem.sample >= problem.min_rows)
    return _Finish(means, explained, int(n_publishable))
