"""Uniform samples that can be merged: each row draws a ticket, and each group keeps its highest tickets."""

import numpy as np

from covey_core.base.arrays import Array, Groups, Integers, Tiles

from .jit import kernel
from .plsh import mix
from .simd import LANES


@kernel
def _ticket(point: Array, row: int, seed: int) -> np.int64:
    """A pseudo-random number from 1 to 2^62 for a row, whose point is given as the bits of its float32s."""
    # The position tells equal rows apart; the values tell apart equal positions at different sites.
    key = mix(np.uint64(seed), np.uint64(row))
    for j in range(len(point)):
        key = mix(key, np.uint64(point[j]))
    key = mix(key, np.uint64(1))
    return np.int64(key >> np.uint64(2)) + 1


@kernel
def keep_samples(tiles: Tiles, groups: Groups, first_row: int, seed: int, kept: Integers) -> None:
    """Keep the points with the highest tickets of each group. `first_row` is the first point's position in its table.

    Updates `kept`, (groups, samples, 1 + dims): a ticket, 0 if empty, then the float32 bits of a point.
    """
    bits = tiles.view(np.int32)
    for row in range(len(groups)):
        if groups[row] < 0:
            continue
        point = bits[row // LANES, :, row % LANES]
        ticket = _ticket(point, first_row + row, seed)
        samples = kept[groups[row]]
        lowest = 0
        for s in range(1, len(samples)):
            if samples[s, 0] < samples[lowest, 0]:
                lowest = s
        if ticket > samples[lowest, 0]:
            samples[lowest, 0] = ticket
            for j in range(len(point)):
                samples[lowest, j + 1] = point[j]
