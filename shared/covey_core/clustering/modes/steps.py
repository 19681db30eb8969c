"""The outline of `modes`: its steps in order, and the rule that they lead to."""

from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Integers
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.rules import public_cells, with_coarse_fill
from covey_core.fitting.advice import with_reproducibility
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.coordinates import coordinates_of, listed_points
from covey_core.fitting.lattice import fine_histograms, lattice_steps
from covey_core.fitting.profiles import profile
from covey_core.fitting.public_points import public_points
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.sampling import choose_complete_rows, choose_sample, on_some_rows
from covey_core.fitting.scaling import fit_scaling
from covey_core.fitting.stability import has_valley, part_stabilities
from covey_core.fitting.steps import Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.space import Space

from . import tuning
from .cells import Cells, grow_cells
from .cuts import with_cuts
from .joining import Join, join_parts
from .narrowing import Narrowing
from .piles import find_piles
from .reproducibility import Decisions
from .rule import Cell, ModesRule
from .search import Search
from .settings import ModesSettings
from .spikes import varying_features


def modes(study: Study, settings: ModesSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    """Find the clusters that valleys in the density separate, or the best k if the study sets k."""
    # Learn the columns' ranges and scales, from all rows.
    ranges = yield from find_feature_ranges(study, n_rows, budget)
    scaling = yield from fit_scaling(study, ranges, budget)

    # Search for the rule, on a sample if rows are many, and without the rows that lack many values.
    sample = yield from choose_sample(n_rows, tuning.SAMPLE_ROWS, budget)
    needs, complete = yield from choose_complete_rows(scaling, budget)
    n_searched = complete.n_rows / 2**sample
    search = Search(
        study=study,
        k=settings.k,
        ranges=replace(ranges, n_rows=n_searched),
        scaling=replace(scaling, n_rows=n_searched),
        budget=budget,
        tuned=tuning.PRIVATE if budget.private else tuning.EXACT,
    )
    rule, boundaries, joins = yield from on_some_rows(_find_rule(search), sample, needs)

    # Measure the clusters that the rule makes of all rows.
    regions, _ = rule.grouping(study)
    clusters = yield from profile(study.encoding, ranges, regions, budget, budget.left, "measuring clusters", 0.95)
    found = replace(
        UnpublishedClusters.of_groups(clusters, rule, ranges, scaling.column_scales(len(study.columns))),
        stabilities=part_stabilities(boundaries),
        structured=_is_structured(boundaries, settings.k),
        n_wanted=settings.k or 0,
        notes=ranges.notes + scaling.notes,
    )
    return with_reproducibility(study, found, lambda: Decisions(boundaries, joins, settings.k).reproducibility)


def _find_rule(search: Search) -> Steps[tuple[ModesRule, Boundaries, list[Join]]]:
    """The rule, the boundaries between its clusters, and the joins that made them."""
    encoding = search.study.encoding
    budget = search.budget
    space = with_coarse_fill(search.scaling.space, search.ranges)

    # Look at single values: which columns are lattices, and whether the rows lie in piles.
    histograms = yield from fine_histograms(encoding, search.ranges, budget)
    lattice = lattice_steps(encoding, search.ranges, space, histograms)
    piles = yield from find_piles(search, space, histograms)
    varies = varying_features(search.ranges, histograms)[space.columns]
    if piles:
        space = piles.space
        varies[piles.axes] = False
        lattice[piles.axes] = 0

    # Cover the rows with cells, and narrow the lattices that are too coarse for them.
    narrowing = Narrowing.none(space, search.ranges, lattice, varies)
    cells, narrowing = yield from grow_cells(search, space, piles, narrowing)
    space = narrowing.of(space)
    lattice = lattice * narrowing.factors

    # Start with each cell as a part, and join parts until valleys separate those that are left.
    pile_of_cell = piles.nearest(cells.centers) if piles else None
    boundaries = Boundaries(
        space, cells.centers, cells.sizes, lattice, tuning.RANKS, private=budget.private, pile_of_cell=pile_of_cell
    )
    joins = yield from join_parts(boundaries, search.k, budget, search.tuned)
    _, cluster_of_cell = np.unique(boundaries.parts, return_inverse=True)
    cluster_sizes = np.bincount(cluster_of_cell, cells.sizes).astype(np.float64)

    # Write the clusters down by their cells, and then by cuts wherever a cut does as well.
    rule = yield from _nearest_cell_rule(search, space, cells, cluster_of_cell)
    rule = yield from with_cuts(search, rule, cluster_sizes)
    return rule, boundaries, joins


def _nearest_cell_rule(search: Search, space: Space, cells: Cells, cluster_of_cell: Integers) -> Steps[ModesRule]:
    """The rule without cuts. Where exact figures must be screened, screened means replace the cells' centres."""
    centers = cells.centers
    if search.ranges.screened:
        nearest = Nearest(space=space, centers=centers)
        public = yield from public_points(search.study, search.ranges, nearest, search.budget, "rounding cells", 0.87)
        centers, cluster_of_cell = public_cells(public, centers, cluster_of_cell)
    listed_cells = [
        Cell(point=point, leaf=0, cluster=cluster)
        for point, cluster in zip(listed_points(centers), cluster_of_cell.tolist(), strict=True)
    ]
    return ModesRule(coordinates=coordinates_of(space, search.scaling.used), cuts=[], cells=listed_cells)


def _is_structured(boundaries: Boundaries, k: int | None) -> bool | None:
    """Whether valleys separate any rows from the others. None if that was not sought, or the noise hides it."""
    if k is None:
        return boundaries.n_parts > 1
    if k == 1:
        return None
    return has_valley(boundaries)
