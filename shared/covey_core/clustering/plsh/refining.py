"""From the search's optima to finished clusters, for one k or for several at once."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.shapes import RANKS
from covey_core.fitting.covariance import described_variances
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.steps import Steps
from covey_core.fitting.together import together

from . import tuning
from .lloyd import refine_exactly
from .measuring import measure_clusters, sizes_budget_share
from .private_lloyd import PrivateLloyd, n_polishing_rounds
from .problem import Problem, Solution
from .race import race
from .rehearsal import Conditions, reproducibility
from .search import Survey


def finish_clusters(survey: Survey, budget_shares: Mapping[int, float]) -> Steps[dict[int, UnpublishedClusters]]:
    """Refine and measure the clusters of each k, which has this budget share for refining."""
    problem = survey.problem
    refining = [_refine(survey, k, budget_share) for k, budget_share in budget_shares.items()]
    if problem.sample:  # Only some of their rounds are on the sample, so they cannot share any.
        solutions = []
        for steps in refining:
            solutions.append((yield from steps))
    else:
        solutions = yield from together(refining)

    main_k = max(budget_shares, key=lambda k: budget_shares[k])
    sizes_share = sizes_budget_share(problem, main_k) / sum(budget_shares.values())
    measuring = [measure_clusters(problem, one, sizes_share * budget_shares[one.n_wanted]) for one in solutions]
    measured = yield from together(measuring)
    return {one.n_wanted: _with_reproducibility(survey, one, budget_shares[one.n_wanted]) for one in measured}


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
        errors = estimates.errors(lloyd.present) * _allowance_for_tails(problem)
        centers, errors = _plausible(problem, estimates.centers(lloyd.present), errors, lloyd.sizes)
        return Solution(centers, n_wanted=k, errors=errors, sizes=lloyd.sizes)
    if survey.stand_in and not problem.settings.lloyd_rounds:
        centers = yield from on_some_rows(race(problem, survey.stand_in, optima), problem.sample)
    centers = yield from refine_exactly(problem, centers, k)
    return Solution(centers, n_wanted=k)


def _plausible(problem: Problem, centers: Floats, errors: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The centres and their errors, drawn toward the mean where the noise is wider than the column itself.

    That is so for a feature with a small weight, or with small units and no scaling.
    """
    scaling = problem.scaling
    variances = described_variances(scaling, problem.ranges.shapes)
    # A cluster with a tenth of the rows can lie about √10 deviations out, and no further.
    widest = (variances * scaling.n_rows / sizes[:, None]).clip(1e-300)
    trust = widest / (widest + errors**2)
    return centers * trust, errors * np.sqrt(trust)


def _allowance_for_tails(problem: Problem) -> Floats:
    """Per coordinate, a factor on the centres' errors. Clipping takes the more off a long tail, the more noise."""
    shapes = problem.ranges.shapes
    lowest, median, highest = shapes.quantiles[:, [1, len(RANKS) // 2, -2]].T
    asymmetry = np.nan_to_num(abs(highest + lowest - 2 * median) / shapes.deviations.clip(1e-300))
    factors: Floats = 1 + tuning.WIDENING_PER_DEVIATION * (asymmetry - tuning.LONG_TAIL).clip(0, tuning.LONG_TAIL * 2)
    return factors[problem.scaling.space.columns]


def _with_reproducibility(survey: Survey, clusters: UnpublishedClusters, budget_share: float) -> UnpublishedClusters:
    if not survey.stand_in:
        return clusters
    conditions = Conditions.of(survey, clusters.n_wanted, budget_share)
    return replace(clusters, reproducibility=reproducibility(survey, survey.problem.points_of(clusters), conditions))
