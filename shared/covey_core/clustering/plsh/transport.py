"""Balance clusters on the cells alone, at the coordinator.

A row joins the centre with the lowest *price*: its squared distance plus that centre's penalty. A centre's *load* is
the proportion of all rows that join it, and the *cap* is the highest load allowed.
"""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.kmeans import Cells, squared_distances, weighted_kmeans

from . import tuning

_MAX_PENALTY = 1e30  # Well inside float32, in which sites compare prices.
_TINY_LOAD = 1e-12  # Keeps a centre that has no rows where it is.


class Transport:
    """A prediction of how the cells' rows would flow to centres. A cell near a boundary is shared, as its rows are.

    `distances` is (cells, centres), squared. Penalties have an entry per centre, and the lowest is 0.
    """

    def __init__(self, cells: Cells, centers: Floats) -> None:
        self._weights = cells.weights / cells.weights.sum()
        self.distances = squared_distances(cells.points, centers)
        # A cell's rows spread along the line between two centres, which blurs the difference between their prices.
        spread = _spread_per_axis(cells)
        gaps = np.sqrt(squared_distances(centers, centers))
        self._blur = spread * gaps.clip(spread)

    def flows(self, penalties: Floats, heat: float = 0.0) -> tuple[Floats, Floats]:
        """The proportion of all rows that goes from each cell to each centre, and the blur of that price.

        Both are (cells, centres). `heat` is a floor on the blur.
        """
        prices = self.distances + penalties
        blur = np.maximum(self._blur[prices.argmin(axis=1)], heat)
        odds = np.exp((prices.min(axis=1, keepdims=True) - prices) / blur)
        return odds * (self._weights / odds.sum(axis=1))[:, None], blur

    def loads(self, penalties: Floats, heat: float = 0.0) -> Floats:
        """The proportion of all rows that goes to each centre."""
        flows, _ = self.flows(penalties, heat)
        loads: Floats = flows.sum(axis=0)
        return loads

    def cool(self, penalties: Floats, cap: float) -> Floats:
        """Rough penalties that bring the loads over `cap` down toward it, from any start.

        This is Sinkhorn's algorithm, run from hot to cold so that it reaches penalties of any size.
        """
        coldest = self._blur.min()
        hottest = max(self.distances.mean() / tuning.DISTANCE_PER_HEAT, coldest)
        for heat in np.geomspace(hottest, coldest, tuning.COOLING_STEPS):
            fullness = (self.loads(penalties, heat) / cap).clip(tuning.MIN_LOAD)
            penalties = (penalties + tuning.COOLING_STRIDE * heat * np.log(fullness)).clip(0)
            penalties -= penalties.min()
        return penalties

    def correct(self, penalties: Floats, excess: Floats) -> Floats:
        """Penalties that come closer to taking `excess` off each load, by a few damped steps of Newton's method."""
        target = self.loads(penalties) - excess
        for _ in range(tuning.NEWTON_STEPS):
            penalties = (penalties + self._newton_step(penalties, target)).clip(0, _MAX_PENALTY)
            penalties -= penalties.min()
        return penalties

    def _newton_step(self, penalties: Floats, target: Floats) -> Floats:
        """A change of the penalties toward the `target` loads."""
        flows, blur = self.flows(penalties)
        over = flows.sum(axis=0) - target
        # The load that moves between two centres per unit of difference in their penalties.
        exchange = np.einsum("ia,ib->ab", flows / blur, flows / self._weights[:, None])
        exchange = np.minimum(exchange, exchange.T)
        ridge = tuning.NEWTON_RIDGE / len(target) / self._blur.max(axis=1)
        slopes = np.diag(exchange.sum(axis=1) + ridge) - exchange

        free = (over > 0) | (penalties > 0)  # A centre with room and no penalty stays as it is.
        step = np.zeros(len(target))
        step[free] = np.linalg.solve(slopes[np.ix_(free, free)], over[free])
        # The slopes hold only within a few blurs of the present boundaries.
        shift = (abs(step[:, None] - step) / self._blur).max()
        shortened: Floats = step / max(1, shift / tuning.MAX_NEWTON_SHIFT)
        return shortened


@dataclass(frozen=True)
class BalancedCells:
    """Centres and penalties that balance the cells. The cost includes a charge for what is still over the cap."""

    centers: Floats
    penalties: Floats
    cost: float


def balance_cells(cells: Cells, k: int, cap: float, rng: np.random.Generator) -> BalancedCells:
    """The best of several starts of balanced k-means on the cells."""
    weights = cells.weights / cells.weights.sum()
    solutions = []
    for start in range(tuning.BALANCING_STARTS):
        drawn = rng.choice(len(weights), k, replace=len(weights) < k, p=weights)
        centers = rng.normal(cells.points[drawn], _spread_per_axis(cells))
        if start == 0:  # Plain k-means is right already, if the cap hardly binds.
            unbalanced, _ = weighted_kmeans(cells.points, weights, k, rng)
            if len(unbalanced) == k:
                centers = unbalanced
        solutions.append(_settle(cells, centers, cap))
    return min(solutions, key=lambda solution: solution.cost)


def _settle(cells: Cells, centers: Floats, cap: float) -> BalancedCells:
    """Lloyd's algorithm from these centres, with the penalties fitted anew before each move."""
    penalties = np.zeros(len(centers))
    for _ in range(tuning.BALANCING_STEPS):
        transport = Transport(cells, centers)
        penalties = transport.cool(penalties, cap)
        penalties = transport.correct(penalties, transport.loads(penalties) - cap)
        flows, _ = transport.flows(penalties)
        loads = flows.sum(axis=0) + _TINY_LOAD
        sums = np.einsum("ik,id->kd", flows, cells.points) + _TINY_LOAD * centers
        centers = sums / loads[:, None]
    overload = (loads - tuning.TOLERATED_LOAD * cap).clip(0).sum()
    cost = (flows * transport.distances).sum() + overload * transport.distances.max()
    return BalancedCells(centers, penalties, cost)


def _spread_per_axis(cells: Cells) -> float:
    """The standard deviation of a cell's rows along one axis."""
    return float((cells.scatter / cells.points.shape[1]) ** 0.5)
