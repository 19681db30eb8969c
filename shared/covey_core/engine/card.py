"""Blocks that are summed on a graphics card. They stay there between rounds if there is room, and else are streamed.

A grouping or a statistic needs no kernel here: one without is done on the CPU, as are the few that run once per study.
"""

import math
import threading
from typing import Any

import numpy as np
from numba import config, cuda

from covey_core.base.arrays import Array, Groups, Integers
from covey_core.kernels.cuda import kernels
from covey_core.kernels.cuda.kernels import DeviceArray
from covey_core.queries import groupings, statistics
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import Query
from covey_core.queries.space import Space

from .blinding import Blinding
from .table import Block, Table

# The simulator runs every thread as a Python thread.
_THREADS = 4 if config.ENABLE_CUDASIM else 256
_THREAD_BLOCKS = 2 if config.ENABLE_CUDASIM else 1024
_COPIED_ENTRIES = 1 << 18  # In all copies of an answer together.
_LARGEST_FLOAT32 = 3e38  # Rounded down.
_SHARE_OF_FREE_MEMORY = 0.6  # Other tables may use the card too.
_ONE_AT_A_TIME = threading.RLock()


def _launch(kernel: Any, *arguments: Any, n_columns: int = 1) -> None:
    """Run a kernel, with any of its arguments that are host arrays copied to the card."""
    on_card = [cuda.to_device(np.ascontiguousarray(one)) if isinstance(one, np.ndarray) else one for one in arguments]
    thread_blocks = (max(_THREAD_BLOCKS // n_columns, 2), n_columns)
    kernel[thread_blocks, _THREADS](*on_card)


def _free_bytes() -> float:
    """The card's free memory. The simulator has no limit."""
    return math.inf if config.ENABLE_CUDASIM else cuda.current_context().get_memory_info().free


class CardBlock(Block):
    """A block whose groups and sums come from CUDA kernels where there is one, and otherwise from the CPU."""

    def assign(self, grouping: Grouping) -> Groups:
        """Each row's group, in the host's memory."""
        if isinstance(grouping, groupings.AllRows | groupings.Regions):
            return grouping.assign(self)
        with _ONE_AT_A_TIME:
            groups: Groups = self._card_groups(grouping).copy_to_host()
            return groups

    def add(self, query: Query, sums: Integers) -> None:
        """Add these rows to the query's sums: on the card, or on the CPU if no kernel does what the query asks."""
        with _ONE_AT_A_TIME:
            added = None if query.needs else self._card_sums(query)
            if added is not None:
                copies = added.copy_to_host().reshape(-1, *sums.shape)
                sums += copies.sum(axis=0)
                return
        super().add(query, sums)

    def settle(self) -> None:
        """Keep what was derived on the card if there is room. The room is the card's, so the host keeps nothing."""
        self._derived = {kind: kept for kind, kept in self._derived.items() if kind.startswith("card")}
        super().settle()

    @property
    def _columns(self) -> DeviceArray:
        """The values on the card, as (columns, rows)."""
        return self.remember("card values", "", lambda: cuda.to_device(np.ascontiguousarray(self.values.T)))

    def _card_points(self, space: Space) -> DeviceArray:
        """The rows as points in the space, as (dimensions, rows)."""

        def derive() -> DeviceArray:
            points = cuda.device_array((len(space.columns), len(self)), np.float32)
            settings = np.array([space.low, space.high, space.fill, space.scale])
            _launch(kernels.encode, self._columns, space.columns, space.levels, settings, points)
            if not space.projection:
                return points
            projected = cuda.device_array((space.n_dims, len(self)), np.float32)
            _launch(kernels.project, points, space.matrix, projected)
            return projected

        return self.remember("card projected" if space.projection else "card points", space.digest, derive)

    def _card_ids(self, primaries: PrimaryClusters) -> DeviceArray:
        """Each value's primary cluster, as (columns, rows)."""

        def derive() -> DeviceArray:
            grid = primaries.grid
            ids = cuda.device_array((len(primaries.ids), len(self)), np.uint8)
            _launch(kernels.look_up_bins, self._columns, grid.columns, grid.settings, primaries.table, ids)
            return ids

        return self.remember("card fingerprints", primaries.digest, derive)

    def _card_groups(self, grouping: Grouping) -> DeviceArray:
        """Each row's group, on the card."""
        return self.remember("card groups", grouping.digest, lambda: self._derive_groups(grouping))

    def _derive_groups(self, grouping: Grouping) -> DeviceArray:
        """Run the grouping's kernel. One that has none is done on the CPU, and its groups are copied over."""
        groups = cuda.device_array(len(self), np.int32)
        match grouping:
            case groupings.Nearest(space=space, centers=centers):
                penalties = np.zeros(len(centers)) if grouping.penalties is None else grouping.penalties
                penalties = penalties.clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype(np.float32)
                points = self._card_points(space)
                _launch(kernels.nearest_centers, points, centers, penalties, space.skip_missing, groups)
            case groupings.Buckets(directions=directions, shifts=shifts):
                points = self._card_points(grouping.space)
                _launch(kernels.hash_points, points, directions, shifts, grouping.seed, grouping.slots, groups)
            case groupings.FingerprintSlots(primaries=primaries):
                ids = self._card_ids(primaries)
                _launch(kernels.hash_fingerprints, ids, grouping.multipliers, grouping.slots, groups)
            case groupings.FingerprintList(primaries=primaries, fingerprints=fingerprints):
                ids = self._card_ids(primaries)
                _launch(kernels.match_fingerprints, ids, fingerprints, grouping.tolerance, groups)
            case _:
                return cuda.to_device(grouping.assign(self))
        if isinstance(grouping, groupings.Buckets | groupings.FingerprintSlots) and grouping.listed is not None:
            _launch(kernels.renumber, grouping.group_of_slot, groups)
        return groups

    def _card_sums(self, query: Query) -> DeviceArray | None:
        """Run the statistic's kernel, or return None if it has none. The result may be copies that add up to the sums.

        Threads that add to different copies need not wait for each other.
        """

        def groups_and_zeros(*n_copies: int) -> tuple[DeviceArray, DeviceArray]:
            groups = self._card_groups(query.grouping)
            return groups, cuda.to_device(np.zeros((*n_copies, *query.shape), np.int64))

        statistic = query.statistic
        n_copies = min(max(_COPIED_ENTRIES // query.size, 1), _THREADS)
        match statistic:
            case statistics.Count(kind="count"):
                groups, sums = groups_and_zeros()
                _launch(kernels.add_counts, groups, sums)
            case statistics.Histograms(grid=grid):
                groups, sums = groups_and_zeros()
                _launch(
                    kernels.add_histograms,
                    self._columns,
                    grid.columns,
                    groups,
                    grid.settings,
                    grid.n_bins,
                    sums,
                    n_columns=len(grid.columns),
                )
            case statistics.PrimaryCounts(primaries=primaries):
                groups, sums = groups_and_zeros()
                _launch(kernels.add_primary_counts, self._card_ids(primaries), groups, statistic.starts, sums)
            case statistics.ClippedSums(space=space, anchors=anchors, radii=radii, count_unit=unit):
                groups, sums = groups_and_zeros(n_copies)
                points = self._card_points(space)
                _launch(kernels.add_offsets, points, groups, anchors, space.skip_missing, radii, unit, sums)
            case statistics.Distances(space=space, anchors=anchors, first_bin=first_bin):
                groups, sums = groups_and_zeros(n_copies)
                points = self._card_points(space)
                _launch(kernels.add_distances, points, groups, anchors, space.skip_missing, first_bin, sums)
            case _:
                return None
        return sums


class CardTable(Table):
    """A table of card blocks. `room` is the bytes that they may keep on the card: by default, some of what is free."""

    block_type = CardBlock
    block_values = 1 << 25

    def __init__(
        self,
        values: Array,
        counted: Array | None = None,
        first_row: int = 0,
        room: float | None = None,
        blinding: Blinding | None = None,
    ) -> None:
        if room is None:
            room = _SHARE_OF_FREE_MEMORY * _free_bytes()
        super().__init__(values, counted, first_row, room, blinding)
