"""Weighted k-means on representatives, at the coordinator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.kernels.cpu import kmeans
from covey_core.kernels.cpu.pool import map_shares
from covey_core.kernels.cpu.tiles import as_tiles

# Starts, and swaps of one centre from each. Fitted: on the sets of the `kmeans_quality` benchmark.
_STARTS = 4
_SWAPS_PER_CLUSTER = 12
# Starts of a quick search, which has no swaps. Arbitrary: each takes as long again, for a slightly lower cost.
_QUICK_STARTS = 2
# Swaps are fewer where one Lloyd step of each would add up to more distance terms than this. A step's other work
# counts as so many more centres. Arbitrary: it trades the coordinator's time against the cost.
_MAX_SWAP_WORK = 4e8
_STEP_OVERHEAD = 16
# Seeding may stop at this proportion of the first centre's cost, or at one row's if that is less.
# Arbitrary: higher saves centres on tight clusters, and may miss a small one.
_NEGLIGIBLE_COST = 1e-5
# Searches, each without the points of the last one's light clusters. Arbitrary: it bounds the time.
_MAX_SEARCHES = 5
# Centres whose distances to all others are held at once. Arbitrary: it bounds the memory.
_CENTERS_PER_BLOCK = 500


@dataclass(frozen=True)
class Cells:
    """Weighted points that stand in for the rows. A point's cell is the rows nearest to it."""

    points: Floats  # (cells, dimensions)
    weights: Floats  # The rows in each cell.
    scatter: float  # The mean squared distance from a row to its cell's point.

    def shares(self, centers: Floats) -> Floats:
        """The proportion of the weight that is nearest to each centre."""
        nearest = squared_distances(self.points, centers).argmin(axis=1)
        shares: Floats = np.bincount(nearest, self.weights, len(centers)) / self.weights.sum()
        return shares


@dataclass(frozen=True)
class _Start:
    """The uniform random numbers of one start. They are drawn beforehand, so that threads cannot change them."""

    seeding: Floats  # (centres, candidates for each)
    swaps: Floats  # (swaps, 2): which centre moves, and to which point.


@dataclass(frozen=True)
class _LocalOptimum:
    cost: float
    centers: Floats
    labels: Integers


class WeightedPoints:
    """Points, (points, dimensions), and their weights, laid out for the k-means kernels."""

    def __init__(self, points: Array, weights: Floats) -> None:
        self._points = points.astype(np.float32, order="C")
        self._weights = weights.astype(np.float64)
        self._tiles = as_tiles(self._points)
        shares = weights / weights.sum()
        self._tiled_shares = as_tiles(shares[:, None]).reshape(len(self._tiles), -1)

    def spread_out(self, n: int, enough: int, rng: np.random.Generator) -> Floats:
        """Up to n of the points, chosen by k-means++ so that far ones are kept however light they are.

        It stops after `enough` if those leave next to no cost.
        """
        chosen = self._seed(rng.random((n, 1)), enough)
        return self._points[chosen].astype(np.float64)

    def cluster(self, k: int, rng: np.random.Generator, *, quick: bool = False) -> tuple[Floats, Floats, Integers]:
        """The best of several starts of k-means: at most k centres, their weights, and each point's centre."""
        if quick:
            n_starts = _QUICK_STARTS
            n_swaps = 0
        else:
            n_starts = _STARTS
            work_per_step = self._points.size * (k + _STEP_OVERHEAD)
            n_swaps = min(int(_MAX_SWAP_WORK / work_per_step), _SWAPS_PER_CLUSTER * k)
        n_candidates = 2 + int(math.log(k))  # As is usual for greedy k-means++.
        starts = [_Start(rng.random((k, n_candidates)), rng.random((n_swaps, 2))) for _ in range(n_starts)]

        best = min(map_shares(self._best_from, starts), key=lambda optimum: optimum.cost)
        weights = np.bincount(best.labels, self._weights, len(best.centers)).astype(np.float64)
        return best.centers, weights, best.labels

    def _best_from(self, starts: Sequence[_Start]) -> _LocalOptimum:
        return min(map(self._search, starts), key=lambda optimum: optimum.cost)

    def _search(self, start: _Start) -> _LocalOptimum:
        """Seed the centres, run Lloyd's algorithm, and keep each swap that lowers the cost."""
        chosen = self._seed(start.seeding, enough=len(start.seeding))
        centers = self._points[chosen]
        labels = np.empty(len(self._points), np.int32)
        cost = kmeans.swap_centers(self._tiles, self._points, self._weights, centers, labels, start.swaps)
        return _LocalOptimum(cost, centers.astype(np.float64), labels.astype(np.int64))

    def _seed(self, draws: Floats, enough: int) -> Integers:
        """The points that k-means++ chooses: at most one for each row of `draws`."""
        chosen = np.empty(len(draws), np.int64)
        negligible = min(1 / self._weights.sum(), _NEGLIGIBLE_COST)
        n_chosen = kmeans.seed_centers(self._tiles, self._points, self._tiled_shares, draws, enough, negligible, chosen)
        return chosen[:n_chosen]


def weighted_kmeans(
    points: Floats, weights: Floats, k: int, rng: np.random.Generator, min_weight: float = 0
) -> tuple[Floats, Floats]:
    """Up to k centres, heaviest first, and their weights. Points that would make too light a cluster get no centre."""
    for _ in range(_MAX_SEARCHES):
        centers, cluster_weights, labels = WeightedPoints(points, weights).cluster(k, rng)
        heavy = cluster_weights >= min_weight
        if heavy.all() or not heavy.any():
            break
        in_heavy_cluster = heavy[labels]
        points = points[in_heavy_cluster]
        weights = weights[in_heavy_cluster]
    order = heaviest_first(cluster_weights)
    return centers[order], cluster_weights[order]


def heaviest_first(weights: Floats) -> Integers:
    """The numbers of the clusters that have any weight, heaviest first."""
    return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]


def split(centers: Floats, chosen: Integers, nudges: Floats | float, rng: np.random.Generator) -> Floats:
    """Halve the chosen clusters, each by a random plane through its centre. The new halves come last.

    Each half's centre lies `nudges` from the old one.
    """
    directions = rng.normal(size=(len(chosen), centers.shape[1]))
    steps = directions * (nudges / np.linalg.norm(directions, axis=1))[:, None]
    halves = np.vstack([centers, centers[chosen] + steps])
    halves[chosen] -= steps
    return halves


def squared_distances(a: Floats, b: Floats) -> Floats:
    """The squared distance from each point of `a` to each of `b`, as (len(a), len(b))."""
    products = np.einsum("id,jd->ij", a, b)  # Not BLAS, whose rounding can change with the number of threads.
    distances: Floats = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * products
    return distances.clip(0)


def squared_gaps(centers: Floats) -> Floats:
    """The squared distance from each centre to its nearest neighbour. It is never quite 0, even for a lone centre."""
    rank = min(1, len(centers) - 1)  # The nearest of all is the centre itself.
    blocks = []
    for start in range(0, len(centers), _CENTERS_PER_BLOCK):
        distances = squared_distances(centers[start : start + _CENTERS_PER_BLOCK], centers)
        blocks.append(np.partition(distances, rank, axis=1)[:, rank])
    gaps: Floats = np.concatenate(blocks)
    return gaps.clip(1e-30)
