"""The round that measures each column's mean and standard deviation under noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import OUTLYING_SHARE
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import JointMoments

from . import tuning
from .asking import Allowance
from .distribution import Distribution
from .sketch import Sketch
from .tallies import Tally


@dataclass(frozen=True)
class Estimate:
    """A column's mean and standard deviation, of its values as clipped to [low, high]."""

    mean: float
    deviation: float
    error: float  # The deviation's relative standard error, from the noise.
    low: float
    high: float


def first_estimate(sketch: Sketch, fitted: Distribution, noise: float) -> Estimate:
    """What the counts alone tell, with the bounds within which sums of this noise per row measure it best.

    The bounds hold all rows that were seen, and a margin for those that were not. A wider margin has less bias and
    more noise, so it grows with the rows. Where the counts show the outermost rows, those are left out.
    """
    mean, deviation = fitted.moments
    deviation = max(deviation, tuning.FINEST_BAND * abs(mean))
    tally = sketch.best
    assert tally
    outliers = OUTLYING_SHARE * sketch.n_values
    reach = deviation * max(tuning.REACH * (sketch.n_values / noise) ** tuning.REACH_POWER, tuning.LEAST_REACH)
    seen_low, seen_high = tally.span(outliers)
    low = min(seen_low, mean - reach)
    high = max(seen_high, mean + reach)
    if _is_spike_with_unseen_tail(sketch, tally):
        low = min(low, 0.0)
        high = max(high, 0.0)
    # So many rows could be in a tail and not show.
    unseen = tuning.UNSEEN_ERRORS * tally.noises.min() / sketch.n_values
    if unseen < OUTLYING_SHARE:
        low, high = fitted.at([OUTLYING_SHARE, 1 - OUTLYING_SHARE])
        mean, clipped = Distribution(fitted.edges.clip(low, high), fitted.masses).moments
        if clipped > tuning.LEAST_KEPT * deviation or not sketch.support.holds_one_value(low, high):
            deviation = max(clipped, tuning.FINEST_BAND * abs(mean))
        else:  # Only the outermost rows vary.
            low, high = tally.span()
    low, high = np.clip([min(low, mean - deviation), max(high, mean + deviation)], *sketch.support.bounds)
    hidden_variance = tuning.HIDDEN * unseen * (max(high - mean, mean - low) / deviation) ** 2
    return Estimate(mean, deviation, float(np.hypot(tuning.GUESS_ERROR, hidden_variance / 2)), float(low), float(high))


def _is_spike_with_unseen_tail(sketch: Sketch, tally: Tally) -> bool:
    """Whether most rows share a value that is a score's, or the only one seen. Others may lie anywhere down to 0."""
    band = int(tally.seen.argmax())
    low, high = tally.edges[band : band + 2]
    if tally.seen[band] < tuning.SPIKE_SHARE * sketch.n_values or sketch.support.feature.transform:
        return False
    is_score = sketch.support.step == 1 and abs(high) <= tuning.MOST_SCORE_VALUES and high - low <= 1
    is_alone = tally.seen[band] >= tuning.CROWDED_SHARE * tally.firm.sum()
    return bool(is_score or (is_alone and high - low < abs(high) / tuning.MOST_SCORE_VALUES))


def measure_deviations(
    sketches: Sequence[Sketch], guesses: Sequence[Estimate], allowance: Allowance
) -> Steps[list[Estimate]]:
    """Correct the guesses by sums of z and z² − 1."""
    middle, unit, low, high = np.array([(one.mean, one.deviation, one.low, one.high) for one in guesses]).T
    n_values = np.array([sketch.n_values for sketch in sketches])
    present = n_values / sketches[0].n_rows
    reach = (np.maximum(high - middle, middle - low) / unit).clip(2**0.5)
    # Each column's furthest value adds about 1, so one with short tails gets less noise.
    second = 1 / (reach**2 - 1).clip(tuning.LEAST_SQUARE)
    first = tuning.MEAN_WEIGHT * np.sqrt(second)
    largest = (second * (reach**2 - 1)) ** 2 + (first * reach) ** 2
    usual = present * (tuning.VARIANCE_OF_SQUARES * second**2 + first**2)
    wanted = 2 * tuning.WANTED_ERROR / np.sqrt(np.mean((second * n_values) ** -2.0))
    share, length = allowance.share_and_length(wanted, largest, usual)
    moments = JointMoments(
        columns=[sketch.column for sketch in sketches],
        low=low,
        high=high,
        middle=middle,
        scale=1 / unit,
        first_weights=first / length,
        second_weights=second / length,
    )
    query = Query(grouping=AllRows(), statistic=moments, cost=allowance.budget.spend(share))
    (total,) = yield Round("scaling columns", 0.15, [query])

    divisors = UNIT * n_values * np.array([moments.first_weights, moments.second_weights])
    guess_errors = np.array([one.error for one in guesses])
    sums = total.values.reshape(2, -1)
    shifts, variances, errors = _corrections(sums / divisors, total.noise / divisors, guess_errors)
    means = (middle + unit * shifts).clip(low, high)
    figures = zip(means, unit * np.sqrt(variances), errors, low, high, strict=True)
    return [Estimate(*map(float, one)) for one in figures]


def _corrections(means: Floats, noises: Floats, guess_errors: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and variance of z, and its deviation's relative error, from noisy means of z and z² − 1."""
    guess_noises = guess_errors * np.array([[tuning.MEAN_GUESS], [2.0]])
    # A guess counts for less the more the sums contradict it.
    doubts = np.maximum(guess_noises**2, means**2 - noises**2)
    trust = doubts / (doubts + noises**2)
    shifts, excesses = trust * means
    shift_noises, excess_noises = np.sqrt(trust) * noises
    noise = np.hypot(excess_noises, 2 * shifts * shift_noises)
    # Too large a deviation is the safe error, so a variance is at least about its own uncertainty.
    variances = np.maximum(1 + excesses - shifts**2, np.maximum(tuning.LEAST_VARIANCE_ERRORS * noise, 1e-4))
    return shifts, variances, noise / variances / 2
