"""k-means through product LSH: a cover of representatives, weighted k-means on it, then Lloyd refinement."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.curve import Choice, mean_square
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import PublicPoints
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.coordinates import coordinates_of, listed_points
from covey_core.fitting.kmeans import Cells, WeightedPoints, weighted_kmeans
from covey_core.fitting.lattice import fine_histograms, lattice_steps
from covey_core.fitting.means import clipped_sums, distances_from, quantile, read_means, supported
from covey_core.fitting.profiles import profile
from covey_core.fitting.public_points import public_points
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.sampling import choose_complete_rows, choose_sample, on_some_rows
from covey_core.fitting.scaling import Scaling, fit_scaling
from covey_core.fitting.stability import LEAST_ROWS_PER_NOISE, has_valley, part_stabilities
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.groupings import AllRows, Nearest
from covey_core.queries.query import MAX_ENTRIES, Query
from covey_core.queries.space import Projection, Space
from covey_core.queries.statistics import Count

from .balance import balance
from .choosing_k import compare
from .cover import Cover, CoverFinder
from .lloyd import refine_exactly
from .private_lloyd import PrivateLloyd
from .rule import CenterRule, NearestCenters
from .settings import PlshSettings

_REFINING_SHARE = 0.88  # Of what the representatives leave. The rest measures the clusters and their boundaries.
_SAMPLE_ROWS = 50_000
_NOISY_RANKS, _EXACT_RANKS = 2, 4
_MAX_JUDGED = 100  # More clusters than this are a quantisation, which has no use for stabilities.
_MAX_RECOUNTS = 10  # Two are usual: one finds the small clusters and the order, and one confirms them.


@dataclass(frozen=True)
class _Solution:
    centers: Floats
    errors: Floats | float = 0.0  # Per centre, of each coordinate.
    penalties: Floats | None = None
    curve: list[Choice] = field(default_factory=list)
    public: PublicPoints | None = None  # Set if the centres are screened means already.


def plsh(study: Study, method: PlshSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    ranges = yield from find_feature_ranges(study, n_rows, budget, refine_declared=study.scale == "standard")
    scaling = yield from fit_scaling(study, ranges, budget)
    radius = scaling.spread if budget.private else (yield from _reach(scaling.space))
    sample = 0 if budget.private else (yield from choose_sample(ranges.n_rows, _SAMPLE_ROWS, budget))
    solution = yield from _Search(study, method, ranges, scaling, radius, sample, budget).solve()
    k = len(solution.centers)
    judged = 1 < k <= _MAX_JUDGED and not method.max_cluster_share
    judged &= n_rows / k > LEAST_ROWS_PER_NOISE * budget.noise(budget.left / 2, _NOISY_RANKS)  # Or sizes need it all.
    if ranges.screened:
        solution, findings = yield from _screen(study, ranges, scaling, solution, budget)
        judged &= len(solution.centers) > 1
    else:
        findings = yield from _measure(study, ranges, scaling, solution, budget, budget.left / (1 + judged))
    if judged:
        findings = yield from on_some_rows(_judge(study, ranges, scaling, solution, findings, sample, budget), sample)
    notes = ranges.notes + scaling.notes + _shortfalls(method, findings)
    return replace(findings, n_wanted=_n_wanted(method, solution.curve), curve=solution.curve, notes=notes)


def _n_wanted(method: PlshSettings, curve: list[Choice]) -> int:
    if curve:
        return max(curve, key=lambda choice: choice.score).k
    return 0 if method.bicriteria else method.ks[0]


def _reach(space: Space) -> Steps[float]:
    """A distance from the mean that no row exceeds. It bounds the optimum, and so starts the ladder."""
    distances = distances_from(space, np.zeros((1, space.n_dims)), 1e-9, 100 * COORDINATE_LIMIT, pooled=True)
    (total,) = yield Round("measuring spread", 0.2, [Query(grouping=AllRows(), statistic=distances)])
    return float(quantile(distances, total.values, 1.0)[0])


def _scatter(space: Space, points: Floats, reach: float, ranges: ColumnRanges) -> Steps[float]:
    """The mean squared distance from a row to the nearest of `points`."""
    distances = distances_from(space, points, reach / 2**24, 4 * reach, pooled=True)
    query = Query(grouping=Nearest(space=space, centers=points), statistic=distances)
    (total,) = yield Round("measuring spread", 0.47, [query])
    return 0.85 * mean_square(distances.upper_edges**2, total.values[0], ranges)


class _Search:
    """`radius` is what offsets from the mean are clipped to."""

    def __init__(
        self,
        study: Study,
        method: PlshSettings,
        ranges: ColumnRanges,
        scaling: Scaling,
        radius: float,
        sample: int,
        budget: Budget,
    ) -> None:
        self._study = study
        self._ranges = ranges
        self._sample = sample
        self._method, self._scaling, self._radius, self._budget = method, scaling, radius, budget
        self._rng, self._min_rows, self._k = np.random.default_rng(study.seed), study.privacy.min_rows, method.ks[-1]
        self._space = self._search_space(study.seed)

    def _search_space(self, seed: int) -> Space:
        """Wide data is covered in a random projection, which keeps the distances between k clusters."""
        space, dims = self._scaling.space, self._method.projection_dims
        if dims is None:
            dims = max(64, round(12 * math.log2(self._k)))
            dims *= space.n_dims > 2 * dims
        if self._method.bicriteria or self._method.lloyd_rounds == 0 or not 0 < dims < space.n_dims:
            return space
        return space.replace(skip_missing=False, projection=Projection(dims=dims, seed=seed))

    def _explore(self, complete: Scaling) -> Steps[tuple[Cells, PrivateLloyd | None]]:
        method, budget, rng = self._method, self._budget, self._rng
        cover = yield from CoverFinder(method, complete, self._space, self._radius, budget, rng).find(self._sample)
        points, weights = yield from self._representatives(cover)
        cells = Cells(points, weights, complete.unexplained(points, weights))
        if not budget.private and (method.max_cluster_share or len(method.ks) > 1):
            scatter = yield from _scatter(complete.space, points, self._radius, self._ranges)
            return replace(cells, scatter=scatter), None
        if budget.private and method.lloyd_rounds != 0:
            noisy = PrivateLloyd(complete, points, weights, budget, rng)
            return (yield from noisy.explore(self._k)), noisy
        return cells, None

    def solve(self) -> Steps[_Solution]:
        method, scaling, budget, rng = self._method, self._scaling, self._budget, self._rng
        if method.bicriteria:
            finder = CoverFinder(method, scaling, self._space, self._radius, budget, rng)
            return (yield from self._whole_cover((yield from finder.find(self._sample))))
        needs, complete = (
            (None, scaling) if method.max_cluster_share else (yield from choose_complete_rows(scaling, budget))
        )
        cells, noisy = yield from on_some_rows(self._explore(complete), needs=needs)
        curve = compare(cells, method.ks, self._ranges, rng) if len(method.ks) > 1 else []
        k, share = max(curve, key=lambda choice: choice.score).k if curve else self._k, _REFINING_SHARE * budget.left
        if cap := method.max_cluster_share:
            radius = self._radius if budget.private else 2 * self._radius
            screen = self._public_points if self._ranges.screened else None
            balanced = yield from balance(scaling, cells, k, cap, radius, budget, share, rng, screen)
            return _Solution(balanced.centers, balanced.errors, balanced.penalties, public=balanced.public)
        if noisy:
            noisy.take_in(scaling)
            yield from noisy.polish(k, method.lloyd_rounds, share)
            return _Solution(noisy.centers, noisy.errors, curve=curve)
        centers, _ = weighted_kmeans(cells.points, cells.weights, k, rng, self._min_rows)
        if method.lloyd_rounds != 0:
            centers = yield from refine_exactly(
                k, method.lloyd_rounds, scaling, centers, self._radius, self._min_rows, self._sample, rng
            )
        return _Solution(centers, math.nan if budget.private else 0.0, curve=curve)

    def _public_points(self, nearest: Nearest) -> Steps[PublicPoints]:
        return public_points(self._study, self._ranges, nearest, self._budget, "balancing clusters", 0.75)

    def _thinned(self, cover: Cover, n_kept: int, enough: int) -> Floats:
        room = MAX_ENTRIES // (self._scaling.space.n_dims + 1)
        return WeightedPoints(cover.points, cover.weights).spread_out(
            min(n_kept, room, len(cover.points)), enough, self._rng
        )

    def _whole_cover(self, cover: Cover) -> Steps[_Solution]:
        # Any more, and few would be nearest to enough rows to be published.
        n_kept = max(self._k, int(self._scaling.n_rows / (4 * self._min_rows - 3)))
        centers = self._thinned(cover, n_kept, n_kept)
        if self._method.representatives == "means":  # Buckets overlap, and may hold one row: neither may be published.
            centers, _ = supported(*(yield from self._recenter(centers, 0.8)), self._min_rows)
        return _Solution(centers, math.nan if self._budget.private else 0.0)

    def _representatives(self, cover: Cover) -> Steps[tuple[Floats, Floats]]:
        """Weighted points in the full space."""
        if self._method.lloyd_rounds == 0:  # No later round averages a small bucket's rows away.
            fit = (cover.support >= self._min_rows) | (self._method.representatives == "rows")
            return supported(cover.points, cover.weights * fit, 1e-9)
        if not self._budget.private:
            n_kept = (
                np.clip(7 * self._k, 200, 2000) if self._sample else np.clip(7 * self._k, min(80 * self._k, 800), 2000)
            )
            # A slot that two clusters share has its mean between them. No row is nearest to such a mean.
            return (yield from self._recenter(self._thinned(cover, max(2 * self._k, int(n_kept)), self._k), 0))
        points, weights = weighted_kmeans(cover.points, cover.weights, 3 * self._k, self._rng)
        return (yield from self._recenter(points, 0.15)) if self._space.projection else (points, weights)

    def _recenter(self, centers: Floats, share_of_rest: float) -> Steps[tuple[Floats, Floats]]:
        """The mean, in the full space, and the count of the rows nearest to each centre that has any."""
        target, budget = self._scaling.space, self._budget
        anchors = np.zeros((1, target.n_dims)) if self._space.projection else centers
        offsets = clipped_sums(target, anchors, self._radius if budget.private else 3 * self._radius)
        nearest, cost = Nearest(space=self._space, centers=centers), budget.spend(share_of_rest * budget.left)
        (total,) = yield Round(
            "weighing representatives", 0.45, [Query(grouping=nearest, statistic=offsets, cost=cost)]
        )
        counts, means = read_means(offsets, total)
        return supported(means, counts, max(1, total.noise / offsets.count_unit))


def _measure(
    study: Study, ranges: ColumnRanges, scaling: Scaling, solution: _Solution, budget: Budget, share: float
) -> Steps[UnpublishedClusters]:
    nearest = Nearest(space=scaling.space, centers=solution.centers, penalties=solution.penalties)
    rule, stage = NearestCenters(scaling.space, scaling.used, solution.penalties), "measuring clusters"
    centers, scale = scaling.unscaled(solution.centers, len(study.columns)), scaling.column_scales(len(study.columns))
    if not budget.private:  # A coordinate with no value behind it is not published.
        clusters = yield from profile(study.encoding, ranges, nearest, budget, 0, stage, 0.97)
        return replace(UnpublishedClusters.of_groups(clusters, rule, ranges, scale), centers=centers)
    cost = budget.spend(share)
    (sizes,) = yield Round(stage, 0.97, [Query(grouping=nearest, statistic=Count(), cost=cost)])
    errors = np.zeros(centers.shape)
    errors[:, scaling.used] = np.reshape(solution.errors, (-1, 1)) / scaling.space.scale
    return UnpublishedClusters(sizes.values[:, 0], sizes.noise, centers, errors, rule, ranges, scale)


def _screen(
    study: Study, ranges: ColumnRanges, scaling: Scaling, solution: _Solution, budget: Budget
) -> Steps[tuple[_Solution, UnpublishedClusters]]:
    """Move the centres to their clusters' screened means, and count the rows as the published rule labels them."""
    stage = "measuring clusters"
    min_count = study.privacy.min_rows
    if solution.public:  # Its penalties were steered with every centre in place.
        public = solution.public
        kept = np.arange(len(public.points))
    else:
        nearest = Nearest(space=scaling.space, centers=solution.centers)
        public = yield from public_points(study, ranges, nearest, budget, stage, 0.97)
        if public.sizes.max() < min_count:  # No cluster is large enough, so all rows make one.
            nearest = nearest.replace(centers=solution.centers[:1])
            public = yield from public_points(study, ranges, nearest, budget, stage, 0.97)
        kept = np.flatnonzero(public.sizes >= min_count)
    whole_rule = CenterRule(
        coordinates=coordinates_of(scaling.space, scaling.used),
        points=listed_points(np.nan_to_num(public.points)),  # A hidden coordinate counts as the fill value.
        penalties=None if solution.penalties is None else solution.penalties.tolist(),
    )
    # A small cluster's rows join the others, and a row at a tie joins the first, so count until nothing changes.
    for n_left in reversed(range(_MAX_RECOUNTS)):
        rule = whole_rule.keeping(kept.tolist())
        (total,) = yield Round(stage, 0.98, [Query(grouping=rule.grouping(study)[0], statistic=Count())])
        sizes = total.values[:, 0]
        order = np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes >= min_count))]
        if not n_left or np.array_equal(order, np.arange(len(kept))):
            break
        kept = kept[order]
    centers = public.centers[kept]
    scale = scaling.column_scales(len(study.columns))
    findings = UnpublishedClusters(sizes, 0.0, centers, np.zeros(centers.shape), rule, ranges, scale, screened=True)
    return replace(solution, centers=np.array(rule.points)), findings


