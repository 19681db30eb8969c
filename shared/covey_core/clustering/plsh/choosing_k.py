"""Compare a range of k on one set of representatives, which costs no more budget than one k."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.digits import round_to, step_below
from covey_core.disclosure.dominance import capped_mean
from covey_core.fitting.kmeans import Cells, WeightedPoints
from covey_core.fitting.ranges import ColumnRanges
from covey_core.tasks.cluster.result import Choice

# One odd row pulls a pile's centre off all its other rows, and their distance from it would show that row's value.
# A row lies within about ten standard deviations, so that adds less than this × k / rows² to the unexplained share.
_SHIFTED_PILE = 1_000
_MAX_FLOOR = 0.01  # A higher floor on the unexplained share would change which k is chosen.


def compare(cells: Cells, ks: range, ranges: ColumnRanges, rng: np.random.Generator) -> list[Choice]:
    """The score is Calinski and Harabasz's index per row: spread between clusters over spread within."""
    points = WeightedPoints(cells.points, cells.weights)

    def cost(centers: Floats) -> float:
        return cells.scatter + mean_square(((cells.points - centers) ** 2).sum(axis=1), cells.weights, ranges)

    def rounded(value: float) -> float:
        if ranges.screened:  # A mean square is good to about one part in the root of its rows.
            return float(round_to(value, step_below(abs(value) / ranges.n_rows**0.5)))
        return round(value, 4)

    total = cost(np.average(cells.points, axis=0, weights=cells.weights))
    curve = []
    for k in ks:
        centers, _, labels = points.cluster(k, rng)
        unexplained = cost(centers[labels]) / total
        if ranges.screened:
            unexplained = max(unexplained, min(_SHIFTED_PILE * k / ranges.n_rows**2, _MAX_FLOOR))
        score = (1 / unexplained - 1) / (k - 1)
        curve.append(Choice(k=k, unexplained=rounded(unexplained), score=rounded(score)))
    return curve


def mean_square(squares: Floats, weights: Floats, ranges: ColumnRanges) -> float:
    """The mean of rows' squared distances. The curve is published, so without noise no few rows may dominate it."""
    if ranges.screened:
        return capped_mean(squares, weights, ranges.privacy.min_rows)
    return float(np.average(squares, weights=weights))
