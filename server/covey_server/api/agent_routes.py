"""Routes for site agents. Every one may be repeated safely."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Header, Query, Response
from sqlalchemy import bindparam, false, select, update
from sqlalchemy.orm import Session, contains_eager
from starlette.concurrency import run_in_threadpool

from covey_core.base.errors import CoordinatorError, explain_refusal
from covey_core.privacy.keys import is_sound
from covey_core.privacy.roster import Key, KeyOffer
from covey_core.wire.messages import (
    CHECKPOINT_HEADER,
    MAX_WAIT,
    OPEN_STATES,
    Assignment,
    Assignments,
    Attempt,
    Checkpoint,
    Proposal,
    RefusalNotice,
    RoundNumber,
    StudyId,
)
from covey_core.wire.outlook import NoiseOutlook
from covey_core.wire.reports import SiteReport
from covey_core.wire.rounds import RoundRequest
from covey_server.auth.access import Agent, Services, Shared
from covey_server.auth.credentials import DAY
from covey_server.scheduling import eligibility, lifecycle
from covey_server.scheduling.forecast import Forecast
from covey_server.storage import checkpoints, reports
from covey_server.storage.schema import Credential, Participant, RoundRecord, Site, StudyRecord

from .versions import CallersVersion, IsOldCaller

router = APIRouter(prefix="/v1/agent")

CheckpointHeader = Annotated[str | None, Header(alias=CHECKPOINT_HEADER, description="A Checkpoint, as JSON.")]

_MAX_QUOTED_COLUMNS = 10

# Built once, since building a query takes longer than running it. They load no other site's row, so that a
# request's cost does not grow with the federation.
_PARTS = (
    select(Participant)
    .filter_by(site=bindparam("site"))
    .join(Participant.study)
    .options(contains_eager(Participant.study).lazyload(StudyRecord.participants))
)
_OWN_PART = _PARTS.where(Participant.study_id == bindparam("study"))
_UNDONE_PARTS = _PARTS.where(Participant.done == false()).order_by(StudyRecord.submitted)
_ROUND = RoundRecord.study_id == bindparam("study"), RoundRecord.number == bindparam("number")
_REQUEST = select(RoundRecord.request).where(*_ROUND)
_ANSWER_SIZE = select(RoundRecord.answer_size).where(*_ROUND)
_ONE_BEHIND = (
    select(Participant.site)
    .filter_by(study_id=bindparam("study"), standing="approved")
    .where(Participant.answered < bindparam("number"))
    .limit(1)
)


@contextmanager
def _own_part(
    services: Services, study_id: str, site: str, *, writing: bool = True
) -> Iterator[tuple[Session, Participant]]:
    """A transaction, and the site's part in the study. A study that is not the site's is a 404."""
    with services.store.transaction() if writing else services.store.reading() as session:
        found = session.scalars(_OWN_PART, {"site": site, "study": study_id}).all()
        if not found or found[0].revoked or (found[0].done and found[0].refusal):
            raise CoordinatorError(f"this site has no study {study_id}", 404)
        yield session, found[0]


def _require_turn(participant: Participant, attempt: int, number: int) -> None:
    study = participant.study
    takes_part = study.state == "running" and participant.standing == "approved"
    if not takes_part or (study.attempt, study.round) != (attempt, number):
        raise CoordinatorError("the study is not at this step, or goes on without this site", 409)


def _task(participant: Participant) -> Assignment | None:
    """What the site should do next in this study, if anything."""
    study = participant.study
    if study.state not in OPEN_STATES:
        has_result = study.state == "finished" and participant.standing != "declined"
        return Assignment(study=study.id, step="label" if has_result else "close")
    if participant.refusal or not study.awaits(participant):
        return None
    if study.state == "approval":
        return Assignment(study=study.id, step="review")
    if study.round == 0:
        return Assignment(study=study.id, step="key", attempt=study.attempt)
    return Assignment(study=study.id, step="answer", attempt=study.attempt, round=study.round)


def _assignments(
    services: Services, caller: Credential, checkpoint: Checkpoint | None, report: str | None
) -> Assignments:
    """What the site should do now. It also notes the site's checkpoint, and that it was seen."""
    with services.store.reading() as session:
        tasks = [task for task in map(_task, session.scalars(_UNDONE_PARTS, {"site": caller.name})) if task]
        site, kept = checkpoints.site_and_checkpoint(session, caller.name)
    if (site.last_seen or 0) < time.time() - MAX_WAIT or checkpoints.is_newer(checkpoint, kept):
        with services.store.transaction() as session:
            session.execute(update(Site).filter_by(name=caller.name).values(last_seen=time.time()))
            checkpoints.keep(session, caller.name, checkpoint)
    return Assignments(
        tasks=tasks,
        cursor=hashlib.sha256(repr(tasks).encode()).hexdigest()[:16],
        mark=kept,
        renew_token=caller.expires - time.time() < services.settings.token_days * DAY / 2,
        send_report=report is not None and report != site.report_digest,
    )


