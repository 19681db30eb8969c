"""Kernels over fingerprints. `ids` is uint8, (columns, rows): each value's primary cluster, GAP or MISSING."""

import numpy as np

from covey_core.base.arrays import Array, Groups, Integers

from .jit import kernel

MAX_PRIMARY_CLUSTERS = 250  # Per column. An id is one byte, and the highest values are kept for other meanings.
GAP = 254  # A value that lies in no primary cluster.
MISSING = 255

# A score holds the misses, and in the bits below them the fingerprint's number. So the least score is that of the
# first fingerprint with the fewest misses.
_NUMBER_BITS = 16
MAX_FINGERPRINTS = 1 << _NUMBER_BITS
_NUMBER_MASK = MAX_FINGERPRINTS - 1

_CHUNK = 2048  # Rows matched at a time: few enough that their counts and scores stay in the first-level cache.
_COLUMNS_PER_BYTE = 255  # Misses are counted in bytes, of which a vector holds the most. A byte counts this far.


@kernel
def hash_fingerprints(ids: Array, multipliers: Integers, n_slots: int, slots: Groups) -> None:
    """Hash each row's fingerprint to the slot Σ id × multiplier, modulo `n_slots`. `multipliers` is (columns,).

    Writes `slots`, (rows,), with -1 for a row that has GAP or MISSING in a column whose multiplier is not 0.
    """
    totals = np.zeros(ids.shape[1], np.int64)
    highest_id = np.zeros(ids.shape[1], np.uint8)
    for j in range(len(ids)):
        column = ids[j]
        multiplier = multipliers[j]
        if multiplier != 0:
            for r in range(len(column)):
                totals[r] += column[r] * multiplier
                highest_id[r] = max(highest_id[r], column[r])
    for r in range(len(slots)):
        # Floats divide faster than integers. It is exact, since totals are below 2^52.
        quotient = np.int64(totals[r] / n_slots)
        remainder = totals[r] - quotient * n_slots
        slots[r] = remainder if highest_id[r] < GAP else -1


@kernel
def _count_misses(ids: Array, start: int, n_rows: int, fingerprint: Array, byte_counts: Array, misses: Array) -> None:
    """Count the columns in which each of `n_rows` rows, from `start` on, differs from a fingerprint.

    Writes `misses`, and `byte_counts` as scratch. Both are (_CHUNK,).
    """
    misses[:] = 0
    for first in range(0, len(ids), _COLUMNS_PER_BYTE):
        byte_counts[:] = 0
        for j in range(first, min(first + _COLUMNS_PER_BYTE, len(ids))):
            wanted = fingerprint[j]
            if wanted == MISSING:
                continue
            column = ids[j, start : start + _CHUNK]
            for r in range(n_rows):
                # With `&` and a sum in place of `and` and `if`, this runs on vectors.
                differs = (column[r] != wanted) & (column[r] != np.uint8(MISSING))
                byte_counts[r] += differs
        for r in range(n_rows):
            misses[r] += byte_counts[r]


@kernel
def match_fingerprints(ids: Array, fingerprints: Array, tolerance: int, labels: Groups) -> None:
    """Label each row with the first fingerprint that differs in the fewest columns, if in at most `tolerance`.

    `fingerprints` is (fingerprints, columns). MISSING, on either side, differs from nothing.
    Writes `labels`, (rows,). A row with no match gets the label after the last.
    """
    byte_counts = np.empty(_CHUNK, np.uint8)
    misses = np.empty(_CHUNK, np.uint16)
    scores = np.empty(_CHUNK, np.int32)
    for start in range(0, len(labels), _CHUNK):
        n_rows = min(_CHUNK, len(labels) - start)
        scores[:] = (tolerance + 1) << _NUMBER_BITS
        for f in range(len(fingerprints)):
            _count_misses(ids, start, n_rows, fingerprints[f], byte_counts, misses)
            for r in range(n_rows):
                score = np.int32((misses[r] << _NUMBER_BITS) + f)
                scores[r] = min(scores[r], score)
        chunk_labels = labels[start : start + _CHUNK]
        for r in range(n_rows):
            fewest_misses = scores[r] >> _NUMBER_BITS
            number = scores[r] & _NUMBER_MASK
            chunk_labels[r] = number if fewest_misses <= tolerance else len(fingerprints)


@kernel
def add_primary_counts(ids: Array, groups: Groups, starts: Integers, counts: Integers) -> None:
    """Count each group's rows in every primary cluster. `starts` is (columns,).

    Adds to `counts`, (groups, all columns' primary clusters), where column j's id i has entry starts[j] + i.
    """
    for j in range(len(ids)):
        column = ids[j]
        for r in range(len(column)):
            if groups[r] >= 0 and column[r] < GAP:
                counts[groups[r], starts[j] + column[r]] += 1
