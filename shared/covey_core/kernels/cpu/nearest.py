"""Distances to centres, and the nearest centre of every point.

`tiles.encode` writes exactly 0 for a missing value, and for nothing else. With `skip_missing` such coordinates are
left out of a distance, or the rows that lack a value would gather at the fill value and look like a cluster.
"""

import numpy as np

from covey_core.base.arrays import Array, Groups, Tiles

from .jit import kernel
from .simd import LANES, all_less, load, multiply_add, splat, store, subtract, where_less


@kernel
def has_gaps(tile: Array) -> bool:
    smallest = splat(1.0)
    for j in range(len(tile)):
        squared = multiply_add(load(tile, j), load(tile, j), splat(0.0))
        smallest = where_less(squared, smallest, squared, smallest)
    return not all_less(splat(0.0), smallest)


@kernel
def tile_distances(tile: Array, centers: Array, skip_missing: bool, squares: Array) -> None:
    """squares[centre, lane], from differences. A complete row gets the same bits by either branch."""
    last, zero, gaps = len(centers) - 1, splat(0.0), skip_missing and has_gaps(tile)
    for first in range(0, len(centers), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        c0, c1, c2, c3 = centers[first], centers[second], centers[third], centers[fourth]
        sum0 = sum1 = sum2 = sum3 = zero
        for j in range(len(tile)):
            x = load(tile, j)
            gap0, gap1 = subtract(x, splat(c0[j])), subtract(x, splat(c1[j]))
            gap2, gap3 = subtract(x, splat(c2[j])), subtract(x, splat(c3[j]))
            if gaps:
                size = multiply_add(x, x, zero)
                gap0, gap1 = where_less(zero, size, gap0, zero), where_less(zero, size, gap1, zero)
                gap2, gap3 = where_less(zero, size, gap2, zero), where_less(zero, size, gap3, zero)
            sum0, sum1 = multiply_add(gap0, gap0, sum0), multiply_add(gap1, gap1, sum1)
            sum2, sum3 = multiply_add(gap2, gap2, sum2), multiply_add(gap3, gap3, sum3)
        store(squares, first, sum0)
        store(squares, second, sum1)
        store(squares, third, sum2)
        store(squares, fourth, sum3)


@kernel
def _tile_scores(tile: Array, factors: Array, scores: Array) -> None:
    """scores[centre, lane] = |c|² − 2x·c, six centres at a time: half the arithmetic of differences."""
    n_dims = len(tile)
    for panel in range(len(factors)):
        f = factors[panel]
        sum0, sum1, sum2 = splat(f[n_dims, 0]), splat(f[n_dims, 1]), splat(f[n_dims, 2])
        sum3, sum4, sum5 = splat(f[n_dims, 3]), splat(f[n_dims, 4]), splat(f[n_dims, 5])
        flat = f.reshape(-1)
        for j in range(n_dims):
            x, at = load(tile, j), np.uint64(6 * j)
            sum0 = multiply_add(x, splat(flat[at]), sum0)
            sum1 = multiply_add(x, splat(flat[at + np.uint64(1)]), sum1)
            sum2 = multiply_add(x, splat(flat[at + np.uint64(2)]), sum2)
            sum3 = multiply_add(x, splat(flat[at + np.uint64(3)]), sum3)
            sum4 = multiply_add(x, splat(flat[at + np.uint64(4)]), sum4)
            sum5 = multiply_add(x, splat(flat[at + np.uint64(5)]), sum5)
        store(scores, 6 * panel, sum0)
        store(scores, 6 * panel + 1, sum1)
        store(scores, 6 * panel + 2, sum2)
        store(scores, 6 * panel + 3, sum3)
        store(scores, 6 * panel + 4, sum4)
        store(scores, 6 * panel + 5, sum5)


@kernel
def score_factors(centers: Array) -> Array:
    """Per six centres, −2c for each coordinate and then |c|². Padding is infinitely far away."""
    n_centers, n_dims = centers.shape
    factors = np.zeros(((n_centers + 5) // 6, n_dims + 1, 6), np.float32)
    factors[-1, n_dims] = np.inf
    for c in range(n_centers):
        squared = 0.0
        for j in range(n_dims):
            factors[c // 6, j, c % 6] = -2 * centers[c, j]
            squared += np.float64(centers[c, j]) ** 2
        factors[c // 6, n_dims, c % 6] = squared
    return factors


@kernel
def _rank(scores: Array, n_centers: int, result: Array) -> None:
    """Per lane: the first centre with the least score, that score, and the runner-up's."""
    label, best, second, number = splat(0.0), splat(np.inf), splat(np.inf), splat(0.0)
    for c in range(n_centers):
        score = load(scores, c)
        loser = where_less(best, score, score, best)
        second = where_less(loser, second, loser, second)
        label = where_less(score, best, number, label)
        best = where_less(score, best, score, best)
        number = subtract(number, splat(-1.0))
    store(result, 0, label)
    store(result, 1, best)
    store(result, 2, second)


@kernel
def _is_decisive(tile: Array, result: Array) -> bool:
    """Whether every lane's lead exceeds all that rounding could change, in the scores or in differences."""
    length = splat(0.0)
    for j in range(len(tile)):
        length = multiply_add(load(tile, j), load(tile, j), length)
    size = multiply_add(length, splat(5.0), load(result, 1))  # 4|x|² + the squared distance.
    error = multiply_add(size, splat(3e-7 * (len(tile) + 2)), splat(1e-35))
    return all_less(error, subtract(load(result, 2), load(result, 1)))  # type: ignore[no-any-return]


@kernel
def nearest_centers(
    tiles: Tiles, centers: Array, factors: Array, penalties: Array, skip_missing: bool, labels: Groups
) -> None:
    """The first centre with the least squared distance, plus its penalty unless `penalties` is empty.

    Scores cannot tell apart close centres that lie far from the origin, so differences settle every close call.
    """
    scores, result = np.empty((6 * len(factors), LANES), np.float32), np.empty((3, LANES), np.float32)
    by_scores = len(penalties) == 0 and centers.size >= 128
    n_undecided = 0  # In a row. While close calls are the rule, scores are a waste.
    for t in range(len(tiles)):
        tile, decided = tiles[t], False
        if by_scores and (n_undecided < 4 or t % 16 == 0) and not (skip_missing and has_gaps(tile)):
            _tile_scores(tile, factors, scores)
            _rank(scores, len(centers), result)
            decided = _is_decisive(tile, result)
            n_undecided = 0 if decided else n_undecided + 1
        if not decided:
            tile_distances(tile, centers, skip_missing, scores)
            for c in range(len(penalties)):
                store(scores, c, subtract(load(scores, c), splat(-penalties[c])))
            _rank(scores, len(centers), result)
        tile_labels = labels[t * LANES :]
        for r in range(min(LANES, len(tile_labels))):
            tile_labels[r] = np.int32(result[0, r])


@kernel
def own_and_rival(tiles: Tiles, centers: Array, skip_missing: bool, labels: Groups, out: Array) -> None:
    """Per row, the distances to its own centre and to the nearest other; NaN for noise, and infinite for no other."""
    squares, result = np.empty((len(centers), LANES), np.float32), np.empty((3, LANES), np.float32)
    for t in range(len(tiles)):
        tile_distances(tiles[t], centers, skip_missing, squares)
        _rank(squares, len(centers), result)
        for row in range(t * LANES, min((t + 1) * LANES, len(labels))):
            r, label = row - t * LANES, labels[row]
            out[row, 0] = np.sqrt(squares[label, r]) if label >= 0 else np.nan
            out[row, 1] = np.sqrt(result[2 if result[0, r] == label else 1, r])


@kernel
def cost_of(values: Array, centers: Array, labels: Groups) -> float:
    """The sum of squared distances from rows to their centres, over the values that are known."""
    totals = np.zeros(values.shape[1])
    for r in range(len(values)):
        row, center = values[r], centers[max(labels[r], 0)]
        for j in range(len(row)):
            squared = (row[j] - center[j]) ** 2
            totals[j] += squared if squared == squared else 0.0
    return float(totals.sum())
