"""Federated clustering, private by default."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey_core.base.errors import CoveyError
    from covey_core.study.file import load_study

    from .analyst import Coordinator
    from .estimators.index import IndexClustering
    from .estimators.modes import ModeClustering
    from .estimators.plsh import PLSHKMeans
    from .model import Model, load_model, load_result
    from .result import Result
    from .simulation import simulate

# Imported on first use: an agent needs no scikit-learn, and `covey --help` needs nothing.
_HOMES = {
    "Coordinator": "covey.analyst",
    "CoveyError": "covey_core.base.errors",
    "IndexClustering": "covey.estimators.index",
    "ModeClustering": "covey.estimators.modes",
    "Model": "covey.model",
    "PLSHKMeans": "covey.estimators.plsh",
    "Result": "covey.result",
    "load_result": "covey.model",
    "load_model": "covey.model",
    "load_study": "covey_core.study.file",
    "simulate": "covey.simulation",
}

__all__ = [
    "Coordinator",
    "CoveyError",
    "IndexClustering",
    "ModeClustering",
    "Model",
    "PLSHKMeans",
    "Result",
    "load_model",
    "load_result",
    "load_study",
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
