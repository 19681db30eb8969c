"""The ledger's tables, and how an older ledger is brought up to date."""

import sqlite3
from pathlib import Path

from covey_core.base.errors import ConfigError

# Entry n takes a ledger from version n to n + 1.
_MIGRATIONS = [
    [
        """CREATE TABLE studies (
            id TEXT PRIMARY KEY, dataset TEXT NOT NULL, source TEXT, proposal TEXT NOT NULL,
            rho TEXT NOT NULL, spent INTEGER NOT NULL DEFAULT 0, open INTEGER NOT NULL DEFAULT 1,
            attempt INTEGER NOT NULL DEFAULT 0, mask_secret BLOB, roster_digest TEXT,
            round INTEGER NOT NULL DEFAULT 0, request_digest TEXT, answer BLOB)""",
        "CREATE TABLE pins (site TEXT PRIMARY KEY, identity_key TEXT NOT NULL UNIQUE)",
        # Spending outside any study's rounds. Without a data set, it counts against them all.
        "CREATE TABLE charges (study TEXT UNIQUE, dataset TEXT, source TEXT, rho TEXT NOT NULL)",
        "CREATE TABLE halts (cause TEXT NOT NULL)",
        """CREATE TABLE audit (
            number INTEGER PRIMARY KEY, time TEXT NOT NULL, study TEXT, event TEXT NOT NULL, detail TEXT NOT NULL,
            rho TEXT NOT NULL, total_rho TEXT NOT NULL, bytes INTEGER NOT NULL, sha256 TEXT, chain TEXT NOT NULL)""",
    ],
    [
        "ALTER TABLE studies ADD population TEXT",
        "ALTER TABLE studies ADD unit TEXT",
        "ALTER TABLE studies ADD shared_noise INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE charges ADD population TEXT",
        "ALTER TABLE charges ADD held INTEGER NOT NULL DEFAULT 1",
        # A study's look at the rows that has begun and not finished, and how often it has begun.
        """CREATE TABLE looks (
            study TEXT, step TEXT, digest TEXT NOT NULL, tries INTEGER NOT NULL, PRIMARY KEY (study, step))""",
        "CREATE TABLE faulty_datasets (name TEXT PRIMARY KEY)",
    ],
]


def open_database(path: Path | None) -> sqlite3.Connection:
    """The ledger's database in the latest format; in memory if there is no path."""
    try:
        db = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            db.execute(f"PRAGMA {pragma}")
        db.execute("BEGIN IMMEDIATE")
        with db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > len(_MIGRATIONS):
                raise ConfigError(f"{path} was written by a newer Covey")
            for reached, statements in enumerate(_MIGRATIONS[version:], version + 1):
                for statement in (*statements, f"PRAGMA user_version = {reached}"):
                    db.execute(statement)
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"cannot open the ledger {path}: {error}") from None
    return db
