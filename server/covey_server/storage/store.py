"""The coordinator's database. Writers take turns, on either kind, so no rule depends on an isolation level."""

import logging
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError, DBAPIError
from sqlalchemy.orm import Session

from covey_core.base.errors import ConfigError
from covey_core.base.extras import import_extra
from covey_core.base.network import is_loopback

log = logging.getLogger(__name__)

_CHANNEL = "covey"
_WRITERS_LOCK = 0x636F766579  # "covey" in ASCII.


class Store:
    """A SQLite database. Opening it creates or migrates the tables as needed."""

    def __init__(self, engine: Engine, title: str) -> None:
        self._writer = engine
        self._turn = threading.Lock()  # A lock hands over at once; a database sleeps and retries.
        self._name = secrets.token_hex(8)
        event.listen(engine, "begin", self._begin)
        self._reader = engine.execution_options(only_reading=True)
        try:
            with engine.begin() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "covey_server.storage:migrations")
                command.upgrade(config, "head")
        except CommandError:
            raise ConfigError(f"{title} was written by a newer Covey") from None
        except DatabaseError as error:
            raise ConfigError(f"cannot open {title}: {first_line(error)}") from None

    def _begin(self, connection: Connection) -> None:
        only_reading = connection.get_execution_options().get("only_reading")
        connection.exec_driver_sql("BEGIN" if only_reading else "BEGIN IMMEDIATE")

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """A session that may write. It commits unless the block raises."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One consistent view, which waits for no writer."""
        with Session(self._reader, expire_on_commit=False) as session, session.begin():
            yield session

    def forget_deleted(self) -> None:
        """Empty the write-ahead log, which still holds old copies of deleted rows."""
        with suppress(sqlite3.OperationalError), self._turn, closing(self._writer.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def announce(self, study_id: str) -> None:
        """Tell the other replicas that a study has changed. SQLite has none."""

    def listen(self, on_change: Callable[[str | None], None], stopping: threading.Event) -> None:
        """Pass on the other replicas' announcements until stopped. None means that some may have been missed."""

    def close(self) -> None:
        self._writer.dispose()


class _PostgresStore(Store):
    """A PostgreSQL database, which several replicas may share."""

    def _begin(self, connection: Connection) -> None:
        if connection.get_execution_options().get("only_reading"):
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        else:  # A replica that hangs must not keep its turn.
            connection.exec_driver_sql(
                f"SET LOCAL idle_in_transaction_session_timeout = '60s'; SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
            )

    def forget_deleted(self) -> None:
        """PostgreSQL's own vacuum does it."""

    def announce(self, study_id: str) -> None:
        with self.reading() as session:
            session.execute(select(func.pg_notify(_CHANNEL, f"{self._name} {study_id}")))

    def listen(self, on_change: Callable[[str | None], None], stopping: threading.Event) -> None:
        psycopg = import_extra("psycopg", "postgres")
        arguments, options = self._writer.dialect.create_connect_args(self._writer.url)
        while not stopping.is_set():
            try:
                with psycopg.connect(*arguments, **options, autocommit=True, connect_timeout=5) as connection:
                    connection.execute(f"LISTEN {_CHANNEL}")
                    on_change(None)
                    while not stopping.is_set():
                        for notice in connection.notifies(timeout=0.5):
                            sender, _, study_id = notice.payload.partition(" ")
                            if sender != self._name:
                                on_change(study_id)
            except (psycopg.Error, DBAPIError):
                log.warning("cannot listen for other replicas; trying again")
                stopping.wait(1)


def first_line(error: DBAPIError) -> str:
    """The driver's own message, without the statement or its values."""
    return str(error.orig).strip().partition("\n")[0]


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Store._begin` starts transactions instead.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def open_sqlite(path: Path) -> Store:
    """The database in this file, which is made owner-only if it is new."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    engine = _engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})
    event.listen(engine, "connect", _configure_sqlite)
    return Store(engine, str(path))


def open_store(state: Path, database: str | None = None) -> Store:
    """The PostgreSQL database at this URL, or else the SQLite one in the state folder."""
    if database is None:
        return open_sqlite(state / "coordinator.sqlite")
    try:
        url = make_url(database)
    except (ArgumentError, ValueError):
        raise ConfigError("the database setting is not a URL") from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ConfigError("the database setting must be a postgresql:// URL; leave it out for SQLite")
    import_extra("psycopg", "postgres")
    if url.host and not is_loopback(url.host) and "sslmode" not in url.query:
        url = url.update_query_dict({"sslmode": "verify-full"})
    engine = _engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args={"connect_timeout": 5})
    return _PostgresStore(engine, f"the database {url.database!r}")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(url, hide_parameters=True, pool_size=8, max_overflow=16, **options)
