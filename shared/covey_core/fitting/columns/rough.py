"""The one cheap round for columns whose declared ranges will do, since no distance depends on their deviations."""

from collections.abc import Sequence

import numpy as np

from covey_core.fitting.budget import Budget
from covey_core.fitting.profiles import read_moments
from covey_core.queries.statistics import Moments, Total

from .asking import Allowance, Question, bands_question, decimals_question
from .locating import whole_range
from .sketch import Estimate, Sketch

# Fitted: on benchmarks/kmeans_quality.py. The round aims at this noise, for a share within these limits.
_ROWS_PER_NOISE = 60
_LEAST_SHARE = 0.005
_MOST_SHARE = 0.06
# Arbitrary: the parts of that share. The clusters need the moments, and only their description needs the rest.
_MOMENTS_PART = 0.72
_HISTOGRAM_PART = 0.22
_DECIMALS_PART = 0.06
_N_BANDS = 16  # Arbitrary: more place a narrow column better, and each has its own noise.


def rough_questions(sketches: Sequence[Sketch], budget: Budget, taken: float) -> list[Question]:
    """Their steps, their moments and a histogram. Other features have `taken` a share of the round."""
    noise = sketches[0].n_rows / _ROWS_PER_NOISE
    allowance = Allowance(budget, max(_LEAST_SHARE - taken, _LEAST_SHARE / 2), _MOST_SHARE - taken)
    share = allowance.share(noise, 2 * len(sketches))
    bands = [whole_range(sketch, _N_BANDS) for sketch in sketches]
    return [
        decimals_question(sketches, share * _DECIMALS_PART),
        _moments_question(sketches, share * _MOMENTS_PART),
        bands_question(sketches, bands, noise, Allowance.of_exactly(budget, share * _HISTOGRAM_PART)),
    ]


def _moments_question(sketches: Sequence[Sketch], share: float) -> Question:
    bounds = np.array([sketch.support.bounds for sketch in sketches])
    reach = (np.diff(bounds)[:, 0] / 2).clip(1e-90)
    moments = Moments(columns=[sketch.column for sketch in sketches], middle=bounds.mean(axis=1), reach=reach)

    def read(total: Total) -> None:
        n_rows = sketches[0].n_rows
        n_values, means, errors, variances = np.vstack(read_moments(moments, total, Total(np.array([[n_rows]]), 0.0)))
        # A variance's noise is half the mean's times the reach, and a deviation's relative error half a variance's.
        relative_errors = (errors * reach / 4 / variances).clip(max=1)
        for at, sketch in enumerate(sketches):
            sketch.add_missing(n_rows - n_values[at], total.noise / moments.largest_entry)
            sketch.estimate = Estimate(means[at], variances[at] ** 0.5, relative_errors[at], bounds[at], bounds[at])

    return Question(moments, share, read)
