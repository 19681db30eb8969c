"""Lloyd refinement: move each centre to the mean of its rows, one round at a time."""

import math

import numpy as np

from ..kernels.arrays import Floats
from ..queries.groupings import Nearest
from ..queries.query import Query
from ..study import PlshMethod
from .kmeans import weighted_kmeans
from .means import distances_from, offsets_from, quantile, read_means, supported
from .scaling import Scaling
from .steps import Budget, Round, Steps

_STAGE = "refining centres"
_MAX_EXACT_ROUNDS = 100
_MAX_RESEEDS = 20
_SETTLED = 5e-5  # Stop once a round lowers the cost by less than this share.
_CLIPPED_AT = 0.6  # Under noise, offsets are clipped at this quantile of the distances.


def refine_exactly(
    method: PlshMethod, scaling: Scaling, centers: Floats, reach: float, min_count: int, rng: np.random.Generator
) -> Steps[Floats]:
    """No row lies further than `reach` from the origin."""
    space, radii = scaling.space, np.full(len(centers), 2 * reach)
    n_rounds, n_reseeds = method.lloyd_rounds or _MAX_EXACT_ROUNDS, 0
    for number in range(n_rounds):
        nearest, offsets = Nearest(space=space, centers=centers), offsets_from(space, centers, radii)
        distances = distances_from(space, centers, reach / 2**24, 4 * reach, pooled=False)
        queries = [Query(grouping=nearest, statistic=offsets), Query(grouping=nearest, statistic=distances)]
        sums, histograms = yield Round(_STAGE, 0.95 - 0.45 * 0.85**number, queries)
        counts, means = read_means(offsets, sums)
        moves, farthest = np.linalg.norm(means - centers, axis=1), quantile(distances, histograms.values, 1.0)
        cost = (histograms.values @ distances.upper_edges**2).sum()
        settled = (farthest <= radii).all() and counts @ moves**2 <= _SETTLED * cost

        kept = counts >= min_count
        if not kept.any():  # Start again from one cluster, which later rounds split.
            centers, radii = supported(means, counts, min_count)[0], np.full(1, 2 * reach)
            continue
        centers, radii = means[kept], 2 * (farthest + moves)[kept]
        if len(centers) < method.k and n_reseeds < _MAX_RESEEDS and number < n_rounds - 1:
            n_reseeds += 1
            typical = quantile(distances, histograms.values[kept], 0.9)
            gains = counts[kept] * typical**2 * (counts[kept] >= 2 * min_count) * (typical > distances.upper_edges[2])
            centers = _split(centers, gains, typical / 100, method.k, rng)
        if len(centers) != len(means) or not kept.all():
            radii = np.full(len(centers), 2 * reach)
        elif settled:
            break
    return centers


def refine_privately(
    method: PlshMethod, scaling: Scaling, centers: Floats, weights: Floats, budget: Budget, rng: np.random.Generator
) -> Steps[Floats]:
    """`centers` may be more than k. Spare ones are merged halfway, which escapes poor starts."""
    space, k = scaling.space, method.k
    n_rounds = method.lloyd_rounds or private_rounds(scaling, k, budget)
    shares = np.linspace(1, 2, n_rounds)
    shares *= 0.95 * budget.left / shares.sum()
    explained = np.average((centers**2).sum(axis=1), weights=weights)
    radius = math.sqrt(max(scaling.spread**2 - explained, scaling.spread**2 / k))
    for number, share in enumerate(shares):
        if len(centers) > k and number >= n_rounds // 2:
            centers, weights = weighted_kmeans(centers, weights, k, rng)
        if len(centers) < k:
            centers = _split(centers, weights, np.full(len(centers), radius / 20), k, rng)
        nearest, offsets = Nearest(space=space, centers=centers), offsets_from(space, centers, radius)
        distances = distances_from(space, centers, max(radius / 16, 1e-12), 4 * radius, pooled=True)
        watch = min(budget.share_for(scaling.n_rows / 100), share / 10)
        queries = [Query(grouping=nearest, statistic=offsets, cost=budget.spend(share - watch))]
        if number < n_rounds - 1:
            queries.append(Query(grouping=nearest, statistic=distances, cost=budget.spend(watch)))
        sums, *histogram = yield Round(_STAGE, 0.5 + 0.45 * number / n_rounds, queries)
        weights, centers = read_means(offsets, sums)
        centers, weights = supported(centers, weights, max(1, sums.noise / offsets.count_unit))
        for total in histogram:
            clear = np.where(total.values > 2 * total.noise, total.values, 0)
            if clear.sum() > scaling.n_rows / 2:
                radius = max(float(quantile(distances, clear, _CLIPPED_AT)[0]), 1e-9)
    return centers


def signal_to_noise(scaling: Scaling, k: int, budget: Budget) -> float:
    """An average cluster's radius over the error of its mean, were all that is left spent on that mean."""
    return scaling.n_rows / k / (budget.noise(budget.left) * math.sqrt(scaling.space.n_dims))


def private_rounds(scaling: Scaling, k: int, budget: Budget) -> int:
    return int(np.clip(round(1.5 * math.log2(1 + signal_to_noise(scaling, k, budget))), 2, 10))


def _split(centers: Floats, gains: Floats, nudges: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Halve the clusters with most to gain, each by a random plane through its centre."""
    chosen = np.argsort(-gains, kind="stable")[: k - len(centers)]
    chosen = chosen[gains[chosen] > 0]
    directions = rng.normal(size=(len(chosen), centers.shape[1]))
    steps = directions * (nudges[chosen] / np.linalg.norm(directions, axis=1))[:, None]
    halves = np.vstack([centers, centers[chosen] + steps])
    halves[chosen] -= steps
    return halves
