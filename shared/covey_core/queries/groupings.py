"""The closed list of groupings. Each puts a row in at most one group, by that row's values alone."""

import math
from abc import abstractmethod
from functools import cache, cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from .. import public_random
from ..documents import Document
from ..kernels import cuts, fingerprints, nearest, plsh
from ..kernels.arrays import Array, Groups
from ..limits import MAX_FEATURES
from .fields import ByteTable, Points, Reals, Seed, Whole, require
from .grid import PrimaryClusters
from .space import Space
from .table import Block
from .work import Work, distances_work

MAX_SLOTS = 1 << 22
MAX_CENTERS = 1_000  # Of cells. Margins need a table of every two.


@cache
def _zeros(size: int) -> Groups:
    return np.zeros(size, np.int32)


class _Grouping(Document):
    words: ClassVar[str]  # For the audit log.

    @property
    @abstractmethod
    def n_groups(self) -> int: ...

    @property
    @abstractmethod
    def work(self) -> Work: ...

    def _assign(self, block: Block, groups: Groups) -> None:
        raise NotImplementedError

    def assign(self, block: Block) -> Groups:
        def derive() -> Groups:
            groups = np.zeros(len(block), np.int32)
            self._assign(block, groups)
            return groups

        return block.remember("groups", self.digest, derive)


class AllRows(_Grouping):
    words = "over all rows"
    kind: Literal["all"] = "all"

    @property
    def n_groups(self) -> int:
        return 1

    @property
    def work(self) -> Work:
        return Work()

    def assign(self, block: Block) -> Groups:
        return _zeros(1 << len(block).bit_length())[: len(block)]


class Nearest(_Grouping):
    words = "per nearest centre"
    kind: Literal["nearest"] = "nearest"
    space: Space
    centers: Points
    penalties: Reals | None = None  # Per centre, added to the squared distance.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.centers.shape[1] == self.space.n_dims, "centres do not fit the space")
        require(self.penalties is None or len(self.penalties) == len(self.centers), "needs one penalty per centre")
        return self

    @property
    def n_groups(self) -> int:
        return len(self.centers)

    @property
    def work(self) -> Work:
        return self.space.work + distances_work(*self.centers.shape)

    def _assign(self, block: Block, groups: Groups) -> None:
        points, penalties = block.points(self.space), np.empty(0) if self.penalties is None else self.penalties
        nearest.nearest_centers(points, self.centers, self._factors, penalties, self.space.skip_missing, groups)

    @cached_property
    def _factors(self) -> Array:
        return nearest.score_factors(self.centers)


class _Hashed(_Grouping):
    """A group for every slot or, given `listed`, for those slots only."""

    slots: Annotated[int, Field(ge=1, le=MAX_SLOTS)]
    listed: Whole | None = None

    @model_validator(mode="after")
    def _listed_slots_exist(self) -> Self:
        if self.listed is not None:
            require(self.listed.min() >= 0 and self.listed.max() < self.slots, "a listed slot does not exist")
        return self

    @property
    def n_groups(self) -> int:
        return self.slots if self.listed is None else len(self.listed)

    @property
    def work(self) -> Work:
        listing = Work() if self.listed is None else Work(lane_steps=1, set_up_bytes=4 * self.slots)
        return self._hashing_work + listing

    @property
    @abstractmethod
    def _hashing_work(self) -> Work: ...

    @cached_property
    def group_of_slot(self) -> Groups:
        groups = np.full(self.slots + 1, -1, np.int32)  # The extra entry serves slot -1.
        groups[self.listed] = np.arange(self.n_groups)
        return groups

    @abstractmethod
    def _hash(self, block: Block, slots: Groups) -> None: ...

    def _assign(self, block: Block, groups: Groups) -> None:
        self._hash(block, groups)
        if self.listed is not None:
            groups[:] = self.group_of_slot.take(groups)


class Buckets(_Hashed):
    """PLSH with ℓ = `hashes`, t = `hash_dims` and w = `width`."""

    words = "per hash bucket"
    kind: Literal["buckets"] = "buckets"
    space: Space
    seed: Seed
    hashes: Annotated[int, Field(ge=1, le=16)]
    hash_dims: Annotated[int, Field(ge=1, le=4)]
    width: Annotated[float, Field(ge=1e-15, le=1e30)]

    @cached_property
    def directions(self) -> Array:
        matrix = public_random.normal(self.seed, "directions", (self.hashes * self.hash_dims, self.space.n_dims))
        return (matrix / (4 * self.width)).astype(np.float32)

    @property
    def _n_grids(self) -> int:
        """So many grids that their balls miss about one point in a billion."""
        t = self.hash_dims
        share_covered = math.pi ** (t / 2) / math.gamma(t / 2 + 1) / 4**t
        return math.ceil(math.log(1e-9) / math.log1p(-share_covered))

    @cached_property
    def shifts(self) -> Array:
        shape = self.hashes, self._n_grids, self.hash_dims
        return public_random.uniform(self.seed, "shifts", shape).astype(np.float32)

    @property
    def _hashing_work(self) -> Work:
        n_directions = self.hashes * self.hash_dims
        n_entries = n_directions * (self.space.n_dims + self._n_grids)  # In `directions` and `shifts`.
        return self.space.work + Work(vector_steps=n_entries, lane_steps=3 * n_directions, set_up_bytes=4 * n_entries)

    def _hash(self, block: Block, slots: Groups) -> None:
        plsh.hash_points(block.points(self.space), self.directions, self.shifts, self.seed, self.slots, slots)


