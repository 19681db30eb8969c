"""Lloyd refinement under noise.

A poor local optimum costs more than the noise does. So the rows are first cut into as many cells as the budget can
measure, the coordinator searches freely among the cells' means, and only then are k centres polished.
"""

import math

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import Cells, split, squared_gaps, weighted_kmeans
from covey_core.fitting.means import clipped_sums, distances_from, read_means, supported
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import MAX_NOISY_ENTRIES, Query
from covey_core.queries.statistics import Distances, Total

from .lloyd import STAGE

_EXPLORING_SHARE = 0.45  # Of the budget that is left.
_CELL_SIGNAL_TO_NOISE = 6
_MAX_CELLS_PER_CLUSTER = 6
_STRIDE = 1.3  # Overshooting the mean speeds Lloyd's algorithm up, and amplifies the noise: not for the last rounds.
_BIAS_WEIGHT = 1.5
_NEGLIGIBLE_ERROR = 0.07  # Of the typical distance from a row to its centre.


class PrivateLloyd:
    """`centers`, their estimated `sizes`, and the standard `errors` of each one's coordinates."""

    def __init__(
        self, scaling: Scaling, centers: Floats, sizes: Floats, budget: Budget, rng: np.random.Generator
    ) -> None:
        self._scaling, self._budget, self._rng = scaling, budget, rng
        self.centers, self.sizes = centers, sizes
        self.errors, self.size_error = np.zeros(len(centers)), math.inf
        # How far rows lie from their centres: a guess, until a histogram replaces it.
        octaves = np.arange(-8, 5) / 4
        typical = math.sqrt(max(scaling.unexplained(centers, sizes), scaling.spread**2 / len(centers)))
        self._distances, self._shares = typical * 2**octaves, np.exp(-4 * octaves**2)
        self._shares /= self._shares.sum()

    def explore(self, k: int) -> Steps[Cells]:
        """Double the cells up to the number that can be measured, and let them settle."""
        most = min(_MAX_CELLS_PER_CLUSTER * k, MAX_NOISY_ENTRIES // 4 // (self._scaling.space.n_dims + 1))
        n_cells = max(k, min(int(k * self._signal_to_noise(k) / _CELL_SIGNAL_TO_NOISE), most))
        n_doublings = max(0, math.ceil(math.log2(n_cells / len(self.centers))))
        counts = [min(n_cells, len(self.centers) << n) for n in range(1, n_doublings + 3)]
        shares = np.array(counts) * np.linspace(1, 2, len(counts))
        for number, share in enumerate(_EXPLORING_SHARE * self._budget.left * shares / shares.sum()):
            self._resize(counts[number])
            yield from self.step(share, 0.5 + 0.2 * number / len(counts), gap_share=0.4)
        return Cells(self.centers, self.sizes, 0.85 * float(self._distances**2 @ self._shares))

    def take_in(self, scaling: Scaling) -> None:
        """Go on with more rows than were explored."""
        self.sizes, self._scaling = self.sizes * scaling.n_rows / self._scaling.n_rows, scaling

    def polish(self, k: int, n_rounds: int | None, share: float) -> Steps[None]:
        n_rounds = n_rounds or int(np.clip(round(1.6 * math.log2(1 + self._signal_to_noise(k)) - 1), 2, 12))
        shares = 3 ** np.linspace(0, 1, n_rounds)
        for number, part in enumerate(share * shares / shares.sum()):
            if number < max(1, n_rounds - 1):  # The halves of a split need more than one round to part.
                self._resize(k)
            stride, gap_share = _STRIDE if number < n_rounds - 2 else 1, 0.3 * (number < n_rounds / 2)
            yield from self.step(part, 0.7 + 0.25 * number / n_rounds, stride=stride, gap_share=gap_share)

    def step(self, share: float, progress: float, *, stride: float = 1, gap_share: float = 0) -> Steps[None]:
        """No radius is under `gap_share` of the way to the next centre, so that a lone centre can travel."""
        space, budget, centers = self._scaling.space, self._budget, self.centers
        radii = np.maximum(self._best_radii(share), gap_share * np.sqrt(squared_gaps(centers)))
        nearest, offsets = Nearest(space=space, centers=centers), clipped_sums(space, centers, radii)
        distances = distances_from(space, centers, self._typical / 6, 5 * self._typical, pooled=True)
        watching = min(budget.share_for(self._scaling.n_rows / 300), share * 0.06)
        queries = [
            Query(grouping=nearest, statistic=offsets, cost=budget.spend(share - watching)),
            Query(grouping=nearest, statistic=distances, cost=budget.spend(watching)),
        ]
        sums, histogram = yield Round(STAGE, progress, queries)
        self._learn_distances(distances, histogram)
        counts, means = read_means(offsets, sums, self.sizes)
        self.size_error = sums.noise / offsets.count_unit
        least = max(
            1, min(self.size_error / 2, counts.mean() / 8)
        )  # Losing a real cluster costs more than keeping a ghost.
        errors = sums.noise / UNIT * radii / counts.clip(1) / self._pull(radii)
        self.centers, self.sizes = supported(centers + stride * (means - centers), counts, least)
        self.errors = errors[counts >= least] if (counts >= least).any() else errors[:1]

    @property
    def _typical(self) -> float:
        return max(float(self._distances @ self._shares), 1e-9)

    def _signal_to_noise(self, k: int) -> float:
        return self._budget.signal_to_noise(self._scaling.n_rows / k, self._scaling.space.n_dims, self._budget.left)

    def _pull(self, radii: Floats) -> Floats:
        """The share of an average offset's length that survives clipping."""
        pull: Floats = np.minimum(self._distances, radii[:, None]) @ self._shares / self._typical
        return pull.clip(1e-3)

    def _best_radii(self, share: float) -> Floats:
        """Per centre, the radius at which the noise and the bias from clipping add up to least."""
        noise, pull = (
            1 / self._budget.signal_to_noise(1, self._scaling.space.n_dims, share) / self.sizes,
            self._pull(self._distances),
        )
        errors = (noise[:, None] * self._distances / pull) ** 2 + _BIAS_WEIGHT * ((1 - pull) * self._typical) ** 2
        # The histogram misses a few far rows, so reach further where the noise is negligible anyway.
        radii: Floats = np.maximum(self._distances[errors.argmin(axis=1)], _NEGLIGIBLE_ERROR * self._typical / noise)
        return radii

    def _learn_distances(self, distances: Distances, total: Total) -> None:
        clear = np.where(total.values[0] > 2.5 * total.noise, total.values[0], 0)
        if clear.sum() > self._scaling.n_rows / 2:
            self._distances, self._shares = distances.upper_edges, clear / clear.sum()

    def _resize(self, n: int) -> None:
        if len(self.centers) > n:
            self.centers, self.sizes = weighted_kmeans(self.centers, self.sizes, n, self._rng)
        # A cell's cost is unknown, but grows with its rows and with the room around it.
        gains = self.sizes * squared_gaps(self.centers) ** 0.5
        while len(self.centers) < n:
            order = np.argsort(-gains, kind="stable")[: n - len(self.centers)]
            chosen = order[gains[order] >= gains.max() / 3]
            self.centers = split(self.centers, chosen, self._typical / 20, self._rng)
            self.sizes[chosen] /= 2
            gains[chosen] /= 3
            self.sizes, gains = np.append(self.sizes, self.sizes[chosen]), np.append(gains, gains[chosen])
