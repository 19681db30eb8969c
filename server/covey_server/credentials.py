"""Invitations and tokens. Only their hashes are stored."""

import time

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from covey_core.errors import ConfigError, CoordinatorError
from covey_core.messages import Enrolment, SiteInfo
from covey_core.tokens import hash_token, new_token

from .schema import Credential, Role, Site

_INVITATION_SECONDS = 7 * 24 * 3600


def _issue(session: Session, role: Role, name: str, expires: float | None) -> str:
    token = new_token()
    session.add(Credential(token_hash=hash_token(token), role=role, name=name, expires=expires))
    return token


def issue_analyst_token(session: Session, analyst: str) -> str:
    return _issue(session, "analyst", analyst, None)


def invite(session: Session, site: str) -> str:
    if session.get(Site, site):
        raise ConfigError(f"site {site!r} has already joined; revoke it first")
    session.execute(delete(Credential).filter_by(role="invitation", name=site))
    return _issue(session, "invitation", site, time.time() + _INVITATION_SECONDS)


def revoke(session: Session, name: str) -> None:
    credentials = session.scalars(select(Credential).filter_by(name=name)).all()
    if not credentials:
        raise ConfigError(f"no site or analyst is called {name!r}")
    for credential in credentials:
        session.delete(credential)
    session.execute(delete(Site).filter_by(name=name))


def authenticate(session: Session, token: str) -> Credential | None:
    credential = session.get(Credential, hash_token(token))
    return credential if credential and (credential.expires is None or credential.expires > time.time()) else None


def enrol(session: Session, name: str, enrolment: Enrolment) -> SiteInfo:
    """An invitation admits one site. Only that same site may repeat the request."""
    site, credential = session.get(Site, name), session.get(Credential, enrolment.token_hash)
    if site is None and credential is None:
        session.add(Site(name=name, identity_key=enrolment.identity_key))
        session.add(Credential(token_hash=enrolment.token_hash, role="site", name=name))
    elif not (site and credential and (site.identity_key, credential.name) == (enrolment.identity_key, name)):
        raise CoordinatorError("this invitation, or these keys, have already been used", 409)
    return SiteInfo(name=name, identity_key=enrolment.identity_key)
