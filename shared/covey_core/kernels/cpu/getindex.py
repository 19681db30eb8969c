"""getindex: the bin of every value, and the bins' densities.

Bin widths are powers of two and bin edges are multiples of the width. So `floor(value / width)` has no
rounding error, and equals the paper's bisection for every value, those on an edge included.

A grid is given as two arrays of (columns,): `scale` is 1 / width, and `first` is the lowest edge over the width.
Each column has `n_bins` bins, and after them one for missing values.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .simd import LANES, prefetch
from .tiles import project_tile

CHUNK = 1024  # Values binned at a time: enough to vectorise, few enough to stay in the first-level cache.
_PREFETCH_AHEAD = 2 * CHUNK  # Far enough for the values to arrive before they are binned.
_PREFETCH_EVERY = 8  # The float64 values in one cache line.


@kernel
def _repeat_for_chunk(scale: Array, first: Array, n_bins: int) -> tuple[Array, Array, Array]:
    """Repeat the columns' settings so that a run of whole rows can be binned as one flat array.

    Returns, per value of a chunk: its scale, its first edge, and where its column's bins start among all columns'.
    """
    n_columns = len(scale)
    chunk_rows = max(1, CHUNK // n_columns)
    size = chunk_rows * n_columns
    scales = np.empty(size, scale.dtype)
    firsts = np.empty(size, scale.dtype)
    starts = np.empty(size, np.uint32)
    for i in range(size):
        j = i % n_columns
        scales[i] = scale[j]
        firsts[i] = first[j]
        starts[i] = j * (n_bins + 1)
    return scales, firsts, starts


@kernel
def _bin_chunk(chunk: Array, scales: Array, firsts: Array, starts: Array, n_bins: int, bins: Array) -> None:
    """Find the bin of each value of a flat chunk. Values outside the grid go to its end bins.

    Writes `bins`, one per value, numbered through all columns.
    """
    bottom = np.float32(0)
    top = np.float32(n_bins - 1)
    missing = np.float32(n_bins)
    for i in range(len(chunk)):
        index = np.floor(chunk[i] * scales[i]) - firsts[i]
        index = bottom if index < bottom else index
        index = top if index > top else index
        index = missing if np.isnan(index) else index
        bins[i] = np.uint32(np.int32(index)) + starts[i]


@kernel
def _count(bins: Array, counts: Integers, flat_values: Array, upcoming: int) -> None:
    """Add 1 to `counts` for each of `bins`.

    Counting leaves the memory bus idle, so the values from position `upcoming` on are fetched meanwhile.
    """
    n_whole = len(bins) // _PREFETCH_EVERY * _PREFETCH_EVERY
    for start in range(0, n_whole, _PREFETCH_EVERY):
        prefetch(flat_values, upcoming + start)
        for i in range(_PREFETCH_EVERY):
            counts[bins[np.uint64(start + i)]] += 1
    for i in range(n_whole, len(bins)):
        counts[bins[i]] += 1


@kernel
def add_histograms(values: Array, groups: Groups, scale: Array, first: Array, n_bins: int, counts: Integers) -> None:
    """Count each group's values in the bins of every column.

    Adds to `counts`, (groups, columns × (n_bins + 1)).
    """
    n_rows, n_columns = values.shape
    scales, firsts, starts = _repeat_for_chunk(scale, first, n_bins)
    bins = np.empty(len(scales), np.uint32)
    chunk_rows = len(scales) // n_columns
    flat_values = values.reshape(-1)
    for start in range(0, n_rows, chunk_rows):
        chunk = flat_values[start * n_columns : (start + chunk_rows) * n_columns]
        _bin_chunk(chunk, scales, firsts, starts, n_bins, bins)

        # Rows that are all in group 0 are counted faster. That is judged for each chunk, so that one row changes the
        # time of few others, and by an OR of all the groups, which runs on vectors.
        group_bits = np.int32(0)
        for r in range(min(chunk_rows, n_rows - start)):
            group_bits = np.int32(group_bits | groups[np.uint64(start + r)])
        if group_bits == 0:
            _count(bins[: len(chunk)], counts[0], flat_values, start * n_columns + _PREFETCH_AHEAD)
            continue

        for r in range(min(chunk_rows, n_rows - start)):
            if groups[start + r] >= 0:
                group_counts = counts[groups[start + r]]
                for j in range(n_columns):
                    group_counts[bins[np.uint64(r * n_columns + j)]] += 1


@kernel
def look_up_bins(values: Array, scale: Array, first: Array, table: Array, out: Array) -> None:
    """Look up each value's bin in `table`, which is (columns, n_bins + 1).

    Writes `out`, (columns, rows).
    """
    n_rows, n_columns = values.shape
    n_bins = table.shape[1] - 1
    scales, firsts, starts = _repeat_for_chunk(scale, first, n_bins)
    bins = np.empty(len(scales), np.uint32)
    chunk_rows = len(scales) // n_columns
    flat_values = values.reshape(-1)
    flat_table = table.reshape(-1)
    for start in range(0, n_rows, chunk_rows):
        chunk = flat_values[start * n_columns : (start + chunk_rows) * n_columns]
        _bin_chunk(chunk, scales, firsts, starts, n_bins, bins)
        n_in_chunk = min(chunk_rows, n_rows - start)
        for j in range(n_columns):
            column = out[j, start:]
            for r in range(n_in_chunk):
                column[r] = flat_table[bins[np.uint64(r * n_columns + j)]]


@kernel
def add_densities(tiles: Tiles, groups: Groups, directions: Array, origin: Floats, n_bins: int, out: Integers) -> None:
    """Count each group's points in a square of n_bins × n_bins bins on a plane. Points outside it are left out.

    A point's x and y are its projections on `directions`, (2, dims), less `origin`, (2,), rounded down.
    Adds to `out`, (groups, n_bins²), in bin x × n_bins + y.
    """
    projected = np.empty((2, LANES), np.float32)
    for t in range(len(tiles)):
        project_tile(tiles[t], directions, projected)
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        for r in range(len(tile_groups)):
            x = projected[0, r] - origin[0]
            y = projected[1, r] - origin[1]
            if tile_groups[r] >= 0 and 0 <= x < n_bins and 0 <= y < n_bins:
                out[tile_groups[r], int(x) * n_bins + int(y)] += 1
