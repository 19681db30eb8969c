"""Compare a range of k on what stands in for the rows, which costs no more budget than one k."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.clusters import REPRODUCIBLE
from covey_core.disclosure.curve import Choice, choice_of, mean_square
from covey_core.fitting.kmeans import WeightedPoints
from covey_core.fitting.stand_in import Optimum

from . import tuning
from .rehearsal import Conditions, reproducibility
from .search import Survey


@dataclass(frozen=True)
class Comparison:
    """The k that was chosen, the curve that it was chosen from, and where to start each k that gets a model."""

    k: int
    curve: list[Choice]  # Empty if the study has only one k.
    optima: dict[int, list[Optimum]]


def choose_k(survey: Survey, conditions: Conditions) -> Comparison:
    """Take the k at which groups stand apart, if there is one, and else the most clusters that would come back."""
    problem = survey.problem
    ks = problem.settings.ks
    if len(ks) == 1:
        return Comparison(ks[0], [], {ks[0]: survey.optima(ks[0])})
    if not survey.stand_in:
        return _by_score(survey)

    optima = {k: survey.optima(k) for k in range(max(ks[0] - 1, 2), ks[-1] + 2)}
    unexplained = {1: 1.0} | {k: max(1 - found[0].explained, 1e-6) for k, found in optima.items()}
    curve = []
    for k in ks:
        overlaps = reproducibility(survey.stand_in, optima[k][0].centers, conditions, problem.study.seed)
        curve.append(choice_of(k, unexplained[k], problem.ranges, float(np.nanmin(overlaps))))
    best = max(curve, key=lambda choice: choice.score).k
    chosen = best if is_elbow(unexplained, best) else finest_reproducible(curve)
    return Comparison(chosen, curve, {k: optima[k] for k in ks})


def is_elbow(unexplained: Mapping[int, float], k: int) -> bool:
    """Whether the k-th cluster improves the fit far more than one more would."""
    before, at, after = np.log([unexplained[k - 1], unexplained[k], unexplained[k + 1]])
    return bool(before - at > tuning.ELBOW * (at - after))


def finest_reproducible(curve: list[Choice]) -> int:
    """The largest k whose clusters would all come back; failing any, the k that comes nearest."""
    return max(curve, key=lambda choice: (min(choice.reproducibility or 0, REPRODUCIBLE), choice.k)).k


def _by_score(survey: Survey) -> Comparison:
    """The k with the best Calinski-Harabasz index, on the cells alone."""
    problem = survey.problem
    cells = survey.cells
    assert cells

    def cost(center_of_cell: Floats) -> float:
        """The mean squared distance from a row to its cell's centre."""
        squares = ((cells.points - center_of_cell) ** 2).sum(axis=1)
        return cells.scatter + mean_square(squares, cells.weights, problem.ranges)

    points = WeightedPoints(cells.points, cells.weights)
    cost_of_one_cluster = cost(np.average(cells.points, axis=0, weights=cells.weights))
    curve = []
    for k in problem.settings.ks:
        centers, _, labels = points.cluster(k, problem.rng)
        curve.append(choice_of(k, cost(centers[labels]) / cost_of_one_cluster, problem.ranges))
    best = max(curve, key=lambda choice: choice.score).k
    return Comparison(best, curve, {best: survey.optima(best)})
