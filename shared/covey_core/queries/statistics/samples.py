"""Real rows, for the one kind of study that may ask for them."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.kernels.cpu import samples
from covey_core.queries.fields import Seed
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work

from .base import Statistic, Total


class SampledRows(Statistic):
    """A uniform sample of each group's real rows, over all sites. It is not a sum, so it cannot be noised or masked.

    Each row draws a ticket, and each group keeps its `per_group` highest. A kept row is its ticket, which is 0 for an
    empty place, and then the float32 bits of its point.
    """

    words = "REAL SAMPLED ROWS"
    permission = "sampled_rows"
    is_sum = False
    kind: Literal["sampled_rows"] = "sampled_rows"
    space: Space
    per_group: Annotated[int, Field(ge=1, le=100)]
    seed: Seed

    @property
    def reads(self) -> Reads:
        return self.space.reads

    @property
    def width(self) -> int:
        return self.per_group * (1 + self.space.n_dims)

    @property
    def l2_sensitivity_squared(self) -> int:
        """Raises ValueError, so that no private study can ask for sampled rows."""
        raise ValueError("no noise can hide sampled rows")

    def work(self, n_groups: int) -> Work:
        return self.space.work + Work(lane_steps=self.space.n_dims + self.per_group)

    def add(self, rows: Rows, groups: Groups, sums: Integers) -> None:
        kept = sums.reshape(len(sums), self.per_group, -1)
        samples.keep_samples(rows.points(self.space), groups, rows.first_row, self.seed, kept)

    def merge(self, a: Integers, b: Integers) -> Integers:
        """The sample of two sets of rows together: in each group, the rows with the highest tickets."""
        both = np.hstack([a, b]).reshape(len(a), 2 * self.per_group, -1)
        winners = np.argsort(-both[:, :, :1], axis=1, kind="stable")[:, : self.per_group]
        return np.take_along_axis(both, winners, axis=1).reshape(a.shape)

    def rows(self, total: Total) -> tuple[Floats, Integers]:
        """The sampled points, and the group of each."""
        kept = total.values.reshape(len(total.values), self.per_group, -1)
        kept = np.take_along_axis(kept, np.argsort(-kept[:, :, :1], axis=1), axis=1)  # However they were merged.
        filled = kept[:, :, 0] > 0
        bits = kept[filled][:, 1:].astype(np.int32)
        points = bits.view(np.float32).astype(np.float64)
        groups, _ = filled.nonzero()
        return points, groups
