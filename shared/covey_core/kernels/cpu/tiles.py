"""Turn table rows into float32 points, laid out so that one vector holds one coordinate of LANES rows."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Array, Floats, Integers, Tiles

from .jit import kernel
from .simd import LANES, load, multiply_add, splat, store

# Squared distances between coordinates this large still fit a float32.
COORDINATE_LIMIT = 1e15
SMALLEST = 1e-18  # Stands for 0, which means missing. Its square still fits a float32.

_CACHE_LINE_BYTES = 64
_FLOAT32_BYTES = 4


def empty_tiles(n_rows: int, n_dims: int) -> Tiles:
    """Room for `n_rows` points, aligned so that no vector straddles a cache line."""
    n_tiles = (n_rows + LANES - 1) // LANES
    size = n_tiles * n_dims * LANES
    memory = np.empty(size + _CACHE_LINE_BYTES // _FLOAT32_BYTES, np.float32)
    bytes_to_next_line = -memory.ctypes.data % _CACHE_LINE_BYTES
    start = bytes_to_next_line // _FLOAT32_BYTES
    return memory[start : start + size].reshape(-1, n_dims, LANES)


def as_tiles(points: Array) -> Tiles:
    """Copy `points`, (rows, dims), into tiles. Lanes with no row hold 0."""
    n_rows, n_dims = points.shape
    tiles = empty_tiles(n_rows, n_dims)
    padded = np.zeros((len(tiles) * LANES, n_dims), np.float32)
    padded[:n_rows] = points
    tiles[:] = padded.reshape(len(tiles), LANES, -1).transpose(0, 2, 1)
    return tiles


@kernel
def encode(
    values: Array,
    columns: Integers,
    levels: Integers,
    low: Floats,
    high: Floats,
    fill: Floats,
    scale: Floats,
    tiles: Tiles,
) -> None:
    """Turn rows of values into points. The six arrays of settings are (dims,).

    Coordinate j is (x − fill[j]) × scale[j]. If levels[j] is NUMERIC, x is the value in column columns[j], clipped
    to [low[j], high[j]]. Otherwise x is 1 if the value is that level, and 0 if not.
    Writes `tiles`, with 0 for a missing value and in the lanes that have no row.
    """
    lane_values = np.empty(LANES)  # One column of a tile's rows, side by side, so that the formula runs on vectors.
    for t in range(len(tiles)):
        rows = values[t * LANES : (t + 1) * LANES]
        lane_values[:] = np.nan
        for j in range(len(columns)):
            # Read once, outside the loops: the compiler cannot know that writing to `tiles` leaves them as they are.
            column = np.uint64(columns[j])
            level = levels[j]
            lowest = low[j]
            highest = high[j]
            origin = fill[j]
            factor = scale[j]
            for r in range(len(rows)):
                lane_values[r] = rows[r, column]
            out = tiles[t, j]
            for r in range(LANES):
                value = lane_values[r]
                x = min(max(value, lowest), highest) if level == NUMERIC else np.float64(value == level)
                coordinate = (x - origin) * factor
                coordinate = min(max(coordinate, -COORDINATE_LIMIT), COORDINATE_LIMIT)
                coordinate = SMALLEST if abs(coordinate) < SMALLEST else coordinate
                is_known = value == value  # Not NaN. `np.isnan` compiles to a slower loop here.
                out[r] = coordinate if is_known else 0.0


@kernel
def project_tile(tile: Array, matrix: Array, out: Array) -> None:
    """Project a tile on the rows of `matrix`, (directions, dims). Writes `out`, (directions, LANES)."""
    last = len(matrix) - 1
    # Three directions at a time share each load, and their sums run side by side. The last repeats to make up three.
    for first in range(0, len(matrix), 3):
        second = min(first + 1, last)
        third = min(first + 2, last)
        sum0 = sum1 = sum2 = splat(0.0)
        for j in range(len(tile)):
            coordinate = load(tile, j)
            sum0 = multiply_add(coordinate, splat(matrix[first, j]), sum0)
            sum1 = multiply_add(coordinate, splat(matrix[second, j]), sum1)
            sum2 = multiply_add(coordinate, splat(matrix[third, j]), sum2)
        store(out, first, sum0)
        store(out, second, sum1)
        store(out, third, sum2)


@kernel
def project(tiles: Tiles, matrix: Array, out: Tiles) -> None:
    """Project points on the rows of `matrix`, (directions, dims). Writes `out`, (tiles, directions, LANES)."""
    for t in range(len(tiles)):
        project_tile(tiles[t], matrix, out[t])
