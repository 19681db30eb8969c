"""Routes that issue, renew and revoke credentials."""

from typing import Literal

from fastapi import APIRouter

from covey_core.base.documents import Document, Name
from covey_core.wire.messages import Enrolment, Renewal, SiteInfo
from covey_server.auth import credentials
from covey_server.auth.access import Admin, Agent, Invitee, Shared
from covey_server.storage import reports

from .versions import CallersVersion

router = APIRouter(prefix="/v1")


class Holder(Document):
    """A site or a person."""

    name: Name


class TokenRequest(Holder):
    """Whom a new token is for."""

    role: Literal["analyst", "admin", "monitor"] = "analyst"


class Issued(Document):
    """A new token or invitation."""

    token: str


@router.post("/invitations", status_code=201)
def invite(site: Holder, caller: Admin, services: Shared) -> Issued:
    """Issue a site's one-time invitation."""
    with services.acting_as(caller) as session:
        return Issued(token=credentials.invite(session, site.name))


@router.post("/tokens", status_code=201)
def issue_token(wanted: TokenRequest, caller: Admin, services: Shared) -> Issued:
    """Issue a token for a person or a monitor."""
    with services.acting_as(caller) as session:
        return Issued(token=credentials.issue(session, wanted.role, wanted.name, services.settings.token_days))


@router.post("/revocations", status_code=204)
def revoke(holder: Holder, caller: Admin, services: Shared) -> None:
    """End every credential of a site or a person."""
    with services.acting_as(caller) as session:
        credentials.revoke(session, holder.name)


@router.post("/sites", status_code=201)
def join(enrolment: Enrolment, caller: Invitee, services: Shared, version: CallersVersion = None) -> SiteInfo:
    """Join with an invitation."""
    with services.acting_as(caller) as session:
        site = credentials.enrol(session, caller, enrolment, services.settings.token_days)
        reports.note_version(session, site.name, version)
        return site


@router.post("/agent/token", status_code=204)
def renew_token(renewal: Renewal, caller: Agent, services: Shared) -> None:
    """Register a site's next token. Its first use here ends the old one."""
    with services.acting_as(caller) as session:
        credentials.renew(session, caller, renewal.token_hash, services.settings.token_days)
