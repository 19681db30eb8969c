"""Kernels over fingerprints. `ids` is (columns, rows): each value's primary cluster, GAP or MISSING."""

import numpy as np

from covey_core.base.arrays import Array, Groups, Integers

from .jit import kernel

MAX_PRIMARY_CLUSTERS = 250
GAP = 254
MISSING = 255

_NUMBER_BITS = 16
MAX_FINGERPRINTS = 1 << _NUMBER_BITS
_CHUNK = 2048


@kernel
def hash_fingerprints(ids: Array, multipliers: Integers, n_slots: int, slots: Groups) -> None:
    """Σ id × multiplier modulo n_slots; no slot unless every column with a multiplier has an id."""
    totals = np.zeros(ids.shape[1], np.int64)
    worst = np.zeros(ids.shape[1], np.uint8)
    for j in range(len(ids)):
        column, multiplier = ids[j], multipliers[j]
        if multiplier:
            for r in range(len(column)):
                totals[r] += column[r] * multiplier
                worst[r] = max(worst[r], column[r])
    for r in range(len(slots)):
        remainder = totals[r] - np.int64(totals[r] / n_slots) * n_slots  # Exact: totals are below 2^52.
        slots[r] = remainder if worst[r] < GAP else -1


@kernel
def match_fingerprints(ids: Array, fingerprints: Array, tolerance: int, labels: Groups) -> None:
    """The first fingerprint that differs in the fewest columns, if in at most `tolerance`.

    Other rows get the label after the last. MISSING, on either side, differs from nothing.
    """
    few, many = np.empty(_CHUNK, np.uint8), np.empty(_CHUNK, np.uint16)
    scores = np.empty(_CHUNK, np.int32)  # The misses, and below them the fingerprint's number.
    for start in range(0, len(labels), _CHUNK):
        n_rows = min(_CHUNK, len(labels) - start)
        scores[:] = (tolerance + 1) << _NUMBER_BITS
        for f in range(len(fingerprints)):
            many[:] = 0
            for first in range(0, len(ids), 255):  # As many as a byte can count.
                few[:] = 0
                for j in range(first, min(first + 255, len(ids))):
                    wanted, column = fingerprints[f, j], ids[j, start : start + _CHUNK]
                    for r in range(0 if wanted == MISSING else n_rows):
                        few[r] += (column[r] != wanted) & (column[r] != np.uint8(MISSING))
                for r in range(n_rows):
                    many[r] += few[r]
            for r in range(n_rows):
                scores[r] = min(scores[r], np.int32((many[r] << _NUMBER_BITS) + f))
        best = labels[start : start + _CHUNK]
        for r in range(n_rows):
            best[r] = scores[r] & MAX_FINGERPRINTS - 1 if scores[r] >> _NUMBER_BITS <= tolerance else len(fingerprints)


@kernel
def add_primary_counts(ids: Array, groups: Groups, starts: Integers, counts: Integers) -> None:
    """Count column j's id i in cell starts[j] + i of the row's group."""
    for j in range(len(ids)):
        column = ids[j]
        for r in range(len(column)):
            if groups[r] >= 0 and column[r] < GAP:
                counts[groups[r], starts[j] + column[r]] += 1
