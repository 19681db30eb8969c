"""Distances to centres, and the nearest centre of every point. `centers` is (centres, dims).

`tiles.encode` writes exactly 0 for a missing value, and for nothing else. With `skip_missing` such coordinates are
left out of a distance, or the rows that lack a value would gather at the fill value and look like a cluster.

There are two ways to compare centres. Squared differences are accurate. A score, |c|² − 2x·c, is the squared distance
less |x|²: it takes half the arithmetic, but cannot tell apart close centres that lie far from the origin.

The inner loops name each accumulator, since only then does it stay in a register.
"""

from typing import Any

import numpy as np

from covey_core.base.arrays import Array, Groups, Tiles

from .jit import kernel
from .simd import LANES, all_less, load, maximum, minimum, multiply, multiply_add, splat, store, subtract, where_less

_PANEL = 6  # Centres scored at a time. Their accumulators fill three quarters of the vector registers.
_LEAST_SIZE_FOR_SCORES = 128  # Centres × dims. With fewer, checking the scores costs about what they save.
# While close calls are the rule, scores are a waste. After so many such tiles in a row, only a few tiles try them.
_UNDECIDED_LIMIT = 4
_RETRY_EVERY = 16

_ERROR_PER_TERM = 3e-7  # Five float32 roundings of 2^-24 each, as a share of the sum's size.
_UNDERFLOW_ERROR = 1e-35  # Covers products too small for a float32, whose error is no share of anything.

# The rows of a ranking.
_LABEL, _BEST, _RUNNER_UP = range(3)


@kernel
def has_missing(tile: Array) -> bool:
    """Whether any lane of a tile lacks a coordinate."""
    smallest = splat(1.0)
    for j in range(len(tile)):
        x = load(tile, j)
        smallest = minimum(multiply(x, x), smallest)
    return not all_less(splat(0.0), smallest)


@kernel
def zero_if_missing(x: Any, gap: Any) -> Any:
    """The vector `gap`, with 0 in the lanes where the coordinate `x` is missing."""
    zero = splat(0.0)
    return where_less(zero, multiply(x, x), gap, zero)


@kernel
def tile_distances(tile: Array, centers: Array, skip_missing: bool, squares: Array) -> None:
    """Find each lane's squared distance to every centre, from differences. Writes `squares`, (centres, LANES).

    A complete row gets the same bits whether or not another row of its tile lacks a value.
    """
    last = len(centers) - 1
    skipping = skip_missing and has_missing(tile)
    # Four centres at a time leave half the registers for the differences. The last centre repeats to make up four.
    for first in range(0, len(centers), 4):
        second = min(first + 1, last)
        third = min(first + 2, last)
        fourth = min(first + 3, last)
        center0 = centers[first]
        center1 = centers[second]
        center2 = centers[third]
        center3 = centers[fourth]
        sum0 = sum1 = sum2 = sum3 = splat(0.0)
        for j in range(len(tile)):
            x = load(tile, j)
            gap0 = subtract(x, splat(center0[j]))
            gap1 = subtract(x, splat(center1[j]))
            gap2 = subtract(x, splat(center2[j]))
            gap3 = subtract(x, splat(center3[j]))
            if skipping:
                gap0 = zero_if_missing(x, gap0)
                gap1 = zero_if_missing(x, gap1)
                gap2 = zero_if_missing(x, gap2)
                gap3 = zero_if_missing(x, gap3)
            sum0 = multiply_add(gap0, gap0, sum0)
            sum1 = multiply_add(gap1, gap1, sum1)
            sum2 = multiply_add(gap2, gap2, sum2)
            sum3 = multiply_add(gap3, gap3, sum3)
        store(squares, first, sum0)
        store(squares, second, sum1)
        store(squares, third, sum2)
        store(squares, fourth, sum3)


@kernel
def score_factors(centers: Array) -> Array:
    """The terms of the centres' scores, as (panels, dims + 1, _PANEL): −2c for each coordinate, and then |c|².

    The last panel is padded with centres that are infinitely far away.
    """
    n_centers, n_dims = centers.shape
    n_panels = (n_centers + _PANEL - 1) // _PANEL
    factors = np.zeros((n_panels, n_dims + 1, _PANEL), np.float32)
    factors[-1, n_dims] = np.inf
    for c in range(n_centers):
        panel, place = divmod(c, _PANEL)
        squared = 0.0
        for j in range(n_dims):
            factors[panel, j, place] = -2 * centers[c, j]
            squared += np.float64(centers[c, j]) ** 2
        factors[panel, n_dims, place] = squared
    return factors


@kernel
def _tile_scores(tile: Array, factors: Array, scores: Array) -> None:
    """Find each lane's score for every centre, from `score_factors`. Writes `scores`, (panels × _PANEL, LANES)."""
    n_dims = len(tile)
    for p in range(len(factors)):
        panel = factors[p]
        sum0 = splat(panel[n_dims, 0])
        sum1 = splat(panel[n_dims, 1])
        sum2 = splat(panel[n_dims, 2])
        sum3 = splat(panel[n_dims, 3])
        sum4 = splat(panel[n_dims, 4])
        sum5 = splat(panel[n_dims, 5])
        flat = panel.reshape(-1)
        for j in range(n_dims):
            x = load(tile, j)
            at = np.uint64(_PANEL * j)
            sum0 = multiply_add(x, splat(flat[at]), sum0)
            sum1 = multiply_add(x, splat(flat[at + np.uint64(1)]), sum1)
            sum2 = multiply_add(x, splat(flat[at + np.uint64(2)]), sum2)
            sum3 = multiply_add(x, splat(flat[at + np.uint64(3)]), sum3)
            sum4 = multiply_add(x, splat(flat[at + np.uint64(4)]), sum4)
            sum5 = multiply_add(x, splat(flat[at + np.uint64(5)]), sum5)
        first = _PANEL * p
        store(scores, first, sum0)
        store(scores, first + 1, sum1)
        store(scores, first + 2, sum2)
        store(scores, first + 3, sum3)
        store(scores, first + 4, sum4)
        store(scores, first + 5, sum5)


