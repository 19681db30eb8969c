"""The method's steps in order, and the rule that they lead to."""

from dataclasses import replace

import numpy as np

from ...kernels.arrays import Array, Floats, Integers
from ...kernels.tiles import NUMERIC
from ...layout import Layout
from ...privacy.publication import blur_two_valued
from ...queries.space import Space
from ...rules.cells import Cell, ModesRule
from ...rules.centers import Coordinate
from ...study import ModesMethod, Study
from ..boundaries import Boundaries
from ..lattice import lattice_steps
from ..profiles import profile
from ..sampling import choose_complete_rows, choose_sample, on_some_rows
from ..scaling import Scaling, fit_scaling
from ..stability import has_valley, part_stabilities
from ..steps import Budget, Findings, Steps, Survey
from ..survey import survey
from .cells import Cells, grow_cells
from .cuts import find_cuts
from .joining import join_parts

_SAMPLE_ROWS = 200_000
_RANKS = 4
_JOINING_SHARE = 0.85  # Of what the cells leave. The rest is for cuts, sizes and centres.


def modes(study: Study, method: ModesMethod, n_rows: float, budget: Budget) -> Steps[Findings]:
    found = yield from survey(study, n_rows, budget)
    scaling = yield from fit_scaling(study, found, budget)
    sample = yield from choose_sample(n_rows, _SAMPLE_ROWS, budget)
    needs, complete = yield from choose_complete_rows(scaling, budget)
    n_seen = complete.n_rows / 2**sample
    sampled = replace(found, n_rows=n_seen), replace(scaling, n_rows=n_seen)
    rule, boundaries = yield from on_some_rows(_find_rule(study, method, *sampled, budget), sample, needs)
    grouping = rule.grouping(study)[0]
    clusters = yield from profile(Layout(study), found, grouping, budget, budget.left, "measuring clusters", 0.95)
    return replace(
        clusters.findings(rule, found, scaling.column_scales(len(study.columns))),
        stabilities=part_stabilities(boundaries),
        structured=_structured(boundaries, method.k),
        notes=found.notes + scaling.notes,
    )


def _find_rule(
    study: Study, method: ModesMethod, found: Survey, scaling: Scaling, budget: Budget
) -> Steps[tuple[ModesRule, Boundaries]]:
    layout, rng = Layout(study), np.random.default_rng(study.seed)
    space = _with_coarse_fill(scaling.space, found)
    lattice = yield from lattice_steps(layout, found, space, budget)
    min_count = study.privacy.min_rows
    cells = yield from grow_cells(space, scaling, method.k or 1, min_count, budget, rng)
    boundaries = Boundaries(space, cells.centers, cells.sizes, lattice, _RANKS, private=budget.private)
    yield from join_parts(boundaries, method.k, budget, _JOINING_SHARE * budget.left)

    cluster_of_cell = np.unique(boundaries.parts, return_inverse=True)[1]
    centers = cells.centers if budget.private else _without_small_counts(cells, space, scaling.binary, min_count)
    rule = ModesRule(
        coordinates=_coordinates(space, scaling.used),
        cuts=[],
        cells=[
            Cell(point=point, leaf=0, cluster=cluster)
            for point, cluster in zip(centers.tolist(), cluster_of_cell.tolist(), strict=True)
        ],
    )
    sizes = np.bincount(cluster_of_cell, cells.sizes).astype(np.float64)
    cuts, leaf_of_cluster = yield from find_cuts(layout, found, rule.grouping(study)[0], sizes, budget)
    placed = [cell.replace(leaf=leaf) for cell, leaf in zip(rule.cells, leaf_of_cluster[cluster_of_cell], strict=True)]
    return rule.replace(cuts=cuts, cells=placed), boundaries


def _structured(boundaries: Boundaries, k: int | None) -> bool | None:
    if k is None:
        return boundaries.n_parts > 1
    return has_valley(boundaries) if k > 1 else None


def _without_small_counts(cells: Cells, space: Space, binary: Array, min_count: int) -> Floats:
    """The cells are published, and an exact mean of 0s and 1s could show that one row has a rare value."""
    centers, values = cells.centers.copy(), cells.centers / space.scale + space.fill
    for axis in np.flatnonzero(binary | (space.levels != NUMERIC)):
        blurred = blur_two_valued(values[:, axis], cells.sizes, min_count)
        centers[:, axis] = (
            np.where(np.isnan(blurred), values[:, axis].round(), blurred) - space.fill[axis]
        ) * space.scale[axis]
    return centers


def _with_coarse_fill(space: Space, found: Survey) -> Space:
    """The rule is published, and the true means would give away the rows that publication hides."""
    extent = np.where(space.levels == NUMERIC, (found.high - found.low)[space.columns], 1)
    step = 2 ** np.floor(np.log2(np.maximum(extent, 1e-90) / 16))
    return space.replace(fill=(space.fill / step).round() * step)


def _coordinates(space: Space, used: Integers) -> list[Coordinate]:
    axes = zip(used.tolist(), space.low, space.high, space.fill, space.scale, strict=True)
    return [Coordinate(column=c, low=low, high=high, fill=fill, scale=scale) for c, low, high, fill, scale in axes]
