"""A SQL query from the site's own settings. Nothing in a study ever reaches the database."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from covey_core.errors import DataError
from covey_core.extras import import_extra

from .columns import Cells, Wanted, positions

_BATCH_ROWS = 20_000
_READ_ONLY = {"sqlite": "PRAGMA query_only = ON", "postgresql": "SET TRANSACTION READ ONLY"}


def from_query(address: str, query: str, wanted: Wanted) -> Iterator[Cells]:
    try:
        url = make_url(os.path.expandvars(address))
        if url.drivername == "postgresql":
            import_extra("psycopg", "postgres")
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite":
            Path(url.database or "").open("rb").close()  # Connecting would create it.
        with create_engine(url, poolclass=NullPool).connect() as connection:
            if statement := _READ_ONLY.get(url.get_backend_name()):
                connection.exec_driver_sql(statement)
            options = {"stream_results": True, "no_parameters": True}
            result = connection.exec_driver_sql(query, execution_options=options)
            found, first = positions("the query", list(result.keys()), wanted), 1
            for rows in result.partitions(_BATCH_ROWS):
                columns = {name: _series([row[at] for row in rows]) for name, at in found.items()}
                yield Cells(columns, range(first, first + len(rows)))
                first += len(rows)
    except (ArgumentError, ImportError):
        raise DataError("the data set's url names no database that has a driver here") from None
    except DBAPIError as error:
        raise DataError(f"the data set's query failed: {str(error.orig).strip().splitlines()[0]}") from None


def _series(cells: Sequence[Any]) -> pl.Series:
    """SQLite lets any cell have any type."""
    if all(cell is None or isinstance(cell, float) for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([cell if cell is None else str(cell) for cell in cells], dtype=pl.String)
