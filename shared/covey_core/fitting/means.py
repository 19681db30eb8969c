"""Ask for groups' means as clipped offsets from anchors, and for their distances from those anchors."""

import math

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.space import Space
from covey_core.queries.statistics import ClippedSums, Distances, Total


def clipped_sums(space: Space, anchors: Floats, radii: Floats | float) -> ClippedSums:
    """A count needs far less precision than the offsets, and every bit of it costs sensitivity."""
    count_unit = int(UNIT * min(0.5, 0.7 * space.n_dims**-0.25))
    return ClippedSums(
        space=space, anchors=anchors, radii=np.maximum(np.atleast_1d(radii), 1e-20), count_unit=count_unit
    )


def read_means(offsets: ClippedSums, total: Total, expected: Floats | None = None) -> tuple[Floats, Floats]:
    """Each group's count and mean. A move that is mostly noise is shrunk toward the anchor (James-Stein)."""
    counts, noise = total.values[:, 0] / offsets.count_unit, total.noise / UNIT
    if expected is not None:  # Noisy counts lean on what was expected, taken to be right within half.
        counts = expected + (counts - expected) / (1 + (2 * total.noise / offsets.count_unit / expected) ** 2)
    moves = total.values[:, 1:] / UNIT
    if noise:
        moves = moves * (
            1 - max(moves.shape[1] - 2, 0.5) * noise**2 / ((moves**2).sum(axis=1, keepdims=True) + 1e-9)
        ).clip(0)
    divisors = np.maximum(
        np.maximum(counts, np.linalg.norm(moves, axis=1)), max(1, 2 * total.noise / offsets.count_unit)
    )
    means: Floats = offsets.anchors + moves * (offsets.radii / divisors)[:, None]
    return counts, means.clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)


def supported(means: Floats, counts: Floats, least: float) -> tuple[Floats, Floats]:
    """The means of at least `least` rows, and their counts; failing any, the mean of all rows."""
    kept = counts >= least
    if not kept.any():
        return np.zeros((1, means.shape[1])), np.array([max(1.0, counts.sum())])
    return means[kept], counts[kept]


def distances_from(space: Space, anchors: Floats, shortest: float, longest: float, *, pooled: bool) -> Distances:
    first_bin = math.floor(4 * math.log2(shortest))
    n_bins = math.ceil(4 * math.log2(longest)) - first_bin
    return Distances(space=space, anchors=anchors, first_bin=first_bin, n_bins=n_bins, pooled=pooled)


def quantile(distances: Distances, counts: Floats, share: float) -> Floats:
    """Per row of `counts`, a distance that at least this share of the rows lie within."""
    running = counts.cumsum(axis=1)
    edges: Floats = distances.upper_edges[(running >= share * running[:, -1:]).argmax(axis=1)]
    return edges
