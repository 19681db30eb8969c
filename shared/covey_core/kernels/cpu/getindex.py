"""getindex: the bin of every value, and the bins' densities.

Bin widths are powers of two and bin edges are multiples of the width. So `floor(value / width)` has no
rounding error, and equals the paper's bisection for every value, those on an edge included.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .simd import LANES, prefetch
from .tiles import project_tile

CHUNK = 1024  # Values binned at a time: enough to vectorise, few enough to stay in the first-level cache.


@kernel
def _repeat_for_chunk(scale: Array, first: Array, n_bins: int) -> tuple[Array, Array, Array]:
    """Repeat the columns' settings so that a run of whole rows can be binned as one flat array."""
    n_columns = len(scale)
    size = max(1, CHUNK // n_columns) * n_columns
    scales, firsts, starts = np.empty(size, scale.dtype), np.empty(size, scale.dtype), np.empty(size, np.uint32)
    for i in range(size):
        j = i % n_columns
        scales[i], firsts[i], starts[i] = scale[j], first[j], j * (n_bins + 1)
    return scales, firsts, starts


@kernel
def _bin_chunk(cells: Array, scales: Array, firsts: Array, starts: Array, n_bins: int, out: Array) -> None:
    """Values outside the grid go to its end bins, and missing ones to bin `n_bins`."""
    zero, top, missing = np.float32(0), np.float32(n_bins - 1), np.float32(n_bins)
    for i in range(len(cells)):
        index = np.floor(cells[i] * scales[i]) - firsts[i]
        index = zero if index < zero else index
        index = top if index > top else index
        index = index if index == index else missing
        out[i] = np.uint32(np.int32(index)) + starts[i]


@kernel
def add_histograms(values: Array, groups: Groups, scale: Array, first: Array, n_bins: int, counts: Integers) -> None:
    """`counts` has one row per group, holding n_bins + 1 bins for each column in turn."""
    n_rows, n_columns = values.shape
    scales, firsts, starts = _repeat_for_chunk(scale, first, n_bins)
    bins = np.empty(len(scales), np.uint32)
    step = len(scales) // n_columns
    cells = values.reshape(-1)
    for start in range(0, n_rows, step):
        chunk = cells[start * n_columns : (start + step) * n_columns]
        _bin_chunk(chunk, scales, firsts, starts, n_bins, bins)
        # Judged for each chunk, so that one row changes the time of few others.
        group_bits = np.int32(0)
        for r in range(min(step, n_rows - start)):
            group_bits = np.int32(group_bits | groups[np.uint64(start + r)])
        if group_bits == 0:
            _count(bins[: len(chunk)], counts[0], cells, start * n_columns + 2 * CHUNK)
            continue
        for r in range(min(step, n_rows - start)):
            if groups[start + r] >= 0:
                total = counts[groups[start + r]]
                for j in range(n_columns):
                    total[bins[np.uint64(r * n_columns + j)]] += 1


@kernel
def _count(bins: Array, counts: Integers, cells: Array, upcoming: int) -> None:
    """Counting leaves the memory bus idle, so fetch the upcoming cells meanwhile."""
    whole = len(bins) // 8 * 8
    for i in range(0, whole, 8):
        prefetch(cells, upcoming + i)
        for step in range(8):
            counts[bins[np.uint64(i + step)]] += 1
    for i in range(whole, len(bins)):
        counts[bins[i]] += 1


@kernel
def look_up_bins(values: Array, scale: Array, first: Array, table: Array, out: Array) -> None:
    """out[column, row] = table[column, the value's bin]."""
    n_rows, n_columns = values.shape
    n_bins = table.shape[1] - 1
    scales, firsts, starts = _repeat_for_chunk(scale, first, n_bins)
    bins = np.empty(len(scales), np.uint32)
    step = len(scales) // n_columns
    cells, entries = values.reshape(-1), table.reshape(-1)
    for start in range(0, n_rows, step):
        chunk = cells[start * n_columns : (start + step) * n_columns]
        _bin_chunk(chunk, scales, firsts, starts, n_bins, bins)
        n_chunk = min(step, n_rows - start)
        for j in range(n_columns):
            column = out[j, start:]
            for r in range(n_chunk):
                column[r] = entries[bins[np.uint64(r * n_columns + j)]]


@kernel
def add_densities(tiles: Tiles, groups: Groups, directions: Array, origin: Floats, n_bins: int, out: Integers) -> None:
    """Count each point in cell x × n_bins + y, where x and y are its two projections less `origin`, rounded down."""
    projected = np.empty((2, LANES), np.float32)
    for t in range(len(tiles)):
        project_tile(tiles[t], directions, projected)
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        for r in range(len(tile_groups)):
            x, y = projected[0, r] - origin[0], projected[1, r] - origin[1]
            if tile_groups[r] >= 0 and 0 <= x < n_bins and 0 <= y < n_bins:
                out[tile_groups[r], int(x) * n_bins + int(y)] += 1
