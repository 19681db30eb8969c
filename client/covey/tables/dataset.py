"""How a site's table is found, and how its names, codes and units map to a study's."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from covey_core.base.documents import Document, Name
from covey_core.base.errors import ConfigError, DataError
from covey_core.columns.features import Bound, LevelName, MissingCodes
from covey_core.columns.names import plain

from .columns import ColumnFinder
from .form import DecimalMark, Encoding, Form, Separator
from .limits import MAX_COLUMNS, MAX_TITLE_ROWS

_SQLITE = "sqlite:///"


class ColumnMap(Document):
    """How one of a site's columns maps to a study's.

    The study's value is the site's × `factor` + `offset`. `missing` is in the site's own units.
    """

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
    """A site's table: what its operator states about it, and the form that was settled from that."""

    path: Path | None = None
    url: str | None = None  # SQLAlchemy's form. ${NAME} is taken from the environment.
    query: str | None = None
    # The columns' names, for a file that has none.
    header: Annotated[list[Name], Field(min_length=1, max_length=MAX_COLUMNS)] | None = None
    header_row: Annotated[int, Field(ge=1, le=MAX_TITLE_ROWS)] | None = None
    sheet: str | None = None
    encoding: Encoding | None = None
    separator: Separator | None = None
    decimal: DecimalMark | None = None
    missing: MissingCodes = []
    person: Name | None = None
    one_row_per_person: bool = False
    population: Name | None = None
    id: Name | None = None
    columns: dict[Name, ColumnMap] = {}
    engine: Literal["local", "dask"] = "local"
    scheduler: str | None = None
    listed: list[Name] = []  # The column names that its operator has seen, and has agreed to show to analysts.
    form: Form | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.url is None) != (self.query is None) or (self.url and self.path):
            raise ValueError("give a path, or else a url and a query")
        if (self.engine == "dask") != (self.scheduler is not None) or (self.scheduler and not self.path):
            raise ValueError('engine = "dask" goes with a scheduler and a path')
        if self.person and self.one_row_per_person:
            raise ValueError("give person, or else one_row_per_person = true")
        return self

    @property
    def settled(self) -> bool:
        """Whether it has a form that agrees with the operator's keys."""
        form = self.form
        if form is None or form.made_for != self.form_key:
            return False
        statements: list[tuple[object, object]] = [(self.decimal, form.decimal)]
        if form.kind in ("text", "workbook"):
            if form.named_by_operator != (self.header is not None):
                return False
            statements += [(self.header, form.columns), (self.header_row, form.header_line)]
        if form.kind in ("text", "statistics"):
            statements.append((self.encoding, form.encoding))
        if form.kind == "text":
            statements.append((self.separator, form.separator))
        if form.kind == "workbook":
            statements.append((self.sheet, form.sheet))
        if any(stated is not None and stated != stored for stated, stored in statements):
            return False
        finder = ColumnFinder(form.columns)
        return all(len(finder.matches(name)) == 1 for name in (self.person, self.id) if name)

    @property
    def settled_form(self) -> Form:
        """The form, or a `DataError` if it is not settled."""
        if self.form is None or not self.settled:
            raise DataError("the data set's form is not settled; `covey site check` settles it")
        return self.form

    @property
    def form_key(self) -> str:
        """What a form is made for. A newer export may take the file's place, but another kind or query may not."""
        if self.query:
            return _short_digest(self.query)
        return self.path.suffix.lower() if self.path else ""

    @property
    def source_name(self) -> str:
        """The source, for messages."""
        return str(self.path or ("the query" if self.url else "the data frame"))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read a data set from a TOML file. Its paths are relative to the file's folder."""
        return cls.read_toml(path, ConfigError).within(path.parent, path)

    def within(self, folder: Path, source: object) -> Self:
        """A copy whose relative paths start from `folder`. `source` names the settings in an error."""
        if self.path:
            return self.replace(path=(folder / self.path.expanduser()).resolve())
        if not self.url:
            raise ConfigError(f"{source}: a data set needs a path, or else a url and a query")
        if not self.url.startswith(_SQLITE):
            return self
        file = os.path.expandvars(self.url.removeprefix(_SQLITE))
        return self.replace(url=f"{_SQLITE}{(folder / file).resolve()}")

    @property
    def origin(self) -> str:
        """What a budget is kept for, besides the data set's name. It holds no password."""
        if self.path:
            return str(self.path)
        without_credentials = (self.url or "").rpartition("@")[2]
        return "query " + _short_digest(f"{without_credentials} {self.query}")

    def map_of(self, name: str) -> ColumnMap:
        """The map for a study's column, which by default changes nothing.

        Names match as they do in a header, or a study could bypass the map by its letter case.
        """
        return self.columns.get(name) or self._maps.get(plain(name), _AS_IT_IS)

    @cached_property
    def _maps(self) -> dict[str, ColumnMap]:
        return {plain(name): own for name, own in self.columns.items()}


_AS_IT_IS = ColumnMap()


def _short_digest(text: str) -> str:
    """The first 64 bits of the text's SHA-256. Forms and budgets are stored under it, so it must not change."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
