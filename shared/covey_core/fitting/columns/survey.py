"""The round that counts each column around a guess of its mean and deviation, with most care for the tails."""

from collections.abc import Sequence

import numpy as np

from . import tuning
from .asking import Allowance, Bands, Question, bands_question, edges_around
from .sketch import Sketch
from .tallies import EXPECTED_ODDS, FAR_ODDS, USUAL_ODDS

_LAST_NEAR = 40.0  # Arbitrary: in deviations. Up to it, each band of a tail is wider than the last by one factor.
_N_FAR = 4  # Arbitrary: the cuts beyond it on each side, which find a tail that the guess has missed.
_LAST_FAR = 1_000.0
_FIRST_UNUSUAL = 12.0  # Arbitrary: in deviations. A run of bands that starts further out needs more evidence.


def survey_question(
    sketches: Sequence[Sketch], guesses: Sequence[tuple[float, float]], allowance: Allowance
) -> Question:
    """A tally of each column, from its (mean, deviation)."""
    noise = sketches[0].n_rows / tuning.ROWS_PER_SURVEY_NOISE
    least_noise = max(noise, allowance.budget.noise(allowance.most, len(sketches)))
    bands = [_bands(sketch, *guess, least_noise) for sketch, guess in zip(sketches, guesses, strict=True)]
    return bands_question(sketches, bands, noise, allowance)


def _bands(sketch: Sketch, mean: float, deviation: float, noise: float) -> Bands:
    """Bands that are even in the middle and widen toward the tails, in which a value weighs more."""
    n_near = tuning.FINE_SURVEY_CUTS if sketch.n_values > tuning.VALUES_PER_FINE_NOISE * noise else tuning.SURVEY_CUTS
    near = 2 * np.sinh(np.linspace(0, np.arcsinh(_LAST_NEAR / 2), n_near + 1))
    # Around a spike the guess can be far too narrow, and the other values as far off as the spike is from 0.
    furthest = max(abs(np.array([mean, *(sketch.best.span() if sketch.best else ())])))
    far = np.geomspace(_LAST_NEAR, max(_LAST_FAR, 4 * furthest / deviation), _N_FAR + 1)
    distances = np.concatenate([near, far[1:]])
    cuts = mean + deviation * np.concatenate([-distances, distances])
    edges = edges_around(cuts, sketch)
    if tally := sketch.best:  # A score gets a band for each of its values, if the statistic has room.
        single = sketch.support.cuts_between_steps(*tally.span(), tuning.MOST_SCORE_VALUES)
        if len(with_single := edges_around(np.append(cuts, single), sketch)) <= tuning.MOST_EDGES:
            edges = with_single

    z = (edges - mean) / deviation
    nearest = np.maximum(z[:-1], -z[1:]).clip(0)
    sparseness = min(sketch.n_rows / sketch.n_values, tuning.MOST_WEIGHT) ** 0.5
    weights = sparseness * (nearest / tuning.TAIL_START).clip(tuning.CORE_WEIGHT, tuning.TAIL_WEIGHT)
    usual_square = (np.diff(np.tanh(0.9 * z)) / 2 * weights**2).sum()  # Of a logistic distribution.
    odds = np.select([nearest < 1, nearest < _FIRST_UNUSUAL], [EXPECTED_ODDS, USUAL_ODDS], FAR_ODDS)
    return Bands(edges, weights, usual_square, odds)
