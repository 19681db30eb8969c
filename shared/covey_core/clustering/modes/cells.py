"""Cover the rows with cells: split the widest, move each centre to the mean of its rows, and repeat."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import split
from covey_core.fitting.means import clipped_sums, distances_from, quantile, read_means
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.space import Space

from .piles import Piles

_BUDGET_SHARE = 0.36  # Of what is left.
_USUAL_CELLS = 256  # More only for a large k.
_SETTLING_ROUNDS = 3
_FEWEST_ROWS = 6
_NOISY_VALUES = 6_000  # Per round.
_EXACT_VALUES = 1 << 18


@dataclass(frozen=True)
class Cells:
    """Each centre is the mean of at least `min_count` rows, or the origin."""

    centers: Floats
    sizes: Floats
    radii: Floats


def grow_cells(
    space: Space,
    scaling: Scaling,
    k: int,
    min_count: int,
    piles: Piles | None,
    budget: Budget,
    rng: np.random.Generator,
) -> Steps[Cells]:
    """Enough cells to trace the shape of the rows, and several for each of k clusters. None spans two piles."""
    n_rows = scaling.n_rows
    least = float(max(min_count, _FEWEST_ROWS))
    growth, per_root = (1.0, 1.3) if budget.private else (0.6, 1.5)  # New cells per cell and round; cells per √row.
    n_piles = len(piles.sizes) if piles else 1
    n_spread_dims = max(1, space.n_dims - len(piles.axes)) if piles else space.n_dims
    wanted = min(per_root * math.sqrt(n_rows), _USUAL_CELLS, n_piles * 32 * n_spread_dims**3)
    wanted, share = min(max(wanted, 3 * k), n_rows / least), _BUDGET_SHARE * budget.left
    if budget.private:
        noise = budget.noise(share / 8)
        wanted = min(wanted, n_rows / (6 * noise * space.n_dims**0.42))
        least = max(least, 2 * noise)
    wanted = min(wanted, (_NOISY_VALUES if budget.private else _EXACT_VALUES) / (space.n_dims + 1))
    n_cells = max(round(wanted), k, n_piles, 2)
    n_growing = math.ceil(math.log(n_cells, 1 + growth))
    shares = np.linspace(0.3, 1, n_growing + _SETTLING_ROUNDS) ** 2
    shares *= share / shares.sum()

    cells = Cells(
        ((scaling.space.fill - space.fill) * space.scale)[None], np.array([n_rows]), np.array([scaling.spread])
    )
    if piles:
        cells = Cells(piles.centers, piles.sizes, np.full(n_piles, scaling.spread))
    for number, round_share in enumerate(shares):
        n_new = (
            min(math.ceil(growth * len(cells.sizes)), max(n_cells - len(cells.sizes), 0)) if number <= n_growing else 0
        )
        if piles and not number:  # A plane halves a pile only once the centre has moved into it.
            n_new = 0
        centers, radii = _split(cells, n_new, 2 * least, rng)
        progress = 0.2 + 0.3 * number / len(shares)
        moved = yield from _move(space, centers, radii, n_rows, budget, round_share, progress)
        kept = moved.sizes >= least
        if kept.any():
            cells = Cells(moved.centers[kept], moved.sizes[kept], moved.radii[kept])
        if piles:
            cells = _with_every_pile(cells, piles, scaling.spread)
    return cells


def _with_every_pile(cells: Cells, piles: Piles, radius: float) -> Cells:
    """The cells, and a new one for each pile whose own were all too small."""
    lost = np.setdiff1d(np.arange(len(piles.sizes)), piles.nearest(cells.centers))
    return Cells(
        np.vstack([cells.centers, piles.centers[lost]]),
        np.append(cells.sizes, piles.sizes[lost]),
        np.append(cells.radii, np.full(len(lost), radius)),
    )


def _split(cells: Cells, n_new: int, least: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Halve cells by random planes. Returns all centres, and their radii so far."""
    gains = cells.sizes * cells.radii * (cells.sizes >= least)
    chosen = np.argsort(-gains, kind="stable")[: min(n_new, np.count_nonzero(gains))]
    radii = cells.radii[chosen]
    return split(cells.centers, chosen, radii / 20, rng), np.concatenate([cells.radii, radii])


def _move(
    space: Space, centers: Floats, radii: Floats, n_rows: float, budget: Budget, share: float, progress: float
) -> Steps[Cells]:
    """One step of Lloyd's algorithm, and each cell's radius. Under noise all cells share one radius."""
    nearest = Nearest(space=space, centers=centers)
    offsets = clipped_sums(space, centers, radii if budget.private else 4 * radii)
    shortest = radii.min() / (4 if budget.private else 64)
    distances = distances_from(space, centers, max(shortest, 1e-12), max(4 * radii.max(), 1e-11), pooled=budget.private)
    watch = min(budget.share_for(n_rows / 100), share / 5)
    sums, histograms = yield Round(
        "growing cells",
        progress,
        [
            Query(grouping=nearest, statistic=offsets, cost=budget.spend(share - watch)),
            Query(grouping=nearest, statistic=distances, cost=budget.spend(watch)),
        ],
    )
    sizes, means = read_means(offsets, sums)
    clear = np.where(histograms.values > 2 * histograms.noise, histograms.values, 0)
    if not budget.private:
        radii = np.sqrt((clear * distances.upper_edges**2).sum(axis=1) / np.maximum(sizes, 1))
    elif clear.sum() > n_rows / 2:
        radii = quantile(distances, clear, 0.75).repeat(len(centers))
    return Cells(means, sizes, radii)
