"""From the averaged rounds of a private study to its centres and their errors."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import RANKS
from covey_core.fitting.covariance import described_variances

from . import tuning
from .averaging import MeanEstimates
from .problem import Problem
from .search import Survey


def centers_and_errors(
    survey: Survey, estimates: MeanEstimates, sizes: Floats, present: Floats
) -> tuple[Floats, Floats]:
    """Each cluster's mean and its standard errors, (clusters, dims), allowing for what clipping has taken."""
    centers = estimates.centers(present)
    errors = estimates.errors(present) * _allowance_for_tails(survey.problem)
    if survey.stand_in:  # It shows which clusters are wide, and in which columns they are skewed.
        lost = survey.stand_in.lost_to_clipping(centers, estimates.radii)
        centers = centers + lost
        errors = np.hypot(errors, lost)
    return _plausible(survey.problem, centers, errors, sizes)


def _allowance_for_tails(problem: Problem) -> Floats:
    """Per coordinate, a factor on the errors. The noise hides the end of a long tail from the stand-in too."""
    shapes = problem.ranges.shapes
    lowest, median, highest = shapes.quantiles[:, [1, len(RANKS) // 2, -2]].T
    asymmetry = np.nan_to_num(abs(highest + lowest - 2 * median) / shapes.deviations.clip(1e-300))
    factors: Floats = 1 + (asymmetry - tuning.LONG_TAIL).clip(0, tuning.MOST_WIDENING)
    return factors[problem.scaling.space.columns]


def _plausible(problem: Problem, centers: Floats, errors: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The centres and their errors, drawn toward the mean where the noise is about as wide as the column itself.

    That is so for a sparse feature, or one with a small weight.
    """
    scaling = problem.scaling
    variances = described_variances(scaling, problem.ranges.shapes).clip(1e-300)
    # A cluster with a tenth of the rows can lie about √10 deviations out, and no further.
    widest = variances * scaling.n_rows / sizes[:, None]
    clearly_out = centers**2 - (tuning.CLEARLY_OUT_ERRORS * errors) ** 2
    expected = np.maximum(variances, np.minimum(clearly_out, widest))
    return centers * expected / (expected + errors**2), errors * np.sqrt(widest / (widest + errors**2))
