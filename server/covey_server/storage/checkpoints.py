"""Keep each site's latest ledger checkpoint, by which the site can tell that it was restored from an older copy."""

from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from covey_core.base.errors import CoordinatorError
from covey_core.wire.messages import CHECKPOINT_HEADER, Checkpoint

from .schema import CheckpointRecord, Site

_SITE = (
    select(Site.identity_key, Site.last_seen, Site.version, Site.report_digest, CheckpointRecord.content)
    .outerjoin(
        CheckpointRecord, (CheckpointRecord.site == Site.name) & (CheckpointRecord.identity_key == Site.identity_key)
    )
    .where(Site.name == bindparam("name"))
)
_ADD = insert(CheckpointRecord).values(site=bindparam("name"), identity_key=bindparam("key"), content=bindparam("text"))
_REPLACE = (
    update(CheckpointRecord)
    .filter_by(site=bindparam("name"), identity_key=bindparam("key"))
    .values(content=bindparam("text"))
)


def parse(text: str | None) -> Checkpoint | None:
    """The checkpoint in a header or a column, if there is one."""
    try:
        return Checkpoint.model_validate_json(text) if text else None
    except ValidationError:
        raise CoordinatorError(f"the {CHECKPOINT_HEADER} header is malformed", 422) from None


def site_and_checkpoint(session: Session, name: str) -> tuple[Any, Checkpoint | None]:
    """The site's `identity_key`, `last_seen`, `version` and `report_digest`, and its checkpoint."""
    if (site := session.connection().execute(_SITE, {"name": name}).first()) is None:
        raise CoordinatorError("the token was revoked", 401)
    return site, parse(site.content)


def is_newer(checkpoint: Checkpoint | None, kept: Checkpoint | None) -> bool:
    """Whether `checkpoint` should replace the kept one."""
    return checkpoint is not None and (kept is None or kept.number < checkpoint.number)


def keep(session: Session, name: str, checkpoint: Checkpoint | None) -> None:
    """Store the checkpoint, unless a later one is kept."""
    site, kept = site_and_checkpoint(session, name)
    if checkpoint and is_newer(checkpoint, kept):
        values = {"name": name, "key": site.identity_key, "text": checkpoint.model_dump_json()}
        session.connection().execute(_REPLACE if kept else _ADD, values)
