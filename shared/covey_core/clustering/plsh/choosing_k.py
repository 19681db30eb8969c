"""Compare a range of k on one set of cells, which costs no more budget than one k."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.curve import Choice, choice_of, mean_square
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.kmeans import Cells, WeightedPoints


def choose_k(cells: Cells, ks: range, ranges: ColumnRanges, rng: np.random.Generator) -> tuple[int, list[Choice]]:
    """The k with the best score, and the curve of all the scores, which is empty if there is only one k.

    The score is Calinski and Harabasz's index per row: spread between clusters over spread within.
    """
    if len(ks) == 1:
        return ks[0], []

    def cost(center_of_cell: Floats) -> float:
        """The mean squared distance from a row to its cell's centre."""
        squares = ((cells.points - center_of_cell) ** 2).sum(axis=1)
        return cells.scatter + mean_square(squares, cells.weights, ranges)

    points = WeightedPoints(cells.points, cells.weights)
    cost_of_one_cluster = cost(np.average(cells.points, axis=0, weights=cells.weights))
    curve = []
    for k in ks:
        centers, _, labels = points.cluster(k, rng)
        unexplained = cost(centers[labels]) / cost_of_one_cluster
        curve.append(choice_of(k, unexplained, ranges))
    best = max(curve, key=lambda choice: choice.score)
    return best.k, curve
