"""k-means through product LSH (Bhaskara and Wijewardena, 2018), in outline.

1. Scale the columns (problem.py).
2. Hash the rows into buckets, at a ladder of widths (ladder.py). A small, far cluster gets a bucket of its own.
3. Take a representative from each bucket. Together they are the paper's *cover* (cover.py).
4. Reduce the cover to weighted points, each of which stands for a *cell*: the rows nearest to it (cells.py).
5. Run weighted k-means on those points, at the coordinator, and choose k if there is a range (choosing_k.py).
6. Refine the centres by Lloyd rounds on the rows (lloyd.py, private_lloyd.py or balance.py).
7. Measure the clusters' sizes and stabilities (measuring.py).

The paper's algorithm is steps 2, 3 and 5. The numbers that steer every step are in tuning.py.
"""

from dataclasses import replace

from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import weighted_kmeans
from covey_core.fitting.sampling import choose_complete_rows, on_some_rows
from covey_core.fitting.steps import Steps

from .balance import balance
from .cells import find_cells, find_cover_centers
from .choosing_k import choose_k
from .lloyd import refine_exactly
from .measuring import measure_clusters, overfull_notes
from .private_lloyd import PrivateLloyd
from .problem import Problem, Solution, set_up
from .settings import PlshSettings


def plsh(study: Study, settings: PlshSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    """Find the study's k-means clusters."""
    problem = yield from set_up(study, settings, n_rows, budget)

    if settings.bicriteria:
        centers = yield from find_cover_centers(problem)
        solution = Solution(centers)
    elif settings.max_cluster_share:
        solution = yield from _balanced_kmeans(problem, settings.max_cluster_share)
    elif budget.private and settings.lloyd_rounds != 0:
        solution = yield from _private_kmeans(problem)
    else:
        solution = yield from _kmeans(problem)

    clusters = yield from measure_clusters(problem, solution, n_rows)
    notes = problem.ranges.notes + problem.scaling.notes + overfull_notes(clusters, settings.max_cluster_share)
    return replace(clusters, n_wanted=solution.n_wanted, curve=solution.curve, notes=notes)


def _kmeans(problem: Problem) -> Steps[Solution]:
    """Cluster the cells, and refine the centres without noise. A private study comes here only to skip refining."""
    needs, complete = yield from choose_complete_rows(problem.scaling, problem.budget)
    cells = yield from on_some_rows(find_cells(replace(problem, scaling=complete)), needs=needs)

    k, curve = choose_k(cells, problem.settings.ks, problem.ranges, problem.rng)
    centers, _ = weighted_kmeans(cells.points, cells.weights, k, problem.rng, problem.min_rows)
    if problem.settings.lloyd_rounds != 0:
        centers = yield from refine_exactly(problem, centers, k)
    return Solution(centers, n_wanted=k, curve=curve)


def _private_kmeans(problem: Problem) -> Steps[Solution]:
    """Improve the noisy cells by Lloyd rounds of their own, then merge them into k clusters and polish those."""
    needs, complete = yield from choose_complete_rows(problem.scaling, problem.budget)
    cells = yield from on_some_rows(find_cells(replace(problem, scaling=complete)), needs=needs)
    lloyd = PrivateLloyd(complete, cells, problem.budget, problem.rng)
    cells = yield from on_some_rows(lloyd.explore(problem.max_k), needs=needs)

    k, curve = choose_k(cells, problem.settings.ks, problem.ranges, problem.rng)
    lloyd.take_in(problem.scaling)
    yield from lloyd.polish(k, problem.settings.lloyd_rounds)
    return Solution(lloyd.centers, n_wanted=k, errors=lloyd.errors, curve=curve)


def _balanced_kmeans(problem: Problem, cap: float) -> Steps[Solution]:
    """k-means in which no cluster holds more than the proportion `cap` of the rows, complete or not."""
    cells = yield from find_cells(problem)
    if problem.budget.private:
        lloyd = PrivateLloyd(problem.scaling, cells, problem.budget, problem.rng)
        cells = yield from lloyd.explore(problem.max_k)
    return (yield from balance(problem, cells, cap))
