"""A site's rows, cut into blocks that fit the processor's cache."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..kernels.arrays import Array, Tiles
from ..kernels.simd import LANES
from .grid import PrimaryClusters
from .space import Space

_BLOCK_VALUES = 1 << 18

Derived = TypeVar("Derived")


class Block:
    """Consecutive rows, with the latest of each kind of thing that was derived from them."""

    def __init__(self, values: Array, first_row: int) -> None:
        self.values = values
        self.first_row = first_row
        self._derived: dict[str, tuple[str, Any]] = {}

    def __len__(self) -> int:
        return len(self.values)

    def remember(self, kind: str, digest: str, derive: Callable[[], Derived]) -> Derived:
        if kind not in self._derived or self._derived[kind][0] != digest:
            self._derived[kind] = digest, derive()
        derived: Derived = self._derived[kind][1]
        return derived

    def take(self, columns: Array) -> Array:
        if len(columns) == self.values.shape[1] and (columns == np.arange(len(columns))).all():
            return self.values
        return self.values.take(columns, axis=1)

    def points(self, space: Space) -> Tiles:
        kind = "projected" if space.projection else "points"
        return self.remember(kind, space.digest, lambda: space.points(self.values))

    def fingerprints(self, primaries: PrimaryClusters) -> Array:
        columns = primaries.grid.columns
        return self.remember("fingerprints", primaries.digest, lambda: primaries.of(self.take(columns)))


class Table:
    """One float column per feature, in the study's order: a transformed value or a level's number, or NaN."""

    def __init__(self, values: Array) -> None:
        values = np.require(values, np.float32 if values.dtype == np.float32 else np.float64, "C")
        # An odd multiple, because a power-of-two stride maps every column to the same cache sets.
        step = (_BLOCK_VALUES // values.shape[1] // LANES | 1) * LANES
        self.blocks = [Block(values[start : start + step], start) for start in range(0, len(values), step)]