@kernel
def _rank(scores: Array, n_centers: int, ranking: Array) -> None:
    """Find each lane's two least `scores`, which are (centres or more, LANES).

    Writes `ranking`, (3, LANES): the first centre with the least score, that score, and the runner-up's.
    """
    label = splat(0.0)
    best = splat(np.inf)
    runner_up = splat(np.inf)
    number = splat(0.0)  # `c` in every lane, counted up here to spare a conversion per centre.
    for c in range(n_centers):
        score = load(scores, c)
        loser = maximum(score, best)
        runner_up = minimum(loser, runner_up)
        label = where_less(score, best, number, label)
        best = minimum(score, best)
        number = subtract(number, splat(-1.0))
    store(ranking, _LABEL, label)
    store(ranking, _BEST, best)
    store(ranking, _RUNNER_UP, runner_up)


@kernel
def _is_decisive(tile: Array, ranking: Array) -> bool:
    """Whether every lane's lead exceeds all that rounding could change, in the scores or in differences."""
    squared_length = splat(0.0)
    for j in range(len(tile)):
        x = load(tile, j)
        squared_length = multiply_add(x, x, squared_length)
    best = load(ranking, _BEST)
    size = multiply_add(squared_length, splat(5.0), best)  # 4|x|² + the squared distance.
    n_terms = len(tile) + 2
    error = multiply_add(size, splat(_ERROR_PER_TERM * n_terms), splat(_UNDERFLOW_ERROR))
    lead = subtract(load(ranking, _RUNNER_UP), best)
    decisive: bool = all_less(error, lead)
    return decisive


@kernel
def nearest_centers(
    tiles: Tiles, centers: Array, factors: Array, penalties: Array, skip_missing: bool, labels: Groups
) -> None:
    """Label each point with the first centre whose squared distance, plus its penalty, is least.

    `factors` comes from `score_factors`, and `penalties` is (centres,) or empty. Writes `labels`, (rows,).
    Differences settle every close call, so the labels are the same whether or not scores are tried first.
    """
    scores = np.empty((_PANEL * len(factors), LANES), np.float32)
    ranking = np.empty((3, LANES), np.float32)
    scores_can_help = len(penalties) == 0 and centers.size >= _LEAST_SIZE_FOR_SCORES
    n_undecided = 0
    for t in range(len(tiles)):
        tile = tiles[t]
        decided = False
        worth_trying = scores_can_help and (n_undecided < _UNDECIDED_LIMIT or t % _RETRY_EVERY == 0)
        if worth_trying and not (skip_missing and has_missing(tile)):
            _tile_scores(tile, factors, scores)
            _rank(scores, len(centers), ranking)
            decided = _is_decisive(tile, ranking)
            n_undecided = 0 if decided else n_undecided + 1
        if not decided:
            tile_distances(tile, centers, skip_missing, scores)
            for c in range(len(penalties)):
                penalised = subtract(load(scores, c), splat(-penalties[c]))
                store(scores, c, penalised)
            _rank(scores, len(centers), ranking)
        tile_labels = labels[t * LANES :]
        for r in range(min(LANES, len(tile_labels))):
            tile_labels[r] = np.int32(ranking[_LABEL, r])


@kernel
def own_and_rival(tiles: Tiles, centers: Array, skip_missing: bool, labels: Groups, out: Array) -> None:
    """Find each row's distance to the centre that `labels`, (rows,), gives it, and to the nearest other centre.

    Writes `out`, (rows, 2). The first is NaN for noise, and the second is infinite if there is no other centre.
    """
    squares = np.empty((len(centers), LANES), np.float32)
    ranking = np.empty((3, LANES), np.float32)
    for t in range(len(tiles)):
        tile_distances(tiles[t], centers, skip_missing, squares)
        _rank(squares, len(centers), ranking)
        for row in range(t * LANES, min((t + 1) * LANES, len(labels))):
            lane = row - t * LANES
            label = labels[row]
            out[row, 0] = np.sqrt(squares[label, lane]) if label >= 0 else np.nan
            rival = _RUNNER_UP if ranking[_LABEL, lane] == label else _BEST
            out[row, 1] = np.sqrt(ranking[rival, lane])


@kernel
def cost_of(values: Array, centers: Array, labels: Groups) -> float:
    """The sum of squared distances from rows to the centres that `labels`, (rows,), gives them.

    Missing values are left out. A row of noise is measured from centre 0.
    """
    totals = np.zeros(values.shape[1])  # One per column, so that the inner loop runs on vectors.
    for r in range(len(values)):
        row = values[r]
        center = centers[max(labels[r], 0)]
        for j in range(len(row)):
            squared = (row[j] - center[j]) ** 2
            totals[j] += 0.0 if np.isnan(squared) else squared
    return float(totals.sum())
