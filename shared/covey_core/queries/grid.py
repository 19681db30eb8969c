"""Equal bins for each column, which the Index Clustering paper calls getindex, and primary clusters made of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.base.documents import Document, require
from covey_core.base.limits import MAX_FEATURES
from covey_core.kernels.cpu import getindex
from covey_core.kernels.cpu.fingerprints import GAP, MAX_PRIMARY_CLUSTERS, MISSING

from .fields import ByteTable, Whole
from .reads import Reads
from .work import Work

_MAX_EXPONENT = 200


class Grid(Document):
    """2^depth equal bins for each of some columns. Bin b starts at (first + b) × 2^exponent.

    Edges are multiples of a power of two, so that no rounding can move a value into another bin.
    """

    columns: Whole
    first: Whole
    exponent: Whole
    depth: Annotated[int, Field(ge=1, le=16)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.columns) == len(self.first) == len(self.exponent), "arrays differ in length")
        require(len(self.columns) <= MAX_FEATURES, "too many columns")
        require((abs(self.exponent) <= _MAX_EXPONENT).all(), "a bin width is out of range")
        return self

    @classmethod
    def covering(cls, columns: Array, low: Array, high: Array, depth: int) -> Self:
        """The finest grid that holds [low, high], centred on it."""
        # Bins any narrower would have numbers too large to be exact as floats.
        magnitude = np.maximum(abs(low), abs(high))
        narrowest = np.maximum(magnitude * 2.0**-48, 2.0 ** (2 - _MAX_EXPONENT))
        width = np.maximum((high - low) / 2**depth, narrowest)
        exponent = np.floor(np.log2(width))
        for _ in range(3):  # Rounding the width down, and the ends outward, can each make it need doubling.
            first = np.floor(low / 2**exponent)
            last = np.floor(high / 2**exponent)
            n_spare_bins = 2**depth - (last - first + 1)
            exponent = np.where(n_spare_bins < 0, exponent + 1, exponent)
        return cls(columns=columns, first=first - n_spare_bins // 2, exponent=exponent, depth=depth)

    @property
    def reads(self) -> Reads:
        """The columns that it bins."""
        return Reads.of(self.columns)

    @property
    def n_bins(self) -> int:
        """The number of bins in each column."""
        return 1 << self.depth

    @property
    def edges(self) -> Floats:
        """The bins' edges, as (columns, bins + 1)."""
        edges: Floats = np.ldexp(self.first[:, None] + np.arange(self.n_bins + 1.0), self.exponent[:, None])
        return edges

    @cached_property
    def settings(self) -> Floats:
        """What a kernel needs to bin a value, as (2, columns): 1 / bin width, and `first`."""
        return np.array([np.ldexp(1.0, -self.exponent), self.first])

    @cached_property
    def _narrow_settings(self) -> Array:
        """The settings in float32, of which a vector holds twice as many, if that is as exact."""
        narrow = abs(self.first).max() < 2**23 and self.exponent.min() >= -100 and self.exponent.max() <= 20
        return self.settings.astype(np.float32) if narrow else self.settings

    def kernel_settings(self, values: Array) -> tuple[Array, Array]:
        """The two rows of `settings`, in the precision that suits these values."""
        scale, first = self._narrow_settings if values.dtype == np.float32 else self.settings
        return scale, first

    def halved(self) -> Self:
        """The same ranges, with every bin cut in two."""
        return self.replace(first=2 * self.first, exponent=self.exponent - 1, depth=self.depth + 1)


class PrimaryClusters(Document):
    """Each column's primary clusters, as sets of bins: ids[column, bin] is that bin's primary cluster, or GAP."""

    grid: Grid
    ids: ByteTable

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.ids.shape == (len(self.grid.columns), self.grid.n_bins), "ids do not fit the grid")
        require(((self.ids < MAX_PRIMARY_CLUSTERS) | (self.ids == GAP)).all(), "an id is out of range")
        return self

    @property
    def work(self) -> Work:
        """The work of looking up a row's fingerprint."""
        return Work(lane_steps=len(self.ids), set_up_bytes=2 * self.ids.size)

    @cached_property
    def per_column(self) -> Integers:
        """Each column's number of primary clusters."""
        counts: Integers = np.where(self.ids == GAP, 0, self.ids + 1).max(axis=1).astype(np.int64)
        return counts

    @cached_property
    def table(self) -> Array:
        """`ids` with one more bin, for missing values."""
        return np.pad(self.ids, [(0, 0), (0, 1)], constant_values=MISSING)

    def of(self, values: Array) -> Array:
        """The fingerprints of rows that hold the grid's columns, as (columns, rows)."""
        fingerprints = np.empty(values.shape[::-1], np.uint8)
        getindex.look_up_bins(values, *self.grid.kernel_settings(values), self.table, fingerprints)
        return fingerprints


def primary_clusters(grid: Grid, runs: Sequence[Sequence[tuple[int, int]]]) -> PrimaryClusters:
    """The primary clusters that are these runs of bins. `runs` has each column's [start, end) pairs."""
    ids: Array = np.full((len(runs), grid.n_bins), GAP, np.uint8)
    for column, column_runs in zip(ids, runs, strict=True):
        for number, (start, end) in enumerate(column_runs):
            column[start:end] = number
    return PrimaryClusters(grid=grid, ids=ids)
