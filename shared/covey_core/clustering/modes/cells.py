"""Cover the rows with cells: split the widest, move each centre to the mean of its rows, and repeat."""

import math
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.fitting.kmeans import split
from covey_core.fitting.means import clipped_sums, distances_from, quantile, read_means
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import Distances, Total

from . import tuning
from .narrowing import Narrowing
from .piles import Piles
from .search import Search


@dataclass(frozen=True)
class Cells:
    """Cells in a space. Those that `grow_cells` returns are centred on `min_count` rows or more, or on the origin."""

    centers: Floats  # (cells, coordinates)
    sizes: Floats  # In rows.
    radii: Floats  # The usual distance from a cell's rows to its centre.

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, which: Array) -> "Cells":
        return Cells(self.centers[which], self.sizes[which], self.radii[which])


@dataclass(frozen=True)
class _Plan:
    """How many cells to grow, and in which rounds."""

    n_cells: int
    n_cells_on_a_line: int  # The fewest that narrowing may leave.
    fewest_rows: float  # A smaller cell is dropped.
    splitting_rounds: range
    budget_shares: Floats  # Per round.


def grow_cells(
    search: Search, space: Space, piles: Piles | None, narrowing: Narrowing
) -> Steps[tuple[Cells, Narrowing]]:
    """Enough cells to trace the shape of the rows, and several for each of k clusters. None spans two piles.

    The space is narrowed as the cells shrink. They are returned in the narrowed space.
    """
    rng = np.random.default_rng(search.study.seed)
    plan = _plan(search, space, piles)
    cells = _first_cells(search, space, piles)
    for number, budget_share in enumerate(plan.budget_shares):
        n_new = 0
        if number in plan.splitting_rounds:
            radius = float(np.average(cells.radii, weights=cells.sizes))
            narrowing = narrowing.to_step(search.tuned.radii_per_step * radius)
            n_cells = max(round(plan.n_cells * narrowing.share_of_cells(radius)), plan.n_cells_on_a_line)
            n_new = min(math.ceil(search.tuned.cell_growth * len(cells)), max(n_cells - len(cells), 0))
        centers, radii = _split_widest(cells, n_new, plan.fewest_rows, rng)
        progress = 0.2 + 0.3 * number / len(plan.budget_shares)
        factors = narrowing.factors
        moved = yield from _move(search, narrowing.of(space), centers * factors, radii, budget_share, progress)
        large_enough = moved.sizes >= plan.fewest_rows
        if large_enough.any():
            cells = replace(moved, centers=moved.centers / factors)[large_enough]
        if piles:
            cells = _with_every_pile(cells, piles, search.scaling.spread)
    return replace(cells, centers=cells.centers * narrowing.factors), narrowing


def _plan(search: Search, space: Space, piles: Piles | None) -> _Plan:
    budget_share = tuning.CELLS_BUDGET_SHARE * search.budget.left
    noise = search.budget.noise(budget_share / tuning.PLANNED_CELL_ROUNDS)
    n_free_dims = space.n_dims - (len(piles.axes) if piles else 0)
    n_cells = _n_cells(search, space, piles, noise, on_a_line=n_free_dims <= 1)

    # One round more than it takes to reach so many cells makes up for those that were dropped.
    n_splitting = math.ceil(math.log(n_cells, 1 + search.tuned.cell_growth)) + 1
    first_splitting = 1 if piles else 0  # A plane halves a pile only once the centre has moved into it.
    weights = np.linspace(tuning.FIRST_ROUND_PRECISION, 1, n_splitting + tuning.SETTLING_ROUNDS) ** 2
    return _Plan(
        n_cells=n_cells,
        n_cells_on_a_line=min(n_cells, _n_cells(search, space, piles, noise, on_a_line=True)),
        fewest_rows=max(_fewest_rows_without_noise(search), tuning.CELL_SIGNIFICANCE * noise),
        splitting_rounds=range(first_splitting, n_splitting),
        budget_shares=weights * (budget_share / weights.sum()),
    )


