"""Routes for studies, results and the list of sites."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from sqlalchemy import select

from covey_core.study.file import StudyFile
from covey_core.wire.messages import MAX_WAIT, OPEN_STATES, SiteInfo, StudyId, StudyStatus
from covey_core.wire.reports import SiteDetails
from covey_core.wire.results import in_unreported_format
from covey_server import studies
from covey_server.auth.access import Analyst, Member, Person, Shared
from covey_server.storage import reports
from covey_server.storage.schema import Site

from .versions import IsOldCaller

router = APIRouter(prefix="/v1")


def _readable(status: StudyStatus, is_old: bool) -> StudyStatus:
    """The status without the keys that the caller's release would refuse."""
    return status.replace(refusals=None, noise=None) if is_old else status


@router.get("/sites")
def list_sites(_: Member, services: Shared) -> list[SiteInfo]:
    """Each site's name and public key."""
    with services.store.reading() as session:
        sites = session.scalars(select(Site).order_by(Site.name))
        return [SiteInfo(name=site.name, identity_key=site.identity_key) for site in sites]


@router.get("/sites/details")
def list_site_details(_: Person, services: Shared) -> list[SiteDetails]:
    """Each site's state and version, and the data sets and columns that its operator has agreed to list."""
    with services.store.reading() as session:
        return reports.details(session)


@router.post("/studies", status_code=201)
def submit_study(study: StudyFile, caller: Analyst, services: Shared, is_old: IsOldCaller) -> StudyStatus:
    """Submit a study. It is refused with 422 if too few of its sites could run it."""
    return _readable(studies.submit(services, caller, study), is_old)


@router.get("/studies")
def list_studies(caller: Person, services: Shared, is_old: IsOldCaller) -> list[StudyStatus]:
    """The caller's latest studies; an admin sees everyone's."""
    return [_readable(status, is_old) for status in studies.latest(services, caller)]


@router.get("/studies/{study_id}")
async def study_status(
    study_id: StudyId,
    caller: Person,
    services: Shared,
    is_old: IsOldCaller,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT, description="Seconds to wait for the study to end.")] = 0,
) -> StudyStatus:
    """Where a study stands."""
    look = partial(studies.status, services, caller, study_id)
    status = await services.signals.poll(("end", study_id), look, lambda seen: seen.state not in OPEN_STATES, wait)
    return _readable(status, is_old)


@router.post("/studies/{study_id}/cancel")
def cancel_study(study_id: StudyId, caller: Person, services: Shared, is_old: IsOldCaller) -> StudyStatus:
    """Stop an open study."""
    return _readable(studies.cancel(services, caller, study_id), is_old)


@router.get("/models/{study_id}", response_model=dict[str, Any])
def get_result(study_id: StudyId, caller: Member, services: Shared, is_old: IsOldCaller) -> Response:
    """A finished study's result, whichever task made it. A caller that states no version gets a model in format 2."""
    text = studies.result_json(services, caller, study_id)
    if is_old:
        text = in_unreported_format(text, caller.name if caller.role == "site" else None)
    return Response(text, media_type="application/json")
