"""Product LSH by ball carving, followed by the second hash into slots."""

import numpy as np

from covey_core.base.arrays import Array, Groups, Tiles

from .jit import kernel
from .simd import LANES, all_less, load, minimum, multiply_add, nearest_integer, splat, store, subtract, where_less
from .tiles import project_tile

# Lengths are in grid steps of 4w, so a ball of radius w has radius 1/4.
SQUARED_RADIUS = 1 / 16
# A grid point's coordinate is hashed as itself + this, which is never negative. All farther ones hash alike.
GRID_LIMIT = 2.0**30
MIX_FACTOR = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, which spreads neighbouring keys far apart.
MIX_SHIFT = 29  # A product's high bits are its best mixed, so about half of them are folded into the low ones.


@kernel
def _carve(projected: Array, shifts: Array, ball: Array) -> None:
    """Find the ball of each lane's point: the one around it in the first shifted grid that has any.

    `projected` is (t, LANES), and `shifts` is (grids, t). Writes `ball`, (1 + t, LANES): the grid's number, then the
    ball's grid point. A point in no ball gets the number after the last, and its nearest point of the last grid.
    """
    n_grids, n_dims = shifts.shape
    no_grid = splat(n_grids)
    found = no_grid
    for g in range(n_grids):
        squared = splat(0.0)
        for i in range(n_dims):
            position = subtract(load(projected, i), splat(shifts[g, i]))
            gap = subtract(position, nearest_integer(position))
            squared = multiply_add(gap, gap, squared)
        candidate = where_less(squared, splat(SQUARED_RADIUS), splat(g), no_grid)
        found = minimum(candidate, found)
        if all_less(found, no_grid):
            break
    store(ball, 0, found)
    for i in range(n_dims):
        for r in range(LANES):
            grid = np.uint32(min(ball[0, r], n_grids - 1))
            ball[i + 1, r] = projected[i, r] - shifts[grid, i]
        store(ball, i + 1, nearest_integer(load(ball, i + 1)))


@kernel
def mix(key: np.uint64, part: np.uint64) -> np.uint64:
    """Hash one more `part` into a 64-bit key. It is fast, and not cryptographic."""
    key = (key ^ part) * np.uint64(MIX_FACTOR)
    return key ^ (key >> np.uint64(MIX_SHIFT))


@kernel
def _slot_of(key: np.uint64, n_slots: int) -> np.uint64:
    """The slot of a key: its top 32 bits, as a fraction, times `n_slots`. That needs no division."""
    top_bits = mix(key, np.uint64(1)) >> np.uint64(32)
    return (top_bits * np.uint64(n_slots)) >> np.uint64(32)


@kernel
def hash_points(tiles: Tiles, matrix: Array, shifts: Array, seed: int, n_slots: int, slots: Groups) -> None:
    """Hash each point to a slot, which it shares with all points that lie in the same ball in each of ℓ hashes.

    `shifts` is (ℓ, grids, t), and `matrix` is (ℓ × t, dims): the hashes' directions, divided by 4w.
    Writes `slots`, (rows,).
    """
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
                    part = ball[i, r] if abs(ball[i, r]) < GRID_LIMIT else GRID_LIMIT
                    keys[r] = mix(keys[r], np.uint64(part + GRID_LIMIT))
        tile_slots = slots[t * LANES : (t + 1) * LANES]
        for r in range(len(tile_slots)):
            tile_slots[r] = _slot_of(keys[r], n_slots)