def _n_cells(search: Search, space: Space, piles: Piles | None, noise: float, *, on_a_line: bool) -> int:
    """The cells that the rows' shape calls for, as far as the rows, the noise and the size of an answer allow."""
    n_rows = search.scaling.n_rows
    k = search.k or 1
    n_piles = len(piles.sizes) if piles else 1
    for_shape = min(tuning.CELLS_PER_ROOT * math.sqrt(n_rows), tuning.USUAL_MAX_CELLS)
    if on_a_line:
        affordable = n_rows / (tuning.LINE_CELL_ROWS_PER_NOISE * noise) if noise else math.inf
        per_pile = np.clip(affordable / n_piles, tuning.FEWEST_CELLS_ON_A_LINE, tuning.CELLS_ON_A_LINE)
        for_shape = min(for_shape, n_piles * float(per_pile))
    wanted = max(for_shape, tuning.CELLS_PER_CLUSTER * k)

    limits = [n_rows / _fewest_rows_without_noise(search), search.tuned.max_cell_entries / (space.n_dims + 1)]
    if noise:
        limits.append(n_rows / (tuning.CELL_ROWS_PER_NOISE * noise * space.n_dims**tuning.CELL_DIMS_POWER))
    return max(round(min(wanted, *limits)), k, n_piles, 2)


def _fewest_rows_without_noise(search: Search) -> int:
    return max(search.study.privacy.min_rows, tuning.FEWEST_CELL_ROWS)


def _first_cells(search: Search, space: Space, piles: Piles | None) -> Cells:
    """A cell for each pile, or one at the mean of all rows."""
    spread = search.scaling.spread
    if piles:
        return Cells(piles.centers, piles.sizes, np.full(len(piles.sizes), spread))
    return Cells(search.mean_in(space)[None], np.array([search.scaling.n_rows]), np.array([spread]))


def _split_widest(cells: Cells, n_new: int, fewest_rows: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Halve up to `n_new` cells by random planes, those with most rows × radius. Returns all centres and radii."""
    gains = np.where(cells.sizes >= 2 * fewest_rows, cells.sizes * cells.radii, 0)
    n_chosen = min(n_new, np.count_nonzero(gains))
    chosen = np.argsort(-gains, kind="stable")[:n_chosen]
    centers = split(cells.centers, chosen, cells.radii[chosen] / tuning.RADIUS_PER_NUDGE, rng)
    return centers, np.concatenate([cells.radii, cells.radii[chosen]])


def _move(
    search: Search, space: Space, centers: Floats, radii: Floats, budget_share: float, progress: float
) -> Steps[Cells]:
    """One step of Lloyd's algorithm, and each cell's new radius. Under noise all cells share one radius."""
    budget = search.budget
    n_rows = search.scaling.n_rows
    nearest = Nearest(space=space, centers=centers)
    offsets = clipped_sums(space, centers, search.tuned.clip_radii * radii)
    shortest = max(radii.min() / search.tuned.radius_shrinkage, 1e-12)
    longest = max(tuning.RADIUS_GROWTH * radii.max(), 1e-11)
    distances = distances_from(space, centers, shortest, longest, pooled=budget.private)
    distances_share = min(
        budget.share_for(n_rows / tuning.RADIUS_ROWS_PER_NOISE), budget_share / tuning.ROUND_PER_RADIUS_BUDGET
    )
    queries = [
        Query(grouping=nearest, statistic=offsets, cost=budget.spend(budget_share - distances_share)),
        Query(grouping=nearest, statistic=distances, cost=budget.spend(distances_share)),
    ]
    sums, histograms = yield Round("growing cells", progress, queries)
    sizes, means = read_means(offsets, sums)
    if distances.pooled:
        return Cells(means, sizes, _common_radii(distances, histograms, n_rows, radii))
    return Cells(means, sizes, _own_radii(distances, histograms, sizes))


def _own_radii(distances: Distances, histograms: Total, sizes: Floats) -> Floats:
    """Each cell's root mean square distance, from its own exact histogram."""
    squares = (histograms.values * distances.upper_edges**2).sum(axis=1)
    radii: Floats = np.sqrt(squares / np.maximum(sizes, 1))
    return radii


def _common_radii(distances: Distances, histogram: Total, n_rows: float, old_radii: Floats) -> Floats:
    """One radius for every cell, from the noisy histogram of all. The old radii stay if the noise hides most rows."""
    clear = np.where(histogram.values > tuning.CELL_SIGNIFICANCE * histogram.noise, histogram.values, 0)
    if clear.sum() <= n_rows / 2:
        return old_radii
    return quantile(distances, clear, tuning.RADIUS_QUANTILE).repeat(len(old_radii))


def _with_every_pile(cells: Cells, piles: Piles, radius: float) -> Cells:
    """The cells, and a new one for each pile whose own were all too small."""
    lost = np.setdiff1d(np.arange(len(piles.sizes)), piles.nearest(cells.centers))
    return Cells(
        np.vstack([cells.centers, piles.centers[lost]]),
        np.append(cells.sizes, piles.sizes[lost]),
        np.append(cells.radii, np.full(len(lost), radius)),
    )
