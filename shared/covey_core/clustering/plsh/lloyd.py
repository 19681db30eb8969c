"""Lloyd's algorithm at the exact level: each round moves every centre to the mean of its rows."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.kmeans import split
from covey_core.fitting.means import clipped_sums, quantile, read_means
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query

from . import tuning
from .problem import Problem

STAGE = "refining centres"


@dataclass(frozen=True)
class _Assignment:
    """What one round shows of the rows nearest to each centre. Arrays have an entry or a row per centre."""

    counts: Floats
    means: Floats
    moves: Floats  # The distance from the centre to the mean.
    farthest: Floats  # A distance from the centre that none of its rows exceeds.
    widths: Floats  # One that most of them lie within. 0 if they are all one point.
    cost: float  # The sum of all rows' squared distances, rounded up.


def refine_exactly(problem: Problem, centers: Floats, k: int) -> Steps[Floats]:
    """Up to k centres at which Lloyd's algorithm settles. A cluster too small to publish gives way to a split."""
    sample = _sample_for(problem, k)
    if sample and not problem.settings.lloyd_rounds:
        centers = yield from on_some_rows(_approach(problem, centers), sample)

    tolerance = tuning.SETTLED_WITH_MANY_ROWS if problem.sample else tuning.SETTLED
    n_rounds = problem.settings.lloyd_rounds or tuning.MAX_EXACT_ROUNDS
    n_reseeds = 0
    radii = _widest_radii(problem, centers)
    for number in range(n_rounds):
        found = yield from _assign(problem, centers, radii, progress=approaching(0.95, number))
        nothing_clipped = (found.farthest <= radii).all()
        settled = nothing_clipped and found.counts @ found.moves**2 <= tolerance * found.cost
        kept = found.counts >= problem.min_rows
        if settled and problem.sample and kept.sum() == k:
            break  # Without the last move: sites still hold these centres' rows, so the next round is nearly free.

        centers = found.means[kept]
        if not kept.any():  # Start again from one cluster, which later rounds split.
            centers = np.zeros((1, centers.shape[1]))
        elif len(centers) < k and n_reseeds < tuning.MAX_RESEEDS and number < n_rounds - 1:
            n_reseeds += 1
            centers = _reseed(problem, centers, found.counts[kept], found.widths[kept], k)

        same_clusters = kept.all() and len(centers) == len(kept)
        if not same_clusters:
            radii = _widest_radii(problem, centers)
        elif settled:
            break
        else:
            radii = tuning.RADIUS_PADDING * (found.farthest + found.moves)
    return centers


def _sample_for(problem: Problem, k: int) -> int:
    """The problem's sample, or a larger one if k centres need more rows."""
    sample = problem.sample
    while sample and problem.scaling.n_rows / 2**sample < tuning.SAMPLED_ROWS_PER_CENTER * k:
        sample -= 1
    return sample


def _approach(problem: Problem, centers: Floats) -> Steps[Floats]:
    """Make the long moves cheaply, by rounds that are meant for a sample."""
    space = problem.scaling.space
    distances = problem.exact_distances(centers, pooled=True)
    for number in range(tuning.MAX_EXACT_ROUNDS):
        nearest = Nearest(space=space, centers=centers)
        offsets = clipped_sums(space, centers, 2 * problem.radius)
        queries = [Query(grouping=nearest, statistic=offsets)]
        if number == 0:
            queries.append(Query(grouping=nearest, statistic=distances))
        totals = yield Round(STAGE, approaching(0.8, number), queries)
        if number == 0:
            first_cost = totals[1].values[0] @ distances.upper_edges**2

        counts, means = read_means(offsets, totals[0])
        # A centre with few rows in the sample stays put, since it may have a small cluster to itself.
        moves = np.where(counts[:, None] >= tuning.MIN_SAMPLED_ROWS, means - centers, 0)
        if counts @ (moves**2).sum(axis=1) <= tuning.SETTLED_ON_SAMPLE * first_cost:
            break
        centers = centers + tuning.SAMPLE_STRIDE * moves
    return centers


def _assign(problem: Problem, centers: Floats, radii: Floats, progress: float) -> Steps[_Assignment]:
    """Ask about the rows nearest to each centre, with their offsets from it clipped to `radii`."""
    nearest = Nearest(space=problem.scaling.space, centers=centers)
    offsets = clipped_sums(problem.scaling.space, centers, radii)
    distances = problem.exact_distances(centers, pooled=False)
    queries = [Query(grouping=nearest, statistic=offsets), Query(grouping=nearest, statistic=distances)]
    sums, histograms = yield Round(STAGE, progress, queries)

    counts, means = read_means(offsets, sums)
    widths = quantile(distances, histograms.values, tuning.WIDTH_QUANTILE)
    return _Assignment(
        counts=counts,
        means=means,
        moves=np.linalg.norm(means - centers, axis=1),
        farthest=quantile(distances, histograms.values, 1.0),
        widths=np.where(widths >= distances.upper_edges[tuning.ROUNDING_BINS], widths, 0),
        cost=(histograms.values @ distances.upper_edges**2).sum(),
    )


def _reseed(problem: Problem, centers: Floats, counts: Floats, widths: Floats, k: int) -> Floats:
    """Come closer to k centres by halving the costliest clusters, of those with enough rows for two."""
    costs = np.where(counts >= 2 * problem.min_rows, counts * widths**2, 0)
    n_splits = min(k - len(centers), np.count_nonzero(costs))
    chosen = np.argsort(-costs, kind="stable")[:n_splits]
    return split(centers, chosen, widths[chosen] / tuning.WIDTH_PER_NUDGE, problem.rng)


def _widest_radii(problem: Problem, centers: Floats) -> Floats:
    """Radii that clip nothing, since a row and a centre each lie within the problem's radius of the origin."""
    return np.full(len(centers), 2 * problem.radius)


def approaching(end: float, round_number: int) -> float:
    """Progress that starts half way and nears `end`, for rounds whose number is not known beforehand."""
    return end - (end - 0.5) * 0.85**round_number
