"""CUDA kernels, each the twin of the CPU kernel of the same name, whose docstring has the details.

Threads stride over the rows, so any launch shape gives the same sums: integers add up in any order, and a row's
result depends on that row alone.

`values` is (columns, rows) and `points` is (dims, rows), so that neighbouring threads read neighbouring addresses.
`groups` is (rows,), with -1 for a row that is left out, and `ids` is (columns, rows). Each kernel writes only to its
last argument.
"""

import math
from typing import Any

from numba import cuda, float32, float64, int32, int64, uint64

from covey_core.base.arrays import NUMERIC
from covey_core.kernels.cpu.fingerprints import GAP, MISSING
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.plsh import GRID_LIMIT, MIX_FACTOR, MIX_SHIFT, SQUARED_RADIUS
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT, SMALLEST

_SHARED_BINS = 8192  # 32 KB of counts per thread block, within the 48 KB of shared memory that every card gives one.
_MAX_HASH_DIMS = 4  # The most that a query may ask for. A thread's own array needs a size that is known beforehand.
_CENTERS_AT_A_TIME = 4  # So that each coordinate is fetched a quarter as often.
_LEAST_SQUARE = 2.0**-127  # Stands for 0, which has no exponent. The CPU reads this one from the bits of 0.

# The rows of `settings`: for a grid, and for an encoding.
_GRID_SCALE, _GRID_FIRST = range(2)
_LOW, _HIGH, _FILL, _SCALE = range(4)

DeviceArray = Any


@cuda.jit(device=True)
def _is_missing(value: float) -> bool:
    """Whether it is NaN, in one instruction. `math.isnan` takes two."""
    return value != value


