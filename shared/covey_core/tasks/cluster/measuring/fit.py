"""One distribution for each cluster, fitted to all the noisy sums of signs so far.

The shares below the knots are taken to differ from their guess by a Gaussian process. Sums of signs are linear in those
shares, so the fit and its errors are those of a linear regression.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.distributions import Distribution, rising
from covey_core.disclosure.presence import Presence
from covey_core.disclosure.significance import Z

from .guesses import Guess, log_odds
from .signs import Reading, sums_from_shares

# How a cluster's log odds differ from the guess. Fitted: benchmarks/studies.py and benchmarks/study_intervals.py.
_SHIFT = 0.1
_STRETCH = 0.15
_BENDS = 0.15
_BEND_LENGTH = 2.0
# Some guesses are much worse than that, and some columns are heaped on round numbers. For each case: a factor on those
# variances, the size of a sample whose shares would be as rough, and how likely the case is.
_MISFITS, _ROUGH_AS_ROWS, _CHANCES = np.array([[1, 3000, 0.55], [1, 40, 0.3], [6, 300, 0.11], [40, 15, 0.04]]).T
_LIKELY_ENOUGH = 0.3
_UNFORESEEN_KNOTS = 2
_DOUBT_AT_ENDS = 0.02  # A guess's first and last knots are as doubtful as those with this share beyond them.


def fit_distributions(
    guess: Guess, earlier: Sequence[Distribution], cuts: Floats, readings: Sequence[Reading], presence: Presence
) -> list[Distribution]:
    """Each cluster's distribution. `cuts` is (clusters, all the readings' cuts), and `earlier` is the last fit."""
    n_cuts = cuts.shape[1]
    knots = np.hstack([cuts, np.tile(guess.knots, (len(cuts), 1))])
    guessed = guess.below_at(knots)
    # Where the guess has no rows it leaves no doubt, so the doubt also follows what the sums have shown since.
    fitted = np.array([np.interp(own, one.knots, one.below) for own, one in zip(knots, earlier, strict=True)])
    n_values = presence.recorded.clip(max(presence.recorded_noise, 1))
    # Any one of a few possible values may hold rows that neither has found.
    even_part = min(_UNFORESEEN_KNOTS / len(guess.knots), 0.5)
    even = np.interp(knots, guess.knots, np.linspace(0, 1, len(guess.knots)))
    ranks = (1 - even_part) * (guessed + fitted) / 2 + even_part * even
    covariances, variances = _covariances(ranks, n_cuts, guess.shift_errors, n_values)

    slopes, at_zero = sums_from_shares(readings)
    expected = at_zero + guessed[:, :n_cuts] @ slopes.T
    surprises = np.hstack([reading.sums for reading in readings]) / n_values[:, None] - expected
    noises = np.concatenate([reading.noises for reading in readings])
    likely = at_zero + fitted[:, :n_cuts] @ slopes.T
    from_count = presence.recorded_noise**2 * likely[:, :, None] * likely[:, None, :]
    noise_covariances = (np.diag(noises**2) + from_count) / n_values[:, None, None] ** 2
    changes, variances = _regress(slopes @ covariances, slopes, variances, noise_covariances, surprises)

    order = knots.argsort(axis=1, kind="stable")
    knots, below, errors = (np.take_along_axis(one, order, 1) for one in (knots, guessed + changes, np.sqrt(variances)))
    below = rising(below).clip(0, 1)
    below[:, [0, -1]] = 0, 1
    return [Distribution(*own) for own in zip(knots, below, errors, presence.recorded.tolist(), cuts, strict=True)]


def with_modest_tails(fitted: Distribution, guessed: Floats) -> Distribution:
    """The fit, with the values beyond its outer cuts no further out than in the guess. That is given at its knots.

    No sum tells where those values lie, and the regression can carry a surprise at the cuts out to the last knots.
    """
    knots = fitted.knots
    first, last = np.searchsorted(knots, [fitted.cuts.min(), fitted.cuts.max()])
    lower = fitted.below[first] * guessed / max(guessed[first], 1e-12)
    upper = 1 - (1 - fitted.below[last]) * (1 - guessed) / max(1 - guessed[last], 1e-12)
    below = np.where(knots < knots[first], np.minimum(fitted.below, lower), fitted.below)
    below = np.where(knots > knots[last], np.maximum(below, upper), below)
    return replace(fitted, below=below, errors=np.hypot(fitted.errors, (below - fitted.below) / Z))


def _covariances(ranks: Floats, n_cuts: int, shift_errors: Floats, n_values: Floats) -> tuple[Floats, Floats]:
    """The guess's errors in each case: (cases, clusters, cuts, knots) covariances, and each knot's variance."""
    ranks = _DOUBT_AT_ENDS + (1 - 2 * _DOUBT_AT_ENDS) * ranks
    odds = log_odds(ranks)
    slopes = ranks * (1 - ranks)
    shifts = (shift_errors**2 + _SHIFT**2)[:, None]
    misfits = _MISFITS[:, None, None]
    roughness = (1 / _ROUGH_AS_ROWS[:, None] + 1 / n_values)[:, :, None]
    variances = misfits * slopes**2 * (shifts + (_STRETCH * odds) ** 2 + _BENDS**2) + roughness * slopes

    odds_at_cuts, ranks_at_cuts, slopes_at_cuts = (one[:, :n_cuts, None] for one in (odds, ranks, slopes))
    odds, ranks, slopes = (one[:, None] for one in (odds, ranks, slopes))
    apart = abs(odds_at_cuts - odds) / _BEND_LENGTH
    smooth = shifts[:, None] + _STRETCH**2 * odds_at_cuts * odds + _BENDS**2 * (1 + apart) * np.exp(-apart)
    bridge = np.minimum(ranks_at_cuts, ranks) - ranks_at_cuts * ranks
    return misfits[..., None] * (slopes_at_cuts * slopes * smooth) + roughness[..., None] * bridge, variances


def _regress(
    with_knots: Floats, slopes: Floats, variances: Floats, noise_covariances: Floats, surprises: Floats
) -> tuple[Floats, Floats]:
    """Each knot's change and variance, over all cases. `with_knots` has the signs' covariances with the knots."""
    # The last term is for two rounds that ask the same, with next to no noise.
    covariances = with_knots[..., : len(slopes)] @ slopes.T + noise_covariances + 1e-12 * np.eye(len(slopes))
    inverses = np.linalg.inv(covariances)
    gains = inverses @ with_knots
    changes = np.einsum("cs,mcsk->mck", surprises, gains)
    left = (variances - np.einsum("mcsk,mcsk->mck", with_knots, gains)).clip(0)

    distances = np.einsum("cs,mcst,ct->mc", surprises, inverses, surprises)
    log_chances = np.log(_CHANCES)[:, None] - (distances + np.linalg.slogdet(covariances)[1]) / 2
    chances = np.exp(log_chances - log_chances.max(axis=0))[:, :, None]
    chances /= chances.sum(axis=0)
    change = (chances * changes).sum(axis=0)
    squares = left + (changes - change) ** 2
    # A 95% interval must also hold a case that is less likely and much wider, which the mean of the variances does not.
    widest = ((chances / _LIKELY_ENOUGH).clip(max=1) * squares).max(axis=0)
    return change, np.maximum((chances * squares).sum(axis=0), widest)
