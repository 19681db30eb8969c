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
_TAIL_SIZES = np.array([0.004, 0.016, 0.05, 0.14, 0.4, 1.2, 4.0])[:, None]
_FAR_GROUPS = np.array([0.01, 0.05])[:, None]  # Or else they are a group at a far bound, with this share of the rows.
_TAIL_CHANCES = np.array([0.28, 0.23, 0.18, 0.12, 0.08, 0.04, 0.02, 0.03, 0.02])[:, None]
_TAIL_DOUBT = 0.6  # Arbitrary: of what a tail adds to z², over its size.

# The numbers from here on are fitted, on the same columns as those in `tuning`.
_REACH_POWER = 0.2  # The near bounds lie (values / noise) to this power from the mean, in deviations,
_LEAST_REACH = 2.3  # or else this far.
_FAR_REACH = 2.2  # The far bounds lie so many times as far.
_NEAR_WEIGHT = 0.55  # What a value at a near bound adds, beside 1 at a far bound.
_MEAN_WEIGHTS = np.array([[0.35], [0.17]])  # Likewise for z beside z² − 1, near and far. A mean needs less precision.
_LEAST_SQUARE = 4.0  # Of a bound in deviations. Closer bounds earn a column no more weight.
_VARIANCE_OF_SQUARES = 3.0  # Of z² in a usual column. A normal one has 2.
_GUESS_ERROR = 0.15  # Of a first estimate's mean and deviation, in deviations.
_USUAL_SQUARE = 12.0  # Of a near bound in deviations. Beyond wider ones, tails are smaller in proportion.
_HEAVY_TAIL = 0.2  # A tail that adds more than this to the variance goes on beyond the far bounds,
_BEYOND = 0.8  # where it adds this part as much again.
_TAIL_POWER = 3  # A tail is larger by this power of how much the near variance exceeds its guess.
_LEAST_VARIANCE_ERRORS = 2.0  # A variance is at least so many times its own noise,
_LEAST_FAR_ERRORS = 0.5  # and this part of the noise in its far sum, or more where that dwarfs the guess.
_MOST_COLUMNS = 0.7  # The share of the columns that are to get the wanted error. The others could cost any amount.
_OUTLYING_ERRORS = 1.5  # The outlying rows show if they are so many times the noise in a tail's band.
_SPIKE_SHARE = 0.55  # A value that so many of a column's rows share is a spike,
_SPIKE_WIDTH = 1e-3  # and so is a band this narrow, relative to its values.


def first_estimate(sketch: Sketch, fitted: Distribution, noise: float) -> Estimate:
    """What the counts alone tell, with the bounds within which sums of this noise per row measure it best.

    The near bounds hold all rows that were seen. Wider bounds have less bias and more noise, so they grow with the
    rows, until the counts show where the outlying rows start.
    """
    survey = sketch.survey
    assert survey
    if _OUTLYING_ERRORS * survey.noises.min() < OUTLYING_SHARE * sketch.n_values:
        return _without_outlying_rows(sketch, fitted)
    mean, deviation = fitted.moments
    deviation = max(deviation, tuning.FINEST_BAND * abs(mean))
    reach = deviation * max((sketch.n_values / noise) ** _REACH_POWER, _LEAST_REACH)
    seen_low, seen_high = sketch.surveyed_span(OUTLYING_SHARE * sketch.n_values)
    near = np.array([min(seen_low, mean - reach), max(seen_high, mean + reach)])
    far = mean + _FAR_REACH * (near - mean)
    if _may_hide_a_tail(sketch, survey):
        far = np.array([min(far[0], mean - abs(mean)), max(far[1], mean + abs(mean))])
    bounds = sketch.support.bounds
    return Estimate(mean, deviation, _GUESS_ERROR, near.clip(*bounds), far.clip(*bounds))


def _without_outlying_rows(sketch: Sketch, fitted: Distribution) -> Estimate:
    ends = fitted.at([OUTLYING_SHARE, 1 - OUTLYING_SHARE])
    if sketch.support.holds_one_value(*sketch.support.aligned(ends)):  # Only the outlying rows vary, if any do.
        ends = np.array(sketch.surveyed_span(0))
    mean, deviation = Distribution(fitted.edges.clip(*ends), fitted.masses).moments
    deviation = max(deviation, tuning.FINEST_BAND * abs(mean))
    bounds = np.clip([min(ends[0], mean - deviation), max(ends[1], mean + deviation)], *sketch.support.bounds)
    return Estimate(mean, deviation, _GUESS_ERROR, bounds, bounds)


def _may_hide_a_tail(sketch: Sketch, survey: Tally) -> bool:
    """Whether most rows share a value that is a score's, or the only one seen. Others may be as far off as 0."""
    band = int(survey.seen.argmax())
    low, high = survey.edges[band : band + 2]
    if survey.seen[band] < _SPIKE_SHARE * sketch.n_values or sketch.support.feature.transform:
        return False
    is_score = sketch.support.step == 1 and abs(high) <= tuning.MOST_SCORE_VALUES and high - low <= 1
    is_narrow = sketch.support.holds_one_value(low, high) or high - low < _SPIKE_WIDTH * abs(high)
    is_alone = is_narrow and survey.firm[band] >= tuning.CROWDED_SHARE * survey.firm.sum()
    return bool(is_score or is_alone)


