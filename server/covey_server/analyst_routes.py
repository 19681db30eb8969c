"""Routes for studies, models and the list of sites."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from covey_core.errors import CoordinatorError
from covey_core.messages import MAX_WAIT, OPEN_STATES, Enrolment, SiteInfo, StudyId, StudyStatus
from covey_core.model import ModelFile
from covey_core.study import Study

from . import credentials, lifecycle
from .access import Analyst, AnalystOrAgent, Invitee, Shared
from .schema import Credential, Site, StudyRecord

router = APIRouter(prefix="/v1")


def _visible_study(session: Session, study_id: str, caller: Credential) -> StudyRecord:
    """An analyst sees their own studies, and a site those that it approved."""
    if record := session.get(StudyRecord, study_id):
        sites = [one.site for one in record.participants if one.standing in ("approved", "dropped")]
        if caller.name in (sites if caller.role == "site" else [record.analyst]):
            return record
    raise CoordinatorError(f"you have no study {study_id}", 404)


def _status(record: StudyRecord) -> StudyStatus:
    return StudyStatus(
        id=record.id,
        name=record.name,
        analyst=record.analyst,
        submitted=datetime.fromtimestamp(record.submitted, UTC),
        state=record.state,
        stage=record.stage,
        progress=record.progress,
        waiting_for=[participant.site for participant in record.awaited],
        error=record.error,
    )


@router.post("/sites", status_code=201)
def join(enrolment: Enrolment, caller: Invitee, services: Shared) -> SiteInfo:
    with services.store.transaction() as session:
        return credentials.enrol(session, caller.name, enrolment)


@router.get("/sites")
def list_sites(_: AnalystOrAgent, services: Shared) -> list[SiteInfo]:
    with services.store.transaction() as session:
        sites = session.scalars(select(Site).order_by(Site.name))
        return [SiteInfo(name=site.name, identity_key=site.identity_key) for site in sites]


@router.post("/studies", status_code=201)
def submit_study(study: Study, caller: Analyst, services: Shared) -> StudyStatus:
    with services.store.transaction() as session:
        status = _status(lifecycle.submit(session, caller.name, study))
    services.signals.notify(status.id, status.waiting_for)
    return status


@router.get("/studies")
def list_studies(caller: Analyst, services: Shared) -> list[StudyStatus]:
    with services.store.transaction() as session:
        own = select(StudyRecord).filter_by(analyst=caller.name).order_by(StudyRecord.submitted)
        return [_status(record) for record in session.scalars(own)]


@router.get("/studies/{study_id}")
async def study_status(
    study_id: StudyId,
    caller: Analyst,
    services: Shared,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT, description="Seconds to wait for the study to end.")] = 0,
) -> StudyStatus:
    def look() -> StudyStatus:
        with services.store.transaction() as session:
            return _status(_visible_study(session, study_id, caller))

    return await services.signals.poll(("study", study_id), look, lambda seen: seen.state not in OPEN_STATES, wait)


@router.post("/studies/{study_id}/cancel")
def cancel_study(study_id: StudyId, caller: Analyst, services: Shared) -> StudyStatus:
    with services.store.transaction() as session:
        record = _visible_study(session, study_id, caller)
        if record.state in ("finished", "failed"):
            raise CoordinatorError(f"study {study_id} has already {record.state}", 409)
        lifecycle.end(session, record, "cancelled")
        status = _status(record)
    services.scheduler.poke(study_id)
    return status


@router.get("/models/{study_id}", response_model=ModelFile)
def get_model(study_id: StudyId, caller: AnalystOrAgent, services: Shared) -> Response:
    with services.store.transaction() as session:
        record = _visible_study(session, study_id, caller)
        if record.model is None:
            raise CoordinatorError(f"study {study_id} has no model: {record.error or record.stage}", 409)
        return Response(record.model, media_type="application/json")
