"""What the histograms say about the primary clusters, for the steps that work on fingerprints."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.queries.grid import PrimaryClusters, primary_clusters

from . import tuning
from .densities import BinDensities
from .primary import ColumnRuns


@dataclass(frozen=True)
class PrimarySummary:
    """All columns' primary clusters, with the rows in them. A primary cluster's id is its number within its column."""

    primaries: PrimaryClusters
    n_rows: float
    n_background_rows: float
    sizes: list[Floats]  # Per column: the rows in each primary cluster.
    share_present: Floats  # Per column: the share of the rows that have a value.
    background_chance: Floats  # (columns, 256): the chance that a background row has this id; 1 for MISSING.
    touches_next: Array  # (columns, 256): whether only a dip parts this primary cluster from the next.

    @property
    def n_ids(self) -> Integers:
        """Each column's number of primary clusters."""
        return self.primaries.per_column

    @property
    def informative(self) -> Array:
        """Per column, whether it has two or more primary clusters, and so can tell fingerprints apart."""
        return self.n_ids > 1

    def match_chances(self, fingerprints: Array) -> Floats:
        """The chance that a background row matches each fingerprint in each column, as (fingerprints, columns)."""
        chances: Floats = self.background_chance[np.arange(fingerprints.shape[1]), fingerprints]
        return chances


def summarise(densities: BinDensities, columns: list[ColumnRuns]) -> PrimarySummary:
    """Gather the columns' runs, and the counts that they were found in, into tables by column and id."""
    background_chance = np.ones((len(columns), MISSING + 1))
    touches_next = np.zeros(background_chance.shape, bool)
    sizes = []
    for number, column in enumerate(columns):
        for id_, (start, end) in enumerate(column.runs):
            background_chance[number, id_] = min(1, (end - start) / column.span)
        for id_, ((_, end), (next_start, _)) in enumerate(pairwise(column.runs)):
            touches_next[number, id_] = end == next_start
        sizes.append(np.array([densities.counts[number, bins].sum() for bins in column.bins]).clip(0))

    believed = densities.n_missing > tuning.MISSING_SIGNAL_TO_NOISE * densities.noise
    n_missing = np.where(believed, densities.n_missing, 0)
    return PrimarySummary(
        primaries=primary_clusters(densities.grid.halved(), [column.runs for column in columns]),
        n_rows=densities.n_rows,
        n_background_rows=float(np.median([column.n_background_rows for column in columns])),
        sizes=sizes,
        share_present=(1 - n_missing / densities.n_rows).clip(0),
        background_chance=background_chance,
        touches_next=touches_next & densities.numeric[:, None],
    )
