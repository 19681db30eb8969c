"""Row counts, and the per-column sums that find bounds and scales."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers

from .jit import kernel
from .offsets import UNIT
from .simd import add_four

OCTAVES = 64  # Magnitudes from 2^-64 to 2^64 have their own bins.
ZERO_BIN = 2 * OCTAVES
MAGNITUDE_BINS = 2 * ZERO_BIN + 1
CHUNK = 512
_FIRST_BITS = 30
_BATCH = 2 ** (_FIRST_BITS - 1) // UNIT - 1  # So many first moments cannot spill into the second.
_SHIFT = 1.5 * 2**52
_SHIFT_BITS = int(np.float64(_SHIFT).view(np.int64))


@kernel
def add_counts(groups: Groups, counts: Integers, cell: int) -> None:
    for r in range(len(groups)):
        if groups[r] >= 0:
            counts[groups[r], cell] += 1


@kernel
def add_magnitudes(values: Array, groups: Groups, counts: Integers) -> None:
    """Count each value by sign and binary exponent, in rising order; the last bin is for missing values."""
    n_columns = values.shape[1]
    row = np.empty(n_columns)
    bits = row.view(np.int64)
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        total = counts[groups[r]]
        for j in range(n_columns):
            row[j] = values[r, j]
            octave = min(max((bits[j] >> 52 & 0x7FF) - 1022 + OCTAVES, 0), ZERO_BIN)
            sign = bits[j] >> 63
            index = ZERO_BIN + (octave ^ sign) - sign if row[j] == row[j] else MAGNITUDE_BINS
            total[np.uint64(j * (MAGNITUDE_BINS + 1) + index)] += 1


@kernel
def _pack_moments(cells: Array, middles: Floats, factors: Floats, packed: Integers) -> None:
    """Both moments in one integer, which halves the additions."""
    for i in range(len(cells)):
        scaled = (cells[i] - middles[i]) * factors[i]
        scaled = -1.0 * UNIT if scaled < -UNIT else scaled
        scaled = 1.0 * UNIT if scaled > UNIT else scaled
        u = np.trunc(scaled)
        both = np.floor(u * u * (2 / UNIT) - UNIT) * 2.0**_FIRST_BITS + u
        # Adding 1.5 × 2^52 leaves an integer in the low bits, at a fraction of the cost of a conversion.
        packed[i] = np.float64((both if both == both else 0.0) + _SHIFT).view(np.int64) - _SHIFT_BITS


@kernel
def add_moments(values: Array, groups: Groups, middle: Floats, reach: Floats, sums: Integers) -> None:
    """Add UNIT × (missing, u, 2u² − 1) per column, where u is (value − middle) / reach within [−1, 1]."""
    n_rows, n_columns = values.shape
    step, width = min(max(1, CHUNK // n_columns), _BATCH // 2), -(-n_columns // 4) * 4
    middles, factors = np.empty(step * n_columns), np.empty(step * n_columns)
    for i in range(len(middles)):
        middles[i], factors[i] = middle[i % n_columns], UNIT / reach[i % n_columns]
    packed, batch = np.zeros(len(middles) + 4, np.int64), np.zeros((len(sums), width), np.int64)
    cells, totals, n_batched = values.reshape(-1), batch.reshape(-1), 0
    for start in range(0, n_rows, step):
        chunk, chunk_groups = cells[start * n_columns : (start + step) * n_columns], groups[start : start + step]
        _pack_moments(chunk, middles, factors, packed)
        for r in range(len(chunk_groups)):
            if chunk_groups[r] >= 0:
                for j in range(0, width, 4):
                    add_four(totals, chunk_groups[r] * width + j, packed, r * n_columns + j)
        if _has_missing(chunk):
            for r in range(len(chunk_groups)):
                for j in range(n_columns if chunk_groups[r] >= 0 else 0):
                    sums[chunk_groups[r], j] += UNIT * (values[start + r, j] != values[start + r, j])
        n_batched += step
        if n_batched + step > _BATCH or start + step >= n_rows:
            _unpack(batch[:, :n_columns], sums)
            batch[:], n_batched = 0, 0


@kernel
def _has_missing(cells: Array) -> bool:
    count = np.int32(0)
    for i in range(len(cells)):
        count = np.int32(count + (cells[i] != cells[i]))
    return bool(count)


@kernel
def _unpack(batch: Integers, sums: Integers) -> None:
    n_columns = batch.shape[1]
    for group in range(len(batch)):
        for j in range(n_columns):
            second = (batch[group, j] + (1 << _FIRST_BITS - 1)) >> _FIRST_BITS
            sums[group, n_columns + j] += batch[group, j] - (second << _FIRST_BITS)
            sums[group, 2 * n_columns + j] += second
