"""A SQL query from the site's own settings. Nothing in a study ever reaches the database."""

import os
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from covey_core.base.errors import DataError
from covey_core.base.extras import import_extra

from .cells import Cells, Column, TextColumn, text_of
from .columns import listed
from .dataset import Dataset
from .form import Form
from .headers import changed, draft_form
from .limits import rows_per_batch

_BATCH_ROWS = 20_000  # Rows are Python objects here, at about 100 bytes a cell.
_READ_ONLY = {"sqlite": "PRAGMA query_only = ON", "postgresql": "SET TRANSACTION READ ONLY"}
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_Rows = Sequence[Sequence[Any]]


def examine(dataset: Dataset) -> tuple[Form, Iterator[Cells]]:
    """Run the query, and return its form and its batches."""
    parts = _run(dataset)
    first = next(parts)
    names, _ = first
    form = draft_form("the query", "query", names)
    return form, _as_cells(chain([first], parts), form)


def batches(dataset: Dataset, form: Form) -> Iterator[Cells]:
    """Run the query, and return its batches under a settled form."""
    return _as_cells(_run(dataset), form)


def _as_cells(parts: Iterator[tuple[list[str], _Rows]], form: Form) -> Iterator[Cells]:
    """The batches that `_run` gives, as cells. The columns must be the form's."""
    first = 1
    for names, rows in parts:
        if names != form.columns:
            raise changed("the query", f"its columns are now {listed(names)}")
        if rows:
            columns = [_column(cells) for cells in zip(*rows, strict=True)]
            yield Cells(columns, range(first, first + len(rows)))
            first += len(rows)


def _column(cells: Sequence[Any]) -> Column:
    """A column that may mix texts and numbers, since SQLite lets any cell have any type."""
    numbers = [float(cell) if isinstance(cell, int | float | Decimal) else None for cell in cells]
    texts = [text_of(cell) for cell in cells]
    return TextColumn(pl.Series(texts, dtype=pl.String), pl.Series(numbers, dtype=pl.Float64))


def _run(dataset: Dataset) -> Iterator[tuple[list[str], _Rows]]:
    """The columns' names with each batch of rows. The first batch is empty."""
    url = database_url(dataset.url or "")
    backend = url.get_backend_name()
    if url.drivername == "postgresql":
        import_extra("psycopg", "postgres")
        url = url.set(drivername="postgresql+psycopg")
    if backend == "sqlite":
        Path(url.database or "").open("rb").close()  # Connecting would create it.
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:
            if backend == "sqlite":  # By default, one cell that is not UTF-8 fails the whole query.
                driver: Any = connection.connection.driver_connection
                driver.text_factory = lambda cell: cell.decode(errors="replace")
            if statement := _READ_ONLY.get(backend):
                connection.exec_driver_sql(statement)
            options = {"stream_results": True, "no_parameters": True}
            result = connection.exec_driver_sql(dataset.query or "", execution_options=options)
            names = list(result.keys())
            yield names, []
            for rows in result.partitions(min(_BATCH_ROWS, rows_per_batch(len(names)))):
                yield names, rows
    except (ArgumentError, ImportError):
        raise DataError("the data set's url names no database that has a driver here") from None
    except SQLAlchemyError as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).strip().partition("\n")[0]
        raise DataError(f"the data set's query failed: {_without_password(cause, url)}") from None


def database_url(template: str) -> URL:
    """The URL with each `${NAME}` taken from the environment. A password arrives as it is, whatever its letters."""
    scheme_end = template.find("://")
    credentials_end = template.rfind("@")
    options_start = template.find("?")

    def value_of(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise DataError(f"the data set's url needs {variable[1]}, which is not set in the environment")
        value = os.environ[variable[1]]
        if 0 <= scheme_end < variable.start() < credentials_end:
            is_password = ":" in template[scheme_end + 1 : variable.start()]
            return quote(value, safe="" if is_password else ":")  # One variable may hold `user:password`.
        return quote(value, safe="") if 0 <= options_start < variable.start() else value

    address = _VARIABLE.sub(value_of, template)
    unclear = DataError(
        "the data set's url is not a database URL; if its password has @, : or /, give the password as ${NAME}"
    )
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):  # Their messages quote parts of the URL.
        raise unclear from None
    # The end of a password with an unescaped @ is taken for the host, which an error would then show.
    if url.host and "@" in f"{url.host}{url.database}{''.join(url.query)}":
        raise unclear
    return url


def _without_password(message: str, url: URL) -> str:
    """The message with the URL's password hidden, whether it is quoted or not."""
    for secret in (url.password, *url.normalized_query.get("password", ())):
        if secret:
            message = message.replace(quote(secret, safe=""), "***").replace(secret, "***")
    return message
