"""k-means through product LSH (Bhaskara and Wijewardena, 2018), in outline.

1. Scale the columns (problem.py).
2. Measure their correlations, and draw a stand-in: made-up rows that are like the real ones (search.py). A private
   study of a continuum goes on at step 6.
3. Hash the rows into buckets, at a ladder of widths (ladder.py). A small, far cluster gets a bucket of its own.
4. Take a representative from each bucket. Together they are the paper's *cover* (cover.py).
5. Reduce the cover to weighted points, each of which stands for a *cell*: the rows nearest to it (cells.py).
6. Run k-means on the cells and the stand-in, at the coordinator, and choose k if there is a range (choosing_k.py).
7. Refine the centres by Lloyd rounds on the rows (race.py and lloyd.py, private_lloyd.py, or balance.py).
8. Measure the clusters' sizes and separations (measuring.py), and rerun the study on the stand-in (rehearsal.py).

The paper's algorithm is steps 3, 4 and 6. The numbers that steer every step are in tuning.py.
"""

from dataclasses import replace

import numpy as np

from covey_core.design.study import Study
from covey_core.disclosure.clusters import REPRODUCIBLE, UnpublishedClusters
from covey_core.disclosure.curve import Choice
from covey_core.fitting.budget import Budget
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.stand_in import Optimum
from covey_core.fitting.steps import Steps
from covey_core.fitting.together import together

from . import tuning
from .balance import balance
from .cells import find_cells, find_cover_centers
from .choosing_k import choose_k
from .lloyd import refine_exactly
from .measuring import measure_clusters, overfull_notes, with_separations
from .private_lloyd import PrivateLloyd, n_polishing_rounds, signal_to_noise
from .problem import Problem, Solution, set_up
from .race import race
from .rehearsal import Conditions, advice, reproducibility
from .search import Survey, survey
from .settings import PlshSettings


def plsh(study: Study, settings: PlshSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    """Find the study's k-means clusters."""
    problem = yield from set_up(study, settings, n_rows, budget)
    if settings.bicriteria:
        centers = yield from find_cover_centers(problem)
        clusters = yield from measure_clusters(problem, Solution(centers), tuning.SIZES_BUDGET_SHARE * budget.left)
        clusters = yield from with_separations(problem, clusters)
    elif settings.max_cluster_share:
        solution = yield from _balanced_kmeans(problem, settings.max_cluster_share)
        clusters = yield from measure_clusters(problem, solution, tuning.SIZES_BUDGET_SHARE * budget.left)
    else:
        clusters = yield from _kmeans(problem)
    notes = problem.ranges.notes + problem.scaling.notes + overfull_notes(clusters, settings.max_cluster_share)
    alternatives = [replace(one, notes=notes) for one in clusters.alternatives]
    return replace(clusters, notes=notes, alternatives=alternatives)


def _kmeans(problem: Problem) -> Steps[UnpublishedClusters]:
    """The clusters of the chosen k, with those of every other k that was compared in full."""
    budget = problem.budget
    found = yield from survey(problem)
    refining_share = tuning.REFINING_BUDGET_SHARE * budget.left
    comparison = choose_k(found, _conditions(found, problem.max_k, refining_share))

    others = [k for k in comparison.optima if k != comparison.k]
    others_share = tuning.OTHER_MODELS_SHARE if others else 0
    portions = {comparison.k: 1 - others_share} | {k: others_share / len(others) for k in others}
    refining = [_refine(found, k, comparison.optima[k], refining_share * portions[k]) for k in portions]
    if problem.sample:  # Some of their rounds are on the sample, so they cannot share any.
        solutions = []
        for steps in refining:
            solutions.append((yield from steps))
    else:
        solutions = yield from together(refining)

    sizes_share = tuning.SIZES_BUDGET_SHARE * budget.left
    by_k = dict(zip(portions, solutions, strict=True))
    measured = yield from together([measure_clusters(problem, by_k[k], sizes_share * portions[k]) for k in portions])
    chosen, *alternatives = (
        _with_reproducibility(found, clusters, refining_share * portions[k], advise=k == comparison.k)
        for k, clusters in zip(portions, measured, strict=True)
    )
    chosen = yield from with_separations(problem, chosen)
    return replace(chosen, curve=_with_final_figure(comparison.curve, chosen), alternatives=alternatives)


def _with_final_figure(curve: list[Choice], chosen: UnpublishedClusters) -> list[Choice]:
    """The curve, in which the chosen k has the reproducibility of its finished clusters."""
    if chosen.reproducibility is None:
        return curve
    lowest = round(float(np.nanmin(chosen.reproducibility)), 2)
    return [one.replace(reproducibility=lowest) if one.k == chosen.n_wanted else one for one in curve]


def _refine(found: Survey, k: int, optima: list[Optimum], budget_share: float) -> Steps[Solution]:
    """Lloyd rounds on the rows, from the search's optima."""
    problem = found.problem
    centers = optima[0].centers
    if problem.settings.lloyd_rounds == 0:
        return Solution(centers, n_wanted=k)
    if problem.budget.private:
        lloyd = PrivateLloyd(problem.scaling, found.clusters_at(centers), problem.budget, problem.rng, found.distances)
        estimates = yield from lloyd.polish(k, _n_rounds(problem, k, budget_share), budget_share)
        errors = estimates.errors(lloyd.present)
        return Solution(estimates.centers(lloyd.present), n_wanted=k, errors=errors, sizes=lloyd.sizes)
    if found.stand_in and not problem.settings.lloyd_rounds:
        centers = yield from on_some_rows(race(problem, found.stand_in, optima), problem.sample)
    centers = yield from refine_exactly(problem, centers, k)
    return Solution(centers, n_wanted=k)


def _n_rounds(problem: Problem, k: int, budget_share: float) -> int:
    """The Lloyd rounds of a private study. By default, less noise means more."""
    clearness = signal_to_noise(problem.scaling, problem.budget, k, budget_share)
    return problem.settings.lloyd_rounds or n_polishing_rounds(clearness)


def _conditions(found: Survey, k: int, budget_share: float) -> Conditions:
    n_rounds = _n_rounds(found.problem, k, budget_share) if found.problem.budget.private else 0
    return Conditions.of(found, budget_share, n_rounds)


def _with_reproducibility(
    found: Survey, clusters: UnpublishedClusters, budget_share: float, *, advise: bool
) -> UnpublishedClusters:
    """The clusters with their reproducibility and, if it is low and `advise` is set, with what would be enough."""
    problem = found.problem
    if not found.stand_in or problem.study.report.share == 0:
        return clusters
    centers = problem.points_of(clusters)
    conditions = _conditions(found, len(centers), budget_share)
    overlaps = reproducibility(found.stand_in, centers, conditions, problem.study.seed)
    clusters = replace(clusters, reproducibility=overlaps)
    if advise and np.nanmin(overlaps).round(2) < REPRODUCIBLE:
        return replace(clusters, advice=advice(found, centers, conditions))
    return clusters


def _balanced_kmeans(problem: Problem, cap: float) -> Steps[Solution]:
    """k-means in which no cluster holds more than the proportion `cap` of the rows, complete or not."""
    cells = yield from find_cells(problem)
    if problem.budget.private:
        lloyd = PrivateLloyd(problem.scaling, cells, problem.budget, problem.rng)
        cells = yield from lloyd.explore(problem.max_k)
    return (yield from balance(problem, cells, cap))
