"""Sums over each point's offset from its group's anchor."""

import numpy as np

from .arrays import Array, Floats, Groups, Integers, Tiles
from .jit import kernel
from .simd import LANES, load, multiply_add, splat, store

UNIT = 1 << 20  # The integer length that stands for a clipping radius.


@kernel
def _tile_offsets(tile: Array, groups: Groups, anchors: Array, offsets: Array, squares: Array) -> None:
    """Fill `offsets` with each lane's offset and `squares` with its squared length."""
    for r in range(len(groups)):
        anchor = anchors[min(max(groups[r], 0), len(anchors) - 1)]
        for j in range(len(tile)):
            offsets[j, r] = tile[j, r] - anchor[j]
    total = splat(0.0)
    for j in range(len(tile)):
        offset = load(offsets, j)
        total = multiply_add(offset, offset, total)
    store(squares, 0, total)


@kernel
def add_offsets(tiles: Tiles, groups: Groups, anchors: Array, radii: Floats, count_unit: int, sums: Integers) -> None:
    """Add (count_unit, offset clipped to the group's radius, in integers no longer than UNIT) per row."""
    n_dims = tiles.shape[1]
    offsets = np.zeros((n_dims, LANES), np.float32)
    squares = np.empty((1, LANES), np.float32)
    steps = np.empty((n_dims, LANES), np.int32)
    factors = np.zeros(LANES)
    lengths = np.empty(LANES, np.int64)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _tile_offsets(tiles[t], tile_groups, anchors, offsets, squares)
        for r in range(len(tile_groups)):
            radius = radii[min(max(tile_groups[r], 0), len(radii) - 1)]
            factors[r] = UNIT / max(radius, np.sqrt(np.float64(squares[0, r])))
        lengths[:] = 0
        for j in range(n_dims):
            for r in range(LANES):
                step = np.int32(min(max(offsets[j, r] * factors[r], -UNIT), UNIT))
                steps[j, r] = step
                lengths[r] += np.int64(step) * np.int64(step)
        for r in range(len(tile_groups)):
            if tile_groups[r] < 0:
                continue
            if lengths[r] > UNIT * UNIT:  # Rounding made it too long, so shorten it in integers.
                length = np.int64(np.sqrt(np.float64(lengths[r]))) + 1
                for j in range(n_dims):
                    steps[j, r] = np.sign(steps[j, r]) * (abs(np.int64(steps[j, r])) * UNIT // length)
            total = sums[tile_groups[r]]
            total[0] += count_unit
            for j in range(n_dims):
                total[j + 1] += steps[j, r]


@kernel
def add_distances(tiles: Tiles, groups: Groups, anchors: Array, first_bin: int, counts: Integers) -> None:
    """Count squared distances in two bins per octave; a single row of `counts` pools all groups."""
    offsets = np.zeros((tiles.shape[1], LANES), np.float32)
    squares = np.empty((1, LANES), np.float32)
    bits = squares.view(np.int32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _tile_offsets(tiles[t], tile_groups, anchors, offsets, squares)
        for r in range(len(tile_groups)):
            if tile_groups[r] >= 0:
                half_octave = (bits[0, r] >> 22) - 2 * 127  # The exponent and the first mantissa bit.
                index = min(max(half_octave - first_bin, 0), counts.shape[1] - 1)
                counts[min(tile_groups[r], len(counts) - 1), index] += 1
