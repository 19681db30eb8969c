"""The boundaries between parts: which parts are neighbours, measuring between them, and joining them.

A cell is the rows that are nearest to one centre, and a part is a set of cells. Two neighbouring parts are a pair, and
have a boundary. Their fronts are their two closest cells, and their gap is the distance between those two centres.
docs/modes.md gives the formulas.

A fitted number was set by trial on the `shapes` benchmark (docs/benchmarks.md).
"""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.kernels.cpu.margins import center_gaps
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import BoundaryHistograms

from .budget import Budget
from .steps import Round, Steps
from .valleys import Verdicts, Windows


@dataclass(frozen=True)
class _Detail:
    """How closely boundaries are measured. Under noise each bin and each pair costs accuracy, so there are fewer."""

    windows: Windows  # Arbitrary: narrow bins show narrow valleys, and each bin has its own noise.
    n_neighbours: int  # The closest parts that each is paired with. Arbitrary: more make the answer longer.
    skips_blocked: bool  # Whether a pair is left out if a third cell lies between its fronts.


_EXACT = _Detail(
    windows=Windows(
        side=(0.1, 0.2, 0.3, 0.4, 0.5, 0.62, 0.76, 0.95, 1.2, 1.5, 2, 2.6, 3.4, 4.5), lengths=(2, 3, 4, 6, 8, 11)
    ),
    n_neighbours=12,
    skips_blocked=False,
)
_PRIVATE = _Detail(
    windows=Windows(side=(0.15, 0.35, 0.6, 0.9, 1.4, 2.2, 3.5), lengths=(1, 2, 3, 4)),
    n_neighbours=6,
    skips_blocked=True,
)

# A cell lies between two others if its squared distances to them add up to less than this share of theirs.
# Arbitrary: at 1 the pairs would be those of the Gabriel graph, and less keeps more pairs.
_BETWEEN = 0.8
# A histogram's blur, in lattice steps: enough to fill the space between two values, but not that across two columns.
# Fitted: on `shapes`.
_LATTICE_BLUR = 0.47
# A contact is a fair one for a part from this share of its largest. Arbitrary: less lets parts join at a corner.
_FAIR_CONTACT = 0.4
# The noise's variance in a contact over that in a bin. Derived: a contact is about the density of the four middle
# bins of _PRIVATE, which are 0.7 wide together, and 4 / 0.7² is about 8.
_CONTACT_VARIANCE = 8
# The nearest cells with which a cell is taken to share a face. Derived: a cell in a plane has six on average.
_N_FACES = 6

_TINY_DISTANCE = 1e-30


class _Centers:
    """The cells' centres and the distances between them, which joining does not change."""

    def __init__(self, points: Floats, lattice: Floats, *, find_blocked: bool) -> None:
        n_cells = len(points)
        self.points = points
        self.distances = center_gaps(points)
        self.spacing = np.sort(self.distances, axis=1)[:, min(1, n_cells - 1)]  # From each to the nearest other.
        self.blocked = _blocked(self.distances) if find_blocked else np.zeros((n_cells, n_cells), bool)
        self._closest_first = np.divmod(self.distances.argsort(axis=None, kind="stable"), n_cells)
        self._lattice = lattice
        nearest = self.distances.argsort(axis=1, kind="stable")[:, 1 : _N_FACES + 1]
        self._faces = np.arange(n_cells).repeat(nearest.shape[1]), nearest.ravel()
        self._face_combs = self.combs_between(*self._faces)

    def directions(self, ones: Integers, others: Integers) -> Floats:
        """As (pairs of cells, coordinates), the sizes of the components of a unit vector from one to the other."""
        gaps = np.maximum(self.distances[ones, others], _TINY_DISTANCE)
        directions: Floats = abs(self.points[ones] - self.points[others]) / gaps[:, None]
        return directions

    def steps_between(self, ones: Integers, others: Integers) -> Floats:
        """Per pair of cells, the lattice's step in the direction from one to the other."""
        steps: Floats = np.sqrt(((self.directions(ones, others) * self._lattice) ** 2).sum(axis=1))
        return steps

    def combs_between(self, ones: Integers, others: Integers) -> Floats:
        """Per pair of cells, the spacing of the comb that one coordinate's steps make in that direction.

        The other coordinates fill a comb in, so it counts only by its own coordinate's share of the squared distance.
        """
        combs: Floats = (self.directions(ones, others) ** 3 * self._lattice).max(axis=1)
        return combs

    def combs(self, parts: Integers, n_parts: int) -> Floats:
        """As (parts, parts), the widest comb across any face that the two share."""
        combs = np.zeros((n_parts, n_parts))
        ones, others = self._faces
        np.maximum.at(combs, (parts[ones], parts[others]), self._face_combs)
        return np.maximum(combs, combs.T)

    def fronts(self, parts: Integers, n_parts: int) -> tuple[Integers, Integers]:
        """For every two parts, the first one's front and the second one's, each as (parts, parts)."""
        ones, others = self._closest_first
        _, first_seen = np.unique(parts[ones] * n_parts + parts[others], return_index=True)
        return ones[first_seen].reshape(n_parts, n_parts), others[first_seen].reshape(n_parts, n_parts)


