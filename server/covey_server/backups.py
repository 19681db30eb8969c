"""A backup is a SQLite file, whichever kind the database is. It holds no answer and no total."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Table, func, insert, null, select
from sqlalchemy.orm import Session

from covey_core.base.errors import ConfigError
from covey_core.wire.messages import OPEN_STATES

from .scheduling import lifecycle
from .storage.schema import Base, RoundRecord, StudyRecord
from .storage.store import Store, open_sqlite

_WORKING_DATA = ("key_offer", "answer")
_TABLES: list[Table] = [table for table in Base.metadata.sorted_tables if table.name != RoundRecord.__tablename__]


def _is_empty(session: Session) -> bool:
    return not any(session.scalar(select(func.count()).select_from(table)) for table in _TABLES)


def _copy(source: Store, target: Store) -> None:
    """Copy all but the working data into an empty database."""
    with source.reading() as reading, target.transaction() as writing:
        if not _is_empty(writing):
            raise ConfigError("the database is not empty; restore into a new one")
        for table in _TABLES:
            columns = [null().label(one.name) if one.name in _WORKING_DATA else one for one in table.columns]
            for rows in reading.execute(select(*columns), execution_options={"yield_per": 100}).mappings().partitions():
                writing.execute(insert(table), list(map(dict, rows)))
        # Sites will have gone on, and answer no round twice.
        for record in writing.scalars(select(StudyRecord).where(StudyRecord.state.in_(OPEN_STATES))).all():
            lifecycle.end(writing, record, "failed", "the coordinator was restored from a backup")


def back_up(store: Store, path: Path) -> None:
    """Write a backup. The file appears only once it is whole."""
    if path.exists():
        raise ConfigError(f"{path} exists; a backup never overwrites a file")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "backup")
        with closing(open_sqlite(draft)) as copy:
            _copy(store, copy)
        draft.replace(path)


def restore(store: Store, path: Path) -> None:
    """Fill an empty database from a backup of this release or an earlier one."""
    with tempfile.TemporaryDirectory() as folder:  # Opening may migrate it, so open a copy.
        draft = Path(folder, path.name)
        shutil.copyfile(path, draft)
        with closing(open_sqlite(draft)) as backup:
            with backup.reading() as session:
                if _is_empty(session):
                    raise ConfigError(f"{path} holds no coordinator's backup")
            _copy(backup, store)
