"""Compare a range of k on one set of representatives, which costs no more budget than one k."""

import numpy as np

from ..model import Choice
from .kmeans import Cells, WeightedPoints


def compare(cells: Cells, ks: range, rng: np.random.Generator) -> list[Choice]:
    """The score is Calinski and Harabasz's index per row: spread between clusters over spread within."""
    points, weights = WeightedPoints(cells.points, cells.weights), cells.weights

    def cost(centers: np.ndarray) -> float:
        return cells.scatter + float(np.average(((cells.points - centers) ** 2).sum(axis=1), weights=weights))

    total, curve = cost(np.average(cells.points, axis=0, weights=weights)), []
    for k in ks:
        centers, _, labels = points.cluster(k, rng)
        unexplained = cost(centers[labels]) / total
        curve.append(Choice(k=k, unexplained=round(unexplained, 4), score=round((1 / unexplained - 1) / (k - 1), 4)))
    return curve
