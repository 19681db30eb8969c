"""Measure the clusters that the search ended with: their sizes, their centres as published, and their stabilities."""

import math
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.rules import PublicPoints
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.coordinates import coordinates_of, listed_points
from covey_core.fitting.lattice import fine_histograms, lattice_steps
from covey_core.fitting.profiles import profile
from covey_core.fitting.public_points import public_points
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.stability import LEAST_ROWS_PER_NOISE, has_valley, part_stabilities
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count

from . import tuning
from .problem import Problem, Solution
from .rule import CenterRule, NearestCenters

_STAGE = "measuring clusters"
_PROGRESS = 0.97


def measure_clusters(problem: Problem, solution: Solution, n_rows: float) -> Steps[UnpublishedClusters]:
    """The solution's clusters, with stabilities where those can be had. This spends the rest of the budget."""
    centers = solution.centers
    judged = _worth_judging(problem, len(centers), n_rows)
    if problem.budget.private:
        budget_share = tuning.SIZES_BUDGET_SHARE * problem.budget.left if judged else problem.budget.left
        clusters = yield from _measure_privately(problem, solution, budget_share)
    elif problem.ranges.screened:
        clusters, centers = yield from _measure_screened(problem, solution)
    else:
        clusters = yield from _measure_unscreened(problem, solution)
    if judged and len(centers) > 1:
        clusters = yield from on_some_rows(_with_stabilities(problem, clusters, centers), problem.sample)
    return clusters


def overfull_notes(clusters: UnpublishedClusters, cap: float | None) -> list[str]:
    """A note for the model if a cluster is clearly over the cap, and else none."""
    if cap is None:
        return []
    largest = clusters.sizes.max()
    n_rows = clusters.sizes.sum()
    if largest - tuning.OVERFULL_ERRORS * clusters.size_error > math.ceil(cap * n_rows):
        return [f"The largest cluster holds {largest / n_rows:.1%} of the rows, more than max_cluster_share."]
    return []


def _worth_judging(problem: Problem, n_clusters: int, n_rows: float) -> bool:
    """Whether stabilities would mean something, and would show through the noise. If not, sizes get their budget."""
    if problem.settings.max_cluster_share or not 1 < n_clusters <= tuning.MAX_JUDGED_CLUSTERS:
        return False
    budget_share = (1 - tuning.SIZES_BUDGET_SHARE) * problem.budget.left
    noise = problem.budget.noise(budget_share, problem.level.boundary_ranks)
    return n_rows / n_clusters > LEAST_ROWS_PER_NOISE * noise


def _measure_privately(problem: Problem, solution: Solution, budget_share: float) -> Steps[UnpublishedClusters]:
    """Count the clusters' rows under noise. The centres have had their noise, and stay as they are."""
    scaling = problem.scaling
    query = Query(grouping=_grouping(problem, solution), statistic=Count(), cost=problem.budget.spend(budget_share))
    (sizes,) = yield Round(_STAGE, _PROGRESS, [query])

    centers = scaling.unscaled(solution.centers, len(problem.study.columns))
    errors = np.zeros(centers.shape)
    errors[:, scaling.used] = np.reshape(solution.errors, (-1, 1)) / scaling.space.scale
    return UnpublishedClusters(
        sizes=sizes.values[:, 0],
        size_error=sizes.noise,
        centers=centers,
        center_errors=errors,
        rule=_rule(problem, solution),
        ranges=problem.ranges,
        scale=_column_scales(problem),
    )


def _measure_unscreened(problem: Problem, solution: Solution) -> Steps[UnpublishedClusters]:
    """Count the clusters' rows and values exactly. A coordinate with no value behind it is not published."""
    nearest = _grouping(problem, solution)
    groups = yield from profile(problem.study.encoding, problem.ranges, nearest, problem.budget, 0, _STAGE, _PROGRESS)
    clusters = UnpublishedClusters.of_groups(groups, _rule(problem, solution), problem.ranges, _column_scales(problem))
    return replace(clusters, centers=problem.scaling.unscaled(solution.centers, len(problem.study.columns)))


