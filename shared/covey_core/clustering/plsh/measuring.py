"""Measure the clusters that the search ended with: their sizes, their centres as published, and their separations."""

import math
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.disclosure.clusters import UnpublishedClusters, fewest_rows
from covey_core.disclosure.rules import PublicPoints, blurred_centers
from covey_core.disclosure.significance import Z
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.coordinates import coordinates_of, listed_points
from covey_core.fitting.kmeans import squared_distances
from covey_core.fitting.lattice import fine_histograms, lattice_steps
from covey_core.fitting.profiles import profile
from covey_core.fitting.public_points import public_points
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.stability import LEAST_ROWS_PER_NOISE, has_valley, part_stabilities
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Total

from . import tuning
from .problem import Problem, Solution
from .rule import CenterRule

_STAGE = "measuring clusters"
_PROGRESS = 0.97


def measure_clusters(problem: Problem, solution: Solution, budget_share: float) -> Steps[UnpublishedClusters]:
    """The solution's clusters. Their rule is final before their rows are counted, so sizes describe sites' labels."""
    if problem.budget.private:
        clusters = yield from _measure_privately(problem, solution, budget_share)
    elif problem.ranges.screened:
        clusters = yield from _measure_screened(problem, solution)
    else:
        clusters = yield from _measure_unscreened(problem, solution)
    return replace(clusters, n_wanted=solution.n_wanted)


def sizes_budget_share(problem: Problem, n_clusters: int, reserved: float = 0.0) -> float:
    """The budget share of the sizes. They get nearly all that is left, unless separations are worth some of it."""
    left = problem.budget.left - reserved
    judged = _worth_judging(problem, n_clusters, (1 - tuning.SIZES_BUDGET_SHARE) * left)
    return left * (tuning.SIZES_BUDGET_SHARE if judged else 1 - tuning.RECOUNT_BUDGET_SHARE)


def with_separations(problem: Problem, clusters: UnpublishedClusters) -> Steps[UnpublishedClusters]:
    """The clusters with their separations, for the rest of the budget, if those would show through the noise."""
    if not _worth_judging(problem, len(clusters.sizes), problem.budget.left):
        return clusters
    return (yield from on_some_rows(_with_stabilities(problem, clusters), problem.sample))


def _worth_judging(problem: Problem, n_clusters: int, budget_share: float) -> bool:
    """Whether separations would mean something, and would show through the noise that this share leaves."""
    if problem.settings.max_cluster_share or not 1 < n_clusters <= tuning.MAX_JUDGED_CLUSTERS:
        return False
    noise = problem.budget.noise(budget_share, problem.level.boundary_ranks)
    return problem.scaling.n_rows / n_clusters > LEAST_ROWS_PER_NOISE * noise


def overfull_notes(clusters: UnpublishedClusters, cap: float | None) -> list[str]:
    """A note for the model if a cluster is clearly over the cap, and else none."""
    if cap is None:
        return []
    largest = clusters.sizes.max()
    n_rows = clusters.sizes.sum()
    if largest - tuning.OVERFULL_ERRORS * clusters.size_error > math.ceil(cap * n_rows):
        return [f"The largest cluster holds {largest / n_rows:.1%} of the rows, more than max_cluster_share."]
    return []


def _measure_privately(problem: Problem, solution: Solution, budget_share: float) -> Steps[UnpublishedClusters]:
    """Count the clusters' rows under noise. The centres have had their noise, and stay as they are."""
    scaling = problem.scaling
    space = scaling.space
    centers = scaling.unscaled(solution.centers, len(problem.study.columns))
    errors = np.zeros(centers.shape)
    errors[:, scaling.used] = solution.errors / space.scale
    expected_sizes = np.full(len(centers), scaling.n_rows / len(centers)) if solution.sizes is None else solution.sizes
    blurred = blurred_centers(problem.study.encoding, centers, expected_sizes, problem.min_rows)
    rule = _rule(problem, np.nan_to_num((blurred[:, scaling.used] - space.fill) * space.scale), solution)

    total = yield from _count(problem, rule, budget_share)
    sizes = total.values[:, 0]
    noise = total.noise
    fewest = fewest_rows(problem.study.privacy, noise)
    # Noise alone lifts one empty cluster in forty over that bar, so the last rounds must have seen rows there too.
    large = sizes.round() >= np.where(expected_sizes < fewest, max(fewest, tuning.SURE_ROWS_PER_NOISE * noise), fewest)
    if large.any() and not large.all():  # The rows of the small clusters will join the others.
        rule = rule.keeping(np.flatnonzero(large).tolist())
        moved = sizes[~large].clip(0)
        recount_share = tuning.RECOUNT_BUDGET_SHARE * budget_share
        if moved.max() > Z * problem.budget.noise(recount_share):
            total = yield from _count(problem, rule, recount_share)
            sizes = total.values[:, 0]
            noise = total.noise
        else:  # A count could not tell where so few go.
            nearest = squared_distances(solution.centers[~large], solution.centers[large]).argmin(axis=1)
            sizes = sizes[large] + np.bincount(nearest, moved, large.sum())
        centers = centers[large]
        errors = errors[large]
    return UnpublishedClusters(
        sizes=sizes,
        size_error=noise,
        centers=centers,
        center_errors=errors,
        rule=rule,
        ranges=problem.ranges,
        scale=_column_scales(problem),
    )


