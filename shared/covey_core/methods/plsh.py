"""k-means through product LSH: a cover of representatives, weighted k-means on it, then Lloyd refinement."""

import math

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.tiles import COORDINATE_LIMIT
from ..layout import Layout
from ..queries.groupings import AllRows, Nearest
from ..queries.query import MAX_CELLS, Query
from ..queries.space import Projection, Space
from ..queries.statistics import Count
from ..study import PlshMethod, Study
from .cover import Cover, CoverFinder
from .kmeans import WeightedPoints, weighted_kmeans
from .lloyd import refine_exactly, refine_privately, signal_to_noise
from .means import distances_from, offsets_from, quantile, read_means, supported
from .profiles import profile
from .scaling import Scaling, fit_scaling
from .steps import Budget, Findings, Round, Steps
from .survey import survey


def plsh(study: Study, method: PlshMethod, budget: Budget) -> Steps[Findings]:
    rng, min_count = np.random.default_rng(study.seed), study.privacy.min_rows
    found = yield from survey(study, budget, refine_declared=study.scale == "standard")
    scaling = yield from fit_scaling(study, found, budget)
    radius = scaling.spread if budget.private else (yield from _reach(scaling.space))
    search_space = _search_space(scaling.space, method, study.seed)
    cover = yield from CoverFinder(method, scaling, search_space, radius, budget, rng).find()

    if method.bicriteria:
        # Any more, and few would be nearest to enough rows to be published.
        n_kept = min(_room(scaling.space, cover), max(method.k, int(found.n_rows / (4 * min_count - 3))))
        centers = WeightedPoints(cover.points, cover.weights).spread_out(n_kept, rng)
        if method.representatives == "means":  # Buckets overlap, and may hold one row: neither is fit to publish.
            moved = yield from _recenter(search_space, search_space, centers, radius, budget, budget.left * 0.8)
            centers, _ = supported(*moved, min_count)
    else:
        centers, weights = yield from _start(method, scaling, search_space, cover, radius, min_count, budget, rng)
        if method.lloyd_rounds != 0 and budget.private:
            centers = yield from refine_privately(method, scaling, centers, weights, budget, rng)
        elif method.lloyd_rounds != 0:
            centers = yield from refine_exactly(method, scaling, centers, radius, min_count, rng)

    nearest, stage = Nearest(space=scaling.space, centers=centers), "measuring clusters"
    centers, notes = scaling.unscaled(centers, len(study.columns)), found.notes + scaling.notes
    if budget.private:
        (sizes,) = yield Round(
            stage, 0.97, [Query(grouping=nearest, statistic=Count(), cost=budget.spend(budget.left))]
        )
        return Findings(sizes.values[:, 0], centers, scaling, notes=notes)
    # With no noise to hide it, publication must know how few values lie behind each coordinate.
    clusters = yield from profile(Layout(study), found, nearest, budget, 0, stage, 0.97)
    return Findings(clusters.sizes.values[:, 0], centers, scaling, clusters.observed, clusters.binary, notes=notes)


def _reach(space: Space) -> Steps[float]:
    """A distance from the mean that no row exceeds. It bounds the optimum, and so starts the ladder."""
    distances = distances_from(space, np.zeros((1, space.n_dims)), 1e-9, 100 * COORDINATE_LIMIT, pooled=True)
    (total,) = yield Round("measuring spread", 0.2, [Query(grouping=AllRows(), statistic=distances)])
    return float(quantile(distances, total.values, 1.0)[0])


def _search_space(space: Space, method: PlshMethod, seed: int) -> Space:
    """Wide data is searched in a random projection, which keeps the distances between k clusters."""
    dims = method.projection_dims
    if dims is None:
        dims = max(64, round(12 * math.log2(method.k)))
        dims *= space.n_dims > 2 * dims
    if method.bicriteria or not 0 < dims < space.n_dims:
        return space
    return space.replace(projection=Projection(dims=dims, seed=seed))


def _room(space: Space, cover: Cover) -> int:
    return min(len(cover.points), MAX_CELLS // (space.n_dims + 1))


def _start(
    method: PlshMethod,
    scaling: Scaling,
    search_space: Space,
    cover: Cover,
    radius: float,
    min_count: int,
    budget: Budget,
    rng: np.random.Generator,
) -> Steps[tuple[Floats, Floats]]:
    """The centres that refinement starts from, in the full space, and their weights."""
    k, points, weights = method.k, cover.points, cover.weights
    if method.lloyd_rounds == 0:
        if method.representatives == "means":  # No later round averages a small bucket's rows away.
            points, weights = supported(points, weights * (cover.support >= min_count), 1e-9)
    elif budget.private:
        k *= 1 + (signal_to_noise(scaling, k, budget) > 10)
    else:
        # A slot that two clusters share has its mean between them. No row is nearest to such a mean.
        n_kept = min(max(2 * k, min(40 * k, 600)), _room(search_space, cover))
        points = WeightedPoints(points, weights).spread_out(n_kept, rng)
        points, weights = yield from _recenter(search_space, search_space, points, radius, budget, 0.0)
    centers, weights = weighted_kmeans(points, weights, k, rng, 0 if budget.private else min_count)
    if search_space.projection:
        lifted = yield from _recenter(search_space, scaling.space, centers, radius, budget, budget.left * 0.3)
        return supported(*lifted, min_count)
    return centers, weights


def _recenter(
    space: Space, target: Space, centers: Floats, radius: float, budget: Budget, share: float
) -> Steps[tuple[Floats, Floats]]:
    """The mean, in `target`, and the count of the rows nearest to each centre that has any."""
    anchors = centers if target is space else np.zeros((1, target.n_dims))
    offsets = offsets_from(target, anchors, radius if budget.private else 3 * radius)
    query = Query(grouping=Nearest(space=space, centers=centers), statistic=offsets, cost=budget.spend(share))
    (total,) = yield Round("weighing representatives", 0.45, [query])
    counts, means = read_means(offsets, total)
    return supported(means, counts, max(1, total.noise / offsets.count_unit))
