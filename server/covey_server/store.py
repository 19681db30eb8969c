"""The coordinator's database."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from covey_core.errors import ConfigError


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The "begin" listener starts transactions instead.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


class Store:
    """Opens the database in `folder`, creating or migrating it as needed."""

    def __init__(self, folder: Path) -> None:
        path = folder / "coordinator.sqlite"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        # SQLite makes a second writer sleep and retry. A lock hands over at once.
        self._turn = threading.Lock()
        try:
            with self._engine.begin() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "covey_server:migrations")
                command.upgrade(config, "head")
        except CommandError:
            raise ConfigError(f"{path} was written by a newer Covey") from None
        except DatabaseError as error:
            raise ConfigError(f"cannot open {path}: {error.orig}") from None

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with self._turn, Session(self._engine, expire_on_commit=False) as session, session.begin():
            yield session

    def forget_deleted(self) -> None:
        """Empty the write-ahead log, which still holds old copies of deleted rows."""
        with self._turn, closing(self._engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
