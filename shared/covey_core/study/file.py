"""The study file: a study whose `[method]` names one of the listed tasks or clustering methods."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from covey_core.base.documents import one_of
from covey_core.base.errors import StudyError
from covey_core.base.parsing import check_nesting, read_toml
from covey_core.clustering.table import default_method
from covey_core.design.study import Settings, Study

from .tasks import SETTINGS

StudySource = Study | Mapping[str, Any] | str | os.PathLike[str]


class StudyFile(Study):
    """A study as analysts write it and sites approve it."""

    method: Annotated[Settings, one_of(list(SETTINGS.values()), "name")] = Field(
        default=default_method({}).settings.model_validate({})
    )

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, content: Any) -> Any:
        """Fill in the two defaults that depend on other keys: the method's name, and then epsilon."""
        if not isinstance(content, Mapping):
            return content
        method = content.get("method")
        if isinstance(method, Mapping) and "name" not in method:
            name = default_method(method).settings.model_fields["name"].default
            content = {**content, "method": {"name": name, **method}}
        settings = _settings_named_in(content)
        privacy = content.get("privacy", {})
        if settings and isinstance(privacy, Mapping):
            content = {**content, "privacy": {"epsilon": settings.default_epsilon, **privacy}}
        return content


def load_study(source: StudySource) -> StudyFile:
    """The study in a TOML file, or in a dict with the same keys. Raises StudyError."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return StudyFile.parse(_with_files(read_toml(path, StudyError), path.parent), path, StudyError)
    check_nesting(source, "the study", StudyError)
    return StudyFile.parse(_with_files(source, Path()), "study", StudyError)


def _with_files(content: Any, folder: Path) -> Any:
    settings = _settings_named_in(content)
    return settings.with_files(dict(content), folder) if settings else content


def _settings_named_in(content: Any) -> type[Settings] | None:
    match content:
        case {"method": {"name": str(name)}}:
            return SETTINGS.get(name)
    return None
