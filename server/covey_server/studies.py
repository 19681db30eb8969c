"""What people can do with studies, whether through the API or the dashboard."""

from datetime import UTC, datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from covey_core.base.errors import CoordinatorError
from covey_core.design.study import Study
from covey_core.wire.messages import OPEN_STATES, StudyStatus

from .auth.access import Services
from .scheduling import eligibility, lifecycle
from .scheduling.forecast import Forecast
from .storage.schema import Credential, StudyRecord

MAX_LISTED = 200


def _visible(session: Session, study_id: str, caller: Credential) -> StudyRecord:
    """An analyst sees their own studies, a site those that it approved, and an admin all."""
    if record := session.get(StudyRecord, study_id):
        if caller.role == "site":
            took_part = [one for one in record.participants if one.standing in ("approved", "dropped")]
            is_own = any(one.site == caller.name and not one.revoked for one in took_part)
        else:
            is_own = record.analyst == caller.name and not record.revoked
        if is_own or caller.role == "admin":
            return record
    raise CoordinatorError(f"you have no study {study_id}", 404)


def _status(record: StudyRecord, forecast: Forecast) -> StudyStatus:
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
        refusals=None if record.error else lifecycle.refusals(record) or None,
        noise=forecast.of(record),
    )


def submit(services: Services, caller: Credential, study: Study) -> StudyStatus:
    """Store a study and invite its sites. Raises CoordinatorError if too few of them could run it."""
    with services.store.reading() as session:  # Many reports take a while to read, and writers must not wait for that.
        unfit = eligibility.unfit_sites(session, study)
    limit = services.settings.max_open_studies
    n_open = select(func.count()).where(StudyRecord.analyst == caller.name, StudyRecord.state.in_(OPEN_STATES))
    with services.acting_as(caller) as session:
        if (session.scalar(n_open) or 0) >= limit:
            raise CoordinatorError(f"you have {limit} open studies, the limit; cancel one first", 409)
        status = _status(lifecycle.submit(session, caller.name, study, unfit), Forecast(session))
    services.scheduler.changed(status.id, status.waiting_for)
    return status


def latest(services: Services, caller: Credential) -> list[StudyStatus]:
    """The newest studies that the caller may see, with the oldest of them first."""
    query = select(StudyRecord).order_by(StudyRecord.submitted.desc()).limit(MAX_LISTED)
    if caller.role != "admin":
        query = query.where(StudyRecord.analyst == caller.name, ~StudyRecord.revoked)
    with services.store.reading() as session:
        forecast = Forecast(session)
        return [_status(record, forecast) for record in session.scalars(query)][::-1]


def status(services: Services, caller: Credential, study_id: str) -> StudyStatus:
    """Where a study stands."""
    with services.store.reading() as session:
        return _status(_visible(session, study_id, caller), Forecast(session))


def cancel(services: Services, caller: Credential, study_id: str) -> StudyStatus:
    """Stop an open study. It may be repeated."""
    with services.acting_as(caller) as session:
        record = _visible(session, study_id, caller)
        if record.state in ("finished", "failed"):
            raise CoordinatorError(f"study {study_id} has already {record.state}", 409)
        lifecycle.end(session, record, "cancelled")
        cancelled = _status(record, Forecast(session))
    services.scheduler.poke(study_id)
    return cancelled


def result_json(services: Services, caller: Credential, study_id: str) -> str:
    """A finished study's result as it was stored, whichever task made it."""
    with services.store.reading() as session:
        record = _visible(session, study_id, caller)
        if record.model is None:
            raise CoordinatorError(f"study {study_id} has no result: {record.error or record.stage}", 409)
        return record.model
