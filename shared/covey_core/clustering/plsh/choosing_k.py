"""Compare a range of k on what stands in for the rows, which costs no more budget than one k."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.curve import REPRODUCIBLE, Choice, choice_of, mean_square
from covey_core.fitting.advice import come_back
from covey_core.fitting.kmeans import WeightedPoints

from . import tuning
from .search import Survey


@dataclass(frozen=True)
class Fits:
    """The share of the variance that each k leaves. A full comparison also has the k next to the study's range."""

    survey: Survey
    unexplained: dict[int, float]

    def choose(self, overlaps: Mapping[int, Floats]) -> tuple[int, list[Choice]]:
        """The k at which groups stand apart, or failing one the largest that is reproducible, and the curve of all.

        `overlaps` has each k's clusters' reproducibility. Without any, the best Calinski-Harabasz index decides.
        """
        problem = self.survey.problem
        ks = problem.settings.ks
        means = {k: float(_of_every_cluster(own, k).mean()) for k, own in overlaps.items()}
        curve = [choice_of(k, self.unexplained[k], problem.ranges, means.get(k)) for k in ks]
        best = max(curve, key=lambda choice: choice.score).k
        if not overlaps or is_elbow(self.unexplained, best):
            return best, curve
        return finest_reproducible(curve), curve


def is_elbow(unexplained: Mapping[int, float], k: int) -> bool:
    """Whether the k-th cluster improves the fit far more than one more would."""
    before, at, after = np.log([unexplained[k - 1], unexplained[k], unexplained[k + 1]])
    return bool(before - at > tuning.ELBOW * (at - after))


def finest_reproducible(curve: list[Choice]) -> int:
    """The largest k whose clusters would come back; failing any, the k that comes nearest."""
    return max(curve, key=lambda choice: (min(choice.reproducibility or 0, REPRODUCIBLE), choice.k)).k


def advice_on_k(overlaps: Mapping[int, Floats], chosen: int) -> str:
    """A sentence for a chosen model of which some cluster may not come back."""
    if enough := [k for k, own in overlaps.items() if k != chosen and come_back(_of_every_cluster(own, k))]:
        return f"Enough would be k = {max(enough)}."
    return "Every k that was compared has such a cluster; it would take more rows, less noise or fewer features."


def _of_every_cluster(overlaps: Floats, k: int) -> Floats:
    """The reproducibility of k clusters. One that came out empty or too small to keep has none."""
    return np.pad(np.nan_to_num(overlaps), (0, k - len(overlaps)))


def fits_for_comparing(survey: Survey) -> Fits:
    """The fits of the study's range and of the k beside it."""
    problem = survey.problem
    ks = problem.settings.ks
    compared = range(max(ks[0] - 1, 2), ks[-1] + 2)
    if problem.ranges.screened:  # The stand-in is not, so its fit could show one outlier's value.
        unexplained = fits_on_cells(survey, compared).unexplained
    else:
        unexplained = {k: 1 - survey.optima(k)[0].explained for k in compared}
    return Fits(survey, {1: 1.0} | {k: max(share, tuning.LEAST_UNEXPLAINED) for k, share in unexplained.items()})


def fits_on_cells(survey: Survey, ks: range) -> Fits:
    """The fits of k-means on the cells, in which no few rows can dominate."""
    problem = survey.problem
    cells = survey.cells
    assert cells

    def cost(center_of_cell: Floats) -> float:
        """The mean squared distance from a row to its cell's centre."""
        squares = ((cells.points - center_of_cell) ** 2).sum(axis=1)
        return cells.scatter + mean_square(squares, cells.weights, problem.ranges)

    points = WeightedPoints(cells.points, cells.weights)
    cost_of_one_cluster = cost(np.average(cells.points, axis=0, weights=cells.weights))
    unexplained = {}
    for k in ks:
        centers, _, labels = points.cluster(k, problem.rng)
        unexplained[k] = cost(centers[labels]) / cost_of_one_cluster
    return Fits(survey, unexplained)
