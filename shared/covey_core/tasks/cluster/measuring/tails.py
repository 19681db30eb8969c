"""Where to clip a noisy outcome, and how much of its mean may lie beyond that.

A sum's noise grows with its bounds. So they leave out about as many rows as the noise would hide anyway, and the shape's
quantiles are extended to tell where that is.
"""

import math

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.outcome_means import Clipping
from covey_core.disclosure.shapes import RANKS

# Arbitrary: the shares of the rows beyond three quantiles, each a fifth of the last. Beyond them a noisy shape is a guess.
_THINNING = 5
_TAIL_SHARES = 0.5, 0.1, 0.02
_GROWTHS = 1.01, 2.6  # Arbitrary: of the distances between those, from an exponential tail to a very skewed cost's.
_SKEWS = 0.01, 2.0  # Arbitrary: the deviation of a tail's logarithms, from a normal tail to a very skewed cost's.
_LOPSIDED = 2  # Arbitrary: how much longer an amount's upper tail is than its lower one, at least.
_UNSEEN = 5  # Fitted: benchmarks/study_intervals.py. The rows that may lie beyond a bound, against those that should.
_QUARTILE_SCORE = 0.6745  # Derived: a normal distribution's third quartile.
_SCORES = np.linspace(0, 6, 121)[:, None]


def clipping_for(quantiles: Floats, declared: tuple[float, float] | None, hidden_share: float) -> Clipping:
    """The clipping of a column with these quantiles, where the noise is as large as `hidden_share` of its values."""
    share = min(hidden_share, _TAIL_SHARES[-1])
    ends, likely = _pareto_tails(quantiles, share)
    most = np.maximum(likely, _lognormal_excesses(quantiles, ends, _UNSEEN * hidden_share))
    if not declared and ends[0] < 0 and _is_an_amount(quantiles):
        return Clipping(ends.clip(0), likely * [0, 1], most * [0, 1])
    if not declared:
        return Clipping(ends, likely, most)
    # Where nearly all rows share a value, the shape does not tell how far the others lie.
    ends = np.array(declared) if ends[0] == ends[1] else ends.clip(*declared)
    room = _UNSEEN * hidden_share * abs(ends - declared)
    return Clipping(ends, np.minimum(likely, room), np.minimum(most, room))


def _is_an_amount(quantiles: Floats) -> bool:
    """Whether the values crowd above 0 and trail off upward, as days and costs do. Noise blurs such a shape's edge."""
    low, high = _at_both_ends(quantiles, _TAIL_SHARES[1])
    median = _at_both_ends(quantiles, 0.5)[0]
    return bool(low >= 0 and high - median > _LOPSIDED * (median - low))


def _at_both_ends(quantiles: Floats, share: float) -> Floats:
    return np.interp([share, 1 - share], RANKS, quantiles)


def _pareto_tails(quantiles: Floats, share: float) -> tuple[Floats, Floats]:
    """The ends with this share beyond them and the mean excess over those, if the tails are generalised Pareto."""
    middle, inner, outer = (_at_both_ends(quantiles, tail) for tail in _TAIL_SHARES)
    length = abs(outer - inner)
    growth = np.minimum(length / np.maximum(abs(inner - middle), 1e-9 * length + 1e-300), _GROWTHS[1]).clip(_GROWTHS[0])
    stretch = growth ** math.log(_TAIL_SHARES[-1] / share, _THINNING)
    scale = (outer - inner) * growth / (growth - 1)
    index = np.log(growth) / math.log(_THINNING)
    return outer + scale * (stretch - 1), share * abs(scale) * stretch * index / (1 - index)


def _lognormal_excesses(quantiles: Floats, ends: Floats, most_share: float) -> Floats:
    """The mean excess over each end, if the tails are as skewed as the quartiles and hold at most this share."""
    median = _at_both_ends(quantiles, 0.5)
    halves = abs(_at_both_ends(quantiles, 0.25) - median)
    logarithms = np.log(halves + 1e-300)
    skews = logarithms - logarithms[::-1]
    if median[0] > halves[0]:  # Positive values are as skewed as they are spread, which the noise hides less.
        skews[1] = max(skews[1], math.log((median[0] + halves[1]) / (median[0] - halves[0])) / 2)
    skews = (skews / _QUARTILE_SCORE).clip(*_SKEWS)
    distances = halves * np.expm1(skews * _SCORES) / np.expm1(skews * _QUARTILE_SCORE)
    shares = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum() / 2
    excesses = (distances - abs(ends - median)).clip(0)
    beyond = (shares * (excesses > 0)).sum(axis=0)
    mean_excesses: Floats = (shares * excesses).sum(axis=0) * most_share / np.maximum(beyond, most_share)
    return mean_excesses