def _judge(
    study: Study,
    ranges: ColumnRanges,
    scaling: Scaling,
    solution: _Solution,
    findings: UnpublishedClusters,
    sample: int,
    budget: Budget,
) -> Steps[UnpublishedClusters]:
    """k-means cuts any data into k pieces, so look for valleys between them."""
    space = scaling.space
    lattice = np.zeros(space.n_dims)
    if not budget.private:
        encoding = study.encoding
        lattice = lattice_steps(encoding, ranges, space, (yield from fine_histograms(encoding, ranges, budget)))
    ranks = _NOISY_RANKS if budget.private else _EXACT_RANKS
    boundaries = Boundaries(
        space, solution.centers, (findings.sizes / 2**sample).clip(1), lattice, ranks, private=budget.private
    )
    yield from boundaries.measure(budget, budget.left, 0.99)
    return replace(findings, stabilities=part_stabilities(boundaries), structured=has_valley(boundaries))


def _shortfalls(method: PlshSettings, findings: UnpublishedClusters) -> list[str]:
    cap, sizes = method.max_cluster_share, findings.sizes
    if cap and sizes.max() - 2 * findings.size_error > math.ceil(cap * sizes.sum()):
        return [f"The largest cluster holds {sizes.max() / sizes.sum():.1%} of the rows, more than max_cluster_share."]
    return []