@cuda.jit(device=True)
def _clip(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@cuda.jit(device=True)
def _bin_of(value: float, scale: float, first: float, n_bins: int) -> int:
    """A value's bin. Values outside the grid go to its end bins, and missing ones to bin `n_bins`."""
    if _is_missing(value):
        return n_bins
    last = first + (n_bins - 1)
    position = _clip(float64(value) * scale, first, last)
    return int(math.floor(position) - first)


@cuda.jit
def add_histograms(
    values: DeviceArray,
    columns: DeviceArray,
    groups: DeviceArray,
    settings: DeviceArray,
    n_bins: int,
    counts: DeviceArray,
) -> None:
    """Count each group's values in the bins of the listed `columns`. `settings` is (2, listed columns).

    The launch grid's y picks the column. A thread block counts in shared memory if the column's bins fit there.
    Adds to `counts`, (groups, listed columns × (n_bins + 1)).
    """
    shared = cuda.shared.array(_SHARED_BINS, int32)
    j = cuda.blockIdx.y
    column = columns[j]
    scale = settings[_GRID_SCALE, j]
    first = settings[_GRID_FIRST, j]
    width = n_bins + 1
    n_entries = counts.shape[0] * width
    n_shared = n_entries if n_entries <= _SHARED_BINS else 0
    for entry in range(cuda.threadIdx.x, n_shared, cuda.blockDim.x):
        shared[entry] = 0
    cuda.syncthreads()

    first_row = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    n_threads = cuda.gridDim.x * cuda.blockDim.x
    for r in range(first_row, len(groups), n_threads):
        group = groups[r]
        if group >= 0:
            index = _bin_of(values[column, r], scale, first, n_bins)
            if n_shared:
                cuda.atomic.add(shared, group * width + index, 1)
            else:
                cuda.atomic.add(counts, (group, j * width + index), 1)
    cuda.syncthreads()

    for entry in range(cuda.threadIdx.x, n_shared, cuda.blockDim.x):
        if shared[entry]:
            entry_group = entry // width
            entry_bin = entry % width
            cuda.atomic.add(counts, (entry_group, j * width + entry_bin), int64(shared[entry]))


@cuda.jit
def add_counts(groups: DeviceArray, counts: DeviceArray) -> None:
    """Count each group's rows. Adds to `counts`, (groups, 1).

    A run of one group is added at once, which spares the atomics when all rows share it.
    """
    run_group = -1
    run_length = 0
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        if groups[r] != run_group:
            if run_group >= 0:
                cuda.atomic.add(counts, (run_group, 0), run_length)
            run_group = groups[r]
            run_length = 0
        run_length += 1
    if run_group >= 0:
        cuda.atomic.add(counts, (run_group, 0), run_length)


@cuda.jit
def look_up_bins(
    values: DeviceArray, columns: DeviceArray, settings: DeviceArray, table: DeviceArray, ids: DeviceArray
) -> None:
    """Look up each value's bin in `table`, (listed columns, n_bins + 1). Writes `ids`, (listed columns, rows)."""
    n_bins = table.shape[1] - 1
    for r in range(cuda.grid(1), ids.shape[1], cuda.gridsize(1)):
        for j in range(len(columns)):
            index = _bin_of(values[columns[j], r], settings[_GRID_SCALE, j], settings[_GRID_FIRST, j], n_bins)
            ids[j, r] = table[j, index]


@cuda.jit
def hash_fingerprints(ids: DeviceArray, multipliers: DeviceArray, n_slots: int, slots: DeviceArray) -> None:
    """Hash each row's fingerprint to a slot, or -1. `multipliers` is (columns,). Writes `slots`, (rows,)."""
    for r in range(cuda.grid(1), len(slots), cuda.gridsize(1)):
        total = 0
        complete = True
        for j in range(len(multipliers)):
            if multipliers[j]:
                total += int64(ids[j, r]) * multipliers[j]
                complete = complete and ids[j, r] < GAP
        slots[r] = total % n_slots if complete else -1


@cuda.jit
def match_fingerprints(ids: DeviceArray, fingerprints: DeviceArray, tolerance: int, labels: DeviceArray) -> None:
    """Label each row with the closest of `fingerprints`, (fingerprints, columns). Writes `labels`, (rows,)."""
    for r in range(cuda.grid(1), len(labels), cuda.gridsize(1)):
        label = fingerprints.shape[0]
        fewest_misses = tolerance + 1
        for f in range(fingerprints.shape[0]):
            misses = 0
            for j in range(ids.shape[0]):
                found = ids[j, r]
                wanted = fingerprints[f, j]
                if found != wanted and found != MISSING and wanted != MISSING:
                    misses += 1
            if misses < fewest_misses:
                label = f
                fewest_misses = misses
        labels[r] = label


@cuda.jit
def add_primary_counts(ids: DeviceArray, groups: DeviceArray, starts: DeviceArray, counts: DeviceArray) -> None:
    """Count each group's rows in every primary cluster. Adds to `counts`, (groups, all columns' primary clusters)."""
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        if groups[r] < 0:
            continue
        for j in range(ids.shape[0]):
            if ids[j, r] < GAP:
                entry = starts[j] + int64(ids[j, r])
                cuda.atomic.add(counts, (groups[r], entry), 1)


@cuda.jit
def renumber(group_of_slot: DeviceArray, groups: DeviceArray) -> None:
    """Replace each row's slot by its entry in `group_of_slot`, (slots,). Updates `groups`. The CPU uses numpy."""
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        if groups[r] >= 0:
            groups[r] = group_of_slot[groups[r]]


@cuda.jit
def encode(
    values: DeviceArray, columns: DeviceArray, levels: DeviceArray, settings: DeviceArray, points: DeviceArray
) -> None:
    """Turn rows of values into points. `settings` is (4, dims): low, high, fill and scale. Writes `points`."""
    for r in range(cuda.grid(1), points.shape[1], cuda.gridsize(1)):
        for j in range(len(columns)):
            value = float64(values[columns[j], r])
            if levels[j] == NUMERIC:
                x = _clip(value, settings[_LOW, j], settings[_HIGH, j])
            else:
                x = 1.0 if value == levels[j] else 0.0
            coordinate = (x - settings[_FILL, j]) * settings[_SCALE, j]
            coordinate = _clip(coordinate, -COORDINATE_LIMIT, COORDINATE_LIMIT)
            coordinate = SMALLEST if abs(coordinate) < SMALLEST else coordinate
            points[j, r] = 0.0 if _is_missing(value) else coordinate


@cuda.jit(device=True)
def _dot(points: DeviceArray, r: int, matrix: DeviceArray, i: int) -> Any:
    """The dot product of point `r` with row `i` of `matrix`."""
    total = float32(0)
    for j in range(points.shape[0]):
        total += points[j, r] * matrix[i, j]
    return total


@cuda.jit
def project(points: DeviceArray, matrix: DeviceArray, out: DeviceArray) -> None:
    """Project points on the rows of `matrix`, (directions, dims), and clip them. Writes `out`, (directions, rows)."""
    for r in range(cuda.grid(1), points.shape[1], cuda.gridsize(1)):
        for i in range(matrix.shape[0]):
            projected = _dot(points, r, matrix, i)
            out[i, r] = _clip(projected, -COORDINATE_LIMIT, COORDINATE_LIMIT)


@cuda.jit(device=True)
def _mix(key: Any, part: Any) -> Any:
    """Hash one more `part` into a 64-bit key, as `cpu.plsh.mix` does."""
    key = (key ^ part) * uint64(MIX_FACTOR)
    return key ^ (key >> uint64(MIX_SHIFT))


@cuda.jit(device=True)
def _nearest_integer(value: Any) -> Any:
    """Round to a whole float32. `round` goes through an integer, so the value is clipped first."""
    return float32(round(_clip(value, -GRID_LIMIT, GRID_LIMIT)))


@cuda.jit(device=True)
def _first_grid_with_ball(projected: DeviceArray, shifts: DeviceArray, h: int) -> Any:
    """The first shifted grid of hash `h` that has a ball around the point, or the number after the last."""
    _, n_grids, n_dims = shifts.shape
    for g in range(n_grids):
        squared = float32(0)
        for i in range(n_dims):
            position = projected[i] - shifts[h, g, i]
            gap = position - _nearest_integer(position) if abs(position) < GRID_LIMIT else float32(0)
            squared += gap * gap
        if squared < SQUARED_RADIUS:
            return g
    return n_grids


@cuda.jit
def hash_points(
    points: DeviceArray, matrix: DeviceArray, shifts: DeviceArray, seed: int, n_slots: int, slots: DeviceArray
) -> None:
    """Hash each point to a slot. `matrix` is (ℓ × t, dims), and `shifts` is (ℓ, grids, t). Writes `slots`, (rows,)."""
    n_hashes, n_grids, n_dims = shifts.shape
    projected = cuda.local.array(_MAX_HASH_DIMS, float32)
    for r in range(cuda.grid(1), len(slots), cuda.gridsize(1)):
        key = uint64(seed)
        for h in range(n_hashes):
            for i in range(n_dims):
                projected[i] = _dot(points, r, matrix, h * n_dims + i)
            found = _first_grid_with_ball(projected, shifts, h)
            key = _mix(key, uint64(found + GRID_LIMIT))
            grid = min(found, n_grids - 1)
            for i in range(n_dims):
                position = projected[i] - shifts[h, grid, i]
                part = float64(_nearest_integer(position)) if abs(position) < GRID_LIMIT else GRID_LIMIT
                key = _mix(key, uint64(part + GRID_LIMIT))
        top_bits = _mix(key, uint64(1)) >> uint64(32)
        slots[r] = (top_bits * uint64(n_slots)) >> uint64(32)


@cuda.jit(device=True)
def _offset(coordinate: Any, anchor: Any, skip_missing: bool) -> Any:
    """coordinate − anchor, or 0 for a missing coordinate that is skipped."""
    return float32(0) if skip_missing and coordinate == 0 else coordinate - anchor


@cuda.jit(device=True)
def _squared_distance(points: DeviceArray, r: int, centers: DeviceArray, c: int, skip_missing: bool) -> Any:
    """The squared distance from point `r` to centre `c`."""
    total = float32(0)
    for j in range(points.shape[0]):
        gap = _offset(points[j, r], centers[c, j], skip_missing)
        total += gap * gap
    return total


@cuda.jit
def nearest_centers(
    points: DeviceArray, centers: DeviceArray, penalties: DeviceArray, skip_missing: bool, labels: DeviceArray
) -> None:
    """Label each point with the first centre whose squared distance, plus its penalty, is least.

    `centers` is (centres, dims), and `penalties` is (centres,). Writes `labels`, (rows,).
    """
    sums = cuda.local.array(_CENTERS_AT_A_TIME, float32)
    last = centers.shape[0] - 1  # It repeats to fill the last set, and a repeat never wins.
    for r in range(cuda.grid(1), len(labels), cuda.gridsize(1)):
        best = float32(math.inf)
        label = 0
        for first in range(0, last + 1, _CENTERS_AT_A_TIME):
            for i in range(_CENTERS_AT_A_TIME):
                sums[i] = 0
            for j in range(points.shape[0]):
                coordinate = points[j, r]
                for i in range(_CENTERS_AT_A_TIME):
                    gap = _offset(coordinate, centers[min(first + i, last), j], skip_missing)
                    sums[i] += gap * gap
            for i in range(_CENTERS_AT_A_TIME):
                score = sums[i] + penalties[min(first + i, last)]
                if score < best:
                    best = score
                    label = first + i
        labels[r] = label


@cuda.jit(device=True)
def _quantise(offset: Any, factor: Any) -> Any:
    """offset × factor, kept within ±UNIT and rounded toward zero."""
    return int64(_clip(offset * factor, float32(-UNIT), float32(UNIT)))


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
    """Sum each group's offsets from `anchors`, (groups, dims), clipped to `radii`, (groups,), in integers.

    Adds to `sums`, (copies, groups, 1 + dims). With several copies, which the host adds up, threads seldom wait for
    one address.
    """
    copy = cuda.grid(1) % sums.shape[0]
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        group = groups[r]
        if group < 0:
            continue
        anchor = min(group, anchors.shape[0] - 1)
        radius = radii[min(group, len(radii) - 1)]
        distance = float32(math.sqrt(_squared_distance(points, r, anchors, anchor, skip_missing)))
        factor = float32(UNIT / max(radius, float64(distance)))

        # The length is enforced in integers, whatever rounding did.
        squared = int64(0)
        for j in range(points.shape[0]):
            offset = _offset(points[j, r], anchors[anchor, j], skip_missing)
            whole = _quantise(offset, factor)
            squared += whole * whole
        too_long = squared > UNIT * UNIT
        length = int64(math.sqrt(float64(squared))) + 1 if too_long else int64(UNIT)

        cuda.atomic.add(sums, (copy, group, 0), count_unit)
        for j in range(points.shape[0]):
            offset = _offset(points[j, r], anchors[anchor, j], skip_missing)
            whole = _quantise(offset, factor)
            if too_long:
                size = abs(whole) * UNIT // length
                whole = size if whole > 0 else -size
            cuda.atomic.add(sums, (copy, group, j + 1), whole)


@cuda.jit
def add_distances(
    points: DeviceArray,
    groups: DeviceArray,
    anchors: DeviceArray,
    skip_missing: bool,
    first_bin: int,
    counts: DeviceArray,
) -> None:
    """Count each group's squared distances to `anchors`, (groups, dims), in two bins per octave.

    Adds to `counts`, (copies, groups, bins), which has copies for the same reason as in `add_offsets`.
    """
    n_copies, n_groups, n_bins = counts.shape
    copy = cuda.grid(1) % n_copies
    for r in range(cuda.grid(1), len(groups), cuda.gridsize(1)):
        group = groups[r]
        if group < 0:
            continue
        anchor = min(group, anchors.shape[0] - 1)
        squared = _squared_distance(points, r, anchors, anchor, skip_missing)
        mantissa, exponent = math.frexp(max(float64(squared), _LEAST_SQUARE))  # The mantissa is in [0.5, 1).
        half_octaves = 2 * (exponent - 1)
        if mantissa >= 0.75:
            half_octaves += 1
        index = _clip(half_octaves - first_bin, 0, n_bins - 1)
        cuda.atomic.add(counts, (copy, min(group, n_groups - 1), index), 1)
