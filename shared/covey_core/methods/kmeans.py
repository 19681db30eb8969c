"""Weighted k-means on representatives, at the coordinator."""

import math

import numpy as np

from ..kernels import kmeans
from ..kernels.arrays import Floats, Integers
from ..kernels.pool import map_shares
from ..kernels.tiles import as_tiles

_WORK = 2e8  # Restarts stop at about this many distance terms per Lloyd step.
_MAX_RESTARTS = 40


class WeightedPoints:
    def __init__(self, points: Floats, weights: Floats) -> None:
        self._points, self._weights = points.astype(np.float32, order="C"), weights.astype(np.float64)
        self._tiles = as_tiles(self._points)
        self._tiled_weights = as_tiles((weights / weights.sum())[:, None]).reshape(len(self._tiles), -1)

    def _seed(self, draws: Floats) -> Integers:
        chosen = np.empty(len(draws), np.int64)
        return chosen[: kmeans.seed_centers(self._tiles, self._points, self._tiled_weights, draws, chosen)]

    def spread_out(self, n: int, rng: np.random.Generator) -> Floats:
        """Up to n of the points, chosen by k-means++ so that far ones are kept however light they are."""
        return self._points[self._seed(rng.random((n, 1)))].astype(np.float64)

    def cluster(self, k: int, rng: np.random.Generator) -> tuple[Floats, Floats, Integers]:
        """The best of several starts: at most k centres, their weights, and each point's centre."""

        def solve(draws: Floats) -> tuple[float, Floats, Integers]:
            centers, labels = self._points[self._seed(draws)], np.empty(len(self._points), np.int32)
            cost = kmeans.settle_centers(self._tiles, self._points, self._weights, centers, labels)
            return cost, centers.astype(np.float64), labels.astype(np.int64)

        n_restarts = int(np.clip(_WORK / (self._points.size * k), 2, _MAX_RESTARTS))
        starts = list(rng.random((n_restarts, k, 2 + int(math.log(k)))))
        solutions = map_shares(lambda share: [solve(draws) for draws in share], starts)
        _, centers, labels = min((one for share in solutions for one in share), key=lambda one: one[0])
        return centers, np.bincount(labels, self._weights, len(centers)).astype(np.float64), labels


def weighted_kmeans(
    points: Floats, weights: Floats, k: int, rng: np.random.Generator, min_weight: float = 0
) -> tuple[Floats, Floats]:
    """Up to k centres and their weights. Points that would make too light a cluster get no centre."""
    for _ in range(5):
        centers, masses, labels = WeightedPoints(points, weights).cluster(k, rng)
        heavy = masses >= min_weight
        if heavy.all() or not heavy.any():
            break
        points, weights = points[heavy[labels]], weights[heavy[labels]]
    return centers[masses > 0], masses[masses > 0]
