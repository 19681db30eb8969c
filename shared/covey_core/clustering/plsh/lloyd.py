"""Lloyd refinement: move each centre to the mean of its rows, one round at a time."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.kmeans import split
from covey_core.fitting.means import clipped_sums, distances_from, quantile, read_means, supported
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query

STAGE = "refining centres"
_MAX_EXACT_ROUNDS = 100
_MAX_RESEEDS = 20
_SETTLED = 5e-5  # Stop once a round lowers the cost by less than this share.
_SETTLED_AFTER_SAMPLE = 5e-4  # The sample has made the long moves, and each round on all rows is dear.
_ROWS_PER_CENTER = 800  # In a sample.
_FEWEST_SAMPLED = 8
_STRIDE = 1.7  # Overshooting the mean about halves the rounds.


def _approach(scaling: Scaling, centers: Floats, reach: float) -> Steps[Floats]:
    """Rounds for a sample. A centre with few rows in it stays put, since it may have a small cluster to itself."""
    space = scaling.space
    for number in range(_MAX_EXACT_ROUNDS):
        nearest, offsets = Nearest(space=space, centers=centers), clipped_sums(space, centers, 2 * reach)
        queries = [Query(grouping=nearest, statistic=offsets)]
        if not number:
            distances = distances_from(space, centers, reach / 2**24, 4 * reach, pooled=True)
            queries.append(Query(grouping=nearest, statistic=distances))
        sums, *histogram = yield Round(STAGE, 0.8 - 0.3 * 0.85**number, queries)
        if histogram:
            cost = histogram[0].values[0] @ distances.upper_edges**2
        counts, means = read_means(offsets, sums)
        moves = (means - centers) * (counts >= _FEWEST_SAMPLED)[:, None]
        if counts @ (moves**2).sum(axis=1) <= _SETTLED_AFTER_SAMPLE * cost / 2:
            break
        centers = centers + _STRIDE * moves
    return centers


def refine_exactly(
    k: int,
    n_rounds: int | None,
    scaling: Scaling,
    centers: Floats,
    reach: float,
    min_count: int,
    sample: int,
    rng: np.random.Generator,
) -> Steps[Floats]:
    """No row lies further than `reach` from the origin. `sample` is the smallest that is known to be fair."""
    tolerance = _SETTLED_AFTER_SAMPLE if sample else _SETTLED
    while sample and scaling.n_rows / 2**sample < _ROWS_PER_CENTER * k:
        sample -= 1
    if sample and not n_rounds:
        centers = yield from on_some_rows(_approach(scaling, centers, reach), sample)
    space, radii = scaling.space, np.full(len(centers), 2 * reach)
    n_rounds, n_reseeds = n_rounds or _MAX_EXACT_ROUNDS, 0
    for number in range(n_rounds):
        nearest, offsets = Nearest(space=space, centers=centers), clipped_sums(space, centers, radii)
        distances = distances_from(space, centers, reach / 2**24, 4 * reach, pooled=False)
        queries = [Query(grouping=nearest, statistic=offsets), Query(grouping=nearest, statistic=distances)]
        sums, histograms = yield Round(STAGE, 0.95 - 0.45 * 0.85**number, queries)
        counts, means = read_means(offsets, sums)
        moves, farthest = np.linalg.norm(means - centers, axis=1), quantile(distances, histograms.values, 1.0)
        cost = (histograms.values @ distances.upper_edges**2).sum()
        settled = (farthest <= radii).all() and counts @ moves**2 <= tolerance * cost

        kept = counts >= min_count
        if settled and tolerance > _SETTLED and kept.sum() == k:
            break  # Sites still hold these centres' rows, so the next round is nearly free.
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
