"""Groups by the slot that a row is hashed to."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base import public_random
from covey_core.base.arrays import Array, Groups
from covey_core.base.documents import require
from covey_core.kernels.cpu import fingerprints, plsh
from covey_core.queries.fields import Seed, Whole
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work

from .base import Grouping

MAX_SLOTS = 1 << 22


class _Hashed(Grouping):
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
    def _hashing_work(self) -> Work:
        """The most that one row adds to the time of `_hash`."""

    @cached_property
    def group_of_slot(self) -> Groups:
        """Each slot's position in `listed`, or -1."""
        groups = np.full(self.slots + 1, -1, np.int32)  # The extra entry serves slot -1.
        groups[self.listed] = np.arange(self.n_groups)
        return groups

    @abstractmethod
    def _hash(self, rows: Rows, slots: Groups) -> None:
        """Write each row's slot into `slots`; -1 is none."""

    def _assign(self, rows: Rows, groups: Groups) -> None:
        self._hash(rows, groups)
        if self.listed is not None:
            groups[:] = self.group_of_slot.take(groups)


class Buckets(_Hashed):
    """The buckets of a product locality-sensitive hash, with ℓ = `hashes`, t = `hash_dims` and w = `width`.

    Each of the ℓ hashes projects a point to t dimensions, and finds the first of some shifted grids that has a ball
    of radius w around it. So a row's bucket follows from its own values and the public seed.
    """

    words = "per hash bucket"
    permission = "values"
    kind: Literal["buckets"] = "buckets"
    space: Space
    seed: Seed
    hashes: Annotated[int, Field(ge=1, le=16)]
    hash_dims: Annotated[int, Field(ge=1, le=4)]
    width: Annotated[float, Field(ge=1e-15, le=1e30)]

    @property
    def reads(self) -> Reads:
        return self.space.reads

    @cached_property
    def directions(self) -> Array:
        """The hashes' projections, as (ℓ × t, dimensions), in units of the grids' spacing of 4w."""
        matrix = public_random.normal(self.seed, "directions", (self.hashes * self.hash_dims, self.space.n_dims))
        return (matrix / (4 * self.width)).astype(np.float32)

    @property
    def _n_grids(self) -> int:
        """The number of grids per hash: so many that their balls miss about one point in a billion."""
        t = self.hash_dims
        ball_volume = math.pi ** (t / 2) / math.gamma(t / 2 + 1)
        share_covered = ball_volume / 4**t
        return math.ceil(math.log(1e-9) / math.log1p(-share_covered))

    @cached_property
    def shifts(self) -> Array:
        """Each grid's random shift, as (ℓ, grids, t), in units of its spacing."""
        shape = (self.hashes, self._n_grids, self.hash_dims)
        return public_random.uniform(self.seed, "shifts", shape).astype(np.float32)

    @property
    def _hashing_work(self) -> Work:
        n_directions = self.hashes * self.hash_dims
        n_entries = n_directions * (self.space.n_dims + self._n_grids)  # In `directions` and `shifts`.
        return self.space.work + Work(vector_steps=n_entries, lane_steps=3 * n_directions, set_up_bytes=4 * n_entries)

    def _hash(self, rows: Rows, slots: Groups) -> None:
        plsh.hash_points(rows.points(self.space), self.directions, self.shifts, self.seed, self.slots, slots)


class FingerprintSlots(_Hashed):
    """The slots of a hash of each row's own fingerprint: the sum of id × multiplier, modulo `slots`.

    A row has no slot unless it has a primary cluster in every column whose multiplier is not 0.
    """

    words = "per hashed fingerprint"
    permission = "values"
    kind: Literal["fingerprint_slots"] = "fingerprint_slots"
    primaries: PrimaryClusters
    multipliers: Whole

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(self.multipliers) == len(self.primaries.ids), "needs one multiplier per column")
        require(self.multipliers.min() >= 0 and self.multipliers.max() <= self.slots, "bad multiplier")
        return self

    @property
    def reads(self) -> Reads:
        return self.primaries.grid.reads

    @property
    def _hashing_work(self) -> Work:
        return self.primaries.work

    def _hash(self, rows: Rows, slots: Groups) -> None:
        fingerprints.hash_fingerprints(rows.fingerprints(self.primaries), self.multipliers, self.slots, slots)
