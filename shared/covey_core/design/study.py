"""A study: what to analyse, how, and under which guarantee."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from covey_core.base.documents import Document, Name
from covey_core.base.errors import StudyError
from covey_core.base.limits import MAX_CENTER_VALUES, MAX_DESCRIBED, MAX_DIMENSIONS, MAX_FEATURES, MAX_SITES
from covey_core.clustering.index.settings import IndexMethod
from covey_core.clustering.modes.settings import ModesMethod
from covey_core.clustering.plsh.settings import PlshMethod
from covey_core.columns.conditions import Condition
from covey_core.columns.features import Feature
from covey_core.tasks.validate.settings import Validation

from .privacy import Privacy


class ReportSettings(Document):
    share: Annotated[float, Field(ge=0, le=0.9)] | None = None  # Of the budget; 0 leaves the description out.
    site_shares: bool = False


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
    report: ReportSettings = ReportSettings()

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
        from covey_core.tasks.cluster.result import ModelFile  # A model holds a study, so it cannot be imported first.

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