def _count(problem: Problem, rule: CenterRule, budget_share: float = 0) -> Steps[Total]:
    """The rows that the rule gives each cluster."""
    nearest, _ = rule.grouping(problem.study)
    query = Query(grouping=nearest, statistic=Count(), cost=problem.budget.spend(budget_share))
    (total,) = yield Round(_STAGE, _PROGRESS, [query])
    return total


def _measure_unscreened(problem: Problem, solution: Solution) -> Steps[UnpublishedClusters]:
    """Count the clusters' rows and values exactly. A coordinate with no value behind it is not published."""
    rule = _rule(problem, solution.centers, solution)
    nearest = Nearest(space=problem.scaling.space, centers=solution.centers, penalties=solution.penalties)
    groups = yield from profile(problem.study.encoding, problem.ranges, nearest, problem.budget, 0, _STAGE, _PROGRESS)
    clusters = UnpublishedClusters.of_groups(groups, rule, problem.ranges, _column_scales(problem))
    return replace(clusters, centers=problem.scaling.unscaled(solution.centers, len(problem.study.columns)))


def _measure_screened(problem: Problem, solution: Solution) -> Steps[UnpublishedClusters]:
    """Move the rule's points to their clusters' screened means, and measure the rows as that rule labels them."""
    if solution.public:  # Its penalties were steered with every centre in place.
        public = solution.public
        kept = np.arange(len(public.points))
    else:
        public = yield from _screened_means(problem, Nearest(space=problem.scaling.space, centers=solution.centers))
        if public.sizes.max() < problem.min_rows:  # No cluster is large enough, so all rows make one.
            all_rows = Nearest(space=problem.scaling.space, centers=solution.centers[:1])
            public = yield from _screened_means(problem, all_rows)
        kept = np.flatnonzero(public.sizes >= problem.min_rows)
    points = np.array(listed_points(np.nan_to_num(public.points)))  # A hidden coordinate counts as the fill value.
    whole_rule = _rule(problem, points, solution)
    kept, sizes = yield from _recount(problem, whole_rule, kept)

    rule = whole_rule.keeping(kept.tolist())
    centers = public.centers[kept]
    # Rounding moves a few rows, and hiding can move many. Then the rule's points no longer describe its clusters.
    if (abs(sizes - public.sizes[kept]) > np.sqrt(sizes)).any():
        remeasured = yield from _screened_means(problem, rule.grouping(problem.study)[0])
        centers = remeasured.centers
    return UnpublishedClusters(
        sizes=sizes,
        size_error=0.0,
        centers=centers,
        center_errors=np.zeros(centers.shape),
        rule=rule,
        ranges=problem.ranges,
        scale=_column_scales(problem),
        screened=True,
    )


def _screened_means(problem: Problem, nearest: Nearest) -> Steps[PublicPoints]:
    return public_points(problem.study, problem.ranges, nearest, problem.budget, _STAGE, _PROGRESS)


def _recount(problem: Problem, whole_rule: CenterRule, kept: Integers) -> Steps[tuple[Integers, Floats]]:
    """Those of the `kept` clusters that stay large enough, largest first, and their sizes.

    A small cluster's rows join the others, and a row at a tie joins the first, so count until nothing changes.
    """
    for number in range(tuning.MAX_RECOUNTS):
        total = yield from _count(problem, whole_rule.keeping(kept.tolist()))
        sizes = total.values[:, 0]
        n_large = max(1, np.count_nonzero(sizes >= problem.min_rows))
        order = np.argsort(-sizes, kind="stable")[:n_large]
        unchanged = np.array_equal(order, np.arange(len(kept)))
        if unchanged or number == tuning.MAX_RECOUNTS - 1:
            break
        kept = kept[order]
    return kept, sizes


def _with_stabilities(problem: Problem, clusters: UnpublishedClusters) -> Steps[UnpublishedClusters]:
    """The clusters with their stabilities. k-means cuts any data into k pieces, so look for valleys between them."""
    space = problem.scaling.space
    budget = problem.budget
    centers = problem.points_of(clusters)
    histograms = None
    if not budget.private:
        histograms = yield from fine_histograms(problem.study.encoding, problem.ranges, budget)
    # The gaps between whole numbers are no valleys.
    lattice = lattice_steps(problem.study.encoding, problem.ranges, space, histograms)
    sampled_sizes = (clusters.sizes / 2**problem.sample).clip(1)
    boundaries = Boundaries(
        space, centers, sampled_sizes, lattice, problem.level.boundary_ranks, private=budget.private
    )
    yield from boundaries.measure(budget, budget.left, 0.99)
    return replace(clusters, stabilities=part_stabilities(boundaries), structured=has_valley(boundaries))


def _rule(problem: Problem, points: Floats, solution: Solution) -> CenterRule:
    """The rule with these points of the scaled space, and the solution's penalties."""
    return CenterRule(
        coordinates=coordinates_of(problem.scaling.space, problem.scaling.used),
        points=points.tolist(),
        penalties=None if solution.penalties is None else solution.penalties.tolist(),
    )


def _column_scales(problem: Problem) -> Floats:
    return problem.scaling.column_scales(len(problem.study.columns))
