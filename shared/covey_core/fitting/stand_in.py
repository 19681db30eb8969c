"""Made-up rows on which the coordinator can search and rehearse freely, since they follow from totals that it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups
from covey_core.kernels.cpu.gapped_kmeans import settle_gapped, sum_terms
from covey_core.kernels.cpu.tiles import SMALLEST, as_tiles

from .kmeans import Cells, WeightedPoints

# Lloyd's algorithm stops after so many steps, or at one that would explain less than this proportion more.
# Fitted: on `studies`. Neighbouring optima of a continuum differ by under 1%, so they must be near their ends.
_MAX_STEPS = 40
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Optimum:
    """Centres at which Lloyd's algorithm has settled."""

    centers: Floats
    explained: float  # The share of the variance that lies between the clusters.


class StandIn:
    """Weighted points in the scaled space, (points, dims), of which only the `recorded` coordinates are known.

    The weights add up to 1. With `skip_missing` the other coordinates are left out of distances, and else they are 0.
    """

    def __init__(self, points: Floats, recorded: Array, weights: Floats, *, skip_missing: bool) -> None:
        self.points = points
        self.recorded = recorded
        self.weights = weights / weights.sum()
        self._skip_missing = skip_missing
        self._filled = np.where(recorded, points, 0).astype(np.float32)
        counted = recorded if skip_missing else np.ones(points.shape, bool)
        self._tiles = as_tiles(np.where(counted & (self._filled == 0), np.float32(SMALLEST), self._filled))
        self._terms = np.hstack([self._filled, counted]) * self.weights[:, None].astype(np.float32)
        self.variance = float((self._terms[:, : points.shape[1]] * self._filled).sum(dtype=np.float64)) or 1.0

    def changed(self, factors: Floats | float, weights: Floats) -> Self:
        """The same points with other scales and weights."""
        return type(self)(self.points * factors, self.recorded, weights, skip_missing=self._skip_missing)

    def shifted(self, shifts: Floats) -> Self:
        """The same points, each moved by its row of `shifts`."""
        return type(self)(self.points + shifts, self.recorded, self.weights, skip_missing=self._skip_missing)

    def labels(self, centers: Floats) -> Groups:
        """Each point's nearest centre."""
        labels = np.empty(len(self.points), np.int32)
        sums = np.empty((len(centers), self._terms.shape[1]), np.float32)
        sum_terms(self._tiles, self._terms, centers.astype(np.float32), labels, sums)
        return labels

    def shares(self, centers: Floats) -> Floats:
        """The proportion of the weight that is nearest to each centre."""
        return np.bincount(self.labels(centers), self.weights, len(centers)).astype(np.float64)

    def settle(self, start: Floats, pushes: Floats | None = None, max_steps: int = _MAX_STEPS) -> Optimum:
        """Lloyd's algorithm from these centres. `pushes` is added to each one's sum over the weights, as noise is."""
        centers = start.astype(np.float32)
        pushes = np.zeros(centers.shape) if pushes is None else pushes
        explained = settle_gapped(self._tiles, self._terms, centers, pushes, max_steps, _LEAST_GAIN, self.variance)
        return Optimum(centers.astype(np.float64), min(explained / self.variance, 1.0))

    def lost_to_clipping(self, centers: Floats, radii: Floats) -> Floats:
        """What clipping the offsets to these radii takes off each cluster's mean, (clusters, dims)."""
        labels = self.labels(centers)
        offsets = np.where(self.recorded, self.points - centers[labels], 0)
        surviving = 1 / np.maximum(1, np.linalg.norm(offsets, axis=1) / radii[labels])
        members = (labels == np.arange(len(centers))[:, None]) * self.weights

        def mean_offsets(weights: Floats) -> Floats:
            sums = np.einsum("cp,pd->cd", weights, offsets)
            means: Floats = sums / np.einsum("cp,pd->cd", weights, self.recorded).clip(1e-30)
            return means

        return mean_offsets(members) - mean_offsets(members * surviving)

    def starts(self, k: int, n_starts: int, rng: np.random.Generator) -> list[Floats]:
        """Sets of at most k points to start from, by k-means++."""
        points = WeightedPoints(self._filled, self.weights * len(self.weights))
        return [points.spread_out(k, k, rng) for _ in range(n_starts)]

    def optima(self, starts: Sequence[Floats]) -> list[Optimum]:
        """Where each start settles."""
        return [self.settle(start) for start in starts]

    def around(self, cells: Cells, rng: np.random.Generator) -> Self:
        """A stand-in that also has these cells' weights and means, and so any groups that correlations do not show.

        Each cell takes the points that are nearest to it, or any if there are none, and moves them to its mean.
        """
        shares = cells.weights / cells.weights.sum()
        n_drawn = np.ceil(shares * len(self.points)).astype(np.int64)
        labels = self.labels(cells.points)
        own_offsets = self.points - cells.points[labels]
        drawn = []
        offsets = []
        for cell, n_points in enumerate(n_drawn):
            members = np.flatnonzero(labels == cell)
            chosen = np.resize(rng.permutation(members if len(members) else len(labels)), n_points)
            drawn.append(chosen)
            offsets.append(own_offsets[chosen] - own_offsets[chosen].sum(axis=0) / max(n_points, 1))

        recorded = self.recorded[np.concatenate(drawn)]
        means = np.repeat(cells.points, n_drawn, axis=0)
        weights = np.repeat(shares / n_drawn.clip(1), n_drawn)
        spread = np.concatenate(offsets)
        scatter = float(weights @ (recorded * spread**2).sum(axis=1))
        contraction = min(1.0, (cells.scatter / max(scatter, 1e-30)) ** 0.5)
        return type(self)(means + contraction * spread, recorded, weights, skip_missing=self._skip_missing)
