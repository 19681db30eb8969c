"""The round that counts each column around a guess of its mean and deviation, with most care for the tails."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.queries.statistics import Total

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
    question = bands_question(sketches, bands, noise, allowance)

    def read(total: Total) -> None:
        question.read(total)
        for sketch in sketches:
            sketch.survey = sketch.tallies[-1]

    return replace(question, read=read)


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
    z = (edges - mean) / deviation
    nearest = np.maximum(z[:-1], -z[1:]).clip(0)
    sparseness = min(sketch.n_rows / sketch.n_values, tuning.MOST_WEIGHT) ** 0.5
    weights = sparseness * (nearest / tuning.TAIL_START).clip(tuning.CORE_WEIGHT, tuning.TAIL_WEIGHT)
    usual_square = (np.diff(np.tanh(0.9 * z)) / 2 * weights**2).sum()  # Of a logistic distribution.
    odds = np.select([nearest < 1, nearest < _FIRST_UNUSUAL], [EXPECTED_ODDS, USUAL_ODDS], FAR_ODDS)
    return Bands(edges, weights, usual_square, odds)


def ends_questions(sketches: Sequence[Sketch], allowance: Allowance) -> list[Question]:
    """A count of each single value in the outermost bands, for the surveyed columns that may end in a spike."""
    abrupt = [(sketch, cuts) for sketch in sketches if len(cuts := _cuts_at_full_ends(sketch))]
    if not abrupt:
        return []
    noise = min(sketch.n_values for sketch, _ in abrupt) / tuning.VALUES_PER_ENDS_NOISE
    bands = [Bands(edges_around(cuts, sketch), odds=EXPECTED_ODDS) for sketch, cuts in abrupt]
    return [bands_question([sketch for sketch, _ in abrupt], bands, noise, allowance)]


def _cuts_at_full_ends(sketch: Sketch) -> Floats:
    """Cuts between the values of each outermost band that is too full for a tail."""
    tally = sketch.tallies[-1]
    clear = np.flatnonzero(tally.seen > tuning.CLEAR_ERRORS * tally.noises)
    cuts = [np.empty(0)]
    for band, outward in zip(clear[[0, -1]], (-1, 1), strict=True) if len(clear) else ():
        low, high = tally.edges[band : band + 2]
        beyond = tally.counts[band + outward] if 0 <= band + outward < len(tally.counts) else 0
        fewest = max(tuning.FULL_END * sketch.n_values, tuning.FULL_END_ERRORS * max(tally.noises[band], beyond))
        if tally.counts[band] > fewest and not sketch.support.holds_one_value(low, high):
            cuts.append(sketch.support.cuts_between_steps(low, high, tuning.MOST_SCORE_VALUES))
    return np.concatenate(cuts)
