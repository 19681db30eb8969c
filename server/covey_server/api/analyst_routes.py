"""Routes for studies, models and the list of sites."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from sqlalchemy import select

from covey_core.study.file import StudyFile
from covey_core.wire.messages import MAX_WAIT, OPEN_STATES, SiteInfo, StudyId, StudyStatus
from covey_server import studies
from covey_server.auth.access import Analyst, Member, Person, Shared
from covey_server.storage.schema import Site

router = APIRouter(prefix="/v1")


@router.get("/sites")
def list_sites(_: Member, services: Shared) -> list[SiteInfo]:
    with services.store.reading() as session:
        sites = session.scalars(select(Site).order_by(Site.name))
        return [SiteInfo(name=site.name, identity_key=site.identity_key) for site in sites]


@router.post("/studies", status_code=201)
def submit_study(study: StudyFile, caller: Analyst, services: Shared) -> StudyStatus:
    return studies.submit(services, caller, study)


@router.get("/studies")
def list_studies(caller: Person, services: Shared) -> list[StudyStatus]:
    return studies.latest(services, caller)


@router.get("/studies/{study_id}")
async def study_status(
    study_id: StudyId,
    caller: Person,
    services: Shared,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT, description="Seconds to wait for the study to end.")] = 0,
) -> StudyStatus:
    look = partial(studies.status, services, caller, study_id)
    return await services.signals.poll(("end", study_id), look, lambda seen: seen.state not in OPEN_STATES, wait)


@router.post("/studies/{study_id}/cancel")
def cancel_study(study_id: StudyId, caller: Person, services: Shared) -> StudyStatus:
    return studies.cancel(services, caller, study_id)


@router.get("/models/{study_id}", response_model=dict[str, Any])
def get_result(study_id: StudyId, caller: Member, services: Shared) -> Response:
    """A finished study's result: a model file, unless its task has a result of another kind."""
    return Response(studies.result_json(services, caller, study_id), media_type="application/json")