def deviations_question(sketches: Sequence[Sketch], allowance: Allowance) -> Question:
    """Sums of z and z² − 1, which correct each sketch's estimate. Arrays here are (near and far, columns)."""
    guesses = [sketch.estimate for sketch in sketches if sketch.estimate]
    middle, unit = np.array([(one.mean, one.deviation) for one in guesses]).T
    low, high = np.array([(one.near, one.far) for one in guesses]).T
    n_values = np.array([sketch.n_values for sketch in sketches])
    squares = (np.maximum(high - middle, middle - low) / unit) ** 2
    squares = squares.clip(_LEAST_SQUARE)
    # Each column's furthest value adds about the same, so one with short tails gets less noise.
    layers = np.array([[_NEAR_WEIGHT], [1]])
    second = layers / (squares - 1)
    first = _MEAN_WEIGHTS * layers / np.sqrt(squares)
    largest = (layers**2 + first**2 * squares).sum(axis=0)
    usual = n_values / sketches[0].n_rows * (_VARIANCE_OF_SQUARES * second**2 + first**2).sum(axis=0)
    wanted = 2 * tuning.WANTED_ERROR / np.quantile(1 / (n_values * np.hypot(*second)), _MOST_COLUMNS)
    share, length = allowance.share_and_length(wanted, largest, usual)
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
        sums = total.values.reshape(2, 2, -1)
        shifts, variances, errors = _corrections(sums / divisors, total.noise / divisors, squares)
        means = (middle + unit * shifts).clip(low[1], high[1])
        for sketch, guess, *figures in zip(sketches, guesses, means, unit * np.sqrt(variances), errors, strict=True):
            mean, deviation, error = map(float, figures)
            sketch.estimate = Estimate(mean, deviation, error, guess.near, guess.far)

    return Question(moments, share, read)


def _corrections(means: Floats, noises: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and variance of z within the far bounds, and its deviation's relative error.

    `means` and `noises` are (z and z² − 1, near and far, columns), and `squares` has z² at the bounds.
    """
    # The guess says that all means are 0. It counts for less the more the sums contradict it.
    doubts = np.maximum((_GUESS_ERROR * np.array([[1.0], [2.0]])) ** 2, means[:, 0] ** 2)
    trust = doubts / (doubts + noises[:, 0] ** 2)
    near = trust * means[:, 0]
    near_doubts = trust * noises[:, 0] ** 2

    # One estimate for each size that the tails may have, weighted by how well that size fits the far sums.
    tails = _tail_sizes(1 + near[1], squares)
    expected = near[:, None] + np.array([0 * tails, tails])
    doubts = near_doubts[:, None] + np.array([tails / np.sqrt(squares[1]), _TAIL_DOUBT * tails]) ** 2
    far_doubts = noises[:, 1, None] ** 2
    surprises = means[:, 1, None] - expected
    fits = np.log(_TAIL_CHANCES) - (surprises**2 / (doubts + far_doubts) + np.log(doubts + far_doubts)).sum(axis=0) / 2
    chances = np.exp(fits - fits.max(axis=0))
    chances /= chances.sum(axis=0)
    trust = doubts / (doubts + far_doubts)
    shifts, excesses = expected + trust * surprises
    excesses += np.where(tails > _HEAVY_TAIL, _BEYOND * _room(squares) * (excesses - near[1]).clip(0), 0)
    shift_doubts, excess_doubts = trust * far_doubts
    noise = np.sqrt(excess_doubts + 4 * shifts**2 * shift_doubts)

    # Too large a deviation is the safe error. With at least this, no tail that the noise hides can outweigh the rest.
    far_errors = (_LEAST_FAR_ERRORS * np.sqrt(noises[1, 1])).clip(_LEAST_FAR_ERRORS, _LEAST_VARIANCE_ERRORS)
    least = np.maximum(_LEAST_VARIANCE_ERRORS * noise, far_errors * noises[1, 1])
    variances = np.maximum(1 + excesses - shifts**2, least)
    logarithms = np.log(variances)
    logarithm = (chances * logarithms).sum(axis=0)
    errors = np.sqrt((chances * ((logarithms - logarithm) ** 2 + (noise / variances) ** 2)).sum(axis=0)) / 2
    return (chances * shifts).sum(axis=0), np.exp(logarithm), errors


def _room(squares: Floats) -> Floats:
    """How much of a usual tail lies between the near and the far bounds: 0 where they are the same."""
    near, far = squares
    room: Floats = (1 - near / far) * (_USUAL_SQUARE / near).clip(max=1)
    return room


def _tail_sizes(near_variances: Floats, squares: Floats) -> Floats:
    """What each column's tails may add to its variance, as (sizes, columns)."""
    usual = _TAIL_SIZES * _room(squares) * near_variances.clip(0.5, 2) ** _TAIL_POWER
    return np.vstack([usual, _FAR_GROUPS * (squares[1] - squares[0])])
