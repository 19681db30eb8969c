"""The round that counts each column around a guess of its mean and deviation, with most care for the tails."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.queries.statistics import Total

from . import tuning
from .asking import Allowance, Bands, Question, bands_question, edges_around
from .distribution import bell
from .sketch import Sketch
from .tallies import EXPECTED_ODDS, FAR_ODDS, USUAL_ODDS

_LAST_NEAR = 40.0  # Arbitrary: in deviations. Up to it, each band of a tail is wider than the last by one factor.
_N_FAR = 4  # Arbitrary: the cuts beyond it on each side, which find a tail that the guess has missed.
_LAST_FAR = 1_000.0  # Arbitrary: in deviations, unless the column is known to reach further.
_FIRST_UNUSUAL = 12.0  # Arbitrary: in deviations. A run of bands that starts further out needs more evidence.
_N_NEAR = 11  # Arbitrary: the near cuts on each side. The bands in the middle are then 0.7 deviations wide.
_VALUES_PER_FINE_NOISE = 150  # Arbitrary: with more values than this per noise, there are twice as many near cuts.
# A value's weight grows with its distance from the mean, within limits. Fitted: on benchmarks/studies.py.
_DEVIATIONS_PER_WEIGHT = 2.3
_WEIGHTS = 0.6, 1.3
_CLEAR_ERRORS = 3  # Arbitrary: the outermost band with so many standard deviations of rows is a column's end.
# Arbitrary: an end may be a spike if it has this share of the values, and so many times the noise and the next band's.
_FULL_END = 0.12
_FULL_END_FACTOR = 3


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
    n_near = 2 * _N_NEAR if sketch.n_values > _VALUES_PER_FINE_NOISE * noise else _N_NEAR
    near = 2 * np.sinh(np.linspace(0, np.arcsinh(_LAST_NEAR / 2), n_near + 1))
    # Around a spike the guess can be far too narrow, and the other values as far off as the spike is from 0.
    furthest = max(abs(np.array([mean, *(sketch.best.span() if sketch.best else ())])))
    far = np.geomspace(_LAST_NEAR, max(_LAST_FAR, 4 * furthest / deviation), _N_FAR + 1)
    distances = np.concatenate([near, far[1:]])
    cuts = mean + deviation * np.concatenate([-distances, distances])
    edges = edges_around(cuts, sketch.support)
    z = (edges - mean) / deviation
    nearest = np.maximum(z[:-1], -z[1:]).clip(0)
    weights = sketch.sparseness**0.5 * (nearest / _DEVIATIONS_PER_WEIGHT).clip(*_WEIGHTS)
    usual_square = (np.diff(bell(edges, mean, deviation)) * weights**2).sum()
    odds = np.select([nearest < 1, nearest < _FIRST_UNUSUAL], [EXPECTED_ODDS, USUAL_ODDS], FAR_ODDS)
    return Bands(edges, weights, usual_square, odds)


def ends_questions(sketches: Sequence[Sketch], allowance: Allowance) -> list[Question]:
    """A count of each single value in the outermost bands, for the surveyed columns that may end in a spike."""
    abrupt = [(sketch, cuts) for sketch in sketches if len(cuts := _cuts_at_full_ends(sketch))]
    if not abrupt:
        return []
    noise = min(sketch.n_values for sketch, _ in abrupt) / tuning.VALUES_PER_ENDS_NOISE
    bands = [Bands(edges_around(cuts, sketch.support), odds=EXPECTED_ODDS) for sketch, cuts in abrupt]
    return [bands_question([sketch for sketch, _ in abrupt], bands, noise, allowance)]


def _cuts_at_full_ends(sketch: Sketch) -> Floats:
    """Cuts between the values of each outermost band that is too full for a tail."""
    tally = sketch.survey
    assert tally
    clear = np.flatnonzero(tally.seen > _CLEAR_ERRORS * tally.noises)
    cuts = [np.empty(0)]
    for band, outward in zip(clear[[0, -1]], (-1, 1), strict=True) if len(clear) else ():
        low, high = tally.edges[band : band + 2]
        beyond = tally.counts[band + outward] if 0 <= band + outward < len(tally.counts) else 0
        fewest = max(_FULL_END * sketch.n_values, _FULL_END_FACTOR * max(tally.noises[band], beyond))
        if tally.counts[band] > fewest and not sketch.support.holds_one_value(low, high):
            cuts.append(sketch.support.cuts_between_steps(low, high, tuning.MOST_SCORE_VALUES))
    return np.concatenate(cuts)
