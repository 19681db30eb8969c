"""A site's rows, cut into blocks that fit the processor's cache."""

import math
import threading
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from ..kernels.arrays import Array, Groups, Integers, Tiles
from ..kernels.pool import map_rows
from ..kernels.rows import rank_rows
from ..kernels.simd import LANES
from .grid import PrimaryClusters
from .space import Space

if TYPE_CHECKING:
    from .groupings import Grouping
    from .query import Query

Derived = TypeVar("Derived")


class Room:
    """The bytes that a table's blocks may keep from one round to the next."""

    def __init__(self, n_bytes: float) -> None:
        self._free, self._lock = n_bytes, threading.Lock()

    def exchange(self, held: int, wanted: int) -> int:
        """Give back what was held, and get what is wanted or nothing."""
        with self._lock:
            granted = wanted if wanted <= self._free + held else 0
            self._free += held - granted
        return granted


class Block:
    """The rows of `stored` whose rank is at least `least`, with the latest of each thing derived from them."""

    def __init__(self, stored: Array, ranks: Array | None, least: int, first_row: int, room: Room) -> None:
        self._stored, self._least, self.first_row, self._room = stored, least, first_row, room
        self._length = len(stored) if ranks is None else int(np.count_nonzero(ranks >= least))
        self._ranks = ranks if self._length < len(stored) else None
        self._derived: dict[str, tuple[str, Any]] = {}
        self._held = 0

    def __len__(self) -> int:
        return self._length

    @property
    def values(self) -> Array:
        if (ranks := self._ranks) is None:
            return self._stored
        return self.remember("values", "", lambda: self._stored.compress(ranks >= self._least, axis=0))

    def remember(self, kind: str, digest: str, derive: Callable[[], Derived]) -> Derived:
        if kind not in self._derived or self._derived[kind][0] != digest:
            self._derived[kind] = digest, derive()
        derived: Derived = self._derived[kind][1]
        return derived

    def settle(self) -> None:
        """Keep what was derived if there is room, so that memory does not grow with the table."""
        self._held = self._room.exchange(self._held, sum(derived.nbytes for _, derived in self._derived.values()))
        if not self._held:
            self._derived.clear()

    def take(self, columns: Array) -> Array:
        if len(columns) == self._stored.shape[1] and (columns == np.arange(len(columns))).all():
            return self.values
        return self.values.take(columns, axis=1)

    def points(self, space: Space) -> Tiles:
        kind = "projected" if space.projection else "points"
        return self.remember(kind, space.digest, lambda: space.points(self.values))

    def fingerprints(self, primaries: PrimaryClusters) -> Array:
        columns = primaries.grid.columns
        return self.remember("fingerprints", primaries.digest, lambda: primaries.of(self.take(columns)))

    def assign(self, grouping: "Grouping") -> Groups:
        return grouping.assign(self)

    def add(self, query: "Query", sums: Integers) -> None:
        groups = self.assign(query.grouping)
        query.statistic.add(self, query.needs.restrict(self, groups) if query.needs else groups, sums)


class Table:
    """One float column per feature and then per described column: a transformed value, a level's number, or NaN.

    Only the `counted` rows are in its blocks. `values` may be mapped from a file, and is never copied whole.
    """

    block_type, block_values = Block, 1 << 19

    def __init__(self, values: Array, counted: Array | None = None, first_row: int = 0, room: float = math.inf) -> None:
        self.values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
        self._counted, self._first_row, self._room = counted, first_row, Room(room)
        self._ranks: Array | None = None
        self._samples: dict[int, Self] = {}
        self.blocks = self._cut(None if counted is None else counted.view(np.uint8), 0)

    def _cut(self, ranks: Array | None, sample: int) -> list[Block]:
        n_rows, n_columns = self.values.shape
        # At least a few blocks to share out, unless they would be too small to be worth a thread.
        n_values = min(self.block_values, max(self.block_values // 8, n_rows * n_columns >> sample + 3))
        # An odd multiple, because a power-of-two stride maps every column to the same cache sets.
        step = (n_values // n_columns // LANES | 1) * LANES << sample
        blocks, first_row = [], self._first_row
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            block = self.block_type(
                self.values[rows], None if ranks is None else ranks[rows], 1 + sample, first_row, self._room
            )
            first_row += len(block)
            blocks += [block] if len(block) else []
        return blocks

    def sampled(self, sample: int) -> Self:
        """About one row in 2^sample."""
        if not sample:
            return self
        if self._ranks is None:
            ranks = np.ones(len(self.values), np.uint8) if self._counted is None else self._counted.astype(np.uint8)

            map_rows(rank_rows, self.values, ranks)
            self._ranks = ranks
        if sample not in self._samples:
            self._samples[sample] = copy(self)
            self._samples[sample].blocks = self._cut(self._ranks, sample)
        return self._samples[sample]
