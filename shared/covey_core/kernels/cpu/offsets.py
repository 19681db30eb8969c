"""Sums over each point's offset from its group's anchor."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .simd import LANES, load, multiply_add, splat, store, subtract, where_less

UNIT = 1 << 20  # The integer length that stands for a clipping radius.
_SURELY_SHORT = 0.99 * UNIT**2  # Rounding cannot take a squared length from below this to above UNIT².


@kernel
def _tile_offsets(tile: Array, groups: Groups, anchors: Array, skip_missing: bool, offsets: Array, out: Array) -> None:
    """Fill `offsets` with each lane's offset, and `out` with its squared length."""
    if len(anchors) > 1:
        for r in range(len(groups)):
            anchor = anchors[min(max(groups[r], 0), len(anchors) - 1)]
            for j in range(len(tile)):
                offsets[j, r] = anchor[j]
    total = zero = splat(0.0)
    for j in range(len(tile)):
        x = load(tile, j)
        offset = subtract(x, load(offsets, j) if len(anchors) > 1 else splat(anchors[0, j]))
        if skip_missing:
            offset = where_less(zero, multiply_add(x, x, zero), offset, zero)
        store(offsets, j, offset)
        total = multiply_add(offset, offset, total)
    store(out, 0, total)


@kernel
def _shorten(steps: Array, lane: int) -> None:
    """Enforce the length in integers."""
    squared = np.int64(0)
    for j in range(len(steps)):
        squared += np.int64(steps[j, lane]) ** 2
    if squared > UNIT * UNIT:
        length = np.int64(np.sqrt(np.float64(squared))) + 1
        for j in range(len(steps)):
            step = np.int64(steps[j, lane])
            steps[j, lane] = np.sign(step) * (abs(step) * UNIT // length)


@kernel
def add_offsets(
    tiles: Tiles, groups: Groups, anchors: Array, skip_missing: bool, radii: Floats, count_unit: int, sums: Integers
) -> None:
    """Add (count_unit, offset clipped to the group's radius, in integers no longer than UNIT) per row."""
    n_dims = tiles.shape[1]
    steps, lanes = np.zeros((n_dims, LANES), np.float32), np.zeros((1, LANES), np.float32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _tile_offsets(tiles[t], tile_groups, anchors, skip_missing, steps, lanes)
        for r in range(len(tile_groups)):
            radius = radii[min(max(tile_groups[r], 0), len(radii) - 1)]
            lanes[0, r] = UNIT / max(radius, np.sqrt(lanes[0, r]))
        factor, squared, top, bottom = load(lanes, 0), splat(0.0), splat(UNIT), splat(-UNIT)
        for j in range(n_dims):
            step = multiply_add(load(steps, j), factor, splat(0.0))
            step = where_less(step, top, step, top)
            step = where_less(bottom, step, step, bottom)
            store(steps, j, step)
            squared = multiply_add(step, step, squared)
        store(lanes, 0, squared)
        for r in range(len(tile_groups)):
            if tile_groups[r] < 0:
                continue
            if not lanes[0, r] < _SURELY_SHORT:
                _shorten(steps, r)
            total = sums[tile_groups[r]]
            total[0] += count_unit
            for j in range(n_dims):
                total[np.uint64(j + 1)] += np.int64(steps[j, r])


@kernel
def add_distances(
    tiles: Tiles, groups: Groups, anchors: Array, skip_missing: bool, first_bin: int, counts: Integers
) -> None:
    """Count squared distances in two bins per octave; a single row of `counts` pools all groups."""
    offsets = np.zeros((tiles.shape[1], LANES), np.float32)
    squares = np.empty((1, LANES), np.float32)
    bits = squares.view(np.int32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _tile_offsets(tiles[t], tile_groups, anchors, skip_missing, offsets, squares)
        for r in range(len(tile_groups)):
            if tile_groups[r] >= 0:
                half_octave = (bits[0, r] >> 22) - 2 * 127  # The exponent and the first mantissa bit.
                index = min(max(half_octave - first_bin, 0), counts.shape[1] - 1)
                counts[min(tile_groups[r], len(counts) - 1), index] += 1
