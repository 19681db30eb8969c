"""CUDA kernels, each the twin of a CPU kernel. Threads stride over the rows, so any launch shape gives the same sums.

Values and points are (columns, rows), so that neighbouring threads read neighbouring addresses. Integers add up
in any order, and a row's result depends on that row alone.
"""

import math
from typing import Any

from numba import cuda, float32, float64, int32, int64, uint64

from covey_core.base.arrays import NUMERIC
from covey_core.kernels.cpu.fingerprints import GAP, MISSING
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.plsh import CELL_LIMIT, MIX_FACTOR, SQUARED_RADIUS
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT, SMALLEST

SHARED_CELLS = 8192  # 32 KB of counts per thread block.
_MAX_HASH_DIMS = 4

DeviceArray = Any


@cuda.jit(device=True)
def _bin_of(value: float, scale: float, first: float, n_bins: int) -> int:
    if value != value:
        return n_bins
    return int(math.floor(min(max(float64(value) * scale, first), first + (n_bins - 1))) - first)


@cuda.jit
def add_histograms(
    values: DeviceArray,
    columns: DeviceArray,
    groups: DeviceArray,
    settings: DeviceArray,
    n_bins: int,
    counts: DeviceArray,
) -> None:
    """The grid's y picks the column. A thread block counts in shared memory if the column's bins fit there."""
    local = cuda.shared.array(SHARED_CELLS, int32)
    j, width = cuda.blockIdx.y, n_bins + 1
    n_cells, column, scale, first = counts.shape[0] * width, columns[j], settings[0, j], settings[1, j]
    n_local = n_cells if n_cells <= SHARED_CELLS else 0
    for cell in range(cuda.threadIdx.x, n_local, cuda.blockDim.x):
        local[cell] = 0
    cuda.syncthreads()
    for r in range(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x, len(groups), cuda.gridDim.x * cuda.blockDim.x):
        group = groups[r]
        if group >= 0:
            index = _bin_of(values[column, r], scale, first, n_bins)
            if n_local:
                cuda.atomic.add(local, group * width + index, 1)
            else:
                cuda.atomic.add(counts, (group, j * width + index), 1)
    cuda.syncthreads()
    for cell in range(cuda.threadIdx.x, n_local, cuda.blockDim.x):
        if local[cell]:
            cuda.atomic.add(counts, (cell // width, j * width + cell % width), int64(local[cell]))


@cuda.jit
def add_counts(groups: DeviceArray, counts: DeviceArray) -> None:
    """A run of one group is added at once, which spares the atomics when all rows share it."""
    held, run = -1, 0
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        if groups[r] != held:
            if held >= 0:
                cuda.atomic.add(counts, (held, 0), run)
            held, run = groups[r], 0
        run += 1
    if held >= 0:
        cuda.atomic.add(counts, (held, 0), run)


@cuda.jit
def look_up_bins(
    values: DeviceArray, columns: DeviceArray, settings: DeviceArray, table: DeviceArray, ids: DeviceArray
) -> None:
    for r in range(cuda.grid(1), ids.shape[1], cuda.gridsize(1)):
        for j in range(len(columns)):
            ids[j, r] = table[j, _bin_of(values[columns[j], r], settings[0, j], settings[1, j], table.shape[1] - 1)]


@cuda.jit
def hash_fingerprints(ids: DeviceArray, multipliers: DeviceArray, n_slots: int, slots: DeviceArray) -> None:
    for r in range(cuda.grid(1), len(slots), cuda.gridsize(1)):
        total, whole = 0, True
        for j in range(len(multipliers)):
            if multipliers[j]:
                total, whole = total + int64(ids[j, r]) * multipliers[j], whole and ids[j, r] < GAP
        slots[r] = total % n_slots if whole else -1


@cuda.jit
def match_fingerprints(ids: DeviceArray, fingerprints: DeviceArray, tolerance: int, labels: DeviceArray) -> None:
    for r in range(cuda.grid(1), len(labels), cuda.gridsize(1)):
        best, fewest = fingerprints.shape[0], tolerance + 1
        for f in range(fingerprints.shape[0]):
            misses = 0
            for j in range(ids.shape[0]):
                if ids[j, r] != fingerprints[f, j] and ids[j, r] != MISSING and fingerprints[f, j] != MISSING:
                    misses += 1
            if misses < fewest:
                best, fewest = f, misses
        labels[r] = best


@cuda.jit
def add_primary_counts(ids: DeviceArray, groups: DeviceArray, starts: DeviceArray, counts: DeviceArray) -> None:
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        for j in range(ids.shape[0] if groups[r] >= 0 else 0):
            if ids[j, r] < GAP:
                cuda.atomic.add(counts, (groups[r], starts[j] + int64(ids[j, r])), 1)


@cuda.jit
def renumber(group_of_slot: DeviceArray, groups: DeviceArray) -> None:
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        if groups[r] >= 0:
            groups[r] = group_of_slot[groups[r]]


@cuda.jit
def encode(
    values: DeviceArray, columns: DeviceArray, levels: DeviceArray, settings: DeviceArray, points: DeviceArray
) -> None:
    """`settings` holds each coordinate's low, high, fill and scale."""
    for r in range(cuda.grid(1), points.shape[1], cuda.gridsize(1)):
        for j in range(len(columns)):
            cell = float64(values[columns[j], r])
            value = (
                min(max(cell, settings[0, j]), settings[1, j]) if levels[j] == NUMERIC else 1.0 * (cell == levels[j])
            )
            coordinate = min(max((value - settings[2, j]) * settings[3, j], -COORDINATE_LIMIT), COORDINATE_LIMIT)
            points[j, r] = 0.0 if cell != cell else SMALLEST if abs(coordinate) < SMALLEST else coordinate


@cuda.jit(device=True)
def _dot(points: DeviceArray, r: int, matrix: DeviceArray, i: int) -> Any:
    total = float32(0)
    for j in range(points.shape[0]):
        total += points[j, r] * matrix[i, j]
    return total


@cuda.jit
def project(points: DeviceArray, matrix: DeviceArray, out: DeviceArray) -> None:
    for r in range(cuda.grid(1), points.shape[1], cuda.gridsize(1)):
        for i in range(matrix.shape[0]):
            out[i, r] = min(max(_dot(points, r, matrix, i), -COORDINATE_LIMIT), COORDINATE_LIMIT)


@cuda.jit(device=True)
def _mix(key: Any, part: Any) -> Any:
    key = (key ^ part) * uint64(MIX_FACTOR)
    return key ^ (key >> uint64(29))


@cuda.jit(device=True)
def _nearest_integer(value: Any) -> Any:
    return float32(round(min(max(value, -CELL_LIMIT), CELL_LIMIT)))


@cuda.jit
def hash_points(
    points: DeviceArray, matrix: DeviceArray, shifts: DeviceArray, seed: int, n_slots: int, slots: DeviceArray
) -> None:
    n_hashes, n_grids, n_dims = shifts.shape
    projected = cuda.local.array(_MAX_HASH_DIMS, float32)
    for r in range(cuda.grid(1), len(slots), cuda.gridsize(1)):
        key = uint64(seed)
        for h in range(n_hashes):
            for i in range(n_dims):
                projected[i] = _dot(points, r, matrix, h * n_dims + i)
            found = n_grids
            for g in range(n_grids):
                squared = float32(0)
                for i in range(n_dims):
                    position = projected[i] - shifts[h, g, i]
                    gap = position - _nearest_integer(position) if abs(position) < CELL_LIMIT else float32(0)
                    squared += gap * gap
                if squared < SQUARED_RADIUS:
                    found = g
                    break
            key = _mix(key, uint64(found + CELL_LIMIT))
            for i in range(n_dims):
                position = projected[i] - shifts[h, min(found, n_grids - 1), i]
                part = float64(_nearest_integer(position)) if abs(position) < CELL_LIMIT else CELL_LIMIT
                key = _mix(key, uint64(part + CELL_LIMIT))
        slots[r] = (_mix(key, uint64(1)) >> uint64(32)) * uint64(n_slots) >> uint64(32)


@cuda.jit(device=True)
def _offset(coordinate: Any, anchor: Any, skip_missing: bool) -> Any:
    return float32(0) if skip_missing and coordinate == 0 else coordinate - anchor


@cuda.jit(device=True)
def _squared_distance(points: DeviceArray, r: int, centers: DeviceArray, c: int, skip_missing: bool) -> Any:
    total = float32(0)
    for j in range(points.shape[0]):
        gap = _offset(points[j, r], centers[c, j], skip_missing)
        total += gap * gap
    return total


@cuda.jit
def nearest_centers(
    points: DeviceArray, centers: DeviceArray, penalties: DeviceArray, skip_missing: bool, labels: DeviceArray
) -> None:
    """Four centres at a time, so that each coordinate is fetched a quarter as often."""
    sums, last = cuda.local.array(4, float32), centers.shape[0] - 1
    for r in range(cuda.grid(1), len(labels), cuda.gridsize(1)):
        best, label = float32(math.inf), 0
        for first in range(0, last + 1, 4):
            for i in range(4):
                sums[i] = 0
            for j in range(points.shape[0]):
                coordinate = points[j, r]
                for i in range(4):
                    gap = _offset(coordinate, centers[min(first + i, last), j], skip_missing)
                    sums[i] += gap * gap
            for i in range(4):
                score = sums[i] + penalties[min(first + i, last)]
                if score < best:
                    best, label = score, first + i
        labels[r] = label


@cuda.jit(device=True)
def _step(offset: Any, factor: Any) -> Any:
    return int64(min(max(offset * factor, float32(-UNIT)), float32(UNIT)))


@cuda.jit
def add_offsets(
    points: DeviceArray,
    groups: DeviceArray,
    anchors: DeviceArray,
    skip_missing: bool,
    radii: DeviceArray,
    count_unit: int,
    sums: DeviceArray,
) -> None:
    """`sums` has several copies, which the host adds up, so that threads seldom wait for one address."""
    copy = cuda.grid(1) % sums.shape[0]
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        group = groups[r]
        if group < 0:
            continue
        a, radius = min(group, anchors.shape[0] - 1), radii[min(group, len(radii) - 1)]
        distance = float32(math.sqrt(_squared_distance(points, r, anchors, a, skip_missing)))
        factor, squared = float32(UNIT / max(radius, float64(distance))), int64(0)
        for j in range(points.shape[0]):
            step = _step(_offset(points[j, r], anchors[a, j], skip_missing), factor)
            squared += step * step
        # The length is enforced in integers, whatever rounding did.
        length = int64(math.sqrt(float64(squared))) + 1 if squared > UNIT * UNIT else int64(0)
        cuda.atomic.add(sums, (copy, group, 0), count_unit)
        for j in range(points.shape[0]):
            step = _step(_offset(points[j, r], anchors[a, j], skip_missing), factor)
            if length:
                step = (1 if step > 0 else -1) * (abs(step) * UNIT // length)
            cuda.atomic.add(sums, (copy, group, j + 1), step)


@cuda.jit
def add_distances(
    points: DeviceArray,
    groups: DeviceArray,
    anchors: DeviceArray,
    skip_missing: bool,
    first_bin: int,
    counts: DeviceArray,
) -> None:
    """`counts` has copies, as in `add_offsets`."""
    copy = cuda.grid(1) % counts.shape[0]
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        group = groups[r]
        if group >= 0:
            squared = _squared_distance(points, r, anchors, min(group, anchors.shape[0] - 1), skip_missing)
            mantissa, exponent = math.frexp(max(float64(squared), 2.0**-127))
            index = 2 * (exponent - 1) + (1 if mantissa >= 0.75 else 0) - first_bin
            cuda.atomic.add(counts, (copy, min(group, counts.shape[1] - 1), min(max(index, 0), counts.shape[2] - 1)), 1)
