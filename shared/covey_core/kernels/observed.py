"""Distances over the coordinates that a row has. `tiles.encode` writes exactly 0 for a missing value.

Rows that lack a value would otherwise gather at the fill value, and look like a cluster.
"""

from .arrays import Array, Groups, Tiles
from .jit import kernel
from .simd import LANES, load, multiply_add, splat, store, where_less


@kernel
def observed_distances(tile: Array, centers: Array, squares: Array) -> None:
    """squares[centre, lane], leaving out the coordinates that are 0."""
    last, zero = len(centers) - 1, splat(0.0)
    for first in range(0, len(centers), 3):
        second, third = min(first + 1, last), min(first + 2, last)
        sum0 = sum1 = sum2 = zero
        for j in range(len(tile)):
            coordinate = load(tile, j)
            sign = where_less(zero, multiply_add(coordinate, coordinate, zero), splat(-1.0), zero)
            gap = multiply_add(sign, splat(centers[first, j]), coordinate)
            sum0 = multiply_add(gap, gap, sum0)
            gap = multiply_add(sign, splat(centers[second, j]), coordinate)
            sum1 = multiply_add(gap, gap, sum1)
            gap = multiply_add(sign, splat(centers[third, j]), coordinate)
            sum2 = multiply_add(gap, gap, sum2)
        store(squares, first, sum0)
        store(squares, second, sum1)
        store(squares, third, sum2)


@kernel
def fill_from_anchors(tiles: Tiles, groups: Groups, anchors: Array) -> None:
    """Give each coordinate that is 0 the value of the row's anchor."""
    for t in range(len(tiles)):
        tile, tile_groups = tiles[t], groups[t * LANES : (t + 1) * LANES]
        for j in range(len(tile)):
            for r in range(len(tile_groups)):
                if tile[j, r] == 0:
                    tile[j, r] = anchors[min(max(tile_groups[r], 0), len(anchors) - 1), j]
