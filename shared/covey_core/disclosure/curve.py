"""The curve from which k is chosen, as it may be published."""

from typing import Self

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.base.documents import Document, added_later

from .digits import round_to, step_below
from .dominance import capped_mean
from .ranges import ColumnRanges

# One odd row pulls a pile's centre off all its other rows, and their distance from it would show that row's value.
# A row lies within about ten standard deviations, so that adds less than this × k / rows² to the unexplained share.
_SHIFTED_PILE = 1_000
_MAX_FLOOR = 0.01  # A higher floor on the unexplained share would change which k is chosen.
# The Jaccard overlap from which a cluster counts as one that comes back. It is Hennig's (2007) bar for a stable one.
REPRODUCIBLE = 0.75
# Derived: about the error of the estimate. Its stand-in is not screened, so a finer digit could follow one row's value.
_SCREENED_OVERLAP_STEP = 0.05
_OVERLAP_BOUNDS = 0.0, 0.5, REPRODUCIBLE  # Derived: under 0.5, Hennig takes a cluster to have dissolved.


class Choice(Document):
    """One point of the curve that k was chosen from."""

    k: int
    unexplained: float  # The share of the variance that stays within clusters.
    score: float  # Calinski and Harabasz's index per row: the spread between clusters over the spread within.
    reproducibility: float | None = added_later(None)  # The mean over its clusters, were this k the chosen one.
    at_least: bool = added_later(False)  # The reproducibility is only a lower bound.

    def of_withheld_model(self) -> Self:
        """The point with a mere bound for its reproducibility. In small clusters, one row can change that figure."""
        if self.reproducibility is None:
            return self
        bound = max(bound for bound in _OVERLAP_BOUNDS if bound <= self.reproducibility)
        return self.replace(reproducibility=bound, at_least=True)


def mean_square(squares: Floats, weights: Floats, ranges: ColumnRanges) -> float:
    """The mean of rows' squared distances. Without noise, no few rows may dominate it."""
    if ranges.screened:
        return capped_mean(squares, weights, ranges.privacy.min_rows)
    return float(np.average(squares, weights=weights))


def rounded_overlaps(overlaps: Floats, *, screened: bool) -> Floats:
    """Reproducibility to the digits that are published."""
    return round_to(overlaps, _SCREENED_OVERLAP_STEP) if screened else overlaps.round(2)


def choice_of(k: int, unexplained: float, ranges: ColumnRanges, reproducibility: float | None = None) -> Choice:
    """The curve's point for k clusters that leave this share of the variance."""

    def rounded(value: float) -> float:
        if ranges.screened:  # A mean square is good to about one part in the root of its rows.
            return float(round_to(value, step_below(abs(value) / ranges.n_rows**0.5)))
        return round(value, 4)

    if ranges.screened:
        floor = min(_SHIFTED_PILE * k / ranges.n_rows**2, _MAX_FLOOR)
        unexplained = max(unexplained, floor)
    score = (1 / unexplained - 1) / (k - 1)
    if reproducibility is not None:
        reproducibility = float(rounded_overlaps(np.array(reproducibility), screened=ranges.screened))
    return Choice(k=k, unexplained=rounded(unexplained), score=rounded(score), reproducibility=reproducibility)
