"""Balanced k-means: a full cluster gets a penalty, which is added to the squared distances from its centre."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.rules import PublicPoints, rounded_penalties
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import Cells, squared_distances, weighted_kmeans
from covey_core.fitting.means import clipped_sums, read_means
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count

_STARTS, _LLOYD_STEPS, _COOLING_STEPS, _NEWTON_STEPS = 6, 15, 50, 8
_FAR_OFF = 1.2  # Times the cap. The means of clusters this unbalanced would lead the centres astray.


@dataclass(frozen=True)
class Balanced:
    """Centres and the penalties that keep their clusters in balance."""

    centers: Floats
    penalties: Floats
    errors: Floats  # Per centre, of each coordinate.
    public: PublicPoints | None  # Set if the centres are screened means.


class _Transport:
    """How the representatives' rows would flow to centres. A cell near a boundary is shared, as its rows are."""

    def __init__(self, cells: Cells, centers: Floats) -> None:
        self._weights = cells.weights / cells.weights.sum()
        self.distances = squared_distances(cells.points, centers)
        # Along one axis a cell's rows spread so far, which blurs a price by that times the gap between two centres.
        spread = (cells.scatter / cells.points.shape[1]) ** 0.5
        self._blur = spread * np.sqrt(squared_distances(centers, centers)).clip(spread)

    def flows(self, penalties: Floats, heat: float = 0.0) -> tuple[Floats, Floats]:
        """(cells, centres) shares of all rows, and the blur of each."""
        prices = self.distances + penalties
        blur = np.maximum(self._blur[prices.argmin(axis=1)], heat)
        flows = np.exp((prices.min(axis=1, keepdims=True) - prices) / blur)
        return flows * (self._weights / flows.sum(axis=1))[:, None], blur

    def cool(self, penalties: Floats, cap: float) -> Floats:
        """Sinkhorn's algorithm, from hot to cold so that it reaches penalties of any size."""
        coldest = self._blur.min()
        for heat in np.geomspace(max(self.distances.mean() / 4, coldest), coldest, _COOLING_STEPS):
            loads = self.flows(penalties, heat)[0].sum(axis=0)
            penalties = (penalties + 1.5 * heat * np.log((loads / cap).clip(0.05))).clip(0)
            penalties -= penalties.min()
        return penalties

    def correct(self, penalties: Floats, excess: Floats) -> Floats:
        """The penalties that would shed these shares of the rows, by Newton's method."""
        target = self.flows(penalties)[0].sum(axis=0) - excess
        for _ in range(_NEWTON_STEPS):
            flows, blur = self.flows(penalties)
            over = flows.sum(axis=0) - target
            exchange = np.einsum("ia,ib->ab", flows / blur, flows / self._weights[:, None])
            exchange = np.minimum(exchange, exchange.T)
            slopes = np.diag(exchange.sum(axis=1) + 1e-3 / len(target) / self._blur.max(axis=1)) - exchange
            free = (over > 0) | (penalties > 0)
            step = np.zeros(len(target))
            step[free] = np.linalg.solve(slopes[np.ix_(free, free)], over[free])
            too_far = (abs(step[:, None] - step) / self._blur).max()
            penalties = (penalties + step / max(1, too_far / 2)).clip(0, 1e30)
            penalties -= penalties.min()
        return penalties


def _balance_cells(cells: Cells, k: int, cap: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    weights = cells.weights / cells.weights.sum()
    solutions = []
    for start in range(_STARTS):
        drawn = rng.choice(len(weights), k, replace=len(weights) < k, p=weights)
        centers = rng.normal(cells.points[drawn], (cells.scatter / cells.points.shape[1]) ** 0.5)
        if start == 0 and len(free := weighted_kmeans(cells.points, weights, k, rng)[0]) == k:
            centers = free  # Right already, if the cap hardly binds.
        penalties = np.zeros(k)
        for _ in range(_LLOYD_STEPS):
            transport = _Transport(cells, centers)
            penalties = transport.cool(penalties, cap)
            penalties = transport.correct(penalties, transport.flows(penalties)[0].sum(axis=0) - cap)
            flows, _ = transport.flows(penalties)
            loads = flows.sum(axis=0) + 1e-12
            centers = (np.einsum("ik,id->kd", flows, cells.points) + 1e-12 * centers) / loads[:, None]
        overload = (loads - 1.02 * cap).clip(0).sum() * transport.distances.max()
        solutions.append(((flows * transport.distances).sum() + overload, centers, penalties))
    return min(solutions, key=lambda solution: solution[0])[1:]


def balance(
    scaling: Scaling,
    cells: Cells,
    k: int,
    cap: float,
    radius: float,
    budget: Budget,
    share: float,
    rng: np.random.Generator,
    screen: Callable[[Nearest], Steps[PublicPoints]] | None,
) -> Steps[Balanced]:
    """Lloyd rounds move the centres and steer the penalties, and later rounds only steer.

    With `screen`, the last move is to its points, so that the penalties fit the centres that are published.
    """
    public = None
    centers, penalties = _balance_cells(cells, k, cap, rng)
    n_moving, n_steering = (6, 6) if budget.private else (15, 60)
    aim = max(cap * (0.98 if budget.private else 0.995), (cap + 1 / k) / 2)
    transport, errors, gain, best = (
        _Transport(cells, centers),
        np.full(k, np.nan if budget.private else 0),
        0.8,
        (np.inf, penalties),
    )
    for number in range(n_moving + n_steering):
        if screen:
            penalties = rounded_penalties(penalties, scaling.spread, scaling.n_rows)
        nearest = Nearest(space=scaling.space, centers=centers, penalties=penalties)
        queries = [Query(grouping=nearest, statistic=Count(), cost=budget.spend(0.3 * share / (n_moving + n_steering)))]
        if number < n_moving:
            offsets = clipped_sums(scaling.space, centers, radius)
            queries.append(Query(grouping=nearest, statistic=offsets, cost=budget.spend(0.7 * share / n_moving)))
        total, *sums = yield Round("balancing clusters", 0.7 + 0.25 * number / (n_moving + n_steering), queries)
        counts = total.values[:, 0].clip(1e-9)
        shares = counts / counts.sum()
        if screen and number == n_moving - 1:
            public = yield from screen(nearest)
        if sums and (public or shares.max() < _FAR_OFF * cap):
            before = transport.flows(penalties)[0].sum(axis=0)
            centers = np.nan_to_num(public.points) if public else read_means(offsets, sums[0], counts.clip(1))[1]
            errors = sums[0].noise / offsets.largest_entry * radius / counts.clip(1)
            transport = _Transport(cells, centers)
            if (transport.flows(penalties)[0].sum(axis=0) - before + shares).max() > _FAR_OFF * cap:
                penalties = transport.cool(penalties, aim)
            shares += transport.flows(penalties)[0].sum(axis=0) - before
        elif not sums and shares.max() < best[0]:
            best = shares.max(), penalties
            if counts.max() + total.noise <= np.ceil(cap * counts.sum()):
                break
        elif not sums:
            gain = max(0.7 * gain, 0.1)
        penalties = transport.correct(penalties, gain * (shares - aim))
    return Balanced(centers, best[1], errors, public)
