"""From the search's optima to finished clusters, for one k or for several at once."""

from collections.abc import Mapping
from dataclasses import replace

from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.fitting.advice import come_back
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.steps import Steps
from covey_core.fitting.together import together

from . import tuning
from .estimating import centers_and_errors
from .lloyd import refine_exactly
from .measuring import measure_clusters, sizes_budget_share
from .private_lloyd import PrivateLloyd, n_polishing_rounds
from .problem import Solution
from .race import race
from .rehearsal import Conditions, advice, head_start, reproducibility
from .search import Survey


def finish_clusters(survey: Survey, budget_shares: Mapping[int, float]) -> Steps[dict[int, UnpublishedClusters]]:
    """Refine and measure the clusters of each k. The first is the main one, and the others' shares include sizes."""
    problem = survey.problem
    main_k, *others = budget_shares
    sizes_shares = {k: tuning.OTHER_SIZES_SHARE * budget_shares[k] for k in others}
    refining_shares = {k: share - sizes_shares.get(k, 0) for k, share in budget_shares.items()}
    refining = [_refine(survey, k, share) for k, share in refining_shares.items()]
    if problem.sample:  # Only some of their rounds are on the sample, so they cannot share any.
        solutions = []
        for steps in refining:
            solutions.append((yield from steps))
    else:
        solutions = yield from together(refining)

    for_main = sizes_budget_share(problem, main_k, reserved=sum(sizes_shares.values()))
    measuring = [measure_clusters(problem, one, sizes_shares.get(one.n_wanted, for_main)) for one in solutions]
    measured = yield from together(measuring)
    return {
        one.n_wanted: _with_reproducibility(survey, clusters, refining_shares[one.n_wanted], one.lead)
        for one, clusters in zip(solutions, measured, strict=True)
    }


def _refine(survey: Survey, k: int, budget_share: float) -> Steps[Solution]:
    """Lloyd rounds on the rows, from the search's optima."""
    problem = survey.problem
    optima = survey.optima(k)
    centers = optima[0].centers
    if problem.settings.lloyd_rounds == 0:
        return Solution(centers, n_wanted=k)
    if problem.budget.private:
        start = survey.clusters_at(centers)
        lloyd = PrivateLloyd(problem.scaling, start, problem.budget, problem.rng, survey.distances)
        estimates = yield from lloyd.polish(k, n_polishing_rounds(problem, k, budget_share), budget_share)
        centers, errors = centers_and_errors(survey, estimates, lloyd.sizes, lloyd.present)
        return Solution(centers, n_wanted=k, errors=errors, sizes=lloyd.sizes)
    lead = None
    if survey.stand_in and not problem.settings.lloyd_rounds:
        centers, lead = yield from on_some_rows(race(problem, survey.stand_in, optima), problem.sample)
    centers = yield from refine_exactly(problem, centers, k)
    return Solution(centers, n_wanted=k, lead=lead)


def _with_reproducibility(
    survey: Survey, clusters: UnpublishedClusters, budget_share: float, lead: float | None
) -> UnpublishedClusters:
    if not survey.stand_in:
        return clusters
    conditions = Conditions.of(survey, clusters.n_wanted, budget_share)
    centers = survey.problem.points_of(clusters)
    if lead is not None:
        conditions = replace(conditions, head_start=head_start(survey, clusters.n_wanted, centers, lead))
    overlaps = reproducibility(survey, centers, conditions)
    if len(survey.problem.settings.ks) == 1 and not come_back(overlaps):
        return replace(clusters, reproducibility=overlaps, advice=advice(survey, centers, conditions))
    return replace(clusters, reproducibility=overlaps)
