"""Follow a tree of cuts to a leaf, then find the nearest of that leaf's cells."""

import numpy as np

from .arrays import Array, Floats, Groups, Integers, Tiles
from .jit import kernel
from .nearest import tile_distances
from .simd import LANES, load, multiply_add, splat, store, subtract, where_less
from .tiles import NUMERIC


@kernel
def follow_cuts(
    values: Array, columns: Integers, levels: Integers, thresholds: Floats, branches: Integers, leaves: Groups
) -> None:
    """A cut's three branches are for failing it, passing it and a missing value. Numbers past the cuts are leaves."""
    for r in range(len(values)):
        node = 0
        while node < len(columns):
            value = values[r, columns[node]]
            passes = value >= thresholds[node] if levels[node] == NUMERIC else value == levels[node]
            node = branches[3 * node + (np.int64(passes) if value == value else 2)]
        leaves[r] = node - len(columns)


@kernel
def nearest_in_leaf(tiles: Tiles, centers: Array, skip_missing: bool, leaf_of_cell: Integers, groups: Groups) -> None:
    """Replace each row's leaf by the nearest centre of that leaf; -1 if it has none. Ties go to the first."""
    lanes, squares = np.zeros((1, LANES), np.float32), np.empty((len(centers), LANES), np.float32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        tile_distances(tiles[t], centers, skip_missing, squares)
        for r in range(len(tile_groups)):
            lanes[0, r] = tile_groups[r]
        best, cell = splat(np.inf), splat(-1.0)
        for c in range(len(centers)):
            apart = subtract(load(lanes, 0), splat(leaf_of_cell[c]))
            squared = where_less(multiply_add(apart, apart, splat(0.0)), splat(0.5), load(squares, c), splat(np.inf))
            cell = where_less(squared, best, splat(c), cell)
            best = where_less(squared, best, squared, best)
        store(lanes, 0, cell)
        for r in range(len(tile_groups)):
            tile_groups[r] = np.int32(lanes[0, r])
