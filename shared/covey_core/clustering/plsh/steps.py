"""k-means through product LSH (Bhaskara and Wijewardena, 2018), in outline.

1. Scale the columns (problem.py).
2. Measure their correlations, and draw a stand-in: made-up rows that are like the real ones (search.py). A private
   study of a continuum goes on at step 6.
3. Hash the rows into buckets, at a ladder of widths (ladder.py). A small, far cluster gets a bucket of its own.
4. Take a representative from each bucket. Together they are the paper's *cover* (cover.py).
5. Reduce the cover to weighted points, each of which stands for a *cell*: the rows nearest to it (cells.py).
6. Run k-means on the cells and the stand-in, at the coordinator, and choose k if there is a range (choosing_k.py).
7. Refine the centres by Lloyd rounds on the rows (refining.py, or balance.py).
8. Measure the clusters' sizes and separations (measuring.py), and rerun the study on the stand-in (rehearsal.py).

The paper's algorithm is steps 3, 4 and 6. The numbers that steer every step are in tuning.py.
"""

from dataclasses import replace

from covey_core.base.arrays import Floats
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps

from . import tuning
from .balance import balance
from .cells import find_cells, find_cover_centers
from .choosing_k import advice_on_k, fits_for_comparing, fits_on_cells
from .measuring import measure_clusters, overfull_notes, sizes_budget_share, with_separations
from .private_lloyd import PrivateLloyd
from .problem import Problem, Solution, set_up
from .refining import finish_clusters
from .rehearsal import Conditions, reproducibility
from .search import Survey, survey
from .settings import PlshSettings


def plsh(study: Study, settings: PlshSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    """Find the study's k-means clusters."""
    problem = yield from set_up(study, settings, n_rows, budget)
    if settings.bicriteria:
        centers = yield from find_cover_centers(problem)
        clusters = yield from measure_clusters(problem, Solution(centers), sizes_budget_share(problem, len(centers)))
        clusters = yield from with_separations(problem, clusters)
    elif settings.max_cluster_share:
        solution = yield from _balanced_kmeans(problem, settings.max_cluster_share)
        clusters = yield from measure_clusters(problem, solution, sizes_budget_share(problem, problem.max_k))
    else:
        clusters = yield from _kmeans(problem)
    notes = problem.ranges.notes + problem.scaling.notes + overfull_notes(clusters, settings.max_cluster_share)
    alternatives = [replace(one, notes=notes) for one in clusters.alternatives]
    return replace(clusters, notes=notes, alternatives=alternatives)


def _kmeans(problem: Problem) -> Steps[UnpublishedClusters]:
    """The clusters of the study's k, or of the one that is chosen from its range."""
    found = yield from survey(problem)
    budget_share = tuning.REFINING_BUDGET_SHARE * problem.budget.left
    if len(problem.settings.ks) == 1:
        finished = yield from finish_clusters(found, {problem.max_k: budget_share})
        clusters = finished[problem.max_k]
    elif not found.stand_in:
        k, curve = fits_on_cells(found, problem.settings.ks).choose({})
        finished = yield from finish_clusters(found, {k: budget_share})
        clusters = replace(finished[k], curve=curve)
    else:
        clusters = yield from _compare_models(found, budget_share)
    return (yield from with_separations(problem, clusters))


def _compare_models(found: Survey, budget_share: float) -> Steps[UnpublishedClusters]:
    """A model for every k of the range: the chosen one, with the others as its alternatives."""
    problem = found.problem
    ks = problem.settings.ks
    fits = fits_for_comparing(found)
    if problem.budget.private:  # The choice comes first, so that the chosen model gets most of the budget.
        chosen_share = (1 - tuning.OTHER_MODELS_SHARE) * budget_share
        overlaps = {
            k: reproducibility(found, found.optima(k)[0].centers, Conditions.of(found, k, chosen_share)) for k in ks
        }
        chosen, _ = fits.choose(overlaps)
        other_share = (budget_share - chosen_share) / (len(ks) - 1)
        models = yield from finish_clusters(found, {chosen: chosen_share} | {k: other_share for k in ks if k != chosen})
        overlaps[chosen] = _overlaps(models[chosen])
        _, curve = fits.choose(overlaps)
    else:
        models = yield from finish_clusters(found, dict.fromkeys(ks, budget_share))
        overlaps = {k: _overlaps(model) for k, model in models.items()}
        chosen, curve = fits.choose(overlaps)
    alternatives = [models[k] for k in ks if k != chosen]
    return replace(models[chosen], curve=curve, alternatives=alternatives, advice=advice_on_k(overlaps, chosen))


def _overlaps(clusters: UnpublishedClusters) -> Floats:
    assert clusters.reproducibility is not None
    return clusters.reproducibility


def _balanced_kmeans(problem: Problem, cap: float) -> Steps[Solution]:
    """k-means in which no cluster holds more than the proportion `cap` of the rows, complete or not."""
    cells = yield from find_cells(problem)
    if problem.budget.private:
        lloyd = PrivateLloyd(problem.scaling, cells, problem.budget, problem.rng)
        cells = yield from lloyd.explore(problem.max_k)
    return (yield from balance(problem, cells, cap))
