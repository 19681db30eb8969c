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
from .support import Support
from .tallies import EXPECTED_ODDS, FAR_ODDS, USUAL_ODDS

_LAST_NEAR = 40.0  # Arbitrary: in deviations. Up to it, each band of a tail is wider than the last by one factor.
# Arbitrary: the cuts beyond it, ever further apart up to the last. They find a tail that the guess has missed.
_FAR_POWERS = np.array([0.12, 0.26, 0.45, 0.7, 1.0])
_LAST_FAR = 1e5  # Arbitrary: in deviations, unless the column is known to reach further.
_FIRST_UNUSUAL = 12.0  # Arbitrary: in deviations. A run of bands that starts further out needs more evidence.
_N_NEAR = 11  # Arbitrary: the near cuts on each side. The bands in the middle are then 0.7 deviations wide.
_VALUES_PER_FINE_NOISE = 150  # Arbitrary: with more values than this per noise, there are twice as many near cuts.
# A value's weight grows with its distance from the mean, within limits. Fitted: on benchmarks/studies.py.
_DEVIATIONS_PER_WEIGHT = 2.3
_WEIGHTS = 0.6, 1.3
_CLEAR_ERRORS = 3  # Arbitrary: the outermost band with so many standard deviations of rows is a column's end.
_FULL_END = 0.12  # Arbitrary: an outermost band with this share of the values may hold a spike.
_ABRUPT_FACTOR = 3  # Arbitrary: an abrupt end has so many times the noise, and the rows of the band beyond it.
_END_PER_NOISE = 10  # Arbitrary: an end with fewer rows per noise is too faint to be cut up.
_END_BANDS = 12  # Arbitrary: more place the end better, and each holds fewer rows.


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
    far = _LAST_NEAR * (max(_LAST_FAR, 4 * furthest / deviation) / _LAST_NEAR) ** _FAR_POWERS
    distances = np.concatenate([near, far])
    cuts = mean + deviation * np.concatenate([-distances, distances])
    edges = edges_around(cuts, sketch.support)
    z = (edges - mean) / deviation
    nearest = np.maximum(z[:-1], -z[1:]).clip(0)
    weights = sketch.sparseness**0.5 * (nearest / _DEVIATIONS_PER_WEIGHT).clip(*_WEIGHTS)
    usual_square = (np.diff(bell(edges, mean, deviation)) * weights**2).sum()
    odds = np.select([nearest < 1, nearest < _FIRST_UNUSUAL], [EXPECTED_ODDS, USUAL_ODDS], FAR_ODDS)
    return Bands(edges, weights, usual_square, odds)


def ends_questions(sketches: Sequence[Sketch], allowance: Allowance) -> list[Question]:
    """A closer count within the outermost bands of surveyed columns that end abruptly, as in a spike or a cluster."""
    abrupt = []
    bands = []
    fewest = np.inf
    for sketch in sketches:
        ends = _abrupt_ends(sketch)
        if not ends:
            continue
        cuts = np.concatenate([_cuts_within(sketch.support, low, high) for low, high, _ in ends])
        abrupt.append(sketch)
        bands.append(Bands(edges_around(cuts, sketch.support), odds=EXPECTED_ODDS))
        fewest = min(fewest, *(count for _, _, count in ends))
    return [bands_question(abrupt, bands, fewest / _END_PER_NOISE, allowance)] if abrupt else []


def _abrupt_ends(sketch: Sketch) -> list[tuple[float, float, float]]:
    """The edges and the count of each outermost band that has several possible values, and is too full for a tail."""
    tally = sketch.survey
    assert tally
    clear = np.flatnonzero(tally.seen > _CLEAR_ERRORS * tally.noises)
    if not len(clear):
        return []
    padded = np.pad(tally.counts, 1)
    ends = []
    for band, beyond, before in (clear[0], clear[0] - 1, clear[0] + 1), (clear[-1], clear[-1] + 1, clear[-1] - 1):
        count = tally.counts[band]
        stands_apart = count > max(_END_PER_NOISE * tally.noises[band], padded[before + 1])
        is_full = stands_apart or count > _FULL_END * sketch.n_values
        is_abrupt = is_full and count > _ABRUPT_FACTOR * max(tally.noises[band], padded[beyond + 1])
        low, high = tally.edges[band : band + 2]
        may_be_spike = len(sketch.support.cuts_between_steps(low, high, tuning.MOST_SCORE_VALUES)) > 0
        if is_abrupt and (may_be_spike or stands_apart) and not sketch.support.holds_one_value(low, high):
            ends.append((low, high, count))
    return ends


def _cuts_within(support: Support, low: float, high: float) -> Floats:
    """A band for each possible value if they are few, or else equal bands."""
    single = support.cuts_between_steps(low, high, tuning.MOST_SCORE_VALUES)
    return single if len(single) else np.linspace(low, high, _END_BANDS + 1)
