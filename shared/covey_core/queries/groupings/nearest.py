"""A group per centre."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from covey_core.base.arrays import Array, Groups
from covey_core.base.documents import require
from covey_core.kernels.cpu import nearest
from covey_core.queries.fields import Points, Reals
from covey_core.queries.reads import Reads
from covey_core.queries.rows import Rows
from covey_core.queries.space import Space
from covey_core.queries.work import Work, distances_work

from .base import Grouping


class Nearest(Grouping):
    """A group per centre. A row joins the nearest, so its group follows from its own values and the centres."""

    words = "per nearest centre"
    permission = "values"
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
    def reads(self) -> Reads:
        return self.space.reads

    @property
    def n_groups(self) -> int:
        return len(self.centers)

    @property
    def work(self) -> Work:
        return self.space.work + distances_work(*self.centers.shape)

    def _assign(self, rows: Rows, groups: Groups) -> None:
        points = rows.points(self.space)
        penalties = np.empty(0) if self.penalties is None else self.penalties
        nearest.nearest_centers(points, self.centers, self._factors, penalties, self.space.skip_missing, groups)

    @cached_property
    def _factors(self) -> Array:
        """The centres in the form in which the kernel ranks them by dot products."""
        return nearest.score_factors(self.centers)
