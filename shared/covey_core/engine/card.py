"""Blocks that are summed on a card. They stay there between rounds while there is room, and are streamed if not.

The few queries that run once per study have no kernel here, and are summed on the CPU.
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
_THREADS, _THREAD_BLOCKS = (4, 2) if config.ENABLE_CUDASIM else (256, 1024)
_COPIED_CELLS = 1 << 18
_ONE_AT_A_TIME = threading.RLock()


def _launch(kernel: Any, *arguments: Any, n_columns: int = 1) -> None:
    on_card = [cuda.to_device(np.ascontiguousarray(one)) if isinstance(one, np.ndarray) else one for one in arguments]
    kernel[(max(_THREAD_BLOCKS // n_columns, 2), n_columns), _THREADS](*on_card)


class CardBlock(Block):
    @property
    def _columns(self) -> DeviceArray:
        return self.remember("card values", "", lambda: cuda.to_device(np.ascontiguousarray(self.values.T)))

    def _card_points(self, space: Space) -> DeviceArray:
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
        def derive() -> DeviceArray:
            grid, ids = primaries.grid, cuda.device_array((len(primaries.ids), len(self)), np.uint8)
            _launch(kernels.look_up_bins, self._columns, grid.columns, grid.settings, primaries.table, ids)
            return ids

        return self.remember("card fingerprints", primaries.digest, derive)

    def _card_groups(self, grouping: Grouping) -> DeviceArray:
        return self.remember("card groups", grouping.digest, lambda: self._derive_groups(grouping))

    def _derive_groups(self, grouping: Grouping) -> DeviceArray:
        groups = cuda.device_array(len(self), np.int32)
        match grouping:
            case groupings.Nearest(space=space, centers=centers):
                penalties = np.zeros(len(centers)) if grouping.penalties is None else grouping.penalties
                penalties = penalties.clip(-3e38, 3e38).astype(np.float32)
                _launch(
                    kernels.nearest_centers, self._card_points(space), centers, penalties, space.skip_missing, groups
                )
            case groupings.Buckets(directions=directions, shifts=shifts):
                points = self._card_points(grouping.space)
                _launch(kernels.hash_points, points, directions, shifts, grouping.seed, grouping.slots, groups)
            case groupings.FingerprintSlots(primaries=primaries):
                _launch(
                    kernels.hash_fingerprints, self._card_ids(primaries), grouping.multipliers, grouping.slots, groups
                )
            case groupings.FingerprintList(primaries=primaries, fingerprints=fingerprints):
                _launch(kernels.match_fingerprints, self._card_ids(primaries), fingerprints, grouping.tolerance, groups)
            case _:
                return cuda.to_device(grouping.assign(self))
        if isinstance(grouping, groupings.Buckets | groupings.FingerprintSlots) and grouping.listed is not None:
            _launch(kernels.renumber, grouping.group_of_slot, groups)
        return groups

    def assign(self, grouping: Grouping) -> Groups:
        if isinstance(grouping, groupings.AllRows | groupings.Regions):
            return grouping.assign(self)
        with _ONE_AT_A_TIME:
            groups: Groups = self._card_groups(grouping).copy_to_host()
            return groups

    def add(self, query: Query, sums: Integers) -> None:
        with _ONE_AT_A_TIME:
            if not query.needs and (added := self._sum(query)) is not None:
                sums += added.copy_to_host().reshape(-1, *sums.shape).sum(axis=0)
                return
        super().add(query, sums)

    def _sum(self, query: Query) -> DeviceArray | None:
        statistic = query.statistic

        def start(n_copies: int = 0) -> tuple[DeviceArray, DeviceArray]:
            shape = (n_copies, *query.shape) if n_copies else query.shape
            return self._card_groups(query.grouping), cuda.to_device(np.zeros(shape, np.int64))

        n_copies = min(max(_COPIED_CELLS // query.size, 1), _THREADS)
        match statistic:
            case statistics.Count(kind="count"):
                groups, sums = start()
                _launch(kernels.add_counts, groups, sums)
            case statistics.Histograms(grid=grid):
                groups, sums = start()
                arguments = self._columns, grid.columns, groups, grid.settings, grid.n_bins, sums
                _launch(kernels.add_histograms, *arguments, n_columns=len(grid.columns))
            case statistics.PrimaryCounts(primaries=primaries):
                groups, sums = start()
                _launch(kernels.add_primary_counts, self._card_ids(primaries), groups, statistic.starts, sums)
            case statistics.ClippedSums(space=space, anchors=anchors, radii=radii, count_unit=unit):
                groups, sums = start(n_copies)
                _launch(
                    kernels.add_offsets,
                    self._card_points(space),
                    groups,
                    anchors,
                    space.skip_missing,
                    radii,
                    unit,
                    sums,
                )
            case statistics.Distances(space=space, anchors=anchors, first_bin=first_bin):
                groups, sums = start(n_copies)
                _launch(
                    kernels.add_distances,
                    self._card_points(space),
                    groups,
                    anchors,
                    space.skip_missing,
                    first_bin,
                    sums,
                )
            case _:
                return None
        return sums

    def settle(self) -> None:
        """The room is the card's, so nothing is kept in the host's memory."""
        self._derived = {kind: kept for kind, kept in self._derived.items() if kind.startswith("card")}
        super().settle()


class CardTable(Table):
    block_type, block_values = CardBlock, 1 << 25

    def __init__(
        self,
        values: Array,
        counted: Array | None = None,
        first_row: int = 0,
        room: float | None = None,
        blinding: Blinding | None = None,
    ) -> None:
        if room is None:  # A share of what is free now, since other tables may use the card too.
            room = math.inf if config.ENABLE_CUDASIM else 0.6 * cuda.current_context().get_memory_info().free
        super().__init__(values, counted, first_row, room, blinding)
