"""The study file: what to cluster, how, and under which guarantee."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from .documents import Document, Name
from .errors import StudyError
from .features import Condition, Feature
from .limits import (
    MAX_BALANCED,
    MAX_CENTER_VALUES,
    MAX_CLUSTERS,
    MAX_COMPARED,
    MAX_DESCRIBED,
    MAX_DIMENSIONS,
    MAX_FEATURES,
    MAX_MAGNITUDE,
    MAX_MODES,
    MAX_ROWS,
    MAX_SITES,
)
from .parsing import check_nesting, read_json, read_toml

Level = Literal["private", "exact"]
ClusterCount = Annotated[int, Field(ge=1, le=MAX_CLUSTERS)]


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


class Validation(Document):
    """Try a frozen model on other rows. `load_study` turns a model's path into its content."""

    name: Literal["validate"] = "validate"
    model: dict[str, Any]


class Report(Document):
    share: Annotated[float, Field(ge=0, le=0.9)] | None = None  # Of the budget; 0 leaves the description out.
    site_shares: bool = False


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
    method: Annotated[IndexMethod | PlshMethod | ModesMethod | Validation, Field(discriminator="name")] = ModesMethod()
    privacy: Privacy = Privacy()
    federation: Federation = Federation()
    features: Annotated[dict[Name, Feature], Field(min_length=1, max_length=MAX_FEATURES)]
    describe: Annotated[dict[Name, Feature], Field(max_length=MAX_DESCRIBED)] = {}
    cohort: Annotated[dict[Name, Condition], Field(max_length=MAX_DESCRIBED)] = {}
    report: Report = Report()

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
        if both := self.features.keys() & self.describe.keys():
            raise ValueError(f"{min(both)!r} is in both [features] and [describe]; features are described anyway")
        unweighted = self.all_features if self.method.name == "index" else self.describe
        if any(feature.weight != 1 for feature in unweighted.values()):
            raise ValueError("a weight changes distances, so it is for [features], and not for the index method")
        if self.report.share == 0 and (self.describe or self.report.site_shares or self.method.name == "validate"):
            raise ValueError("report.share = 0 leaves no budget for [describe], site shares or a validation")
        if isinstance(self.method, Validation):
            self._check_frozen_model(self.method.model)
        return self

    def _check_frozen_model(self, content: dict[str, Any]) -> None:
        from .model import ModelFile  # A model holds a study, so it cannot be imported first.

        match content:
            # Models inside models could be nested to the limit here, and so past it in the messages to the sites.
            case {"validation": dict()} | {"study": {"method": {"name": "validate"}}}:
                raise ValueError("method.model is itself a validation")
        frozen = ModelFile.parse(content, "method.model", StudyError).study
        if (list(frozen.features.items()), frozen.missing_values) != (list(self.features.items()), self.missing_values):
            raise ValueError("a validation takes [features] and missing_values from its model; leave them out")

    @property
    def all_features(self) -> dict[str, Feature]:
        """The columns of a site's table, in order."""
        return self.features | self.describe

    @property
    def column_names(self) -> list[str]:
        """Every column that a site reads."""
        return list(self.all_features | self.cohort)

    @property
    def report_share(self) -> float:
        if self.method.name == "validate":
            return 1.0
        return (0.3 if self.describe else 0.08) if self.report.share is None else self.report.share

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
    if not isinstance(source, str | os.PathLike):
        check_nesting(source, "the study", StudyError)
        return Study.parse(_with_frozen_model(source, Path()), "study", StudyError)
    path = Path(source)
    return Study.parse(_with_frozen_model(read_toml(path, StudyError), path.parent), path, StudyError)


def _with_frozen_model(content: Any, folder: Path) -> Any:
    match content:
        case {"method": {"name": "validate", "model": str() | os.PathLike() as path} as method}:
            model = read_json(folder / path, StudyError)
            try:
                model = model["study"]["method"]["model"] if model["validation"] else model
                frozen = model["study"]
                inherited = {key: frozen[key] for key in ("scale", "missing_values", "cohort", "describe")}
                inherited["features"] = {name: frozen["features"][name] for name in model["features"]}
            except (ValueError, KeyError, TypeError):
                raise StudyError(f"{folder / path} is not a Covey model") from None
            return inherited | dict(content) | {"method": {**method, "model": model}}
    return content
