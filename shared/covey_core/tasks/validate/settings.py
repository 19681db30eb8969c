"""The `[method]` table of a validation."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from covey_core.base.documents import require
from covey_core.base.errors import StudyError
from covey_core.base.parsing import read_json
from covey_core.clustering.method import ModelSettings
from covey_core.design.study import Study
from covey_core.tasks.cluster.result import ModelFile

_INHERITED = "scale", "missing_values", "cohort", "describe"  # From the frozen study, unless given. So are features.


class ValidateSettings(ModelSettings):
    """The frozen model to try. A study file gives its path, and sites approve its content."""

    asks = ModelSettings.asks | {"recorded"}
    words = "applying a frozen model, unchanged"

    name: Literal["validate"] = "validate"
    model: dict[str, Any]

    def frozen_model(self, study: Study) -> ModelFile:
        """The model to try. It is parsed once, by the class of `study`, which knows the methods."""
        if not self._parsed:
            self._parsed.append(ModelFile.parse(self.model, "method.model", StudyError, context=type(study)))
        return self._parsed[0]

    @cached_property
    def _parsed(self) -> list[ModelFile]:
        return []

    def check(self, study: Study) -> None:
        require(study.report.share != 0, "report.share = 0 leaves no budget for a validation")
        match self.model:
            # Models inside models could be nested to the limit here, and so past it in the messages to the sites.
            case {"validation": dict()} | {"study": {"method": {"name": "validate"}}}:
                raise ValueError("method.model is itself a validation")
        frozen = self.frozen_model(study).study
        same_features = list(frozen.features.items()) == list(study.features.items())
        if not same_features or frozen.missing_values != study.missing_values:
            raise ValueError("a validation takes [features] and missing_values from its model; leave them out")

    @classmethod
    def with_files(cls, content: dict[str, Any], folder: Path) -> dict[str, Any]:
        method = content["method"]
        if not isinstance(method.get("model"), str | os.PathLike):
            return content
        path = folder / method["model"]
        model = read_json(path, StudyError)
        try:
            if model["validation"]:  # An earlier validation holds the model that it tried.
                model = model["study"]["method"]["model"]
            frozen = model["study"]
            inherited = {key: frozen[key] for key in _INHERITED}
            inherited["features"] = {name: frozen["features"][name] for name in model["features"]}
        except (ValueError, KeyError, TypeError):
            raise StudyError(f"{path} is not a Covey model") from None
        return inherited | content | {"method": {**method, "model": model}}
