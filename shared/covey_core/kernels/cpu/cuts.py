"""Follow a tree of cuts to a leaf, then find the nearest of that leaf's cells."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import tile_distances
from .simd import LANES, load, multiply_add, splat, store, subtract, where_less

ANY_LEAF = -1  # For a row that lacks the value that a cut asks for.


@kernel
def follow_cuts(
    values: Array, columns: Integers, levels: Integers, thresholds: Floats, branches: Integers, leaves: Groups
) -> None:
    """A cut's two branches are for failing it and passing it. Numbers past the cuts are leaves."""
    for r in range(len(values)):
        node, value = 0, 0.0
        while node < len(columns) and value == value:
            value = values[r, columns[node]]
            passes = value >= thresholds[node] if levels[node] == NUMERIC else value == levels[node]
            node = branches[2 * node + np.int64(passes)]
        leaves[r] = node - len(columns) if value == value else ANY_LEAF


@kernel
def nearest_in_leaf(
    tiles: Tiles, centers: Array, skip_missing: bool, leaf_of_cell: Integers, sole_cell: Integers, groups: Groups
) -> None:
    """Replace each row's leaf by the nearest cell of that leaf. Ties go to the first.

    `sole_cell` has, per leaf, a cell that can stand for all its cells, or -1; its last entry is for ANY_LEAF.
    """
    lanes, squares = np.zeros((2, LANES), np.float32), np.empty((len(centers), LANES), np.float32)
    for t in range(len(tiles)):
        tile_groups, settled = groups[t * LANES : (t + 1) * LANES], True
        for r in range(len(tile_groups)):
            lanes[0, r], lanes[1, r] = tile_groups[r], np.inf if tile_groups[r] == ANY_LEAF else 0.5
            settled &= sole_cell[tile_groups[r]] >= 0
        if not settled:
            tile_distances(tiles[t], centers, skip_missing, squares)
            best, cell = splat(np.inf), splat(0.0)
            for c in range(len(centers)):
                apart = subtract(load(lanes, 0), splat(leaf_of_cell[c]))
                squared = where_less(
                    multiply_add(apart, apart, splat(0.0)), load(lanes, 1), load(squares, c), splat(np.inf)
                )
                cell = where_less(squared, best, splat(c), cell)
                best = where_less(squared, best, squared, best)
            store(lanes, 0, cell)
        for r in range(len(tile_groups)):
            sole = sole_cell[tile_groups[r]]
            tile_groups[r] = sole if sole >= 0 else np.int32(lanes[0, r])
