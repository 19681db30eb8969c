"""A study's `[privacy]` table."""

from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.documents import Document
from covey_core.base.limits import MAX_ROWS

DEFAULT_EPSILON = 2.0

Level = Literal["private", "exact"]
# What a site's guarantee is about: all rows with one value in its person column, or a row, since nobody has two.
Unit = Literal["person", "row"]


class Privacy(Document):
    """The guarantee that a study asks for, and the smallest group of people that it may publish."""

    level: Level = "private"
    epsilon: Annotated[float, Field(ge=0.001, le=1_000)] = DEFAULT_EPSILON
    delta: Annotated[float, Field(ge=1e-30, le=0.01)] = 1e-6
    min_count: Annotated[int, Field(ge=1, le=MAX_ROWS)] = 10
    rows_per_person: Annotated[int, Field(ge=1, le=1_000)] = 1

    @property
    def min_rows(self) -> int:
        """The fewest rows that are sure to come from `min_count` people."""
        return self.min_count * self.rows_per_person
