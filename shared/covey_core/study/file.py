"""The study file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covey_core.base.errors import StudyError
from covey_core.base.parsing import check_nesting, read_json, read_toml
from covey_core.design.study import Study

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
