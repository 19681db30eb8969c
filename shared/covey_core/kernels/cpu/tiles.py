"""Turn table rows into float32 points, laid out so that one vector holds one coordinate of LANES rows."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Array, Floats, Integers, Tiles

from .jit import kernel
from .simd import LANES, load, multiply_add, splat, store

# Squared distances between coordinates this large still fit a float32.
COORDINATE_LIMIT = 1e15
SMALLEST = 1e-18  # Stands for 0, which means missing. Its square still fits a float32.


def empty_tiles(n_rows: int, n_dims: int) -> Tiles:
    """Room for `n_rows` points, aligned so that no vector straddles a cache line."""
    size = -(-n_rows // LANES) * n_dims * LANES
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(-1, n_dims, LANES)


def as_tiles(points: Array) -> Tiles:
    tiles = empty_tiles(*points.shape)
    padded = np.zeros((len(tiles) * LANES, points.shape[1]), np.float32)
    padded[: len(points)] = points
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
    """Coordinate j is (value − fill[j]) × scale[j], and 0 where the value is missing.

    The value is column columns[j] clipped to [low[j], high[j]], or whether that column holds levels[j].
    """
    lane = np.empty(LANES)
    for t in range(len(tiles)):
        rows = values[t * LANES : (t + 1) * LANES]
        lane[:] = np.nan
        for j in range(len(columns)):
            column, level = np.uint64(columns[j]), levels[j]
            lowest, highest, origin, factor = low[j], high[j], fill[j], scale[j]
            for r in range(len(rows)):
                lane[r] = rows[r, column]
            out = tiles[t, j]
            for r in range(LANES):
                cell = lane[r]
                value = min(max(cell, lowest), highest) if level == NUMERIC else 1.0 * (cell == level)
                coordinate = min(max((value - origin) * factor, -COORDINATE_LIMIT), COORDINATE_LIMIT)
                coordinate = SMALLEST if abs(coordinate) < SMALLEST else coordinate
                out[r] = coordinate if cell == cell else 0.0


@kernel
def project_tile(tile: Array, matrix: Array, out: Array) -> None:
    """out = matrix @ tile."""
    last = len(matrix) - 1
    for i in range(0, len(matrix), 3):
        i1, i2 = min(i + 1, last), min(i + 2, last)
        sum0 = sum1 = sum2 = splat(0.0)
        for j in range(len(tile)):
            coordinate = load(tile, j)
            sum0 = multiply_add(coordinate, splat(matrix[i, j]), sum0)
            sum1 = multiply_add(coordinate, splat(matrix[i1, j]), sum1)
            sum2 = multiply_add(coordinate, splat(matrix[i2, j]), sum2)
        store(out, i, sum0)
        store(out, i1, sum1)
        store(out, i2, sum2)


@kernel
def project(tiles: Tiles, matrix: Array, out: Tiles) -> None:
    for t in range(len(tiles)):
        project_tile(tiles[t], matrix, out[t])
