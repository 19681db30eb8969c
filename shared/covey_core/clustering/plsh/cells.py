"""Reduce the cover, whose buckets overlap, to fewer points that each stand for the rows nearest to them."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.curve import mean_square
from covey_core.fitting.kmeans import Cells, WeightedPoints, weighted_kmeans
from covey_core.fitting.means import clipped_sums, read_means, supported
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import MAX_ENTRIES, Query

from . import tuning
from .cover import Cover, find_cover
from .problem import Problem

_ANY_WEIGHT = 1e-9


def find_cells(problem: Problem) -> Steps[Cells]:
    """Weighted points in the scaled space, on which k-means costs about what it does on the rows."""
    settings = problem.settings
    cover = yield from find_cover(problem)
    if settings.lloyd_rounds == 0:
        points, weights = _publishable(problem, cover)
    elif problem.budget.private:
        points, weights = yield from _merged(problem, cover)
    else:
        n_cells = n_exact_cells(problem.max_k, many_rows=problem.sample > 0)
        # A slot that two clusters share has its mean between them. No row is nearest to such a mean.
        points, weights = yield from _recenter(problem, _thinned(problem, cover, n_cells, enough=problem.max_k))

    scatter_matters = settings.max_cluster_share or len(settings.ks) > 1
    if scatter_matters and not problem.budget.private:
        scatter = yield from _measure_scatter(problem, points)
    else:
        scatter = problem.scaling.unexplained(points, weights)
    return Cells(points, weights, scatter)


def find_cover_centers(problem: Problem) -> Steps[Floats]:
    """The paper's bicriteria solution: the cover itself as the centres, or as many as could be published."""
    cover = yield from find_cover(problem)
    rows_per_center = 1 + tuning.COVER_ROWS_PER_MIN_COUNT * (problem.min_rows - 1)
    n_centers = max(problem.max_k, int(problem.scaling.n_rows / rows_per_center))
    centers = _thinned(problem, cover, n_centers, enough=n_centers)
    if problem.settings.representatives == "means":  # Buckets overlap, and may hold one row: neither may be published.
        means, counts = yield from _recenter(problem, centers, tuning.COVER_BUDGET_SHARE * problem.budget.left)
        centers, _ = supported(means, counts, problem.min_rows)
    return centers


def n_exact_cells(k: int, *, many_rows: bool) -> int:
    """The number of cells from which an exact study finds k clusters."""
    fewest = tuning.MIN_CELLS_OF_MANY_ROWS if many_rows else min(tuning.MIN_CELLS, tuning.AMPLE_CELLS_PER_CLUSTER * k)
    most = max(tuning.MAX_CELLS, tuning.MIN_CELLS_PER_CLUSTER * k)
    return min(max(tuning.CELLS_PER_CLUSTER * k, fewest), most)


def _publishable(problem: Problem, cover: Cover) -> tuple[Floats, Floats]:
    """The cover without the means of small buckets, for a study with no later round to average their rows away."""
    weights = cover.weights
    if problem.settings.representatives == "means":
        weights = np.where(cover.bucket_sizes >= problem.min_rows, weights, 0)
    return supported(cover.points, weights, _ANY_WEIGHT)


def _merged(problem: Problem, cover: Cover) -> Steps[tuple[Floats, Floats]]:
    """A noisy cover merged into a few points per cluster, in the scaled space, and their weights."""
    n_cells = tuning.PRIVATE_CELLS_PER_CLUSTER * problem.max_k
    points, weights = weighted_kmeans(cover.points, cover.weights, n_cells, problem.rng)
    if problem.hashed_space.projection:
        return (yield from _recenter(problem, points, tuning.UNPROJECTING_BUDGET_SHARE * problem.budget.left))
    return points, weights


def _thinned(problem: Problem, cover: Cover, n_points: int, enough: int) -> Floats:
    """Up to `n_points` of the cover's points, far apart. It stops after `enough` if they leave next to no cost."""
    fit_in_a_round = MAX_ENTRIES // (problem.scaling.space.n_dims + 1)
    n_points = min(n_points, fit_in_a_round, len(cover.points))
    return WeightedPoints(cover.points, cover.weights).spread_out(n_points, enough, problem.rng)


def _recenter(problem: Problem, points: Floats, budget_share: float = 0.0) -> Steps[tuple[Floats, Floats]]:
    """The mean and the count of the rows nearest to each point that has any.

    The points are in the hashed space, and the means in the scaled one.
    """
    space = problem.scaling.space
    anchors = np.zeros((1, space.n_dims)) if problem.hashed_space.projection else points
    offsets = clipped_sums(space, anchors, problem.level.weighing_radius * problem.radius)
    nearest = Nearest(space=problem.hashed_space, centers=points)
    query = Query(grouping=nearest, statistic=offsets, cost=problem.budget.spend(budget_share))
    (total,) = yield Round("weighing representatives", progress=0.45, queries=[query])
    counts, means = read_means(offsets, total)
    count_error = total.noise / offsets.count_unit
    return supported(means, counts, max(1, count_error))


def _measure_scatter(problem: Problem, points: Floats) -> Steps[float]:
    """The mean squared distance from a row to the nearest of `points`, at the exact level."""
    distances = problem.exact_distances(points, pooled=True)
    query = Query(grouping=Nearest(space=problem.scaling.space, centers=points), statistic=distances)
    (total,) = yield Round("measuring spread", progress=0.47, queries=[query])
    return tuning.MIDDLE_OF_BIN * mean_square(distances.upper_edges**2, total.values[0], problem.ranges)