def _measure_screened(problem: Problem, solution: Solution) -> Steps[tuple[UnpublishedClusters, Floats]]:
    """Move the centres to their clusters' screened means, and count the rows as the published rule labels them.

    Returns the clusters, and their new centres in the scaled space.
    """
    if solution.public:  # Its penalties were steered with every centre in place.
        public = solution.public
        kept = np.arange(len(public.points))
    else:
        public = yield from _screened_means(problem, solution.centers)
        if public.sizes.max() < problem.min_rows:  # No cluster is large enough, so all rows make one.
            public = yield from _screened_means(problem, solution.centers[:1])
        kept = np.flatnonzero(public.sizes >= problem.min_rows)
    whole_rule = CenterRule(
        coordinates=coordinates_of(problem.scaling.space, problem.scaling.used),
        points=listed_points(np.nan_to_num(public.points)),  # A hidden coordinate counts as the fill value.
        penalties=None if solution.penalties is None else solution.penalties.tolist(),
    )
    kept, sizes = yield from _recount(problem, whole_rule, kept)

    rule = whole_rule.keeping(kept.tolist())
    centers = public.centers[kept]
    clusters = UnpublishedClusters(
        sizes=sizes,
        size_error=0.0,
        centers=centers,
        center_errors=np.zeros(centers.shape),
        rule=rule,
        ranges=problem.ranges,
        scale=_column_scales(problem),
        screened=True,
    )
    return clusters, np.array(rule.points)


def _screened_means(problem: Problem, centers: Floats) -> Steps[PublicPoints]:
    nearest = Nearest(space=problem.scaling.space, centers=centers)
    return public_points(problem.study, problem.ranges, nearest, problem.budget, _STAGE, _PROGRESS)


def _recount(problem: Problem, whole_rule: CenterRule, kept: Integers) -> Steps[tuple[Integers, Floats]]:
    """Those of the `kept` clusters that stay large enough, largest first, and their sizes.

    A small cluster's rows join the others, and a row at a tie joins the first, so count until nothing changes.
    """
    for number in range(tuning.MAX_RECOUNTS):
        nearest, _ = whole_rule.keeping(kept.tolist()).grouping(problem.study)
        (total,) = yield Round(_STAGE, progress=0.98, queries=[Query(grouping=nearest, statistic=Count())])
        sizes = total.values[:, 0]
        n_large = max(1, np.count_nonzero(sizes >= problem.min_rows))
        order = np.argsort(-sizes, kind="stable")[:n_large]
        unchanged = np.array_equal(order, np.arange(len(kept)))
        if unchanged or number == tuning.MAX_RECOUNTS - 1:
            break
        kept = kept[order]
    return kept, sizes


def _with_stabilities(problem: Problem, clusters: UnpublishedClusters, centers: Floats) -> Steps[UnpublishedClusters]:
    """The clusters with their stabilities. k-means cuts any data into k pieces, so look for valleys between them."""
    space = problem.scaling.space
    budget = problem.budget
    lattice = np.zeros(space.n_dims)
    if not budget.private:  # The gaps between whole numbers are no valleys.
        histograms = yield from fine_histograms(problem.study.encoding, problem.ranges, budget)
        lattice = lattice_steps(problem.study.encoding, problem.ranges, space, histograms)
    sampled_sizes = (clusters.sizes / 2**problem.sample).clip(1)
    boundaries = Boundaries(
        space, centers, sampled_sizes, lattice, problem.level.boundary_ranks, private=budget.private
    )
    yield from boundaries.measure(budget, budget.left, 0.99)
    return replace(clusters, stabilities=part_stabilities(boundaries), structured=has_valley(boundaries))


def _grouping(problem: Problem, solution: Solution) -> Nearest:
    return Nearest(space=problem.scaling.space, centers=solution.centers, penalties=solution.penalties)


def _rule(problem: Problem, solution: Solution) -> NearestCenters:
    return NearestCenters(problem.scaling.space, problem.scaling.used, solution.penalties)


def _column_scales(problem: Problem) -> Floats:
    return problem.scaling.column_scales(len(problem.study.columns))
