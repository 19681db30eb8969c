"""Libraries that are installed only on request."""

from importlib import import_module
from typing import Any

from .errors import ConfigError


def import_extra(module: str, extra: str) -> Any:
    """Import an optional library. If it is missing, raise ConfigError with the extra that installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise ConfigError(f"this needs {module}: in Covey's folder, run pip install '.[{extra}]'") from None
