"""Sums over each point's offset from its group's anchor.

`anchors` is (groups, dims). Groups past its end share the last anchor, so a single one serves all. With
`skip_missing`, a missing coordinate's offset is 0.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import zero_if_missing
from .simd import LANES, load, maximum, minimum, multiply, multiply_add, splat, store, subtract

UNIT = 1 << 20  # The integer length that stands for a clipping radius.
_SURELY_SHORT = 0.99 * UNIT**2  # Rounding cannot take a squared length from below this to above UNIT².

PRODUCT_ROOT = 1 << 9  # The same for products, which are then about as large as UNIT.
# A product of two coordinates stands twice in a matrix, so it may weigh √2 times a square. 7 / 5 is just under that.
SQUARE_WEIGHT = 5
PAIR_WEIGHT = 7

# The top bits of a positive float32 are its exponent and the first bit of its mantissa: a count of half octaves.
_BELOW_HALF_OCTAVES = 22
_HALF_OCTAVES_OF_ONE = 2 * 127


@kernel
def _tile_offsets(
    tile: Array, groups: Groups, anchors: Array, skip_missing: bool, offsets: Array, squares: Array
) -> None:
    """Find each lane's offset from its anchor. `groups` are those of the tile's rows.

    Writes `offsets`, (dims, LANES), and their squared lengths to `squares`, (1, LANES).
    """
    several_anchors = len(anchors) > 1
    if several_anchors:  # Lay out each lane's anchor like the tile, in the room that its offset then takes.
        for r in range(len(groups)):
            anchor = anchors[min(max(groups[r], 0), len(anchors) - 1)]
            for j in range(len(tile)):
                offsets[j, r] = anchor[j]
    squared = splat(0.0)
    for j in range(len(tile)):
        x = load(tile, j)
        origin = load(offsets, j) if several_anchors else splat(anchors[0, j])
        offset = subtract(x, origin)
        if skip_missing:
            offset = zero_if_missing(x, offset)
        store(offsets, j, offset)
        squared = multiply_add(offset, offset, squared)
    store(squares, 0, squared)


@kernel
def _scale_offsets(offsets: Array, factors: Array, squares: Array) -> None:
    """Multiply each lane's offset by its factor, and keep every coordinate within ±UNIT.

    Updates `offsets`, (dims, LANES), and writes their squared lengths to `squares`. That and `factors` are (1, LANES).
    """
    factor = load(factors, 0)
    squared = splat(0.0)
    for j in range(len(offsets)):
        scaled = multiply(load(offsets, j), factor)
        scaled = minimum(scaled, splat(UNIT))
        scaled = maximum(scaled, splat(-UNIT))
        store(offsets, j, scaled)
        squared = multiply_add(scaled, scaled, squared)
    store(squares, 0, squared)


@kernel
def _shorten(offsets: Array, lane: int) -> None:
    """Make sure, in exact integers, that one lane's offset is no longer than UNIT. Updates `offsets`, (dims, LANES)."""
    squared = np.int64(0)
    for j in range(len(offsets)):
        squared += np.int64(offsets[j, lane]) ** 2
    if squared > UNIT * UNIT:
        length = np.int64(np.sqrt(np.float64(squared))) + 1  # Rounded up, and each coordinate toward zero.
        for j in range(len(offsets)):
            coordinate = np.int64(offsets[j, lane])
            offsets[j, lane] = np.sign(coordinate) * (abs(coordinate) * UNIT // length)


@kernel
def _clip_tile(
    tile: Array, groups: Groups, anchors: Array, skip_missing: bool, radii: Floats, offsets: Array, scratch: Array
) -> None:
    """Write each lane's offset to `offsets`, (dims, LANES), on a scale on which its group's radius is UNIT.

    Cut to whole numbers, no offset of a row that has a group is longer than UNIT. `scratch` is (2, LANES).
    """
    squares = scratch[:1]
    factors = scratch[1:]
    _tile_offsets(tile, groups, anchors, skip_missing, offsets, squares)
    for r in range(len(groups)):
        radius = radii[min(max(groups[r], 0), len(radii) - 1)]
        factors[0, r] = UNIT / max(radius, np.sqrt(squares[0, r]))
    _scale_offsets(offsets, factors, squares)
    for r in range(len(groups)):
        surely_short = squares[0, r] < _SURELY_SHORT
        if groups[r] >= 0 and not surely_short:
            _shorten(offsets, r)


@kernel
def add_offsets(
    tiles: Tiles, groups: Groups, anchors: Array, skip_missing: bool, radii: Floats, count_unit: int, sums: Integers
) -> None:
    """Sum each group's offsets, each clipped to the group's radius, in integers in which that radius is UNIT.

    `radii` is (groups,), and groups past its end share the last.
    Adds to `sums`, (groups, 1 + dims): for each row `count_unit`, then its offset, which is no longer than UNIT.
    """
    n_dims = tiles.shape[1]
    offsets = np.zeros((n_dims, LANES), np.float32)
    scratch = np.zeros((2, LANES), np.float32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _clip_tile(tiles[t], tile_groups, anchors, skip_missing, radii, offsets, scratch)
        for r in range(len(tile_groups)):
            if tile_groups[r] < 0:
                continue
            group_sums = sums[tile_groups[r]]
            group_sums[0] += count_unit
            for j in range(n_dims):
                group_sums[np.uint64(j + 1)] += np.int64(offsets[j, r])


@kernel
def add_products(
    tiles: Tiles, groups: Groups, anchors: Array, skip_missing: bool, radii: Floats, sums: Integers
) -> None:
    """Sum the products of each two coordinates of the clipped offsets, on a scale on which a radius is PRODUCT_ROOT.

    Adds to `sums`, (groups, dims × (dims + 1) / 2), row by row of the upper triangle: SQUARE_WEIGHT times a square,
    and PAIR_WEIGHT times any other product.
    """
    n_dims = tiles.shape[1]
    offsets = np.zeros((n_dims, LANES), np.float32)
    scratch = np.zeros((2, LANES), np.float32)
    offset = np.empty(n_dims, np.int32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _clip_tile(tiles[t], tile_groups, anchors, skip_missing, radii, offsets, scratch)
        for r in range(len(tile_groups)):
            if tile_groups[r] < 0:
                continue
            for j in range(n_dims):
                coordinate = np.int64(offsets[j, r])
                offset[j] = np.sign(coordinate) * (abs(coordinate) // (UNIT // PRODUCT_ROOT))  # Toward zero.
            start = 0
            for j in range(n_dims):
                line = sums[tile_groups[r], start : start + n_dims - j]
                later = offset[j:]
                line[0] += SQUARE_WEIGHT * later[0] * later[0]
                weighted = PAIR_WEIGHT * later[0]
                for i in range(1, len(later)):
                    line[i] += weighted * later[i]
                start += len(later)


@kernel
def add_distances(
    tiles: Tiles, groups: Groups, anchors: Array, skip_missing: bool, first_bin: int, counts: Integers
) -> None:
    """Count each group's squared distances to its anchor, in two bins per octave.

    The bins start `first_bin` half octaves above a distance of 1, and the end bins take all that lies beyond.
    Adds to `counts`, (groups, bins); a single row of it pools all groups.
    """
    offsets = np.zeros((tiles.shape[1], LANES), np.float32)
    squares = np.empty((1, LANES), np.float32)
    bits = squares.view(np.int32)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        _tile_offsets(tiles[t], tile_groups, anchors, skip_missing, offsets, squares)
        for r in range(len(tile_groups)):
            if tile_groups[r] >= 0:
                half_octaves = (bits[0, r] >> _BELOW_HALF_OCTAVES) - _HALF_OCTAVES_OF_ONE
                index = min(max(half_octaves - first_bin, 0), counts.shape[1] - 1)
                group = min(tile_groups[r], len(counts) - 1)
                counts[group, index] += 1
