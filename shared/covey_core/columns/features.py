"""What a study says about one column."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from covey_core.base.documents import Document, Name, added_later
from covey_core.base.limits import MAX_LEVELS, MAX_MAGNITUDE

Bound = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
# A study file may give a level as a number, as in `levels = [0, 1]`.
LevelName = Annotated[Name, BeforeValidator(lambda level: str(level) if isinstance(level, int | float) else level)]
MissingCodes = Annotated[list[float | Name], Field(max_length=100)]

TRANSFORMS = {"log": math.log, "log1p": math.log1p}
_DEFINED_ABOVE = {"log": 0, "log1p": -1}


class Feature(Document):
    """A column that a study reads. It is categorical if it has `levels`, and otherwise numeric."""

    range: tuple[Bound, Bound] | None = None  # In the data's units.
    levels: Annotated[list[LevelName], Field(min_length=2, max_length=MAX_LEVELS)] | None = None
    missing: MissingCodes = []  # Codes that stand for no value, such as -999.
    transform: Literal["log", "log1p"] | None = None
    weight: Annotated[float, Field(ge=0.001, le=1_000)] = 1.0  # Multiplies its squared distances.
    # Known from elsewhere, after the transform. They stand in for measured ones, which saves budget.
    mean: Bound | None = added_later(None)
    sd: Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)] | None = added_later(None)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.levels and (self.range or self.transform):
            raise ValueError("a feature with levels cannot have a range or a transform")
        if (self.mean is None) != (self.sd is None):
            raise ValueError("give both mean and sd, or neither")
        if self.levels and self.sd:
            raise ValueError("a feature with levels cannot have a mean and sd")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("a range is [low, high] with low below high")
        if self.range and self.transform:
            floor = _DEFINED_ABOVE[self.transform]
            if self.range[0] <= floor:
                raise ValueError(f"with the {self.transform} transform the range must start above {floor}")
        return self

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The declared range after the transform."""
        if self.range and self.transform:
            transform = TRANSFORMS[self.transform]
            low, high = self.range
            return transform(low), transform(high)
        return self.range
