"""The round that measures each column's mean and standard deviation under noise.

Noise grows with the square of the distance at which values are clipped, and most columns have next to nothing in
their far tails. So each column is summed twice: within near bounds, which is precise, and within far ones, which
tells whether its tails add much.
"""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import OUTLYING_SHARE
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.statistics import JointMoments, Total

from . import tuning
from .asking import Allowance, Question
from .distribution import Distribution
from .sketch import Estimate, Sketch
from .tallies import Tally

# What the values beyond the near bounds may add to a variance, as a multiple of it, and how likely each is beforehand.
# Arbitrary: mostly little, as for measurements, and now and then a great deal.
_TAIL_SIZES = np.array([0.01, 0.04, 0.12, 0.35, 1.0, 3.0, 10.0])[:, None]
_TAIL_CHANCES = np.array([0.36, 0.27, 0.18, 0.1, 0.06, 0.02, 0.01])[:, None]


def first_estimate(sketch: Sketch, fitted: Distribution, noise: float) -> Estimate:
    """What the counts alone tell, with the bounds within which sums of this noise per row measure it best.

    The near bounds hold all rows that were seen. Wider bounds have less bias and more noise, so they grow with the
    rows, until the counts show where the outlying rows start.
    """
    survey = sketch.survey
    assert survey
    if tuning.UNSEEN_ERRORS * survey.noises.min() < OUTLYING_SHARE * sketch.n_values:
        return _without_outlying_rows(sketch, fitted)
    mean, deviation = fitted.moments
    deviation = max(deviation, tuning.FINEST_BAND * abs(mean))
    reach = deviation * max(tuning.REACH * (sketch.n_values / noise) ** tuning.REACH_POWER, tuning.LEAST_REACH)
    seen_low, seen_high = sketch.surveyed_span(max(OUTLYING_SHARE * sketch.n_values, tuning.SEEN * survey.noises.min()))
    near = np.array([min(seen_low, mean - reach), max(seen_high, mean + reach)])
    far = mean + tuning.FAR_REACH * (near - mean)
    if _may_hide_a_tail(sketch, survey):
        far = np.array([min(far[0], 0), max(far[1], 0)])
    bounds = sketch.support.bounds
    return Estimate(mean, deviation, tuning.GUESS_ERROR, near.clip(*bounds), far.clip(*bounds))


def _without_outlying_rows(sketch: Sketch, fitted: Distribution) -> Estimate:
    ends = fitted.at([OUTLYING_SHARE, 1 - OUTLYING_SHARE])
    if sketch.support.holds_one_value(*sketch.support.aligned(ends)):  # Only the outlying rows vary, if any do.
        ends = np.array(sketch.surveyed_span(0))
    mean, deviation = Distribution(fitted.edges.clip(*ends), fitted.masses).moments
    deviation = max(deviation, tuning.FINEST_BAND * abs(mean))
    bounds = np.clip([min(ends[0], mean - deviation), max(ends[1], mean + deviation)], *sketch.support.bounds)
    return Estimate(mean, deviation, tuning.GUESS_ERROR, bounds, bounds)


def _may_hide_a_tail(sketch: Sketch, survey: Tally) -> bool:
    """Whether most rows share a value that is a score's, or the only one seen. Others may lie anywhere down to 0."""
    band = int(survey.seen.argmax())
    low, high = survey.edges[band : band + 2]
    if survey.seen[band] < tuning.SPIKE_SHARE * sketch.n_values or sketch.support.feature.transform:
        return False
    is_score = sketch.support.step == 1 and abs(high) <= tuning.MOST_SCORE_VALUES and high - low <= 1
    is_narrow = sketch.support.holds_one_value(low, high) or high - low < tuning.SPIKE_WIDTH * abs(high)
    is_alone = is_narrow and survey.firm[band] >= tuning.CROWDED_SHARE * survey.firm.sum()
    return bool(is_score or is_alone)


