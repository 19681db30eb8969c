"""What a study says about one column."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from covey_core.base.documents import Document, Name
from covey_core.base.limits import MAX_LEVELS, MAX_MAGNITUDE

Bound = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
LevelName = Annotated[Name, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]
MissingCodes = Annotated[list[float | Name], Field(max_length=100)]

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
