"""Each `index` cluster's stability: the depth of the valleys between its fingerprint and the others."""

import numpy as np

from covey_core.base.arrays import Array, Floats

from .primary import Column


def fingerprint_stabilities(histograms: Floats, columns: list[Column], fingerprints: Array, rivals: Array) -> Floats:
    """Two fingerprints are parted as well as their best column parts them. NaN for one that has no rival."""
    depths = np.zeros((len(fingerprints), len(rivals)))
    for counts, column, ids, rival_ids in zip(histograms, columns, fingerprints.T, rivals.T, strict=True):
        if (last := len(column.runs)) > 1:
            depths = np.maximum(
                depths, _valley_depths(counts, column)[ids.clip(max=last)[:, None], rival_ids.clip(max=last)]
            )
    depths[(fingerprints[:, None] == rivals).all(axis=2)] = np.nan
    stabilities: Floats = np.fmin.reduce(depths, axis=1, initial=np.nan)
    return stabilities


def _valley_depths(counts: Floats, column: Column) -> Floats:
    """Between every two of a column's primary clusters, whose runs are in half bins. The last is for no cluster."""
    depths = np.zeros((len(column.runs) + 1,) * 2)
    tops = [start // 2 + int(counts[start // 2 : (end + 1) // 2].argmax()) for start, end in column.runs]
    for one, top in enumerate(tops):
        lowest = np.minimum.accumulate(counts[top:])[np.array(tops[one:]) - top]
        lower_peaks = np.minimum(counts[top], counts[tops[one:]]).clip(1)
        depths[one, one : len(tops)] = (1 - lowest / lower_peaks).clip(0, 1)
    return np.maximum(depths, depths.T)
