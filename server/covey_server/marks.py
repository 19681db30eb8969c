"""Keep each site's latest ledger mark, by which the site can tell that it was restored from an older copy."""

from pydantic import ValidationError
from sqlalchemy.orm import Session

from covey_core.errors import CoordinatorError
from covey_core.messages import MARK_HEADER, LedgerMark

from .schema import Mark, Site


def parse(text: str | None) -> LedgerMark | None:
    try:
        return LedgerMark.model_validate_json(text) if text else None
    except ValidationError:
        raise CoordinatorError(f"the {MARK_HEADER} header is malformed", 422) from None


def latest(session: Session, site: Site) -> LedgerMark | None:
    kept = session.get(Mark, (site.name, site.identity_key))
    return parse(kept.content) if kept else None


def is_newer(mark: LedgerMark | None, kept: LedgerMark | None) -> bool:
    return mark is not None and (kept is None or kept.number < mark.number)


def keep(session: Session, name: str, mark: LedgerMark | None) -> None:
    if mark and (site := session.get(Site, name)) and is_newer(mark, latest(session, site)):
        session.merge(Mark(site=name, identity_key=site.identity_key, content=mark.model_dump_json()))
