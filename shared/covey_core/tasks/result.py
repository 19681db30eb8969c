"""What every task's result holds: one versioned JSON document, which is all that leaves the coordinator."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import PlainValidator, SerializeAsAny, ValidationInfo, field_validator

from covey_core.base.documents import Document, Name
from covey_core.base.version import VERSION
from covey_core.design.privacy import Unit
from covey_core.design.study import Study
from covey_core.disclosure.raw import RawResult, disclose
from covey_core.privacy.accounting import NoiseKind

FORMAT_VERSION = 3


def _study_of_a_listed_task(content: Any, info: ValidationInfo) -> Study:
    """The class that knows every task lies in a higher layer, so whoever parses a result passes it as the context."""
    if isinstance(content, Study):
        return content
    assert info.context, "parse a result with `study.results.parse_result`"
    study: Study = info.context.model_validate(content)
    return study


class ResultFile(Document):
    """A study's published result. Each task has a subclass that adds its figures."""

    file_name: ClassVar[str] = "result.json"

    format: str = "covey-result"
    version: Literal[3] = 3
    made_by: Name | None = None  # Covey's version. Formats 1 and 2 did not record it.
    study: SerializeAsAny[Annotated[Study, PlainValidator(_study_of_a_listed_task)]]
    sites: list[Name]
    units: dict[Name, Unit] = {}  # Of each site that stated one. Format 1 did not record them.
    noise: NoiseKind
    notes: list[str]

    @field_validator("version", mode="before")
    @classmethod
    def _upgrade(cls, version: Any) -> Any:
        """Each format so far has only added keys."""
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(f"format {version} is that of a newer Covey; upgrade")
        return FORMAT_VERSION if version in (1, 2) else version

    @classmethod
    def publish(
        cls,
        raw: RawResult,
        study: Study,
        sites: Sequence[str],
        noise: NoiseKind,
        units: Mapping[str, Unit] | None = None,
    ) -> Self:
        """The result of a task's steps, through disclosure."""
        origin = {"made_by": VERSION, "study": study, "sites": list(sites), "noise": noise, "units": dict(units or {})}
        return cls.assemble(disclose(raw, study) | origin)

    @classmethod
    def assemble(cls, published: dict[str, Any]) -> Self:
        """The result with these fields. A subclass may derive more from them; it never sees a raw figure."""
        return cls(**published)

    @property
    def software(self) -> str:
        """What made it, for a methods paragraph."""
        return f"Covey {self.made_by}" if self.made_by else "Covey"
