"""Invitations, tokens and browser sessions. Only their hashes are stored, and all of them expire."""

import time

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from covey_core.base.errors import CoordinatorError
from covey_core.base.tokens import hash_token, new_token
from covey_core.wire.messages import OPEN_STATES, Enrolment, SiteInfo
from covey_server.scheduling import lifecycle
from covey_server.storage.schema import Credential, Participant, Role, Site, StudyRecord

DAY = 24 * 3600
_INVITATION_DAYS = 7
_SESSION_DAYS = 0.5
_KEPT_DAYS = 365  # After a credential has expired.
_BY_HASH = select(Credential).filter_by(token_hash=bindparam("hash"))


def _add(session: Session, token_hash: str, role: Role, name: str, days: float, *, browser: bool = False) -> None:
    session.execute(delete(Credential).where(Credential.expires < time.time() - _KEPT_DAYS * DAY))
    session.add(
        Credential(token_hash=token_hash, role=role, name=name, expires=time.time() + days * DAY, browser=browser)
    )


def issue(session: Session, role: Role, name: str, days: float) -> str:
    """A new token, which is never seen again."""
    token = new_token()
    _add(session, hash_token(token), role, name, days)
    return token


def require_unrevoked(session: Session, caller: Credential) -> None:
    """Look the caller up again. The guard looked before the body arrived, which can be long ago."""
    if not session.get(Credential, caller.token_hash):
        raise CoordinatorError("the token was revoked", 401)


def open_session(session: Session, caller: Credential) -> str:
    """A cookie for the dashboard, which ends no later than the caller's token."""
    require_unrevoked(session, caller)
    days = min(_SESSION_DAYS, (caller.expires - time.time()) / DAY)
    token = new_token()
    _add(session, hash_token(token), caller.role, caller.name, days, browser=True)
    return token


def invite(session: Session, site: str) -> str:
    """A new invitation, in place of any earlier one. For a site that has joined, it only replaces the token."""
    session.execute(delete(Credential).filter_by(role="invitation", name=site))
    return issue(session, "invitation", site, _INVITATION_DAYS)


def revoke(session: Session, name: str) -> None:
    """End a name's credentials. It loses its studies and its report too, so that a later holder inherits none."""
    if not (session.scalar(select(Credential).filter_by(name=name).limit(1)) or session.get(Site, name)):
        raise CoordinatorError(f"no site or person is called {name!r}", 404)
    session.execute(delete(Credential).filter_by(name=name))
    session.execute(delete(Site).filter_by(name=name))
    for participant in session.scalars(select(Participant).filter_by(site=name)):
        participant.done = True
        participant.revoked = True
        study: StudyRecord = participant.study
        if study.state in OPEN_STATES:
            participant.refusal = f"site {name!r} was revoked"
        if study.state != "running" or participant.standing != "approved":
            participant.standing = "declined"
    for submitted in session.scalars(select(StudyRecord).filter_by(analyst=name)).all():
        submitted.revoked = True
        if submitted.state in OPEN_STATES:  # Nobody is left to fetch what it would spend the sites' budgets on.
            lifecycle.end(session, submitted, "cancelled")


def authenticate(session: Session, token: str, *, browser: bool = False) -> Credential | None:
    """The token's credential, if it is valid. A cookie is no token for the API, nor a token a cookie."""
    credential = session.scalar(_BY_HASH, {"hash": hash_token(token)})
    if credential and credential.browser == browser and credential.expires > time.time():
        return credential
    return None


def enrol(session: Session, invitation: Credential, enrolment: Enrolment, days: float) -> SiteInfo:
    """Admit a site. An invitation admits one token, and only that same request may be repeated."""
    invitation = session.get_one(Credential, invitation.token_hash)  # As this transaction sees it.
    name = invitation.name
    site = session.get(Site, name)
    known = session.get(Credential, enrolment.token_hash)
    fresh = not invitation.used_for and not known
    repeated = site and known and known.role == "site" and known.name == name
    has_other_key = site and site.identity_key != enrolment.identity_key
    if has_other_key or not (fresh or repeated):
        raise CoordinatorError("this invitation, this name or these keys have already been used", 409)
    if fresh:
        session.merge(site or Site(name=name, identity_key=enrolment.identity_key))
        session.execute(delete(Credential).filter_by(role="site", name=name))
        _add(session, enrolment.token_hash, "site", name, days)
    invitation.used_for = enrolment.token_hash
    return SiteInfo(name=name, identity_key=enrolment.identity_key)


def renew(session: Session, caller: Credential, token_hash: str, days: float) -> None:
    """Add a site's next token. It keeps only that and the caller's, so a call with the new one ends the old."""
    others = (
        select(Credential).filter_by(role="site", name=caller.name).where(Credential.token_hash != caller.token_hash)
    )
    for other in session.scalars(others).all():
        session.delete(other)
    session.flush()
    if token_hash != caller.token_hash:
        if session.get(Credential, token_hash):
            raise CoordinatorError("this token has already been used", 409)
        _add(session, token_hash, "site", caller.name, days)
