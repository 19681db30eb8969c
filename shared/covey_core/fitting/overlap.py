"""How far two labellings of the same points agree, cluster by cluster."""

import numpy as np

from covey_core.base.arrays import Array, Floats


def jaccard_overlaps(labels: Array, rerun: Array, n_clusters: int, weights: Floats | None = None) -> Floats:
    """Each cluster's Jaccard overlap with the cluster of the rerun that is most like it (Hennig, 2007).

    That is the points in both over the points in either. A label of -1 is noise, which matches no cluster.
    A cluster without points gets NaN.
    """
    width = max(int(rerun.max()), 0) + 2
    pairs = (labels.astype(np.int64) + 1) * width + rerun + 1
    table = np.bincount(pairs, weights, (n_clusters + 1) * width).reshape(-1, width)
    sizes = table.sum(axis=1, keepdims=True)
    either = sizes + table.sum(axis=0) - table
    overlaps = (table / either.clip(1e-30))[1:, 1:].max(axis=1)
    return np.where(sizes[1:, 0] > 0, overlaps, np.nan)
