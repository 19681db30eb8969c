"""The nearest centre of every point."""

import numpy as np

from .arrays import Array, Groups, Tiles
from .jit import kernel
from .simd import LANES, load, multiply_add, splat, store, subtract, where_less


@kernel
def nearest_centers(tiles: Tiles, centers: Array, penalties: Array, labels: Groups, squared_distances: Array) -> None:
    """The centre with the least squared distance plus penalty. Ties go to the first.

    Distances come from differences, not from |x|² − 2x·c + |c|², which in float32 cannot tell apart
    close centres that lie far from the origin.
    """
    last = len(centers) - 1
    result = np.empty((2, LANES), np.float32)
    for t in range(len(tiles)):
        tile = tiles[t]
        best, best_label = splat(np.inf), splat(0.0)
        for first in range(0, len(centers), 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            c0, c1, c2, c3 = centers[first], centers[second], centers[third], centers[fourth]
            sum0, sum1 = splat(penalties[first]), splat(penalties[second])
            sum2, sum3 = splat(penalties[third]), splat(penalties[fourth])
            for j in range(len(tile)):
                coordinate = load(tile, j)
                gap = subtract(coordinate, splat(c0[j]))
                sum0 = multiply_add(gap, gap, sum0)
                gap = subtract(coordinate, splat(c1[j]))
                sum1 = multiply_add(gap, gap, sum1)
                gap = subtract(coordinate, splat(c2[j]))
                sum2 = multiply_add(gap, gap, sum2)
                gap = subtract(coordinate, splat(c3[j]))
                sum3 = multiply_add(gap, gap, sum3)
            best_label = where_less(sum0, best, splat(first), best_label)
            best = where_less(sum0, best, sum0, best)
            best_label = where_less(sum1, best, splat(first + 1), best_label)
            best = where_less(sum1, best, sum1, best)
            best_label = where_less(sum2, best, splat(first + 2), best_label)
            best = where_less(sum2, best, sum2, best)
            best_label = where_less(sum3, best, splat(first + 3), best_label)
            best = where_less(sum3, best, sum3, best)
        store(result, 0, best_label)
        store(result, 1, best)
        tile_labels, tile_distances = labels[t * LANES :], squared_distances[t * LANES :]
        for r in range(min(LANES, len(tile_labels))):
            tile_labels[r] = np.int32(result[0, r])
            tile_distances[r] = result[1, r]
