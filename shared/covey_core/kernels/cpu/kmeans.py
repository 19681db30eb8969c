"""Weighted k-means on representatives. One thread and a fixed order, so that a replay gives the same bits.

The kernels take the same float32 points twice: as `points`, (points, dims), and as `tiles`. `centers` is
(centres, dims). The cost is the weighted sum of squared distances to the nearest centre. Kernels draw nothing at
random themselves: `draws` holds uniform numbers in [0, 1).
"""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import nearest_centers, score_factors
from .simd import LANES, load, minimum, multiply_add, splat, store, subtract

# Lloyd's algorithm stops at a step that lowers the cost by a smaller share than this. It is well above the rounding
# of float32 distances, so the loop ends.
_LEAST_GAIN = 1e-5


@kernel
def _try_center(tiles: Tiles, weights: Array, center: Array, closest: Array, out: Array) -> float:
    """The cost if `center` were added, given each point's squared distance to its `closest` centre so far.

    Writes the new squared distances to `out`. That, `weights` and `closest` are (tiles, LANES).
    """
    lane_costs = np.empty((1, LANES), np.float32)
    cost = splat(0.0)
    for t in range(len(tiles)):
        tile = tiles[t]
        squared = splat(0.0)
        for j in range(len(tile)):
            gap = subtract(load(tile, j), splat(center[j]))
            squared = multiply_add(gap, gap, squared)
        squared = minimum(squared, load(closest, t))
        store(out, t, squared)
        cost = multiply_add(squared, load(weights, t), cost)
    store(lane_costs, 0, cost)
    total = 0.0
    for r in range(LANES):
        total += lane_costs[0, r]
    return total


@kernel
def seed_centers(
    tiles: Tiles, points: Array, weights: Array, draws: Floats, enough: int, negligible: float, chosen: Integers
) -> int:
    """Choose centres by greedy k-means++: each is the one of several candidates that lowers the cost most.

    `weights` is (tiles, LANES), and `draws` is (centres, candidates). Writes the points' numbers to `chosen`,
    (centres,). Returns how many were chosen: fewer than asked if no point is left uncovered, or if `enough` or more
    leave a `negligible` share of the cost with one centre.
    """
    # Each point's squared distance to its nearest centre: as it is, with this candidate, and with the best so far.
    closest = np.full(weights.shape, np.inf, np.float32)
    trial = np.empty_like(closest)
    best = np.empty_like(closest)
    cumulative = np.empty(len(points))
    flat_weights = weights.reshape(-1)
    cost_with_one = 0.0
    for c in range(len(draws)):
        # A point is drawn in proportion to its cost, or for the first centre to its weight.
        distances = closest.reshape(-1)
        total = 0.0
        for i in range(len(points)):
            distance = np.float64(distances[i]) if c > 0 else 1.0
            total += flat_weights[i] * distance
            cumulative[i] = total
        if c == 1:
            cost_with_one = total
        low_enough = negligible * cost_with_one if c >= enough else 0.0
        if total <= low_enough:
            return c

        lowest = np.inf
        for attempt in range(draws.shape[1]):
            drawn = np.searchsorted(cumulative, draws[c, attempt] * total, "right")
            candidate = min(drawn, len(points) - 1)
            cost = _try_center(tiles, weights, points[candidate], closest, trial)
            if attempt == 0 or cost < lowest:
                lowest = cost
                chosen[c] = candidate
                trial, best = best, trial
        closest, best = best, closest
    return len(draws)


@kernel
def _squared_distance(a: Array, b: Array) -> float:
    """The squared distance between two points, summed in two chains, which a processor runs side by side."""
    even = odd = np.float32(0)
    for pair in range(len(a) // 2):
        first = np.uint64(2 * pair)
        second = np.uint64(2 * pair + 1)
        even += (a[first] - b[first]) ** 2
        odd += (a[second] - b[second]) ** 2
    # The last coordinate is read even if it had a pair. Reading it within an `if` doubles the time of k-means.
    last = (a[-1] - b[-1]) ** 2
    unpaired = np.float64(last) if len(a) % 2 == 1 else 0.0
    return float(even + odd + unpaired)


@kernel
def _assign(tiles: Tiles, points: Array, centers: Array, labels: Groups, distances: Array) -> None:
    """Find each point's nearest centre. Writes it to `labels`, and the squared distance to `distances`."""
    no_penalties = np.empty(0)
    nearest_centers(tiles, centers, score_factors(centers), no_penalties, False, labels)
    for i in range(len(points)):
        distances[i] = _squared_distance(points[i], centers[labels[i]])


@kernel
def settle_centers(tiles: Tiles, points: Array, weights: Floats, centers: Array, labels: Groups) -> float:
    """Run Lloyd's algorithm until the cost stops falling, and return that cost. `weights` is (points,).

    Updates `centers`; one with no points stays where it is. Writes `labels`, (points,).
    """
    distances = np.empty(len(points), np.float32)
    sums = np.empty(centers.shape)
    masses = np.empty(len(centers))
    previous_cost = np.inf
    while True:
        _assign(tiles, points, centers, labels, distances)
        sums[:] = 0.0
        masses[:] = 0.0
        cost = 0.0
        for i in range(len(points)):
            weight = weights[i]
            point = points[i]
            own_sum = sums[labels[i]]
            cost += weight * distances[i]
            masses[labels[i]] += weight
            for j in range(len(point)):
                own_sum[j] += weight * point[j]

        improved = cost < previous_cost * (1 - _LEAST_GAIN)
        if not improved:
            return cost
        previous_cost = cost
        for c in range(len(centers)):
            if masses[c] > 0:
                for j in range(points.shape[1]):
                    centers[c, j] = sums[c, j] / masses[c]


@kernel
def swap_centers(tiles: Tiles, points: Array, weights: Floats, centers: Array, labels: Groups, draws: Floats) -> float:
    """Escape local optima: move one centre to a costly point, settle, and keep the result if it is better.

    `weights` is (points,). `draws` is (swaps, 2): one number picks the centre, and the other the point.
    Updates `centers`, writes `labels`, (points,), and returns the cost.
    """
    lowest = settle_centers(tiles, points, weights, centers, labels)
    trial = np.empty_like(centers)
    distances = np.empty(len(points), np.float32)
    cumulative = np.empty(len(points))
    centers_changed = True
    for draw in draws:
        if centers_changed:
            _assign(tiles, points, centers, labels, distances)
            total = 0.0
            for i in range(len(points)):
                total += weights[i] * distances[i]
                cumulative[i] = total
            centers_changed = False

        moved = int(draw[0] * len(centers))
        drawn = np.searchsorted(cumulative, draw[1] * total)
        target = min(drawn, len(points) - 1)
        for c in range(len(centers)):
            for j in range(centers.shape[1]):
                trial[c, j] = points[target, j] if c == moved else centers[c, j]

        cost = settle_centers(tiles, points, weights, trial, labels)
        if cost < lowest:
            lowest = cost
            centers_changed = True
            for c in range(len(centers)):
                for j in range(centers.shape[1]):
                    centers[c, j] = trial[c, j]
    _assign(tiles, points, centers, labels, distances)
    return lowest
