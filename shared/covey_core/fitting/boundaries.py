"""The boundaries between parts, where a part is a set of cells: measuring them, and joining parts across them."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.kernels.cpu.margins import center_gaps
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import BoundaryHistograms

from .budget import Budget
from .steps import Round, Steps
from .valleys import Windows

# Under noise every bin and every pair costs accuracy, so there are fewer of both.
_EXACT_WINDOWS = Windows(np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.62, 0.76, 0.95, 1.2, 1.5, 2, 2.6, 3.4, 4.5]))
_NOISY_WINDOWS = Windows(np.array([0.15, 0.35, 0.6, 0.9, 1.4, 2.2, 3.5]))
_EXACT_NEIGHBOURS, _NOISY_NEIGHBOURS = 12, 6
_BETWEEN = 0.8  # A cell lies between two others if its squared distances to them add up to less of theirs than this.
_LATTICE_BLUR = 0.47  # In steps: enough to fill the space between two values, but not that across two columns.


class Boundaries:
    """`parts` has an entry per cell, `sizes` per part, and the other arrays per pair of neighbouring parts.

    Each row is counted toward the `ranks` nearest other parts. `lattice` is each coordinate's step, if it has one.
    Parts in different piles are never neighbours.
    """

    def __init__(
        self,
        space: Space,
        centers: Floats,
        sizes: Floats,
        lattice: Floats,
        ranks: int,
        *,
        private: bool,
        pile_of_cell: Integers | None = None,
    ) -> None:
        self.pile_of_cell = np.zeros(len(centers), np.int64) if pile_of_cell is None else pile_of_cell
        self._space, self._centers, self._cell_sizes, self._lattice, self._ranks = space, centers, sizes, lattice, ranks
        self._windows = _NOISY_WINDOWS if private else _EXACT_WINDOWS
        self._n_neighbours = _NOISY_NEIGHBOURS if private else _EXACT_NEIGHBOURS
        self._cell_gaps = center_gaps(centers)
        self._shortest_first = np.divmod(self._cell_gaps.argsort(axis=None, kind="stable"), len(centers))
        self._spacing = np.sort(self._cell_gaps, axis=1)[:, min(1, len(centers) - 1)]
        self._screened = np.zeros(self._cell_gaps.shape, bool)
        if private:
            squares = self._cell_gaps**2
            self._screened = np.array([(row[:, None] + squares).min(axis=0) < _BETWEEN * row for row in squares])
        self._earlier: dict[bytes, tuple[Floats, float]] = {}
        self.parts = np.arange(len(centers))
        self.list_neighbours()

    @property
    def n_parts(self) -> int:
        return int(np.count_nonzero(self.sizes))

    def list_neighbours(self) -> None:
        """Number the parts afresh, and pair each with the closest others. Nothing is known of these pairs yet."""
        self.parts = np.unique(self.parts, return_inverse=True)[1]
        self.sizes = np.bincount(self.parts, self._cell_sizes)
        n_parts, (ones, others) = len(self.sizes), self._shortest_first
        first = np.unique(self.parts[ones] * n_parts + self.parts[others], return_index=True)[1]
        closest = ones[first].reshape(n_parts, n_parts), others[first].reshape(n_parts, n_parts)
        gaps = self._cell_gaps[closest]
        np.fill_diagonal(gaps, np.inf)
        same_pile = self.pile_of_cell[closest[0]] == self.pile_of_cell[closest[1]]
        gaps[~same_pile] = np.inf
        listed = np.zeros(gaps.shape, bool)
        np.put_along_axis(listed, gaps.argsort(axis=1, kind="stable")[:, : self._n_neighbours], True, axis=1)
        self.pairs = np.argwhere(np.triu((listed | listed.T) & same_pile & ~self._screened[closest], 1))
        fronts = np.column_stack([cells[tuple(self.pairs.T)] for cells in closest])
        self.gaps = np.maximum(gaps[tuple(self.pairs.T)], 1e-30)
        self.stretch = self.gaps / np.maximum(self._spacing[fronts].max(axis=1), 1e-30)  # Over the usual gap there.
        across = self._centers[fronts[:, 0]] - self._centers[fronts[:, 1]]
        self._steps = np.sqrt(((across * self._lattice) ** 2).sum(axis=1)) / self.gaps
        self._counts = np.zeros((len(self.pairs), 2 * len(self._windows.side)))
        self.variances = np.zeros(len(self.pairs))
        self.verdicts = self._windows.judge(self._counts[:1], self.variances[:1], np.ones(1)).repeat(len(self.pairs))

    def measure(self, budget: Budget, share: float, progress: float) -> Steps[None]:
        self.list_neighbours()
        if not len(self.pairs):  # Each part is a whole pile.
            return
        order, n_parts = np.argsort(self.parts, kind="stable"), len(self.sizes)
        sizes = self._cell_sizes[order].clip(2)
        margins = BoundaryHistograms(
            space=self._space,
            centers=self._centers[order],
            # Each row pulled its own centre toward it, which in many dimensions would look like a valley.
            inflation=(sizes / (sizes - 1)) ** 2,
            parts=self.parts[order],
            pairs=self.pairs[:, 0] * n_parts + self.pairs[:, 1],
            units=np.maximum(self.gaps, self._steps),
            edges=self._windows.side,
            ranks=min(self._ranks, n_parts - 1),
        )
        query = Query(grouping=AllRows(), statistic=margins, cost=budget.spend(share))
        (total,) = yield Round("looking for valleys", progress, [query])
        counts = total.values.reshape(len(self.pairs), -1)
        self._counts = self._windows.blur(counts, _LATTICE_BLUR * (self._steps / self.gaps).clip(max=1))
        self.variances[:] = total.noise**2
        if total.noise:
            self._average_with_earlier()
        self._judge(np.arange(len(self.pairs)))

    def _average_with_earlier(self) -> None:
        """Two parts that have not changed were measured before, with other noise."""
        for row, (one, other) in enumerate(self.pairs):
            key = np.packbits([self.parts == one, self.parts == other]).tobytes()
            if key in self._earlier:
                counts, variance = self._earlier[key]
                weight = variance / (variance + self.variances[row])
                self._counts[row] = weight * self._counts[row] + (1 - weight) * counts
                self.variances[row] *= weight
            self._earlier[key] = self._counts[row].copy(), self.variances[row]

    def _judge(self, which: Integers) -> None:
        n_rows = self.sizes[self.pairs[which]].sum(axis=1)
        self.verdicts[which] = self._windows.judge(self._counts[which], self.variances[which], n_rows)

    def join(self, pair: int) -> None:
        """The higher part joins the lower. Their histograms toward a shared neighbour are added up."""
        kept, gone = self.pairs[pair]
        self.parts[self.parts == gone] = kept
        self.sizes[kept], self.sizes[gone] = self.sizes[kept] + self.sizes[gone], 0
        self.pairs[self.pairs == gone] = kept
        turned = self.pairs[:, 0] > self.pairs[:, 1]
        self.pairs[turned], self._counts[turned] = self.pairs[turned, ::-1], self._counts[turned, ::-1]

        live, position = self.pairs[:, 0] != self.pairs[:, 1], dict[int, int]()
        for row in np.flatnonzero(live & (self.pairs == kept).any(axis=1)).tolist():
            first = position.setdefault(self.pairs[row].sum(), row)
            if first != row:
                self._counts[first] += self._counts[row]
                self.variances[first] += self.variances[row]
                if self.gaps[row] < self.gaps[first]:
                    self.gaps[first], self.stretch[first] = self.gaps[row], self.stretch[row]
                live[row] = False
        self._judge(np.array(list(position.values()), np.int64))
        self._keep_pairs(live)

    def join_all(self, cells: Array) -> None:
        """Make one part of the marked cells, which must be a whole pile. What is known of other pairs stays."""
        parts = np.unique(self.parts[cells])
        self.parts[cells] = parts[0]
        n_rows = self.sizes[parts].sum()
        self.sizes[parts] = 0
        self.sizes[parts[0]] = n_rows
        self._keep_pairs(~np.isin(self.pairs[:, 0], parts))

    def _keep_pairs(self, live: Array) -> None:
        self.pairs = self.pairs[live]
        self.gaps = self.gaps[live]
        self.stretch = self.stretch[live]
        self._counts = self._counts[live]
        self.variances = self.variances[live]
        self.verdicts = self.verdicts[live]

    def highest(self, values: Floats) -> Floats:
        """Per part, the highest of its pairs' values, and at least 0."""
        highest = np.zeros(len(self.sizes))
        np.maximum.at(highest, self.pairs, values[:, None])
        return highest

    @property
    def finer_spacing(self) -> Floats:
        """Per pair, the mean distance from a cell to the next, in the part where that is shorter."""
        n_cells = np.bincount(self.parts, minlength=len(self.sizes)).clip(1)
        spacing: Floats = (np.bincount(self.parts, self._spacing, len(self.sizes)) / n_cells)[self.pairs].min(axis=1)
        return spacing

    @property
    def prominence(self) -> Floats:
        """Per pair, its contact as a share of a fair one for the part that touches others least; at most 1."""
        contact = self.verdicts["contact"]
        prominence: Floats = (contact / (0.4 * self.highest(contact)[self.pairs].min(axis=1) + 1e-9)).clip(max=1)
        return prominence

    @property
    def fill(self) -> Floats:
        """The valley's density over the lower peak's. A boundary that few rows are near counts as deeper."""
        fill: Floats = self.verdicts["ratio"].clip(0, 1) * self.prominence
        return fill
