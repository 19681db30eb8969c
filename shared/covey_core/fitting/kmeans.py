"""Weighted k-means on representatives, at the coordinator."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.kernels.cpu import kmeans
from covey_core.kernels.cpu.pool import map_shares
from covey_core.kernels.cpu.tiles import as_tiles

_STARTS = 4
_SWAPS_PER_CLUSTER = 12
_WORK = 4e8  # Fewer swaps, so that one Lloyd step of each adds up to at most this many distance terms.


@dataclass(frozen=True)
class Cells:
    """Representatives, and the mean squared distance from a row to its own."""

    points: Floats
    weights: Floats
    scatter: float


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Without BLAS, whose rounding can change with the number of threads."""
    distances: Floats = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * np.einsum("id,jd->ij", a, b)
    return distances.clip(0)


def squared_gaps(centers: Floats) -> Floats:
    """From each centre to its nearest neighbour."""
    second = min(1, len(centers) - 1)
    parts = (squared_distances(centers[start : start + 500], centers) for start in range(0, len(centers), 500))
    gaps: Floats = np.concatenate([np.partition(part, second, axis=1)[:, second] for part in parts])
    return gaps.clip(1e-30)


class WeightedPoints:
    def __init__(self, points: Floats, weights: Floats) -> None:
        self._points, self._weights = points.astype(np.float32, order="C"), weights.astype(np.float64)
        self._tiles = as_tiles(self._points)
        self._tiled_weights = as_tiles((weights / weights.sum())[:, None]).reshape(len(self._tiles), -1)

    def _seed(self, draws: Floats, enough: int) -> Integers:
        chosen = np.empty(len(draws), np.int64)
        one_row = min(1 / self._weights.sum(), 1e-5)
        n_chosen = kmeans.seed_centers(self._tiles, self._points, self._tiled_weights, draws, enough, one_row, chosen)
        return chosen[:n_chosen]

    def spread_out(self, n: int, enough: int, rng: np.random.Generator) -> Floats:
        """Up to n of the points, chosen by k-means++ so that far ones are kept however light they are."""
        return self._points[self._seed(rng.random((n, 1)), enough)].astype(np.float64)

    def cluster(self, k: int, rng: np.random.Generator, *, quick: bool = False) -> tuple[Floats, Floats, Integers]:
        """The best of several starts: at most k centres, their weights, and each point's centre."""

        def solve(start: tuple[Floats, Floats]) -> tuple[float, Floats, Integers]:
            centers, labels = self._points[self._seed(start[0], k)], np.empty(len(self._points), np.int32)
            cost = kmeans.swap_centers(self._tiles, self._points, self._weights, centers, labels, start[1])
            return cost, centers.astype(np.float64), labels.astype(np.int64)

        n_swaps = 0 if quick else min(int(_WORK / (self._points.size * (k + 16))), _SWAPS_PER_CLUSTER * k)
        starts = [
            (rng.random((k, 2 + int(math.log(k)))), rng.random((n_swaps, 2))) for _ in range(2 if quick else _STARTS)
        ]
        solutions = map_shares(lambda share: [solve(draws) for draws in share], starts)
        _, centers, labels = min((one for share in solutions for one in share), key=lambda one: one[0])
        return centers, np.bincount(labels, self._weights, len(centers)).astype(np.float64), labels


def weighted_kmeans(
    points: Floats, weights: Floats, k: int, rng: np.random.Generator, min_weight: float = 0
) -> tuple[Floats, Floats]:
    """Up to k centres, heaviest first, and their weights. Points that would make too light a cluster get no centre."""
    for _ in range(5):
        centers, masses, labels = WeightedPoints(points, weights).cluster(k, rng)
        heavy = masses >= min_weight
        if heavy.all() or not heavy.any():
            break
        points, weights = points[heavy[labels]], weights[heavy[labels]]
    order = np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)]
    return centers[order], masses[order]


def split(centers: Floats, chosen: Integers, nudges: Floats | float, rng: np.random.Generator) -> Floats:
    """Halve the chosen clusters, each by a random plane through its centre. The new halves come last."""
    directions = rng.normal(size=(len(chosen), centers.shape[1]))
    steps = directions * (nudges / np.linalg.norm(directions, axis=1))[:, None]
    halves = np.vstack([centers, centers[chosen] + steps])
    halves[chosen] -= steps
    return halves
