"""The method's steps in order, and the rule that they lead to."""

from dataclasses import replace

import numpy as np

from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import public_cells, with_coarse_fill
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.coordinates import coordinates_of, listed_points
from covey_core.fitting.lattice import fine_histograms, lattice_steps
from covey_core.fitting.profiles import profile
from covey_core.fitting.public_points import public_points
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.sampling import choose_complete_rows, choose_sample, on_some_rows
from covey_core.fitting.scaling import Scaling, fit_scaling
from covey_core.fitting.stability import has_valley, part_stabilities
from covey_core.fitting.steps import Steps
from covey_core.queries.groupings import Nearest

from .cells import grow_cells
from .cuts import find_cuts
from .joining import join_parts
from .piles import find_piles
from .rule import Cell, ModesRule
from .settings import ModesSettings

_SAMPLE_ROWS = 200_000
_RANKS = 4
_JOINING_SHARE = 0.85  # Of what the cells leave. The rest is for cuts, sizes and centres.


def modes(study: Study, method: ModesSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    ranges = yield from find_feature_ranges(study, n_rows, budget)
    scaling = yield from fit_scaling(study, ranges, budget)
    sample = yield from choose_sample(n_rows, _SAMPLE_ROWS, budget)
    needs, complete = yield from choose_complete_rows(scaling, budget)
    n_seen = complete.n_rows / 2**sample
    sampled = replace(ranges, n_rows=n_seen), replace(scaling, n_rows=n_seen)
    rule, boundaries = yield from on_some_rows(_find_rule(study, method, *sampled, budget), sample, needs)
    grouping = rule.grouping(study)[0]
    clusters = yield from profile(study.encoding, ranges, grouping, budget, budget.left, "measuring clusters", 0.95)
    return replace(
        UnpublishedClusters.of_groups(clusters, rule, ranges, scaling.column_scales(len(study.columns))),
        stabilities=part_stabilities(boundaries),
        structured=_structured(boundaries, method.k),
        n_wanted=method.k or 0,
        notes=ranges.notes + scaling.notes,
    )


def _find_rule(
    study: Study, method: ModesSettings, ranges: ColumnRanges, scaling: Scaling, budget: Budget
) -> Steps[tuple[ModesRule, Boundaries]]:
    encoding, rng = study.encoding, np.random.default_rng(study.seed)
    space = with_coarse_fill(scaling.space, ranges)
    histograms = yield from fine_histograms(encoding, ranges, budget)
    piles = None
    if histograms and method.k != 1:
        piles = yield from find_piles(encoding, ranges, scaling, space, histograms, budget)
    if piles and method.k not in (None, len(piles.sizes)):  # Another number of groups may well cut across them.
        piles = None
    lattice = lattice_steps(encoding, ranges, space, histograms)
    if piles:
        space = piles.space
        lattice[piles.axes] = 0
    cells = yield from grow_cells(space, scaling, method.k or 1, study.privacy.min_rows, piles, budget, rng)
    pile_of_cell = piles.nearest(cells.centers) if piles else None
    boundaries = Boundaries(
        space, cells.centers, cells.sizes, lattice, _RANKS, private=budget.private, pile_of_cell=pile_of_cell
    )
    yield from join_parts(boundaries, method.k, budget, _JOINING_SHARE * budget.left)

    cluster_of_cell = np.unique(boundaries.parts, return_inverse=True)[1]
    sizes = np.bincount(cluster_of_cell, cells.sizes).astype(np.float64)
    centers = cells.centers
    if ranges.screened:
        nearest = Nearest(space=space, centers=centers)
        public = yield from public_points(study, ranges, nearest, budget, "rounding cells", 0.87)
        centers, cluster_of_cell = public_cells(public, centers, cluster_of_cell)
    rule = ModesRule(
        coordinates=coordinates_of(space, scaling.used),
        cuts=[],
        cells=[
            Cell(point=point, leaf=0, cluster=cluster)
            for point, cluster in zip(listed_points(centers), cluster_of_cell.tolist(), strict=True)
        ],
    )
    cuts, leaf_of_cluster = yield from find_cuts(encoding, ranges, rule.grouping(study)[0], sizes, budget)
    placed = [cell.replace(leaf=leaf) for cell, leaf in zip(rule.cells, leaf_of_cluster[cluster_of_cell], strict=True)]
    return rule.replace(cuts=cuts, cells=placed), boundaries


def _structured(boundaries: Boundaries, k: int | None) -> bool | None:
    if k is None:
        return boundaries.n_parts > 1
    return has_valley(boundaries) if k > 1 else None