def _forget_later_report(services: Services, name: str) -> None:
    """An agent of 0.1.0 is asking for work, so any report is from before a downgrade."""
    with services.store.reading() as session:
        site, _ = checkpoints.site_and_checkpoint(session, name)
    if site.version:
        with services.store.transaction() as session:
            reports.forget(session, name)


@router.get("/tasks")
async def poll_tasks(
    caller: Agent,
    services: Shared,
    is_old: IsOldCaller,
    cursor: str = "",
    report: Annotated[Key | None, Query(description="The digest of the site's current report.")] = None,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT)] = 0,
    checkpoint: CheckpointHeader = None,
) -> Assignments:
    """The site's tasks. It waits up to `wait` seconds for them to differ from those of `cursor`."""
    if is_old:
        await run_in_threadpool(_forget_later_report, services, caller.name)
    look = partial(_assignments, services, caller, checkpoints.parse(checkpoint), report)

    def is_news(seen: Assignments) -> bool:
        return seen.renew_token or seen.send_report or (bool(seen.tasks) and seen.cursor != cursor)

    wait = min(wait, (caller.expires - time.time()) / 2)
    return await services.signals.poll(("site", caller.name), look, is_news, wait)


@router.post("/report", status_code=204)
def replace_report(report: SiteReport, digest: Key, caller: Agent, services: Shared) -> None:
    """Store what the site supports and lists, under the digest that its polls will name."""
    with services.acting_as(caller) as session:
        reports.keep(session, caller.name, report, digest)


@router.get("/studies/{study_id}", response_model=Proposal)
def get_proposal(study_id: StudyId, caller: Agent, services: Shared, version: CallersVersion = None) -> Response:
    """The study as the site would approve it."""
    _refuse_if_too_old(services, study_id, caller.name, version)
    with _own_part(services, study_id, caller.name, writing=False) as (_, participant):
        return Response(participant.study.proposal, media_type="application/json")


def _refuse_if_too_old(services: Services, study_id: str, site: str, version: str | None) -> None:
    """Refuse a study for an agent that lacks what it needs, as after a downgrade or the coordinator's upgrade.

    The agent itself would find out only at the round that it cannot read, when budget has been spent.
    """
    with _own_part(services, study_id, site, writing=False) as (session, participant):
        reason = eligibility.why_caller_is_too_old(session, site, version, participant.study)
    if reason:
        with _own_part(services, study_id, site) as (_, participant):
            lifecycle.refuse(participant, reason)
        services.scheduler.poke(study_id)
        raise CoordinatorError(reason, 404)  # Any other status would keep an agent of 0.1.0 from its other studies.


@router.get("/studies/{study_id}/noise")
def get_noise(study_id: StudyId, caller: Agent, services: Shared) -> NoiseOutlook | None:
    """Which noise the study will get, if it is private and open."""
    with _own_part(services, study_id, caller.name, writing=False) as (session, participant):
        return Forecast(session).of(participant.study)


