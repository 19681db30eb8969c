"""What a study says about one column."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .documents import Document, Name
from .limits import MAX_LEVELS, MAX_MAGNITUDE

Bound = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
LevelName = Annotated[Name, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]
MissingCodes = Annotated[list[float | Name], Field(max_length=100)]
_SomeLevels = Annotated[list[LevelName], Field(min_length=1, max_length=MAX_LEVELS)]

TRANSFORMS = {"log": math.log, "log1p": math.log1p}


class Feature(Document):
    range: tuple[Bound, Bound] | None = None
    levels: Annotated[list[LevelName], Field(min_length=2, max_length=MAX_LEVELS)] | None = None
    missing: MissingCodes = []
    transform: Literal["log", "log1p"] | None = None
    weight: Annotated[float, Field(ge=0.001, le=1_000)] = 1.0  # Multiplies its squared distances.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.levels and (self.range or self.transform):
            raise ValueError("a feature with levels cannot have a range or a transform")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("a range is [low, high] with low below high")
        if self.range and self.transform and self.range[0] <= (floor := -(self.transform == "log1p")):
            raise ValueError(f"with the {self.transform} transform the range must start above {floor}")
        return self

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The declared range after the transform."""
        if self.range and self.transform:
            return TRANSFORMS[self.transform](self.range[0]), TRANSFORMS[self.transform](self.range[1])
        return self.range


class Condition(Document):
    """A row with no value meets only `present = false`. Bounds are inclusive, and in the data's units."""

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
        return self.min is not None or self.max is not None

    def __str__(self) -> str:
        if self.present is not None:
            return "is recorded" if self.present else "is not recorded"
        if not self.numeric:
            return f"is {'one' if self.levels else 'none'} of {', '.join(self.levels or self.not_levels or ())}"
        bounds = {"at least": self.min, "at most": self.max}
        return "is " + " and ".join(f"{words} {bound:.12g}" for words, bound in bounds.items() if bound is not None)
