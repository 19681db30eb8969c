"""A site's rows, cut into blocks that fit the processor's cache."""

import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np

from covey_core.base.arrays import Array, Groups, Integers, Tiles
from covey_core.kernels.cpu.pool import map_rows
from covey_core.kernels.cpu.rows import rank_rows
from covey_core.kernels.cpu.selection import positions_from_rank
from covey_core.kernels.cpu.simd import LANES
from covey_core.kernels.cpu.subnormals import subnormals_as_zero
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import Query
from covey_core.queries.rows import Derived
from covey_core.queries.space import Space

from .blinding import Blinding


class Room:
    """The bytes that a table's blocks may keep from one round to the next."""

    def __init__(self, n_bytes: float) -> None:
        self._free = n_bytes
        self._lock = threading.Lock()

    def exchange(self, held: int, wanted: int) -> int:
        """Give back what was held, and get what is wanted or nothing."""
        with self._lock:
            granted = wanted if wanted <= self._free + held else 0
            self._free += held - granted
        return granted


class Block:
    """Some rows of `stored`, with the latest of each thing derived from them. Queries see it as `Rows`."""

    def __init__(self, stored: Array, rows: slice | Array, first_row: int, room: Room, *, sampled: bool) -> None:
        self._stored = stored[rows] if isinstance(rows, slice) else stored
        self._positions = None if isinstance(rows, slice) else rows
        self.first_row = first_row
        self._room = room
        self._sampled = sampled
        self._derived: dict[str, tuple[str, Any]] = {}
        self._held = 0

    def __len__(self) -> int:
        return len(self._stored if self._positions is None else self._positions)

    @property
    def values(self) -> Array:
        if (positions := self._positions) is None:
            return self._stored
        return self.remember("values", "", lambda: self._stored.take(positions, axis=0))

    def remember(self, kind: str, digest: str, derive: Callable[[], Derived]) -> Derived:
        if kind not in self._derived or self._derived[kind][0] != digest:
            self._derived[kind] = digest, derive()
        derived: Derived = self._derived[kind][1]
        return derived

    def settle(self) -> None:
        """Keep what was derived if there is room, so that memory does not grow with the table."""
        if not self._sampled:  # Rows that lie close together are quick to copy again.
            self._derived.pop("values", None)
        self._held = self._room.exchange(self._held, sum(derived.nbytes for _, derived in self._derived.values()))
        if not self._held:
            self._derived.clear()

    def values_holding(self, columns: Array) -> Array:
        # Kernels check no bounds, so this holds even if a query has left a column out of what it declares.
        if columns.min() < 0 or columns.max() >= self._stored.shape[1]:
            raise IndexError("the table has no such column")
        return self.values

    def take(self, columns: Array) -> Array:
        if len(columns) == self._stored.shape[1] and (columns == np.arange(len(columns))).all():
            return self.values
        return self.values_holding(columns).take(columns, axis=1)

    def cohort_stages(self) -> Array:
        stages: Array = np.nan_to_num(self.values[:, -1]).clip(0, 255).astype(np.uint8)
        return stages

    def points(self, space: Space) -> Tiles:
        kind = "projected" if space.projection else "points"
        return self.remember(kind, space.digest, lambda: space.points(self.values_holding(space.columns)))

    def fingerprints(self, primaries: PrimaryClusters) -> Array:
        columns = primaries.grid.columns
        return self.remember("fingerprints", primaries.digest, lambda: primaries.of(self.take(columns)))

    def assign(self, grouping: Grouping) -> Groups:
        return grouping.assign(self)

    def add(self, query: Query, sums: Integers) -> None:
        groups = self.assign(query.grouping)
        query.statistic.add(self, query.needs.restrict(self, groups) if query.needs else groups, sums)


