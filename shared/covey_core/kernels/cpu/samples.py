"""Uniform samples that can be merged: each row draws a ticket, and each group keeps its highest tickets."""

import numpy as np

from covey_core.base.arrays import Groups, Integers, Tiles

from .jit import kernel
from .plsh import mix
from .simd import LANES


@kernel
def keep_samples(tiles: Tiles, groups: Groups, first_row: int, seed: int, kept: Integers) -> None:
    """`kept` is (groups, samples, 1 + dimensions): a ticket, 0 if empty, then the float32 bits of a point."""
    bits = tiles.view(np.int32)
    for row in range(len(groups)):
        if groups[row] < 0:
            continue
        point = bits[row // LANES, :, row % LANES]
        # The position tells equal rows apart; the values tell apart equal positions at different sites.
        key = mix(np.uint64(seed), np.uint64(first_row + row))
        for j in range(len(point)):
            key = mix(key, np.uint64(point[j]))
        ticket = np.int64(mix(key, np.uint64(1)) >> np.uint64(2)) + 1
        samples = kept[groups[row]]
        lowest = 0
        for s in range(1, len(samples)):
            if samples[s, 0] < samples[lowest, 0]:
                lowest = s
        if ticket > samples[lowest, 0]:
            samples[lowest, 0] = ticket
            for j in range(len(point)):
                samples[lowest, j + 1] = point[j]
