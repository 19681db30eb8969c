"""Ask for groups' means as clipped offsets from anchors, and for their distances from those anchors.

An anchor is a public point near a group's rows, such as its last centre. Offsets from it are short, so they can be
clipped to a short radius, and the noise grows with that radius.
"""

import math

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.space import Space
from covey_core.queries.statistics import ClippedSums, Distances, Total

# A row adds min(_MAX_COUNT_WEIGHT, _COUNT_WEIGHT / n_dims^¼) to its group's count, beside an offset of length 1.
# Arbitrary: a count needs far less precision than the offsets, and every bit of it costs sensitivity.
_COUNT_WEIGHT = 0.7
_MAX_COUNT_WEIGHT = 0.5
# An expected count is taken to be right within this proportion. Arbitrary: lower leans on it more.
_EXPECTED_COUNT_ERROR = 0.5
# A sum is divided by no less than so many times its count's noise. Arbitrary: higher holds small groups back more.
_MIN_COUNT_PER_NOISE = 2
# James and Stein shrink by n_dims − 2, and so not at all in one or two dimensions.
# Arbitrary: this floor damps pure noise there too, for a little bias.
_MIN_SHRINKAGE = 0.5

_BINS_PER_OCTAVE = 4  # Of `Distances`.


def clipped_sums(space: Space, anchors: Floats, radii: Floats | float) -> ClippedSums:
    """The statistic that `read_means` turns into counts and means. One anchor, or one radius, serves all groups."""
    count_weight = min(_MAX_COUNT_WEIGHT, _COUNT_WEIGHT * space.n_dims**-0.25)
    positive_radii = np.maximum(np.atleast_1d(radii), 1e-20)
    return ClippedSums(space=space, anchors=anchors, radii=positive_radii, count_unit=int(UNIT * count_weight))


def read_means(offsets: ClippedSums, total: Total, expected: Floats | None = None) -> tuple[Floats, Floats]:
    """Each group's count, and its mean as (groups, dimensions). Noisy counts lean on the `expected` ones."""
    counts = total.values[:, 0] / offsets.count_unit
    count_error = total.noise / offsets.count_unit
    if expected is not None:
        variance_ratio = (count_error / (_EXPECTED_COUNT_ERROR * expected)) ** 2
        counts = expected + (counts - expected) / (1 + variance_ratio)

    sums = total.values[:, 1:] / UNIT  # In radii.
    if total.noise:
        sums = shrunk(sums, total.noise / UNIT)
    # A sum of n offsets is at most n radii long, so no mean lies beyond its radius.
    divisors = np.maximum(counts, np.linalg.norm(sums, axis=1))
    divisors = np.maximum(divisors, max(1, _MIN_COUNT_PER_NOISE * count_error))
    means: Floats = offsets.anchors + sums * (offsets.radii / divisors)[:, None]
    return counts, means.clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)


def shrunk(sums: Floats, noise: Floats | float) -> Floats:
    """James and Stein's estimate of each row of `sums`: one that is mostly noise is shrunk toward 0."""
    shrinkage = max(sums.shape[1] - 2, _MIN_SHRINKAGE)
    squared_lengths = (sums**2).sum(axis=1, keepdims=True) + 1e-9
    factors: Floats = (1 - shrinkage * noise**2 / squared_lengths).clip(0)
    return sums * factors


def supported(means: Floats, counts: Floats, least: float) -> tuple[Floats, Floats]:
    """The means of at least `least` rows, and their counts; failing any, the mean of all rows, which is the origin."""
    kept = counts >= least
    if not kept.any():
        return np.zeros((1, means.shape[1])), np.array([max(1.0, counts.sum())])
    return means[kept], counts[kept]


def distances_from(space: Space, anchors: Floats, shortest: float, longest: float, *, pooled: bool) -> Distances:
    """The histogram of rows' distances from their anchors, with bins from `shortest` to `longest`.

    There is one for each group, or if `pooled` one for all.
    """
    first_bin = math.floor(_BINS_PER_OCTAVE * math.log2(shortest))
    n_bins = math.ceil(_BINS_PER_OCTAVE * math.log2(longest)) - first_bin
    return Distances(space=space, anchors=anchors, first_bin=first_bin, n_bins=n_bins, pooled=pooled)


def quantile(distances: Distances, counts: Floats, share: float) -> Floats:
    """Per group, a distance that at least this share of its rows lie within. `counts` is (groups, bins)."""
    running = counts.cumsum(axis=1)
    reached = running >= share * running[:, -1:]
    edges: Floats = distances.upper_edges[reached.argmax(axis=1)]
    return edges
