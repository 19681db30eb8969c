"""Weighted k-means on representatives. One thread and a fixed order, so that a replay gives the same bits."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import nearest_centers, score_factors
from .simd import LANES, load, multiply_add, splat, store, subtract, where_less


@kernel
def _try_center(tiles: Tiles, weights: Array, center: Array, closest: Array, out: Array) -> float:
    """Write each point's squared distance to its nearest centre, were `center` added; return the cost."""
    costs = np.empty((1, LANES), np.float32)
    cost = splat(0.0)
    for t in range(len(tiles)):
        tile = tiles[t]
        squared = splat(0.0)
        for j in range(len(tile)):
            gap = subtract(load(tile, j), splat(center[j]))
            squared = multiply_add(gap, gap, squared)
        squared = where_less(squared, load(closest, t), squared, load(closest, t))
        store(out, t, squared)
        cost = multiply_add(squared, load(weights, t), cost)
    store(costs, 0, cost)
    total = 0.0
    for r in range(LANES):
        total += costs[0, r]
    return total


@kernel
def seed_centers(
    tiles: Tiles, points: Array, weights: Array, draws: Floats, enough: int, negligible: float, chosen: Integers
) -> int:
    """Greedy k-means++: of each row of `draws`, keep the candidate that lowers the cost most.

    `weights` is (tiles, LANES). Returns how many were chosen: fewer than asked if no point is left uncovered,
    or if `enough` leave a `negligible` share of the cost.
    """
    closest = np.full(weights.shape, np.inf, np.float32)
    trial, best = np.empty_like(closest), np.empty_like(closest)
    running = np.empty(len(points))
    flat_weights, first_cost = weights.reshape(-1), 0.0
    for c in range(len(draws)):
        total, distances = 0.0, closest.reshape(-1)
        for i in range(len(points)):
            total += flat_weights[i] * (np.float64(distances[i]) if c else 1.0)
            running[i] = total
        first_cost = total if c == 1 else first_cost
        if total <= (negligible * first_cost if c >= enough else 0):
            return c
        lowest = np.inf
        for attempt in range(draws.shape[1]):
            candidate = min(np.searchsorted(running, draws[c, attempt] * total, "right"), len(points) - 1)
            cost = _try_center(tiles, weights, points[candidate], closest, trial)
            if attempt == 0 or cost < lowest:
                lowest, chosen[c] = cost, candidate
                trial, best = best, trial
        closest, best = best, closest
    return len(draws)


@kernel
def _squared_distance(a: Array, b: Array) -> float:
    """In two chains, which a processor runs side by side."""
    even = odd = np.float32(0)
    for j in range(len(a) // 2):
        even += (a[np.uint64(2 * j)] - b[np.uint64(2 * j)]) ** 2
        odd += (a[np.uint64(2 * j + 1)] - b[np.uint64(2 * j + 1)]) ** 2
    return float(even + odd + len(a) % 2 * (a[-1] - b[-1]) ** 2)


@kernel
def _assign(tiles: Tiles, points: Array, centers: Array, labels: Groups, distances: Array) -> None:
    nearest_centers(tiles, centers, score_factors(centers), np.empty(0), False, labels)
    for i in range(len(points)):
        distances[i] = _squared_distance(points[i], centers[labels[i]])


@kernel
def settle_centers(tiles: Tiles, points: Array, weights: Floats, centers: Array, labels: Groups) -> float:
    """Move `centers` by Lloyd's algorithm until the cost stops falling, and return that cost."""
    distances = np.empty(len(points), np.float32)
    sums, masses = np.empty(centers.shape), np.empty(len(centers))
    previous = np.inf
    while True:
        _assign(tiles, points, centers, labels, distances)
        sums[:], masses[:], cost = 0.0, 0.0, 0.0
        for i in range(len(points)):
            weight, point, total = weights[i], points[i], sums[labels[i]]
            cost += weight * distances[i]
            masses[labels[i]] += weight
            for j in range(len(point)):
                total[j] += weight * point[j]
        if not cost < previous * (1 - 1e-5):
            return cost
        previous = cost
        for c in range(len(centers)):
            if masses[c] > 0:
                for j in range(points.shape[1]):
                    centers[c, j] = sums[c, j] / masses[c]


@kernel
def swap_centers(tiles: Tiles, points: Array, weights: Floats, centers: Array, labels: Groups, draws: Floats) -> float:
    """Escape local optima: move one centre to a costly point, settle, and keep the result if it is better."""
    lowest = settle_centers(tiles, points, weights, centers, labels)
    trial, distances = np.empty_like(centers), np.empty(len(points), np.float32)
    running, stale = np.empty(len(points)), True
    for draw in draws:
        if stale:
            _assign(tiles, points, centers, labels, distances)
            total, stale = 0.0, False
            for i in range(len(points)):
                total += weights[i] * distances[i]
                running[i] = total
        moved, target = int(draw[0] * len(centers)), min(np.searchsorted(running, draw[1] * total), len(points) - 1)
        for c in range(len(centers)):
            for j in range(centers.shape[1]):
                trial[c, j] = points[target, j] if c == moved else centers[c, j]
        cost = settle_centers(tiles, points, weights, trial, labels)
        if cost < lowest:
            lowest, stale = cost, True
            for c in range(len(centers)):
                for j in range(centers.shape[1]):
                    centers[c, j] = trial[c, j]
    _assign(tiles, points, centers, labels, distances)
    return lowest
