"""The study file: what to cluster, how, and under which guarantee."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from .documents import Document, Name
from .errors import StudyError

MAX_FEATURES = 4_000
MAX_DIMENSIONS = 10_000
MAX_LEVELS = 250
MAX_CLUSTERS = 5_000
MAX_CENTER_VALUES = {"private": 250_000, "exact": 2_500_000}  # k × columns
MAX_COMPARED = MAX_BALANCED = 100  # Values of k in a range, and clusters to balance.
MAX_MODES = 300
MAX_SITES = 1_000
MAX_ROWS = 2**31  # per site
MAX_MAGNITUDE = 1e18

Level = Literal["private", "exact"]
Bound = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
ClusterCount = Annotated[int, Field(ge=1, le=MAX_CLUSTERS)]
LevelName = Annotated[Name, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]

TRANSFORMS = {"log": math.log, "log1p": math.log1p}


class Feature(Document):
    range: tuple[Bound, Bound] | None = None
    levels: Annotated[list[LevelName], Field(min_length=2, max_length=MAX_LEVELS)] | None = None
    missing: Annotated[list[float | Name], Field(max_length=100)] = []
    transform: Literal["log", "log1p"] | None = None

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


class IndexMethod(Document):
    name: Literal["index"] = "index"
    depth: Annotated[int, Field(ge=2, le=15)] | None = None
    min_density: Annotated[float, Field(ge=0)] | None = None
    min_cluster_size: Annotated[int, Field(ge=1)] | None = None
    tolerance: Annotated[int, Field(ge=0, le=MAX_FEATURES)] | None = None


class PlshMethod(Document):
    name: Literal["plsh"] = "plsh"
    k: Annotated[
        Annotated[ClusterCount, Tag("(number)")] | Annotated[tuple[ClusterCount, ClusterCount], Tag("(range)")],
        Discriminator(lambda k: "(range)" if isinstance(k, list | tuple) else "(number)"),
    ]
    max_cluster_share: Annotated[float, Field(gt=0, le=1)] | None = None
    representatives: Literal["means", "rows"] = "means"
    rows_per_bucket: Annotated[int, Field(ge=1, le=100)] = 2
    hashes: Annotated[int, Field(ge=1, le=16)] = 3
    hash_dims: Annotated[int, Field(ge=1, le=4)] = 2
    width: Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)] | None = None
    runs: Annotated[int, Field(ge=1, le=16)] | None = None
    lloyd_rounds: Annotated[int, Field(ge=0, le=300)] | None = None
    projection_dims: Annotated[int, Field(ge=0, le=1_000)] | None = None
    bicriteria: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.k, tuple) and not (self.k[0] >= 2 and 1 <= len(self.ks) <= MAX_COMPARED):
            raise ValueError(f"a range of k is [fewest, most], from 2 up, with at most {MAX_COMPARED} values")
        if len(self.ks) > 1 and (self.bicriteria or self.max_cluster_share):
            raise ValueError("bicriteria and max_cluster_share need a single k")
        if self.max_cluster_share:
            if self.bicriteria or self.lloyd_rounds is not None:
                raise ValueError("max_cluster_share cannot go with bicriteria or lloyd_rounds")
            if self.ks[0] > MAX_BALANCED or self.max_cluster_share * self.ks[0] < 1 - 1e-9:
                raise ValueError(f"max_cluster_share must be at least 1 / k, and k at most {MAX_BALANCED}")
        return self

    @property
    def ks(self) -> range:
        fewest, most = self.k if isinstance(self.k, tuple) else (self.k, self.k)
        return range(fewest, most + 1)


class ModesMethod(Document):
    name: Literal["modes"] = "modes"
    k: Annotated[int, Field(ge=1, le=MAX_MODES)] | None = None


class Privacy(Document):
    level: Level = "private"
    epsilon: Annotated[float, Field(ge=0.001, le=1_000)] = 2.0
    delta: Annotated[float, Field(ge=1e-30, le=0.01)] = 1e-6
    min_count: Annotated[int, Field(ge=1, le=MAX_ROWS)] = 10
    rows_per_person: Annotated[int, Field(ge=1, le=1_000)] = 1

    @property
    def min_rows(self) -> int:
        """The fewest rows that are sure to come from `min_count` people."""
        return self.min_count * self.rows_per_person


class Federation(Document):
    sites: Annotated[list[Name], Field(min_length=1, max_length=MAX_SITES)] | None = None
    min_sites: Annotated[int, Field(ge=1, le=MAX_SITES)] | None = None
    approval_timeout: Annotated[float, Field(gt=0, le=1e8)] = 7 * 24 * 3600.0
    round_timeout: Annotated[float, Field(gt=0, le=1e8)] = 600.0


class Study(Document):
    name: Name = "study"
    dataset: Name = "default"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    scale: Literal["standard", "none"] = "standard"
    missing_values: Literal["skip", "mean", "drop"] = "skip"
    method: Annotated[IndexMethod | PlshMethod | ModesMethod, Field(discriminator="name")] = ModesMethod()
    privacy: Privacy = Privacy()
    federation: Federation = Federation()
    features: Annotated[dict[Name, Feature], Field(min_length=1, max_length=MAX_FEATURES)]

    @field_validator("method", mode="before")
    @classmethod
    def _name_the_method(cls, method: Any) -> Any:
        if not isinstance(method, Mapping) or "name" in method:
            return method
        return {"name": "plsh" if "k" in method else "modes", **method}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shares_rows and self.private:
            raise ValueError('representatives = "rows" sends real rows, so it needs privacy.level = "exact"')
        if len(self.columns) > MAX_DIMENSIONS:
            raise ValueError(f"features and levels make more than {MAX_DIMENSIONS:,} columns")
        limit = MAX_CENTER_VALUES[self.privacy.level]
        if isinstance(self.method, PlshMethod) and self.method.ks[-1] * len(self.columns) > limit:
            raise ValueError(f"k × columns is more than {limit:,}, the limit at the {self.privacy.level} level")
        return self

    @property
    def private(self) -> bool:
        return self.privacy.level == "private"

    @property
    def shares_rows(self) -> bool:
        return isinstance(self.method, PlshMethod) and self.method.representatives == "rows"

    @property
    def columns(self) -> list[str]:
        """The coordinates of a centre: one per numeric feature, and one per level of the others."""
        return [
            name if level is None else f"{name}={level}"
            for name, feature in self.features.items()
            for level in feature.levels or (None,)
        ]


StudySource = Study | Mapping[str, Any] | str | os.PathLike[str]


def load_study(source: StudySource) -> Study:
    if isinstance(source, str | os.PathLike):
        return Study.read_toml(Path(source), StudyError)
    return Study.parse(source, "study", StudyError)
