"""Keep each site's latest ledger mark, by which the site can tell that it was restored from an older copy."""

from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from covey_core.base.errors import CoordinatorError
from covey_core.wire.messages import MARK_HEADER, LedgerMark

from .schema import Mark, Site

_SITE = (
    select(Site.identity_key, Site.last_seen, Site.report_digest, Mark.content)
    .outerjoin(Mark, (Mark.site == Site.name) & (Mark.identity_key == Site.identity_key))
    .where(Site.name == bindparam("name"))
)
_ADD = insert(Mark).values(site=bindparam("name"), identity_key=bindparam("key"), content=bindparam("text"))
_REPLACE = (
    update(Mark).filter_by(site=bindparam("name"), identity_key=bindparam("key")).values(content=bindparam("text"))
)


def parse(text: str | None) -> LedgerMark | None:
    """The mark in a header or a column, if there is one."""
    try:
        return LedgerMark.model_validate_json(text) if text else None
    except ValidationError:
        raise CoordinatorError(f"the {MARK_HEADER} header is malformed", 422) from None


def site_and_mark(session: Session, name: str) -> tuple[Any, LedgerMark | None]:
    """The site's `identity_key`, `last_seen` and `report_digest`, and its mark."""
    if (site := session.connection().execute(_SITE, {"name": name}).first()) is None:
        raise CoordinatorError("the token was revoked", 401)
    return site, parse(site.content)


def is_newer(mark: LedgerMark | None, kept: LedgerMark | None) -> bool:
    """Whether `mark` should replace the kept one."""
    return mark is not None and (kept is None or kept.number < mark.number)


def keep(session: Session, name: str, mark: LedgerMark | None) -> None:
    """Store the mark, unless a later one is kept."""
    site, kept = site_and_mark(session, name)
    if mark and is_newer(mark, kept):
        values = {"name": name, "key": site.identity_key, "text": mark.model_dump_json()}
        session.connection().execute(_REPLACE if kept else _ADD, values)
