"""Lloyd's algorithm under noise.

A poor local optimum costs more than the noise does. So the coordinator first searches freely (search.py), if need be
among as many cells as the budget can measure, and only then are k centres polished.
"""

import math

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import Cells, split, squared_gaps, weighted_kmeans
from covey_core.fitting.means import clipped_sums, distances_from, read_means
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.groupings import Nearest
from covey_core.queries.query import MAX_NOISY_ENTRIES, Query
from covey_core.queries.statistics import ClippedSums, Total

from . import tuning
from .averaging import MeanEstimates
from .clipping import RowDistances
from .lloyd import STAGE
from .problem import Problem


class PrivateLloyd:
    """Centres that noisy rounds improve: first `explore`, then `polish`.

    `centers` is (centres, dimensions), and `sizes` has each one's estimated rows.
    """

    def __init__(
        self,
        scaling: Scaling,
        cells: Cells,
        budget: Budget,
        rng: np.random.Generator,
        distances: RowDistances | None = None,
    ) -> None:
        self._scaling = scaling
        self._budget = budget
        self._rng = rng
        self.centers = cells.points
        self.sizes = cells.weights
        scatter = max(cells.scatter, scaling.spread**2 / len(cells.points))
        self.distances = distances or RowDistances.guessed(math.sqrt(scatter))
        # A missing value adds nothing to its coordinate's sum.
        self.present = scaling.present if scaling.space.skip_missing else np.ones(scaling.space.n_dims)
        self._estimates: MeanEstimates | None = None  # Of the rounds that are averaged.

    def explore(self, k: int) -> Steps[Cells]:
        """Double the cells up to the number that can be measured, and let them settle."""
        n_cells = self._n_measurable_cells(k)
        n_doublings = max(0, math.ceil(math.log2(n_cells / len(self.centers))))
        n_rounds = n_doublings + tuning.SETTLING_ROUNDS
        cells_by_round = [min(n_cells, len(self.centers) * 2 ** (number + 1)) for number in range(n_rounds)]
        weights = np.array(cells_by_round) * np.linspace(1, tuning.EXPLORING_RISE, n_rounds)
        budget_shares = tuning.EXPLORING_BUDGET_SHARE * self._budget.left * weights / weights.sum()
        for number, budget_share in enumerate(budget_shares):
            self._resize(cells_by_round[number])
            progress = 0.5 + 0.2 * number / n_rounds
            yield from self._step(budget_share, progress, stride=1, gap_share=tuning.EXPLORING_GAP_SHARE)
        return Cells(self.centers, self.sizes, self.distances.mean_square)

    def polish(self, k: int, n_rounds: int, budget_share: float) -> Steps[MeanEstimates]:
        """Refine k clusters. The early rounds travel, and the later ones are averaged, so that their budgets add up."""
        weights = tuning.POLISHING_RISE ** np.linspace(0, 1, n_rounds)
        first_averaged = int(n_rounds * (1 - tuning.AVERAGED_SHARE))
        for number, round_share in enumerate(budget_share * weights / weights.sum()):
            if number == first_averaged:
                self._estimates = MeanEstimates.unknown(self.centers)
            if number == 0 or number < n_rounds - 1:  # The halves of a split need more than one round to part.
                self._resize(k)
            gap_share = tuning.POLISHING_GAP_SHARE if number < n_rounds / 2 else 0
            progress = 0.7 + 0.25 * number / n_rounds
            yield from self._step(round_share, progress, stride=tuning.PRIVATE_STRIDE, gap_share=gap_share)
        assert self._estimates
        return self._estimates

    def _step(self, budget_share: float, progress: float, *, stride: float, gap_share: float) -> Steps[None]:
        """One round, which moves each centre `stride` times the way to its rows' mean, and watches their distances.

        No radius is under `gap_share` of the way to the next centre, so that a lone centre can travel.
        """
        space = self._scaling.space
        budget = self._budget
        noise_per_radius = 1 / budget.signal_to_noise(1, space.n_dims, budget_share) / self.sizes
        gaps = np.sqrt(squared_gaps(self.centers))
        radii = np.maximum(self.distances.best_radii(noise_per_radius), gap_share * gaps)
        offsets = clipped_sums(space, self.centers, radii)

        shortest = self.distances.typical / tuning.HISTOGRAM_BELOW
        longest = self.distances.typical * tuning.HISTOGRAM_ABOVE
        distances = distances_from(space, self.centers, shortest, longest, pooled=True)
        histogram_budget_share = min(
            budget.share_for(self._scaling.n_rows / tuning.HISTOGRAM_ROWS_PER_NOISE),
            budget_share * tuning.MAX_HISTOGRAM_SHARE,
        )

        nearest = Nearest(space=space, centers=self.centers)
        queries = [
            Query(grouping=nearest, statistic=offsets, cost=budget.spend(budget_share - histogram_budget_share)),
            Query(grouping=nearest, statistic=distances, cost=budget.spend(histogram_budget_share)),
        ]
        sums, histogram = yield Round(STAGE, progress, queries)
        self.distances = self.distances.updated(distances, histogram, self._scaling.n_rows)
        self._move(offsets, sums, radii, stride)

    def _move(self, offsets: ClippedSums, sums: Total, radii: Floats, stride: float) -> None:
        """Move the centres by their noisy sums, and drop those that seem to have no rows."""
        counts, means = read_means(offsets, sums, self.sizes)
        count_error = sums.noise / offsets.count_unit
        min_count = max(1, min(count_error / tuning.EMPTY_NOISE_DIVISOR, counts.mean() / tuning.EMPTY_MEAN_DIVISOR))
        kept = counts >= min(min_count, counts.max())

        if self._estimates:
            surviving = self.distances.surviving(radii)
            per_sum = radii / UNIT / counts.clip(max(1, tuning.LEAST_COUNT_PER_NOISE * count_error)) / surviving
            self._estimates = self._estimates.joined(
                means=self.centers + sums.values[:, 1:] * per_sum[:, None] / self.present,
                variances=(sums.noise * per_sum) ** 2,
                clipped=(1 - surviving) * self.distances.typical,
                radii=radii,
                present=self.present,
            ).keeping(kept)
        # A sparse column needs a longer stride, but one that is safe even if this cluster has all its values.
        strides = np.minimum(stride / self.present, tuning.LONGEST_STRIDE)
        self.centers = (self.centers + strides * (means - self.centers))[kept]
        self.sizes = counts[kept].clip(1)

    def _resize(self, n_centers: int) -> None:
        """Merge the centres by weighted k-means, or split them, until there are so many."""
        if len(self.centers) > n_centers:
            self.centers, self.sizes = weighted_kmeans(self.centers, self.sizes, n_centers, self._rng)
        # A cell's cost is unknown, but grows with its rows and with the room around it.
        gains = self.sizes * squared_gaps(self.centers) ** 0.5
        nudge = self.distances.typical / tuning.DISTANCE_PER_NUDGE
        while len(self.centers) < n_centers:
            best = np.argsort(-gains, kind="stable")[: n_centers - len(self.centers)]
            chosen = best[gains[best] >= gains.max() / tuning.SPLIT_GAIN_DIVISOR]
            self.centers = split(self.centers, chosen, nudge, self._rng)
            if self._estimates:
                self._estimates = self._estimates.after_split(chosen, self.centers)
            self.sizes[chosen] /= 2
            self.sizes = np.append(self.sizes, self.sizes[chosen])
            gains[chosen] /= tuning.SPLIT_GAIN_DIVISOR
            gains = np.append(gains, gains[chosen])

    def _n_measurable_cells(self, k: int) -> int:
        """The number of cells whose means the budget can measure well, but at least k."""
        affordable = int(k * self._signal_to_noise(k) / tuning.CELL_SIGNAL_TO_NOISE)
        fit_in_a_round = MAX_NOISY_ENTRIES // tuning.ROUND_HEADROOM // (self._scaling.space.n_dims + 1)
        return max(k, min(affordable, tuning.MAX_CELLS_PER_CLUSTER * k, fit_in_a_round))

    def _signal_to_noise(self, k: int) -> float:
        return signal_to_noise(self._scaling, self._budget, k, self._budget.left)


def signal_to_noise(scaling: Scaling, budget: Budget, k: int, budget_share: float) -> float:
    """That of the means of k equal clusters, were this share spent on them."""
    return budget.signal_to_noise(scaling.n_rows / k, scaling.space.n_dims, budget_share)


def n_polishing_rounds(problem: Problem, k: int, budget_share: float) -> int:
    """The study's `lloyd_rounds`, or else the number among which this share is best divided: more with less noise."""
    clearness = signal_to_noise(problem.scaling, problem.budget, k, budget_share)
    n_rounds = round(tuning.POLISHING_ROUNDS_PER_BIT * math.log2(1 + clearness) - 1)
    return problem.settings.lloyd_rounds or min(max(n_rounds, tuning.MIN_POLISHING_ROUNDS), tuning.MAX_POLISHING_ROUNDS)