def deviations_question(sketches: Sequence[Sketch], allowance: Allowance) -> Question:
    """Sums of z and z² − 1, which correct each sketch's estimate. Arrays here are (near and far, columns)."""
    guesses = [sketch.estimate for sketch in sketches if sketch.estimate]
    middle, unit = np.array([(one.mean, one.deviation) for one in guesses]).T
    low, high = np.array([(one.near, one.far) for one in guesses]).T
    n_values = np.array([sketch.n_values for sketch in sketches])
    squares = (np.maximum(high - middle, middle - low) / unit).clip(tuning.LEAST_SQUARE**0.5) ** 2
    # Each column's furthest value adds about the same, so one with short tails gets less noise.
    layers = np.array([[tuning.NEAR_WEIGHT], [1]]) * (sketches[0].n_rows / n_values).clip(max=4) ** tuning.SPARSE
    second = layers / (squares - 1)
    first = tuning.MEAN_WEIGHT * layers / np.sqrt(squares) * np.array([[1], [tuning.FAR_MEAN]])
    largest = (layers**2 + first**2 * squares).sum(axis=0)
    usual = n_values / sketches[0].n_rows * (tuning.VARIANCE_OF_SQUARES * second**2 + first**2).sum(axis=0)
    wanted = 2 * tuning.WANTED_ERROR / np.sqrt(np.mean(1 / (n_values**2 * (second**2).sum(axis=0))))
    share, length = allowance.share_and_length(wanted, largest, usual, tuning.LONGEST_KEPT)
    moments = JointMoments(
        columns=[sketch.column for sketch in sketches],
        low=low.ravel(),
        high=high.ravel(),
        middle=middle,
        scale=1 / unit,
        first_weights=first.ravel() / length,
        second_weights=second.ravel() / length,
    )

    def read(total: Total) -> None:
        divisors = UNIT * n_values * np.array([first, second]) / length
        room = 1 - ((high - low)[0] / (high - low)[1]) ** 2
        shifts, variances, errors = _corrections(
            total.values.reshape(2, 2, -1) / divisors, total.noise / divisors, room
        )
        means = (middle + unit * shifts).clip(low[1], high[1])
        for sketch, guess, *figures in zip(sketches, guesses, means, unit * np.sqrt(variances), errors, strict=True):
            mean, deviation, error = map(float, figures)
            sketch.estimate = Estimate(mean, deviation, error, guess.near, guess.far)

    return Question(moments, share, read)


def _corrections(means: Floats, noises: Floats, room: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and variance of z within the far bounds, and its deviation's relative error.

    `means` and `noises` are (z and z² − 1, near and far, columns). `room` is 0 where both bounds are the same.
    """
    # The guess says that all means are 0. It counts for less the more the sums contradict it.
    guess_errors = tuning.GUESS_ERROR * np.array([[1.0], [2.0]])
    doubts = np.maximum(guess_errors**2, means[:, 0] ** 2)
    trust = doubts / (doubts + noises[:, 0] ** 2)
    near = trust * means[:, 0]
    near_doubts = trust * noises[:, 0] ** 2

    # One estimate for each size that the tails may have, weighted by how well that size fits the far sums.
    tails = _TAIL_SIZES * tuning.TAIL_SCALE * room * (1 + near[1]).clip(0.5) ** tuning.TAIL_POWER
    expected = near[:, None] + np.array([0 * tails, tails])
    doubts = near_doubts[:, None] + np.array([tuning.TAIL_SHIFT * tails, tuning.TAIL_DOUBT * tails]) ** 2
    surprises = means[:, 1, None] - expected
    spreads = doubts + noises[:, 1, None] ** 2
    fits = tuning.CH * np.log(_TAIL_CHANCES) - (surprises**2 / spreads + np.log(spreads)).sum(axis=0) / 2
    chances = np.exp(fits - fits.max(axis=0))
    chances /= chances.sum(axis=0)
    shifts, excesses = expected + doubts / spreads * surprises
    shift_doubts, excess_doubts = doubts * noises[:, 1, None] ** 2 / spreads
    excesses += tuning.BEYOND * room * (excesses - near[1]).clip(0) * (tails > 0.2)
    noise = np.sqrt(excess_doubts + 4 * shifts**2 * shift_doubts)
    # Too large a deviation is the safe error, so a variance is at least about its own uncertainty.
    variances = np.maximum(1 + excesses - shifts**2, np.maximum(tuning.LEAST_VARIANCE_ERRORS * noise, 1e-4))
    logarithms = np.log(variances)
    logarithm = (chances * logarithms).sum(axis=0)
    errors = np.sqrt((chances * ((logarithms - logarithm) ** 2 + (noise / variances) ** 2)).sum(axis=0)) / 2
    return (chances * shifts).sum(axis=0), np.exp(logarithm), errors
