"""Row counts, and the per-column sums that find bounds and scales."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers

from .jit import kernel
from .offsets import UNIT
from .simd import add_four

OCTAVES = 64  # Magnitudes from 2^-64 to 2^64 have their own bins.
ZERO_BIN = 2 * OCTAVES  # As many bins of negative values come before it as of positive ones after it.
MAGNITUDE_BINS = 2 * ZERO_BIN + 1

# The fields of a float64.
_MANTISSA_BITS = 52
_EXPONENT_MASK = 0x7FF
_EXPONENT_OF_HALF = 1022

CHUNK = 512  # Values packed at a time: few enough that they and their settings stay in the first-level cache.
_FIRST_BITS = 30  # A packed integer is the second moment × 2^30 + the first, which a float64 still holds exactly.
_BATCH = 2 ** (_FIRST_BITS - 1) // UNIT - 1  # So many first moments cannot spill into the second.

# Adding 1.5 × 2^52 to a whole float64 leaves it as an integer in the low bits, at a fraction of a conversion's cost.
_SHIFT = 1.5 * 2**_MANTISSA_BITS
_SHIFT_BITS = int(np.float64(_SHIFT).view(np.int64))


@kernel
def add_counts(groups: Groups, counts: Integers, cell: int) -> None:
    """Count each group's rows. Adds to column `cell` of `counts`, (groups, entries)."""
    for r in range(len(groups)):
        if groups[r] >= 0:
            counts[groups[r], cell] += 1


@kernel
def add_magnitudes(values: Array, groups: Groups, counts: Integers) -> None:
    """Count each group's values by sign and binary exponent.

    Adds to `counts`, (groups, columns × (MAGNITUDE_BINS + 1)). A column's bins rise from the most negative values,
    and its last is for missing ones.
    """
    n_columns = values.shape[1]
    row = np.empty(n_columns)
    bits = row.view(np.int64)
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        group_counts = counts[groups[r]]
        for j in range(n_columns):
            row[j] = values[r, j]
            exponent = ((bits[j] >> _MANTISSA_BITS) & _EXPONENT_MASK) - _EXPONENT_OF_HALF
            octave = min(max(exponent + OCTAVES, 0), ZERO_BIN)
            # Negated without a branch, which random signs would have mispredicted half the time.
            sign = bits[j] >> 63  # -1 or 0.
            signed_octave = (octave ^ sign) - sign
            index = MAGNITUDE_BINS if np.isnan(row[j]) else ZERO_BIN + signed_octave
            group_counts[np.uint64(j * (MAGNITUDE_BINS + 1) + index)] += 1


@kernel
def _pack_moments(chunk: Array, middles: Floats, factors: Floats, packed: Integers) -> None:
    """Put both moments of each value of a flat chunk into one integer, which halves the additions.

    Writes `packed`, one per value, with 0 for a missing one.
    """
    for i in range(len(chunk)):
        scaled = (chunk[i] - middles[i]) * factors[i]
        scaled = float(-UNIT) if scaled < -UNIT else scaled
        scaled = float(UNIT) if scaled > UNIT else scaled
        first = np.trunc(scaled)
        second = np.floor(first * first * (2 / UNIT) - UNIT)
        both = second * 2.0**_FIRST_BITS + first
        both = 0.0 if np.isnan(both) else both
        packed[i] = np.float64(both + _SHIFT).view(np.int64) - _SHIFT_BITS


@kernel
def _unpack_moments(batch: Integers, sums: Integers) -> None:
    """Split sums of packed moments, (groups, columns). Adds to the last two thirds of `sums`, (groups, 3 × columns)."""
    n_columns = batch.shape[1]
    half = 1 << (_FIRST_BITS - 1)  # Rounds to the nearest, since the first moment may be negative.
    for group in range(len(batch)):
        for j in range(n_columns):
            second = (batch[group, j] + half) >> _FIRST_BITS
            first = batch[group, j] - (second << _FIRST_BITS)
            sums[group, n_columns + j] += first
            sums[group, 2 * n_columns + j] += second


@kernel
def _has_missing(chunk: Array) -> bool:
    """Whether a flat chunk has a missing value. It counts them all, which runs on vectors, unlike a search."""
    count = np.int32(0)
    for i in range(len(chunk)):
        count = np.int32(count + np.isnan(chunk[i]))
    return bool(count)


@kernel
def _add_missing(rows: Array, groups: Groups, sums: Integers) -> None:
    """Count the missing values of `rows`, at UNIT each. Adds to the first third of `sums`, (groups, 3 × columns)."""
    for r in range(len(groups)):
        if groups[r] >= 0:
            for j in range(rows.shape[1]):
                sums[groups[r], j] += UNIT if np.isnan(rows[r, j]) else 0


@kernel
def add_moments(values: Array, groups: Groups, middle: Floats, reach: Floats, sums: Integers) -> None:
    """Sum what each group's means and variances follow from. `middle` and `reach` are (columns,).

    With u = (value − middle) / reach, clipped to [−1, 1], a value gives three terms: 1 if it is missing, and else
    u and 2u² − 1. Adds UNIT times these to `sums`, (groups, 3 × columns), one term's columns after another's.
    """
    n_rows, n_columns = values.shape
    chunk_rows = min(max(1, CHUNK // n_columns), _BATCH // 2)
    middles = np.empty(chunk_rows * n_columns)
    factors = np.empty(chunk_rows * n_columns)
    for i in range(len(middles)):
        middles[i] = middle[i % n_columns]
        factors[i] = UNIT / reach[i % n_columns]

    # `add_four` runs past the end of a row, so both arrays are padded. What lands in the padding is never read.
    width = (n_columns + 3) // 4 * 4
    packed = np.zeros(len(middles) + 4, np.int64)
    batch = np.zeros((len(sums), width), np.int64)
    flat_batch = batch.reshape(-1)
    flat_values = values.reshape(-1)
    n_batched = 0
    for start in range(0, n_rows, chunk_rows):
        end = start + chunk_rows
        chunk = flat_values[start * n_columns : end * n_columns]
        chunk_groups = groups[start:end]
        _pack_moments(chunk, middles, factors, packed)
        for r in range(len(chunk_groups)):
            if chunk_groups[r] >= 0:
                for j in range(0, width, 4):
                    add_four(flat_batch, chunk_groups[r] * width + j, packed, r * n_columns + j)
        if _has_missing(chunk):
            _add_missing(values[start:end], chunk_groups, sums)

        n_batched += chunk_rows
        if n_batched + chunk_rows > _BATCH or end >= n_rows:
            _unpack_moments(batch[:, :n_columns], sums)
            batch[:] = 0
            n_batched = 0