def _blocked(distances: Floats) -> Array:
    """For every two cells, whether a third lies between them."""
    squares = distances**2
    shortest_detours = np.array([(from_cell[:, None] + squares).min(axis=0) for from_cell in squares])
    blocked: Array = shortest_detours < _BETWEEN * squares
    return blocked


class Boundaries:
    """The parts, and what is known of the boundaries between them. At first each cell is a part.

    `centers` is (cells, coordinates), and `sizes` the cells' rows. `lattice` is each coordinate's step between
    neighbouring values, or 0. Each row is counted toward its `ranks` nearest other parts. Parts in different piles are
    never neighbours.
    """

    # Per cell.
    parts: Integers
    pile_of_cell: Integers
    # Per part. One that has joined another keeps its number, with size 0, until the next `list_neighbours`.
    sizes: Floats
    # Per pair.
    pairs: Integers  # (pairs, 2), the lower part first.
    gaps: Floats
    stretch: Floats  # The gap over the spacing of the cells there.
    noise_variances: Floats  # In one bin.
    verdicts: Verdicts
    _counts: Floats  # (pairs, bins), from deep in the lower part to deep in the higher.
    _combs: Floats  # In the histogram's unit, the longest distance between the teeth that a lattice may leave in it.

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
        self._detail = _PRIVATE if private else _EXACT
        self._space = space
        self._centers = _Centers(centers, lattice, find_blocked=self._detail.skips_blocked)
        self._cell_sizes = sizes
        self._ranks = ranks
        self._earlier: dict[bytes, tuple[Floats, float]] = {}  # By two parts' cells: their counts and noise variance.
        self.pile_of_cell = np.zeros(len(centers), np.int64) if pile_of_cell is None else pile_of_cell
        self.parts = np.arange(len(centers))
        self.list_neighbours()

    def list_neighbours(self) -> None:
        """Number the parts afresh, and pair each with the closest others. Nothing is known of these pairs yet."""
        _, self.parts = np.unique(self.parts, return_inverse=True)
        self.sizes = np.bincount(self.parts, self._cell_sizes).astype(np.float64)
        ones, others = self._centers.fronts(self.parts, len(self.sizes))
        self.pairs = self._neighbouring_pairs(ones, others)

        lower, higher = self.pairs.T
        lower_fronts = ones[lower, higher]
        higher_fronts = others[lower, higher]
        spacing = np.maximum(self._centers.spacing[lower_fronts], self._centers.spacing[higher_fronts])
        self.gaps = np.maximum(self._centers.distances[lower_fronts, higher_fronts], _TINY_DISTANCE)
        front_combs = self._centers.combs_between(lower_fronts, higher_fronts)
        self.stretch = self.gaps / np.maximum(spacing, front_combs.clip(_TINY_DISTANCE, self.gaps))
        # The lattice's step in the direction from front to front. Only `measure` reads it, before any join.
        self._steps_across = self._centers.steps_between(lower_fronts, higher_fronts)
        combs = np.maximum(front_combs, self._centers.combs(self.parts, len(self.sizes))[lower, higher])
        self._combs = combs / np.maximum(self.gaps, self._steps_across)

        n_pairs = len(self.pairs)
        self._counts = np.zeros((n_pairs, self._detail.windows.n_bins))
        self.noise_variances = np.zeros(n_pairs)
        self.verdicts = Verdicts.of_empty(n_pairs)

    def _neighbouring_pairs(self, ones: Integers, others: Integers) -> Integers:
        """The pairs in which either part is among the other's closest, given the fronts of every two parts."""
        same_pile = self.pile_of_cell[ones] == self.pile_of_cell[others]
        gaps = np.where(same_pile, self._centers.distances[ones, others], np.inf)
        np.fill_diagonal(gaps, np.inf)
        closest = gaps.argsort(axis=1, kind="stable")[:, : self._detail.n_neighbours]
        is_close = np.zeros(gaps.shape, bool)
        np.put_along_axis(is_close, closest, True, axis=1)
        neighbours = (is_close | is_close.T) & same_pile & ~self._centers.blocked[ones, others]
        return np.argwhere(np.triu(neighbours, 1))

    def measure(self, budget: Budget, budget_share: float, progress: float) -> Steps[None]:
        """List the neighbours afresh, ask for a histogram across each boundary, and judge it."""
        self.list_neighbours()
        if not len(self.pairs):  # Each part is a whole pile.
            return
        query = Query(grouping=AllRows(), statistic=self._histograms(), cost=budget.spend(budget_share))
        (total,) = yield Round("looking for valleys", progress, [query])
        counts = total.values.reshape(len(self.pairs), -1)
        steps_in_units = np.maximum(self._steps_across / self.gaps, self._combs).clip(max=1)
        self._counts = self._detail.windows.blur(counts, _LATTICE_BLUR * steps_in_units)
        self.noise_variances[:] = total.noise**2
        if total.noise:
            self._average_with_earlier()
        self._judge(np.arange(len(self.pairs)))

    def _histograms(self) -> BoundaryHistograms:
        n_parts = len(self.sizes)
        by_part = np.argsort(self.parts, kind="stable")
        # Each row pulled its own centre toward it, which in many dimensions would look like a valley. The mean of the
        # other n − 1 rows is n / (n − 1) times as far away.
        sizes = self._cell_sizes[by_part].clip(2)
        inflation = (sizes / (sizes - 1)) ** 2
        return BoundaryHistograms(
            space=self._space,
            centers=self._centers.points[by_part],
            inflation=inflation,
            parts=self.parts[by_part],
            pairs=self.pairs[:, 0] * n_parts + self.pairs[:, 1],
            units=np.maximum(self.gaps, self._steps_across),
            edges=self._detail.windows.side,
            ranks=min(self._ranks, n_parts - 1),
        )

    def _average_with_earlier(self) -> None:
        """Where two parts have not changed since they were measured, weigh both histograms by their precision."""
        for pair, (lower, higher) in enumerate(self.pairs):
            cells = np.packbits([self.parts == lower, self.parts == higher]).tobytes()
            if cells in self._earlier:
                earlier_counts, earlier_variance = self._earlier[cells]
                weight = earlier_variance / (earlier_variance + self.noise_variances[pair])
                self._counts[pair] = weight * self._counts[pair] + (1 - weight) * earlier_counts
                self.noise_variances[pair] *= weight
            self._earlier[cells] = self._counts[pair].copy(), self.noise_variances[pair]

    def _judge(self, which: Integers) -> None:
        n_rows = self.sizes[self.pairs[which]].sum(axis=1)
        self.verdicts[which] = self._detail.windows.judge(
            self._counts[which], self.noise_variances[which], n_rows, self._combs[which]
        )

    def join(self, pair: int) -> None:
        """Join this pair's higher part to its lower. Their histograms toward a shared neighbour are added up."""
        kept, gone = self.pairs[pair]
        self.parts[self.parts == gone] = kept
        self.sizes[kept] += self.sizes[gone]
        self.sizes[gone] = 0
        self._rename_in_pairs(gone, kept)

        live = self.pairs[:, 0] != self.pairs[:, 1]
        changed = live & (self.pairs == kept).any(axis=1)
        pair_toward: dict[int, int] = {}  # By the neighbour.
        for row in np.flatnonzero(changed).tolist():
            neighbour = self.pairs[row].sum() - kept
            if neighbour in pair_toward:
                self._add_pair(row, to=pair_toward[neighbour])
                live[row] = False
            else:
                pair_toward[neighbour] = row
        self._judge(np.array(list(pair_toward.values()), np.int64))
        self._keep_pairs(live)

    def join_pile(self, pile: int) -> None:
        """Make one part of a whole pile. What is known of the other piles' pairs stays."""
        cells = self.pile_of_cell == pile
        parts = np.unique(self.parts[cells])
        n_rows = self.sizes[parts].sum()
        self.parts[cells] = parts[0]
        self.sizes[parts] = 0
        self.sizes[parts[0]] = n_rows
        self._keep_pairs(~np.isin(self.pairs[:, 0], parts))

    def _rename_in_pairs(self, old: int, new: int) -> None:
        """Give a part another number. A pair whose higher part is then first is turned round, with its histogram."""
        self.pairs[self.pairs == old] = new
        turned = self.pairs[:, 0] > self.pairs[:, 1]
        self.pairs[turned] = self.pairs[turned, ::-1]
        self._counts[turned] = self._counts[turned, ::-1]

    def _add_pair(self, pair: int, *, to: int) -> None:
        self._counts[to] += self._counts[pair]
        self.noise_variances[to] += self.noise_variances[pair]
        self._combs[to] = max(self._combs[to], self._combs[pair])
        if self.gaps[pair] < self.gaps[to]:
            self.gaps[to] = self.gaps[pair]
            self.stretch[to] = self.stretch[pair]

    def _keep_pairs(self, live: Array) -> None:
        self.pairs = self.pairs[live]
        self.gaps = self.gaps[live]
        self.stretch = self.stretch[live]
        self._counts = self._counts[live]
        self._combs = self._combs[live]
        self.noise_variances = self.noise_variances[live]
        self.verdicts = self.verdicts[live]

    @property
    def n_parts(self) -> int:
        """The number of parts that have not joined another."""
        return int(np.count_nonzero(self.sizes))

    @property
    def n_piles(self) -> int:
        """The fewest parts that joining can leave. Rows that are not piled count as one pile."""
        return len(np.unique(self.pile_of_cell))

    def highest_per_part(self, values: Floats) -> Floats:
        """Per part, the highest of its pairs' values, and at least 0."""
        highest = np.zeros(len(self.sizes))
        np.maximum.at(highest, self.pairs, values[:, None])
        return highest

    @property
    def cells_per_part(self) -> Integers:
        """Per part, its number of cells. One that has joined another has 1, so that this can be a divisor."""
        return np.bincount(self.parts, minlength=len(self.sizes)).clip(1)

    @property
    def finer_spacing(self) -> Floats:
        """Per pair, the mean distance from a cell to the nearest other, in the part where that is shorter."""
        mean_spacing = np.bincount(self.parts, self._centers.spacing, len(self.sizes)) / self.cells_per_part
        finer: Floats = mean_spacing[self.pairs].min(axis=1)
        return finer

    @property
    def contact_noise_variances(self) -> Floats:
        """Per pair, the variance that the noise gives its contact."""
        return _CONTACT_VARIANCE * self.noise_variances

    @property
    def prominence(self) -> Floats:
        """Per pair, its contact as a share of a fair one for the part that touches others least; at most 1."""
        contact = self.verdicts.contact
        fair_contact = _FAIR_CONTACT * self.highest_per_part(contact)[self.pairs].min(axis=1)
        prominence: Floats = (contact / (fair_contact + 1e-9)).clip(max=1)
        return prominence
