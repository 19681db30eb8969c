"""Each `index` cluster's stability: the depth of the valleys between its fingerprint and the others."""

import numpy as np

from covey_core.base.arrays import Array, Floats

from .primary import ColumnRuns


def fingerprint_stabilities(counts: Floats, columns: list[ColumnRuns], fingerprints: Array, rivals: Array) -> Floats:
    """For each fingerprint, 1 − valley / peak toward the rival that it is least parted from. NaN if it has no rival.

    Two fingerprints are parted as well as their best column parts them. `counts` is (columns, bins).
    """
    depths = np.zeros((len(fingerprints), len(rivals)))
    for column_counts, column, ids, rival_ids in zip(counts, columns, fingerprints.T, rivals.T, strict=True):
        n_ids = len(column.runs)
        if n_ids > 1:
            pairs = np.ix_(ids.clip(max=n_ids), rival_ids.clip(max=n_ids))  # MISSING becomes `n_ids`.
            depths = np.maximum(depths, _valley_depths(column_counts, column)[pairs])
    is_itself = (fingerprints[:, None] == rivals).all(axis=2)
    depths[is_itself] = np.nan
    stabilities: Floats = np.fmin.reduce(depths, axis=1, initial=np.nan)
    return stabilities


def _valley_depths(counts: Floats, column: ColumnRuns) -> Floats:
    """1 − valley / lower peak between every two of a column's primary clusters. One more id, for MISSING, has 0."""
    n_ids = len(column.runs)
    peak_bins = np.array([bins.start + counts[bins].argmax() for bins in column.bins])
    depths = np.zeros((n_ids + 1, n_ids + 1))
    for id_, peak_bin in enumerate(peak_bins):
        later_peak_bins = peak_bins[id_:]
        valleys = np.minimum.accumulate(counts[peak_bin:])[later_peak_bins - peak_bin]
        lower_peaks = np.minimum(counts[peak_bin], counts[later_peak_bins]).clip(1)
        depths[id_, id_:n_ids] = (1 - valleys / lower_peaks).clip(0, 1)
    return np.maximum(depths, depths.T)
