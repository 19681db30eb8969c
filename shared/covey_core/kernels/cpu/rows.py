"""Passes over whole rows: choosing a sample by the rows' own values, and finding empty or infinite ones."""

import numpy as np

from covey_core.base.arrays import Array, Groups

from .jit import kernel
from .plsh import mix

MAX_SAMPLE = 24  # The smallest sample is one row in 2^24, since a float32 holds a ticket of that many bits exactly.
_CHUNK = 1024  # Values hashed at a time: enough to vectorise, few enough to stay in the first-level cache.

# A 32-bit hash by shifts and odd multipliers. A vector holds twice as many of these as of `mix`'s 64-bit keys.
_FIRST_MULTIPLIER = 0x7FEB352D
_SECOND_MULTIPLIER = 0x846CA68B


@kernel
def _fold_and_multiply(key: np.uint32, shift: int, multiplier: np.uint32) -> np.uint32:
    """One round of the 32-bit hash. Each cast stops numba from widening to 64 bits."""
    folded = np.uint32(key ^ np.uint32(key >> shift))
    return np.uint32(folded * multiplier)


@kernel
def _bit_length(ticket: np.int32) -> int:
    """The number of bits in a number below 2^24, read from its exponent as a float32, which runs on vectors."""
    biased_exponent = int(np.float32(ticket).view(np.int32) >> 23)
    return max(biased_exponent - 126, 0)  # That of 1.0 is 127.


@kernel
def rank_rows(values: Array, ranks: Array) -> None:
    """Rank each row by the smallest sample that it is in: 1 + s for the samples of one row in 2, 4, ..., 2^s.

    It follows from the row's values alone, so a sample is the same however rows are split, ordered or stored.
    Updates `ranks`, (rows,), which comes with 1 for a row that counts, and 0 for one that does not and stays so.
    """
    n_rows, n_columns = values.shape
    chunk_rows = max(1, _CHUNK // n_columns)
    salts = np.empty(chunk_rows * n_columns, np.uint32)  # An odd number per column.
    for i in range(len(salts)):
        salts[i] = mix(np.uint64(i % n_columns), np.uint64(1)) | np.uint64(1)
    narrowed = np.empty(chunk_rows * n_columns, np.float32)
    bits = narrowed.view(np.uint32)
    flat_values = values.reshape(-1)
    keys = np.empty(chunk_rows, np.uint32)
    for start in range(0, n_rows, chunk_rows):
        chunk = flat_values[start * n_columns : (start + chunk_rows) * n_columns]
        for i in range(len(chunk)):
            narrowed[i] = np.inf if np.isnan(chunk[i]) else chunk[i]  # NaN has many patterns of bits.
        for i in range(len(chunk)):
            bits[i] = _fold_and_multiply(bits[i], 15, salts[i])

        n_in_chunk = min(chunk_rows, n_rows - start)
        keys[:] = 0
        for j in range(n_columns):
            for r in range(n_in_chunk):
                keys[r] += bits[np.uint64(r * n_columns + j)]

        chunk_ranks = ranks[start:]
        for r in range(n_in_chunk):
            key = _fold_and_multiply(keys[r], 16, np.uint32(_FIRST_MULTIPLIER))
            key = _fold_and_multiply(key, 15, np.uint32(_SECOND_MULTIPLIER))
            ticket = np.int32(key >> (32 - MAX_SAMPLE))
            leading_zeros = MAX_SAMPLE - _bit_length(ticket)
            chunk_ranks[r] *= 1 + leading_zeros  # With no branch on whether the row counts, this runs on vectors.


@kernel
def finish_labels(values: Array, n_features: int, groups: Groups, cluster_of_group: Groups, labels: Groups) -> None:
    """Label each row with its group's cluster. The features are the first columns of `values`.

    Writes `labels`, (rows,). A row with no value of any feature is noise, -1.
    """
    for r in range(len(values)):
        labels[r] = -1
        for j in range(n_features):
            is_known = values[r, j] == values[r, j]  # Not NaN.
            if is_known:
                labels[r] = cluster_of_group[groups[r]]
                break


@kernel
def has_infinity(values: Array) -> bool:
    """Whether any value is infinite. It never stops early, so that the loop runs on vectors."""
    flat_values = values.reshape(-1)
    found = False
    for i in range(len(flat_values)):
        found |= abs(flat_values[i]) == np.inf
    return found
