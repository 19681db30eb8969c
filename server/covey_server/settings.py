"""The coordinator's settings. A command's option wins over the environment, which wins over `coordinator.toml`."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from covey_core.base.documents import Document
from covey_core.base.errors import ConfigError
from covey_core.base.parsing import read_toml

_PREFIX = "COVEY_SERVER_"


class Settings(Document):
    """The keys of `coordinator.toml`."""

    database: str | None = None  # A PostgreSQL URL. Without one, SQLite in the state folder.
    database_file: Path | None = None  # A file that holds that URL, as container secrets are kept.
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8470
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_proxy: bool = False
    token_days: Annotated[float, Field(gt=0, le=3650)] = 90
    requests_per_second: Annotated[float, Field(gt=0)] = 500  # Per credential.
    max_open_studies: Annotated[int, Field(ge=1)] = 50  # Per analyst.

    @property
    def database_url(self) -> str | None:
        """The PostgreSQL URL, or None for SQLite."""
        return self.database_file.read_text().strip() if self.database_file else self.database


def load_settings(state: Path, **options: Any) -> Settings:
    """The settings for this state folder. An option that is None was not given."""
    path = state / "coordinator.toml"
    saved = read_toml(path, ConfigError) if path.exists() else {}
    for name in ("database_file", "tls_cert", "tls_key"):
        if isinstance(saved.get(name), str):
            saved[name] = state / saved[name]
    variables = {name: os.environ.get(_PREFIX + name.upper()) for name in Settings.model_fields}
    environment = {name: value for name, value in variables.items() if value}
    given = {name: value for name, value in options.items() if value is not None}
    return Settings.parse(saved | environment | given, f"the settings ({path} and {_PREFIX}*)", ConfigError)
