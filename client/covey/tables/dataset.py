"""How a site's table is found, and how its names, codes and units map to a study's."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from covey_core.documents import Document, Name
from covey_core.errors import ConfigError
from covey_core.features import Bound, LevelName, MissingCodes

from .columns import MAX_TITLE_ROWS, plain


class ColumnMap(Document):
    """The study's value is the site's × `factor` + `offset`. `missing` is in the site's own units."""

    source: Name | None = None
    levels: dict[str, LevelName] = {}  # The site's code, and the study's level.
    factor: Bound = 1.0
    offset: Bound = 0.0
    missing: MissingCodes = []
    absent: bool = False  # The site does not record it.

    @model_validator(mode="after")
    def _factor_keeps_values(self) -> Self:
        if not self.factor:
            raise ValueError("factor cannot be 0")
        return self


class Dataset(Document):
    path: Path | None = None
    url: str | None = None  # SQLAlchemy's form. ${NAME} is taken from the environment.
    query: str | None = None
    header: Annotated[list[Name], Field(min_length=1)] | None = None  # For a file that has none.
    header_row: Annotated[int, Field(ge=1, le=MAX_TITLE_ROWS)] | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: MissingCodes = []
    person: Name | None = None
    id: Name | None = None
    columns: dict[Name, ColumnMap] = {}
    engine: Literal["local", "dask"] = "local"
    scheduler: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.url is None) != (self.query is None) or (self.url and self.path):
            raise ValueError("give a path, or else a url and a query")
        if (self.engine == "dask") != (self.scheduler is not None) or (self.scheduler and not self.path):
            raise ValueError('engine = "dask" goes with a scheduler and a path')
        return self

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.read_toml(path, ConfigError).within(path.parent, path)

    def within(self, folder: Path, source: object) -> Self:
        """With its paths taken from `folder`."""
        if self.path:
            return self.replace(path=(folder / self.path.expanduser()).resolve())
        if not self.url:
            raise ConfigError(f"{source}: a data set needs a path, or else a url and a query")
        scheme, found, file = self.url.partition("sqlite:///")
        return (
            self.replace(url=f"sqlite:///{(folder / os.path.expandvars(file)).resolve()}")
            if found and not scheme
            else self
        )

    @property
    def origin(self) -> str:
        """What a budget is kept for, besides the data set's name. It holds no password."""
        if self.path:
            return str(self.path)
        return (
            "query " + hashlib.sha256(f"{(self.url or '').rpartition('@')[2]} {self.query}".encode()).hexdigest()[:16]
        )

    def map_of(self, name: str) -> ColumnMap:
        """Names match as they do in a header, or a study could bypass the map by its letter case."""
        return self.columns.get(name) or self._maps.get(plain(name), _AS_IT_IS)

    @cached_property
    def _maps(self) -> dict[str, ColumnMap]:
        return {plain(name): own for name, own in self.columns.items()}


_AS_IT_IS = ColumnMap()
