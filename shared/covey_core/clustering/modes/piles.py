"""Find piles: a few points, in some of the columns, on which nearly all rows lie.

The search for valleys needs rows near a boundary, and between two piles there are none. It also cannot tell two piles
from two neighbouring values of a score. So piles are found first, from histograms, and each is then searched alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.fitting.kmeans import squared_distances
from covey_core.fitting.lattice import FineHistograms
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.queries.grid import Grid, PrimaryClusters, primary_clusters
from covey_core.queries.groupings import FingerprintList
from covey_core.queries.query import Completeness, Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import PrimaryCounts

from . import tuning
from .search import Search
from .spikes import Spikes, fewest_piled_rows, piled_columns, varying_features

_ANY_SPIKE = MISSING  # In a listed fingerprint, it matches every value.


@dataclass(frozen=True)
class Piles:
    """Piles in a space that is magnified along `axes`, the coordinates in which rows are piled."""

    space: Space
    axes: Integers
    centers: Floats  # (piles, all coordinates)
    sizes: Floats  # In rows.

    def nearest(self, points: Floats) -> Integers:
        """The pile that each point belongs to."""
        piles: Integers = squared_distances(points[:, self.axes], self.centers[:, self.axes]).argmin(axis=1)
        return piles


def find_piles(search: Search, space: Space, histograms: FineHistograms | None) -> Steps[Piles | None]:
    """The piles. None if the rows are not piled, or are a lattice, or if the study wants another number of clusters."""
    if histograms is None or search.k == 1:
        return None
    columns = piled_columns(search.study.encoding, search.ranges, histograms)
    if not columns:
        return None
    primaries = _as_primary_clusters(columns, histograms.grid)
    axes = np.searchsorted(space.columns, primaries.grid.columns)
    whole_variance = search.scaling.spread**2
    variance = sum(column.variance * scale**2 for column, scale in zip(columns, space.scale[axes], strict=True))
    if variance < tuning.LEAST_PILE_VARIANCE * whole_variance:
        return None

    combinations = yield from _list_combinations(search, primaries)
    if combinations is None:
        return None
    spike_numbers, sizes = combinations
    if _is_lattice(columns, spike_numbers):
        return None
    if search.k not in (None, len(sizes)):  # Another number of clusters may well run across the piles.
        return None

    values = np.column_stack([column.values[own] for column, own in zip(columns, spike_numbers.T, strict=True)])
    centers = np.tile(search.mean_in(space), (len(sizes), 1))
    centers[:, axes] = (values - space.fill[axes]) * space.scale[axes]
    n_varying = np.count_nonzero(varying_features(search.ranges, histograms)[space.columns])
    others_spread = math.sqrt(max(whole_variance - variance, 0)) if n_varying > len(axes) else 0.0
    return _set_apart(Piles(space, axes, centers, sizes), others_spread)


def _as_primary_clusters(columns: list[Spikes], grid: Grid) -> PrimaryClusters:
    """The spikes in the form in which sites can look up a row's, and count them."""
    positions = [column.position for column in columns]
    own_grid = Grid(
        columns=grid.columns[positions],
        first=grid.first[positions],
        exponent=grid.exponent[positions],
        depth=grid.depth,
    )
    return primary_clusters(own_grid, [column.runs for column in columns])


def _list_combinations(search: Search, primaries: PrimaryClusters) -> Steps[tuple[Array, Floats] | None]:
    """The combinations of spikes that occur, as (piles, columns), and their rows. None if too many or too few do.

    All rows start as one group. A group with several spikes in some column is split by it, until no group has.
    """
    budget = search.budget
    n_rows = search.ranges.n_rows
    n_columns = len(primaries.ids)
    statistic = PrimaryCounts(primaries=primaries)
    complete = Completeness(columns=primaries.grid.columns, least=n_columns)
    budget_share = min(budget.share_for(n_rows / tuning.PILE_ROWS_PER_NOISE, n_columns), tuning.MAX_PILE_BUDGET_SHARE)
    groups = np.full((1, n_columns), _ANY_SPIKE, np.uint8)
    n_complete = 0.0
    for number in range(tuning.MAX_PILE_ROUNDS):
        grouping = FingerprintList(primaries=primaries, fingerprints=groups, tolerance=0)
        query = Query(grouping=grouping, statistic=statistic, needs=complete, cost=budget.spend(budget_share))
        (total,) = yield Round("looking for piles", 0.19, [query])
        if number == 0:
            n_complete = total.values[0].sum() / n_columns
        fewest_rows = fewest_piled_rows(search.ranges, total.noise)
        subgroups = []
        for counts in total.values[:-1]:  # The last group is that of the rows which match none.
            subgroups += _split_group(np.split(counts, statistic.starts[1:]), fewest_rows)
        if not 1 < len(subgroups) <= tuning.MAX_PILES:
            return None
        groups = np.array([spike_numbers for spike_numbers, _ in subgroups], np.uint8)
        sizes = np.array([size for _, size in subgroups])
        if (groups != _ANY_SPIKE).all():
            hold_nearly_all = sizes.sum() >= tuning.PILED_SHARE * n_complete - fewest_rows
            most_are_complete = n_complete > n_rows / 2
            if hold_nearly_all and most_are_complete:
                return groups, sizes * n_rows / sizes.sum()
            return None
    return None


def _split_group(counts: list[Floats], fewest_rows: float) -> list[tuple[list[int], float]]:
    """Split a group by the column in which it has most spikes, given its rows per spike of each column.

    Returns each subgroup's spike in every column, as far as that is known, and its rows.
    """
    present = [np.flatnonzero(column >= fewest_rows).tolist() for column in counts]
    if not all(present):
        return []
    shared = [spikes[0] if len(spikes) == 1 else _ANY_SPIKE for spikes in present]
    chosen = int(np.argmax([len(spikes) for spikes in present]))
    subgroups = []
    for spike in present[chosen]:
        spike_numbers = shared.copy()
        spike_numbers[chosen] = spike
        subgroups.append((spike_numbers, counts[chosen][spike]))
    return subgroups


def _is_lattice(columns: list[Spikes], spike_numbers: Array) -> bool:
    """Whether the combinations are those of independent scores or flags, between which there is no valley."""
    if columns[0].is_flag:  # Then all are. Two combinations that differ in one flag are neighbours.
        n_differences = (spike_numbers[:, None] != spike_numbers).sum(axis=2)
        return bool((n_differences == 1).any())
    n_piles = len(spike_numbers)
    n_possible = math.prod(len(column.runs) for column in columns)
    return len(columns) > 1 and n_piles > tuning.MAX_PILES_ON_GRID and 2 * n_piles >= n_possible


def _set_apart(piles: Piles, others_spread: float) -> Piles | None:
    """The piles in a space where no cell can span two. None if they lie close beside the other columns' spread."""
    points = piles.centers[:, piles.axes]
    every_two = np.triu_indices(len(points), 1)
    distance = math.sqrt(squared_distances(points, points)[every_two].min())
    if distance < tuning.LEAST_PILE_DISTANCE * others_spread:
        return None
    needed = max(tuning.MAGNIFIED_PILE_DISTANCE * others_spread / distance, 1)
    factors = np.ones(piles.space.n_dims)
    factors[piles.axes] = 2.0 ** math.ceil(math.log2(needed))  # A power of two adds no digits to a published scale.
    space = piles.space.replace(scale=piles.space.scale * factors)
    return Piles(space, piles.axes, piles.centers * factors, piles.sizes)
