"""A study: what to analyse, by which task, and under which guarantee."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from covey_core.base.documents import Document, Name, require
from covey_core.base.limits import MAX_DESCRIBED, MAX_DIMENSIONS, MAX_FEATURES, MAX_SITES
from covey_core.columns.conditions import Condition
from covey_core.columns.encoding import FeatureEncoding
from covey_core.columns.features import Feature

from .permissions import Permission
from .privacy import DEFAULT_EPSILON, Privacy


class Settings(Document):
    """A study's `[method]` table. Each task, and each clustering method, has a subclass with its own keys."""

    name: str

    # The kinds of grouping and statistic that its steps use. A site that lacks one is found out at submission.
    asks: ClassVar[frozenset[str]]
    needs_features: ClassVar[bool] = True
    default_epsilon: ClassVar[float] = DEFAULT_EPSILON

    @property
    def permissions(self) -> set[Permission]:
        """What a site's gate lets this study ask."""
        return {"counts", "values"}

    @property
    def purpose(self) -> str:
        """What the study does, for the operator who is asked to approve it."""
        return self.name

    def check(self, study: "Study") -> None:
        """Raise ValueError if the rest of the study does not fit these settings."""

    @classmethod
    def with_files(cls, content: dict[str, Any], folder: Path) -> dict[str, Any]:
        """A study's content, with the files that it names read into it. Only the analyst's machine does this."""
        return content


class ReportSettings(Document):
    """A study's `[report]` table."""

    share: Annotated[float, Field(ge=0, le=0.9)] | None = None  # Of the budget; 0 leaves the description out.
    site_shares: bool = False


class Federation(Document):
    """A study's `[federation]` table. Times are in seconds."""

    sites: Annotated[list[Name], Field(min_length=1, max_length=MAX_SITES)] | None = None
    min_sites: Annotated[int, Field(ge=1, le=MAX_SITES)] | None = None
    approval_timeout: Annotated[float, Field(gt=0, le=1e8)] = 7 * 24 * 3600.0
    round_timeout: Annotated[float, Field(gt=0, le=1e8)] = 600.0


class Study(Document):
    """A study as the lower layers see it. Every real one is a `study.file.StudyFile`, which knows the tasks.

    Sites approve a hash of its JSON, so the keys keep their order.
    """

    name: Name = "study"
    dataset: Name = "default"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    scale: Literal["standard", "none"] = "standard"
    missing_values: Literal["skip", "mean", "drop"] = "skip"
    method: Settings
    privacy: Privacy = Privacy()
    federation: Federation = Federation()
    features: Annotated[dict[Name, Feature], Field(max_length=MAX_FEATURES)] = {}
    describe: Annotated[dict[Name, Feature], Field(max_length=MAX_DESCRIBED)] = {}
    cohort: Annotated[dict[Name, Condition], Field(max_length=MAX_DESCRIBED)] = {}
    report: ReportSettings = ReportSettings()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method.needs_features:
            require(self.features, "features: list at least one column under [features]")
        require(len(self.columns) <= MAX_DIMENSIONS, f"features and levels make more than {MAX_DIMENSIONS:,} columns")
        if both := self.features.keys() & self.describe.keys():
            raise ValueError(f"{min(both)!r} is in both [features] and [describe]; features are described anyway")
        if any(feature.weight != 1 for feature in self.describe.values()):
            raise ValueError("a weight changes distances, so it is for [features]")
        if self.report.share == 0 and (self.describe or self.report.site_shares):
            raise ValueError("report.share = 0 leaves no budget for [describe] or site shares")
        self.method.check(self)
        return self

    @property
    def all_features(self) -> dict[str, Feature]:
        """The columns of a site's table, in order."""
        return self.features | self.describe

    @property
    def column_names(self) -> list[str]:
        """Every column that a site reads."""
        return list(self.all_features | self.cohort)

    @property
    def columns(self) -> list[str]:
        """The coordinates of a centre: one per numeric feature, and one per level of the others."""
        names = []
        for name, feature in self.features.items():
            names += [f"{name}={level}" for level in feature.levels] if feature.levels else [name]
        return names

    @property
    def encoding(self) -> FeatureEncoding:
        """Of `[features]`."""
        return FeatureEncoding(self.features)

    @property
    def described_encoding(self) -> FeatureEncoding:
        """Of `[describe]`."""
        return FeatureEncoding(self.describe, first_in_table=len(self.features))

    @property
    def private(self) -> bool:
        return self.privacy.level == "private"

    @property
    def permissions(self) -> set[Permission]:
        """All that a site's gate lets this study ask."""
        if self.report.site_shares:
            return self.method.permissions | {"site_shares"}
        return self.method.permissions

    @property
    def shares_rows(self) -> bool:
        return "sampled_rows" in self.permissions

    @property
    def counts_excluded_rows(self) -> bool:
        """Whether rows outside the cohort count too. They have no values, and a table's last column is a row's stage.

        A row's stage is the number of conditions that it meets before it fails one, and 1 more if it meets all and
        has enough values to be clustered. Of a person's rows, those with the highest stages count.
        """
        return "cohort_flow" in self.permissions

    @property
    def n_table_columns(self) -> int:
        """The width of a site's table."""
        n_features = len(self.all_features)
        return n_features + 1 if self.counts_excluded_rows else n_features
