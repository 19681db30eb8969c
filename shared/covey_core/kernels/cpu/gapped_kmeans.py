"""Lloyd's algorithm on points with missing coordinates, at the coordinator. One thread, for the sake of replays.

`tiles` holds the points, with 0 for a missing coordinate. `terms` is (points, 2 × dims), in float32: each point's
coordinates, then 1 for each that it has and 0 for each that it lacks, all multiplied by the point's weight.
"""

import numpy as np

from covey_core.base.arrays import Array, Groups, Tiles

from .jit import kernel
from .nearest import nearest_centers, score_factors

# A step moves a centre this many times the way to its mean. Fitted: on `studies`. It about halves the steps.
_STRIDE = 1.7


@kernel
def sum_terms(tiles: Tiles, terms: Array, centers: Array, labels: Groups, sums: Array) -> None:
    """Label each point by its nearest centre, and write each centre's total of `terms` to `sums`."""
    nearest_centers(tiles, centers, score_factors(centers), np.empty(0), True, labels)
    sums[:] = 0
    for i in range(len(terms)):
        own_sum = sums[labels[i]]
        term = terms[i]
        for j in range(len(term)):
            own_sum[j] += term[j]


@kernel
def settle_gapped(
    tiles: Tiles, terms: Array, centers: Array, pushes: Array, max_steps: int, least_gain: float, variance: float
) -> float:
    """Move `centers` until a step would explain less than the proportion `least_gain` of what is at stake.

    That is the part of `variance` that they explain or, between groups that stand far apart, the small rest.
    `pushes`, (centres, dims), is added to the sums of coordinates, as noise would be.
    Returns the sum of squares that they then explain. A coordinate with no value behind it stays where it is.
    """
    n_centers, n_dims = centers.shape
    labels = np.empty(len(terms), np.int32)
    sums = np.empty((n_centers, 2 * n_dims), np.float32)
    explained = 0.0
    for step in range(max_steps):
        sum_terms(tiles, terms, centers, labels, sums)
        means = centers.copy()
        explained = 0.0
        gain = 0.0
        for c in range(n_centers):
            for j in range(n_dims):
                mass = sums[c, n_dims + j]
                if mass > 0:
                    means[c, j] = (sums[c, j] + pushes[c, j]) / mass
                    explained += mass * means[c, j] ** 2
                    gain += mass * (means[c, j] - centers[c, j]) ** 2
        at_stake = min(explained, abs(variance - explained))
        settled = gain <= least_gain * at_stake or step == max_steps - 1
        stride = 1.0 if settled or step == 0 else _STRIDE  # The first step is long already, from a single point.
        for c in range(n_centers):
            for j in range(n_dims):
                centers[c, j] += stride * (means[c, j] - centers[c, j])
        if settled:
            break
    return explained