class Table:
    """A site's rows, cut into blocks.

    It has one float column per feature and then per described column: a transformed value, a level's number, or NaN.
    A study that counts the rows outside its cohort has one more column, with each row's stage in the cohort's flow.

    Only the `counted` rows are in its blocks. `values` may be mapped from a file, and is never copied whole.
    There is always a block, if an empty one, so that a query's set-up is done whatever the rows.
    With `blinding`, one more row adds at most one tile to one block.
    """

    block_type = Block
    block_values = 1 << 19

    def __init__(
        self,
        values: Array,
        counted: Array | None = None,
        first_row: int = 0,
        room: float = math.inf,
        blinding: Blinding | None = None,
    ) -> None:
        self.values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
        self._counted = counted
        self._first_row = first_row
        self._blinding = blinding
        self._room = Room(room * (1 + blinding.uniform("room")) / 2 if blinding else room)
        self._ranks: Array | None = None
        self._samples: dict[int, Self] = {}
        self.blocks = self._cut(None if counted is None else counted.view(np.uint8), 0)

    def arithmetic(self) -> AbstractContextManager[None]:
        """What a thread enters before it works on the blocks."""
        return subnormals_as_zero() if self._blinding else nullcontext()

    def _cut(self, ranks: Array | None, sample: int) -> list[Block]:
        # A blinded table copies its rows even if all count, or leaving one out would show in the time.
        in_place = ranks is None or (not self._blinding and ranks.min(initial=1 + sample) > sample)
        positions = None if ranks is None or in_place else positions_from_rank(ranks, 1 + sample)
        n_rows = len(self.values if positions is None else positions)
        bounds = self._blinded_bounds(self._blinding, n_rows, sample) if self._blinding else self._bounds(n_rows)
        return [
            self.block_type(
                self.values,
                slice(start, end) if positions is None else positions[start:end],
                self._first_row + start,
                self._room,
                sampled=sample > 0,
            )
            for start, end in pairwise(bounds)
        ]

    def _bounds(self, n_rows: int) -> list[int]:
        """Where each block starts, and where the last one ends."""
        n_columns = self.values.shape[1]
        # At least a few blocks to share out, unless they would be too small to be worth a thread.
        n_values = min(self.block_values, max(self.block_values // 8, n_rows * n_columns // 8))
        # An odd multiple, because a power-of-two stride maps every column to the same cache sets.
        step = (n_values // n_columns // LANES | 1) * LANES
        return [0, *range(step, n_rows, step), n_rows]

    def _blinded_bounds(self, blinding: Blinding, n_rows: int, sample: int) -> list[int]:
        """The same, but the number of blocks follows from a noisy count, and whole tiles are spread evenly."""
        if self._counted is None:
            expected = blinding.noisy_count(len(self.values), "all rows")
        else:
            expected = blinding.noisy_count(int(self._counted.sum()), "counted rows") / 2**sample
        rows_per_block = max(LANES, self.block_values // 2 // blinding.row_width)
        n_blocks = max(1, math.ceil(expected / rows_per_block))
        n_tiles = math.ceil(n_rows / LANES)
        return [min(n_tiles * block // n_blocks * LANES, n_rows) for block in range(n_blocks + 1)]

    def decoys(self) -> list[Block]:
        """For a blinded table, a block of one made-up row. Work on it touches all the memory that a real row would."""
        if not self._blinding:
            return []
        row = np.zeros((1, self.values.shape[1]), self.values.dtype)
        return [self.block_type(row, slice(None), 0, self._room, sampled=False)]

    def sampled(self, sample: int) -> Self:
        """About one row in 2^sample."""
        if not sample:
            return self
        if self._ranks is None:
            self._ranks = self._sample_ranks()
        if sample not in self._samples:
            self._samples[sample] = copy(self)
            self._samples[sample].blocks = self._cut(self._ranks, sample)
        return self._samples[sample]

    def _sample_ranks(self) -> Array:
        """Per row: 0 if it does not count, or else 1 + the last sample that it is in."""
        ranks = np.ones(len(self.values), np.uint8) if self._counted is None else self._counted.astype(np.uint8)
        if self._blinding:
            ranks *= self._blinding.sample_ranks(len(ranks))
        else:
            map_rows(rank_rows, self.values, ranks)
        return ranks
