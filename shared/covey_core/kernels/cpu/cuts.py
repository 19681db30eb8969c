"""Follow a tree of cuts to a leaf, then find the nearest of that leaf's cells."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import tile_distances
from .simd import LANES, load, minimum, multiply, splat, store, subtract, where_less

ANY_LEAF = -1  # For a row that lacks the value that a cut asks for.

# Vectors have no test for equality. Leaves are whole numbers, so two are the same if their squared gap is below this.
_SAME_LEAF = 0.5

# The rows of what is known per lane: its leaf, the squared gap to a cell's leaf that it allows, and its nearest cell.
_LEAF, _TOLERANCE, _CELL = range(3)


@kernel
def follow_cuts(
    values: Array, columns: Integers, levels: Integers, thresholds: Floats, branches: Integers, leaves: Groups
) -> None:
    """Find each row's leaf in a tree of cuts, whose root is cut 0. `columns`, `levels` and `thresholds` are (cuts,).

    A row passes a cut if its value in the column is that level, or at least the threshold if the level is NUMERIC.
    `branches` has two entries per cut: the next node on failing it, and on passing it. Nodes past the cuts are leaves.
    Writes `leaves`, (rows,), counted from 0, or ANY_LEAF.
    """
    n_cuts = len(columns)
    for r in range(len(values)):
        node = 0
        value = 0.0
        while node < n_cuts and not np.isnan(value):
            value = values[r, columns[node]]
            passes = value >= thresholds[node] if levels[node] == NUMERIC else value == levels[node]
            node = branches[2 * node + np.int64(passes)]  # An index, since a jump here would often be mispredicted.
        leaves[r] = ANY_LEAF if np.isnan(value) else node - n_cuts


@kernel
def nearest_in_leaf(
    tiles: Tiles, centers: Array, skip_missing: bool, leaf_of_cell: Integers, sole_cell: Integers, groups: Groups
) -> None:
    """Replace each row's leaf by the nearest cell of that leaf. Ties go to the first. Updates `groups`, (rows,).

    `centers` is (cells, dims), and `leaf_of_cell` is (cells,). `sole_cell` is (leaves + 1,): a cell that can stand
    for all the leaf's cells, or -1. Its last entry is for ANY_LEAF.
    """
    lanes = np.zeros((3, LANES), np.float32)
    squares = np.empty((len(centers), LANES), np.float32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        all_sole = True
        for r in range(len(tile_groups)):
            leaf = tile_groups[r]
            lanes[_LEAF, r] = leaf
            lanes[_TOLERANCE, r] = np.inf if leaf == ANY_LEAF else _SAME_LEAF
            all_sole &= sole_cell[leaf] >= 0
        if not all_sole:
            tile_distances(tiles[t], centers, skip_missing, squares)
            infinity = splat(np.inf)
            best = infinity
            cell = splat(0.0)
            for c in range(len(centers)):
                leaf_gap = subtract(load(lanes, _LEAF), splat(leaf_of_cell[c]))
                squared = where_less(multiply(leaf_gap, leaf_gap), load(lanes, _TOLERANCE), load(squares, c), infinity)
                cell = where_less(squared, best, splat(c), cell)
                best = minimum(squared, best)
            store(lanes, _CELL, cell)
        for r in range(len(tile_groups)):
            sole = sole_cell[tile_groups[r]]
            tile_groups[r] = sole if sole >= 0 else np.int32(lanes[_CELL, r])