class FingerprintSlots(_Hashed):
    """Fingerprints over the columns whose multiplier is not 0."""

    words = "per hashed fingerprint"
    kind: Literal["fingerprint_slots"] = "fingerprint_slots"
    primaries: PrimaryClusters
    multipliers: Whole

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.multipliers) == len(self.primaries.ids), "needs one multiplier per column")
        require(self.multipliers.min() >= 0 and self.multipliers.max() <= self.slots, "bad multiplier")
        return self

    @property
    def _hashing_work(self) -> Work:
        return self.primaries.work

    def _hash(self, block: Block, slots: Groups) -> None:
        fingerprints.hash_fingerprints(block.fingerprints(self.primaries), self.multipliers, self.slots, slots)


class FingerprintList(_Grouping):
    """A group per listed fingerprint, and a last one for noise."""

    words = "per listed fingerprint"
    kind: Literal["fingerprint_list"] = "fingerprint_list"
    primaries: PrimaryClusters
    fingerprints: ByteTable
    tolerance: Annotated[int, Field(ge=0, le=MAX_FEATURES)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.fingerprints.shape[1] == len(self.primaries.ids), "fingerprints do not fit the grid")
        require(len(self.fingerprints) <= fingerprints.MAX_FINGERPRINTS, "too many fingerprints")
        return self

    @property
    def n_groups(self) -> int:
        return len(self.fingerprints) + 1

    @property
    def work(self) -> Work:
        """Each fingerprint clears the kernel's counters, however few the rows."""
        return self.primaries.work + Work(vector_steps=2 * self.fingerprints.size, lane_steps=2 * self.n_groups)

    def _assign(self, block: Block, groups: Groups) -> None:
        ids = block.fingerprints(self.primaries)
        fingerprints.match_fingerprints(ids, self.fingerprints, self.tolerance, groups)


class CutTree(Document):
    """One entry per cut, and two in `branches`; `kernels.cuts.follow_cuts` gives their meaning."""

    columns: Whole
    levels: Whole
    thresholds: Reals
    branches: Whole

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_cuts = len(self.columns)
        require(n_cuts < MAX_CENTERS, "too many cuts")
        require(len(self.levels) == len(self.thresholds) == n_cuts, "arrays differ in length")
        require(len(self.branches) == 2 * n_cuts, "needs two branches per cut")
        require((self.branches > np.arange(n_cuts).repeat(2)).all(), "a branch leads back")
        require(self.branches.max() <= 2 * n_cuts, "a branch leads to no leaf")
        return self


class Regions(_Grouping):
    """The group of the nearest cell in the row's leaf, or in any leaf if it lacks a value that a cut needs."""

    words = "per region"
    kind: Literal["regions"] = "regions"
    space: Space
    tree: CutTree | None = None
    centers: Points
    leaf_of_cell: Whole
    group_of_cell: Whole

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_cells = len(self.centers)
        require(n_cells <= MAX_CENTERS, "too many cells")
        require(self.centers.shape[1] == self.space.n_dims, "centres do not fit the space")
        require(len(self.leaf_of_cell) == len(self.group_of_cell) == n_cells, "arrays differ in length")
        require(self.group_of_cell.min() >= 0 and self.group_of_cell.max() < n_cells, "a group is out of range")
        n_leaves = len(self.tree.columns) + 1 if self.tree else 1
        require(set(self.leaf_of_cell.tolist()) == set(range(n_leaves)), "needs a cell for each leaf, and no others")
        return self

    @property
    def n_groups(self) -> int:
        return int(self.group_of_cell.max()) + 1

    @property
    def work(self) -> Work:
        cutting = Work(vector_steps=4 * len(self.tree.columns)) if self.tree else Work()
        return cutting + self.space.work + distances_work(*self.centers.shape)

    def _assign(self, block: Block, groups: Groups) -> None:
        if tree := self.tree:
            cuts.follow_cuts(block.values, tree.columns, tree.levels, tree.thresholds, tree.branches, groups)
        cuts.nearest_in_leaf(
            block.points(self.space), self.centers, self.space.skip_missing, self.leaf_of_cell, self._sole_cells, groups
        )
        groups[:] = self.group_of_cell.take(groups)

    @cached_property
    def _sole_cells(self) -> Array:
        leaves = [np.flatnonzero(self.leaf_of_cell == leaf) for leaf in range(self.leaf_of_cell.max() + 1)]
        return np.array([*(cells[0] if np.ptp(self.group_of_cell[cells]) == 0 else -1 for cells in leaves), -1])


Grouping = Annotated[
    AllRows | Nearest | Buckets | FingerprintSlots | FingerprintList | Regions, Field(discriminator="kind")
]
