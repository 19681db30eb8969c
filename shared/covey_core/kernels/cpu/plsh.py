"""Product LSH by ball carving, followed by the second hash into slots."""

import numpy as np

from covey_core.base.arrays import Array, Groups, Tiles

from .jit import kernel
from .simd import LANES, all_less, load, multiply_add, nearest_integer, splat, store, subtract, where_less
from .tiles import project_tile

# Lengths are in grid steps of 4w, so a ball of radius w has radius 1/4.
SQUARED_RADIUS = 1 / 16
CELL_LIMIT = 2.0**30
MIX_FACTOR = 0x9E3779B97F4A7C15


@kernel
def _carve(projected: Array, shifts: Array, ball: Array) -> None:
    """ball[0] = the first shifted grid with a ball around the point; ball[1:] = that ball's grid point."""
    n_grids, n_dims = shifts.shape
    none = splat(n_grids)
    found = none
    for g in range(n_grids):
        squared = splat(0.0)
        for i in range(n_dims):
            position = subtract(load(projected, i), splat(shifts[g, i]))
            gap = subtract(position, nearest_integer(position))
            squared = multiply_add(gap, gap, squared)
        candidate = where_less(squared, splat(SQUARED_RADIUS), splat(g), none)
        found = where_less(candidate, found, candidate, found)
        if all_less(found, none):
            break
    store(ball, 0, found)
    for i in range(n_dims):
        for r in range(LANES):
            ball[i + 1, r] = projected[i, r] - shifts[np.uint32(min(ball[0, r], n_grids - 1)), i]
        store(ball, i + 1, nearest_integer(load(ball, i + 1)))


@kernel
def mix(key: np.uint64, part: np.uint64) -> np.uint64:
    key = (key ^ part) * np.uint64(MIX_FACTOR)
    return key ^ (key >> np.uint64(29))


@kernel
def hash_points(tiles: Tiles, matrix: Array, shifts: Array, seed: int, n_slots: int, slots: Groups) -> None:
    """`shifts` is (ℓ hashes, grids, t), and `matrix` has their ℓ × t directions, divided by 4w."""
    n_hashes, _, n_dims = shifts.shape
    projected = np.empty((len(matrix), LANES), np.float32)
    ball = np.empty((n_dims + 1, LANES), np.float32)
    keys = np.empty(LANES, np.uint64)
    for t in range(len(tiles)):
        project_tile(tiles[t], matrix, projected)
        keys[:] = seed
        for h in range(n_hashes):
            _carve(projected[h * n_dims : (h + 1) * n_dims], shifts[h], ball)
            for i in range(n_dims + 1):
                for r in range(LANES):
                    part = ball[i, r] if abs(ball[i, r]) < CELL_LIMIT else CELL_LIMIT
                    keys[r] = mix(keys[r], np.uint64(part + CELL_LIMIT))
        tile_slots = slots[t * LANES : (t + 1) * LANES]
        for r in range(len(tile_slots)):
            tile_slots[r] = (mix(keys[r], np.uint64(1)) >> np.uint64(32)) * np.uint64(n_slots) >> np.uint64(32)
