"""A cohort's condition on one column."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from covey_core.base.documents import Document
from covey_core.base.limits import MAX_LEVELS

from .features import Bound, LevelName

_SomeLevels = Annotated[list[LevelName], Field(min_length=1, max_length=MAX_LEVELS)]


class Condition(Document):
    """What a row's value in one column must be, for that row to be in the cohort.

    A row with no value meets only `present = false`. Bounds are inclusive, and in the data's units.
    """

    min: Bound | None = None
    max: Bound | None = None
    levels: _SomeLevels | None = None
    not_levels: _SomeLevels | None = None
    present: bool | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [self.numeric, self.levels is not None, self.not_levels is not None, self.present is not None]
        if sum(kinds) != 1:
            raise ValueError("a condition has min and max or one of them, or else levels, not_levels or present")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def numeric(self) -> bool:
        """Whether it compares numbers."""
        return self.min is not None or self.max is not None

    def __str__(self) -> str:
        """The condition in words, to follow the column's name."""
        if self.present is not None:
            return "is recorded" if self.present else "is not recorded"
        if self.levels:
            return f"is {' or '.join(self.levels)}"
        if self.not_levels:
            return f"is not {' or '.join(self.not_levels)}"
        bounds = {"at least": self.min, "at most": self.max}
        return "is " + " and ".join(f"{words} {bound:.12g}" for words, bound in bounds.items() if bound is not None)
