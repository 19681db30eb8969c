"""Row counts, and the per-column sums that find bounds and scales."""

import numpy as np

from .arrays import Array, Floats, Groups, Integers
from .jit import kernel
from .offsets import UNIT

OCTAVES = 64  # Magnitudes from 2^-64 to 2^64 have their own bins.
ZERO_BIN = 2 * OCTAVES
MAGNITUDE_BINS = 2 * ZERO_BIN + 1


@kernel
def add_counts(groups: Groups, counts: Integers) -> None:
    for r in range(len(groups)):
        if groups[r] >= 0:
            counts[groups[r], 0] += 1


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
def add_moments(values: Array, groups: Groups, middle: Floats, reach: Floats, sums: Integers) -> None:
    """Add UNIT × (missing, u, 2u² − 1) per column, where u is (value − middle) / reach within [−1, 1]."""
    n_columns = values.shape[1]
    factor = UNIT / reach
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        row, total = values[r], sums[groups[r]]
        missing, first, second = total[:n_columns], total[n_columns:], total[2 * n_columns :]
        for j in range(n_columns):
            present = row[j] == row[j]
            u = np.int64(min(max((row[j] - middle[j]) * factor[j], -UNIT), UNIT) if present else 0.0)
            missing[j] += 0 if present else UNIT
            first[j] += u
            second[j] += 2 * u * u // UNIT - UNIT if present else 0