@router.post("/studies/{study_id}/approval", status_code=204)
def approve(
    study_id: StudyId,
    caller: Agent,
    services: Shared,
    shared_noise: Annotated[bool | None, Query(description="Whether the approval lets the noise be shared.")] = None,
) -> None:
    """Record that the site has approved the study."""
    with _own_part(services, study_id, caller.name) as (_, participant):
        if participant.study.state == "approval" and participant.standing == "invited":
            participant.standing = "approved"
            participant.shared_noise = shared_noise
        elif participant.standing != "approved":
            raise CoordinatorError("the study no longer waits for this site's approval", 409)
    services.scheduler.poke(study_id)


@router.post("/studies/{study_id}/refusal", status_code=204)
def refuse(study_id: StudyId, notice: RefusalNotice, caller: Agent, services: Shared) -> None:
    """Record that the site takes no further part in the study."""
    reason = explain_refusal(caller.name, notice.code, notice.columns[:_MAX_QUOTED_COLUMNS])
    with _own_part(services, study_id, caller.name) as (_, participant):
        lifecycle.refuse(participant, reason)
    services.scheduler.poke(study_id)


@router.post("/studies/{study_id}/attempts/{attempt}/key", status_code=204)
def offer_key(
    study_id: StudyId,
    attempt: Attempt,
    offer: KeyOffer,
    caller: Agent,
    services: Shared,
    version: CallersVersion = None,
) -> None:
    """Take the site's mask key for an attempt. A key that the other sites would refuse counts as its refusal."""
    _refuse_if_too_old(services, study_id, caller.name, version)
    with _own_part(services, study_id, caller.name) as (session, participant):
        _require_turn(participant, attempt, 0)
        site = session.get_one(Site, caller.name)
        member = offer.member
        digest = Proposal.model_validate_json(participant.study.proposal).digest
        is_own = (member.site, member.identity_key) == (site.name, site.identity_key)
        if not (is_own and is_sound(member, digest, attempt)):
            participant.refusal = f"site {site.name!r} offered a key that is weak, or is not the one it joined with"
        elif participant.study.awaits(participant):
            participant.key_offer = offer.model_dump_json()
            participant.answered = 0
    services.scheduler.poke(study_id)
    if participant.refusal:
        raise CoordinatorError(participant.refusal, 422)


@router.get("/studies/{study_id}/attempts/{attempt}/rounds/{number}", response_model=RoundRequest)
def get_round(study_id: StudyId, attempt: Attempt, number: RoundNumber, caller: Agent, services: Shared) -> Response:
    """The current round's request."""
    with _own_part(services, study_id, caller.name, writing=False) as (session, participant):
        _require_turn(participant, attempt, number)
        return Response(session.scalar(_REQUEST, {"study": study_id, "number": number}), media_type="application/json")


@router.post("/studies/{study_id}/attempts/{attempt}/rounds/{number}/answer", status_code=204)
def answer_round(
    study_id: StudyId,
    attempt: Attempt,
    number: RoundNumber,
    answer: Annotated[bytes, Body(media_type="application/octet-stream")],
    caller: Agent,
    services: Shared,
    checkpoint: CheckpointHeader = None,
) -> None:
    """Take the site's answer to the current round. Only the same bytes may be sent again."""
    with _own_part(services, study_id, caller.name) as (session, participant):
        checkpoints.keep(session, caller.name, checkpoints.parse(checkpoint))
        _require_turn(participant, attempt, number)
        size = session.scalar(_ANSWER_SIZE, {"study": study_id, "number": number})
        if len(answer) != size:
            raise CoordinatorError(f"the answer must have {size} bytes, not {len(answer)}", 422)
        if participant.study.awaits(participant):
            participant.answer = answer
            participant.answered = number
        elif participant.answer != answer:
            raise CoordinatorError("this round already has another answer from this site", 409)
        complete = session.scalar(_ONE_BEHIND, {"study": study_id, "number": number}) is None
    if complete:
        services.scheduler.poke(study_id)


@router.post("/studies/{study_id}/done", status_code=204)
def acknowledge_end(study_id: StudyId, caller: Agent, services: Shared) -> None:
    """Record that the site has closed the study, so that no poll names it again."""
    with _own_part(services, study_id, caller.name) as (_, participant):
        if participant.study.state in OPEN_STATES:
            raise CoordinatorError("the study has not ended", 409)
        participant.done = True
