"""Passes over whole rows: choosing a sample by the rows' own values, and finding empty or infinite ones."""

import numpy as np

from covey_core.base.arrays import Array, Groups

from .jit import kernel
from .plsh import mix

MAX_SAMPLE = 24
_CHUNK = 1024


@kernel
def rank_rows(values: Array, ranks: Array) -> None:
    """Raise each rank of 1 to 1 + s, where the row is in the samples of one row in 2, 4, ..., 2^s.

    It follows from the row's values alone, so a sample is the same however rows are split, ordered or stored.
    """
    n_rows, n_columns = values.shape
    step = max(1, _CHUNK // n_columns)
    salts, cells = np.empty(step * n_columns, np.uint32), np.empty(step * n_columns, np.float32)
    for i in range(len(salts)):
        salts[i] = mix(np.uint64(i % n_columns), np.uint64(1)) | np.uint64(1)
    bits, flat, keys = cells.view(np.uint32), values.reshape(-1), np.empty(step, np.uint32)
    for start in range(0, n_rows, step):
        chunk = flat[start * n_columns : (start + step) * n_columns]
        for i in range(len(chunk)):
            cells[i] = chunk[i] if chunk[i] == chunk[i] else np.inf
        for i in range(len(chunk)):
            bits[i] = np.uint32(bits[i] ^ np.uint32(bits[i] >> 15)) * salts[i]
        n_chunk = min(step, n_rows - start)
        keys[:] = 0
        for j in range(n_columns):
            for r in range(n_chunk):
                keys[r] += bits[np.uint64(r * n_columns + j)]
        chunk_ranks = ranks[start:]
        for r in range(n_chunk):
            key = np.uint32(np.uint32(keys[r] ^ np.uint32(keys[r] >> 16)) * np.uint32(0x7FEB352D))
            key = np.uint32(np.uint32(key ^ np.uint32(key >> 15)) * np.uint32(0x846CA68B))
            ticket = np.float32(np.int32(key >> 32 - MAX_SAMPLE))
            chunk_ranks[r] *= 1 + MAX_SAMPLE - max(int(np.float32(ticket).view(np.int32) >> 23) - 126, 0)


@kernel
def finish_labels(values: Array, n_features: int, groups: Groups, cluster_of_group: Groups, labels: Groups) -> None:
    """A row with no value of any feature is noise."""
    for r in range(len(values)):
        labels[r] = -1
        for j in range(n_features):
            if values[r, j] == values[r, j]:
                labels[r] = cluster_of_group[groups[r]]
                break


@kernel
def has_infinity(values: Array) -> bool:
    found, cells = False, values.reshape(-1)
    for i in range(len(cells)):
        found |= abs(cells[i]) == np.inf
    return found
