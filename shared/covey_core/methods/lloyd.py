"""Lloyd refinement: move each centre to the mean of its rows, one round at a time."""

import numpy as np

from ..kernels.arrays import Floats, Integers
from ..queries.groupings import Nearest
from ..queries.query import Query
from .means import distances_from, offsets_from, quantile, read_means, supported
from .scaling import Scaling
from .steps import Round, Steps

STAGE = "refining centres"
_MAX_EXACT_ROUNDS = 100
_MAX_RESEEDS = 20
_SETTLED = 5e-5  # Stop once a round lowers the cost by less than this share.


def refine_exactly(
    k: int,
    n_rounds: int | None,
    scaling: Scaling,
    centers: Floats,
    reach: float,
    min_count: int,
    rng: np.random.Generator,
) -> Steps[Floats]:
    """No row lies further than `reach` from the origin."""
    space, radii = scaling.space, np.full(len(centers), 2 * reach)
    n_rounds, n_reseeds = n_rounds or _MAX_EXACT_ROUNDS, 0
    for number in range(n_rounds):
        nearest, offsets = Nearest(space=space, centers=centers), offsets_from(space, centers, radii)
        distances = distances_from(space, centers, reach / 2**24, 4 * reach, pooled=False)
        queries = [Query(grouping=nearest, statistic=offsets), Query(grouping=nearest, statistic=distances)]
        sums, histograms = yield Round(STAGE, 0.95 - 0.45 * 0.85**number, queries)
        counts, means = read_means(offsets, sums)
        moves, farthest = np.linalg.norm(means - centers, axis=1), quantile(distances, histograms.values, 1.0)
        cost = (histograms.values @ distances.upper_edges**2).sum()
        settled = (farthest <= radii).all() and counts @ moves**2 <= _SETTLED * cost

        kept = counts >= min_count
        if not kept.any():  # Start again from one cluster, which later rounds split.
            centers, radii = supported(means, counts, min_count)[0], np.full(1, 2 * reach)
            continue
        centers, radii = means[kept], 2 * (farthest + moves)[kept]
        if len(centers) < k and n_reseeds < _MAX_RESEEDS and number < n_rounds - 1:
            n_reseeds += 1
            typical = quantile(distances, histograms.values[kept], 0.9)
            gains = counts[kept] * typical**2 * (counts[kept] >= 2 * min_count) * (typical > distances.upper_edges[2])
            chosen = np.argsort(-gains, kind="stable")[: min(k - len(centers), np.count_nonzero(gains))]
            centers = split(centers, chosen, typical[chosen] / 100, rng)
        if len(centers) != len(means) or not kept.all():
            radii = np.full(len(centers), 2 * reach)
        elif settled:
            break
    return centers


def split(centers: Floats, chosen: Integers, nudges: Floats | float, rng: np.random.Generator) -> Floats:
    """Halve the chosen clusters, each by a random plane through its centre. The new halves come last."""
    directions = rng.normal(size=(len(chosen), centers.shape[1]))
    steps = directions * (nudges / np.linalg.norm(directions, axis=1))[:, None]
    halves = np.vstack([centers, centers[chosen] + steps])
    halves[chosen] -= steps
    return halves
