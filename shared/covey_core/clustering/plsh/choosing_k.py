"""Compare a range of k on one set of representatives, which costs no more budget than one k."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.curve import Choice, choice_of, mean_square
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.kmeans import Cells, WeightedPoints


def compare(cells: Cells, ks: range, ranges: ColumnRanges, rng: np.random.Generator) -> list[Choice]:
    """The score is Calinski and Harabasz's index per row: spread between clusters over spread within."""
    points = WeightedPoints(cells.points, cells.weights)

    def cost(centers: Floats) -> float:
        return cells.scatter + mean_square(((cells.points - centers) ** 2).sum(axis=1), cells.weights, ranges)

    total = cost(np.average(cells.points, axis=0, weights=cells.weights))
    curve = []
    for k in ks:
        centers, _, labels = points.cluster(k, rng)
        curve.append(choice_of(k, cost(centers[labels]) / total, ranges))
    return curve
