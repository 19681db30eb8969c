"""Routes for site agents. Every one may be repeated safely."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Body, Header, Query, Response
from sqlalchemy import bindparam, false, select, update
from sqlalchemy.orm import Session, contains_eager

from covey_core.base.errors import CoordinatorError, explain_refusal
from covey_core.privacy.keys import is_sound
from covey_core.privacy.roster import KeyOffer
from covey_core.wire.messages import (
    MARK_HEADER,
    MAX_WAIT,
    OPEN_STATES,
    Assignment,
    Assignments,
    Attempt,
    Proposal,
    RefusalNotice,
    RoundNumber,
    StudyId,
)
from covey_core.wire.rounds import RoundRequest
from covey_server.auth.access import Agent, Services, Shared
from covey_server.auth.credentials import DAY
from covey_server.storage import marks
from covey_server.storage.schema import Participant, RoundRecord, Site, StudyRecord

router = APIRouter(prefix="/v1/agent")

MarkHeader = Annotated[str | None, Header(alias=MARK_HEADER, description="A LedgerMark, as JSON.")]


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
_REQUEST, _ANSWER_SIZE = (select(column).where(*_ROUND) for column in (RoundRecord.request, RoundRecord.answer_size))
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
    with services.store.transaction() if writing else services.store.reading() as session:
        found = session.scalars(_OWN_PART, {"site": site, "study": study_id}).all()
        if not found or found[0].revoked or (found[0].done and found[0].refusal):
            raise CoordinatorError(f"this site has no study {study_id}", 404)
        yield session, found[0]


def _require_turn(participant: Participant, attempt: int, number: int) -> None:
    study = participant.study
    if (study.state, participant.standing, study.attempt, study.round) != ("running", "approved", attempt, number):
        raise CoordinatorError("the study is not at this step, or goes on without this site", 409)


def _task(participant: Participant) -> Assignment | None:
    study = participant.study
    if study.state not in OPEN_STATES:
        has_model = study.state == "finished" and participant.standing != "declined"
        return Assignment(study=study.id, step="label" if has_model else "close")
    if participant.refusal or not study.awaits(participant):
        return None
    if study.state == "approval":
        return Assignment(study=study.id, step="review")
    if study.round == 0:
        return Assignment(study=study.id, step="key", attempt=study.attempt)
    return Assignment(study=study.id, step="answer", attempt=study.attempt, round=study.round)


@router.get("/tasks")
async def poll_tasks(
    caller: Agent,
    services: Shared,
    cursor: str = "",
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT)] = 0,
    mark: MarkHeader = None,
) -> Assignments:
    sent = marks.parse(mark)

    def look() -> Assignments:
        with services.store.reading() as session:
            tasks = [task for task in map(_task, session.scalars(_UNDONE_PARTS, {"site": caller.name})) if task]
            site, kept = marks.site_and_mark(session, caller.name)
        if (site.last_seen or 0) < time.time() - MAX_WAIT or marks.is_newer(sent, kept):
            with services.store.transaction() as session:
                session.execute(update(Site).filter_by(name=caller.name).values(last_seen=time.time()))
                marks.keep(session, caller.name, sent)
        return Assignments(
            tasks=tasks,
            cursor=hashlib.sha256(repr(tasks).encode()).hexdigest()[:16],
            mark=kept,
            renew_token=caller.expires - time.time() < services.settings.token_days * DAY / 2,
        )

    def is_news(seen: Assignments) -> bool:
        return seen.renew_token or (bool(seen.tasks) and seen.cursor != cursor)

    wait = min(wait, (caller.expires - time.time()) / 2)
    return await services.signals.poll(("site", caller.name), look, is_news, wait)


@router.get("/studies/{study_id}", response_model=Proposal)
def get_proposal(study_id: StudyId, caller: Agent, services: Shared) -> Response:
    with _own_part(services, study_id, caller.name, writing=False) as (_, participant):
        return Response(participant.study.proposal, media_type="application/json")


@router.post("/studies/{study_id}/approval", status_code=204)
def approve(study_id: StudyId, caller: Agent, services: Shared) -> None:
    with _own_part(services, study_id, caller.name) as (_, participant):
        if participant.study.state == "approval" and participant.standing == "invited":
            participant.standing = "approved"
        elif participant.standing != "approved":
            raise CoordinatorError("the study no longer waits for this site's approval", 409)
    services.scheduler.poke(study_id)


@router.post("/studies/{study_id}/refusal", status_code=204)
def refuse(study_id: StudyId, notice: RefusalNotice, caller: Agent, services: Shared) -> None:
    with _own_part(services, study_id, caller.name) as (_, participant):
        if participant.study.state in OPEN_STATES and not participant.refusal:
            participant.refusal = explain_refusal(caller.name, notice.code, notice.columns[:10])
            if participant.study.state == "approval":
                participant.standing = "declined"
    services.scheduler.poke(study_id)


@router.post("/studies/{study_id}/attempts/{attempt}/key", status_code=204)
def offer_key(study_id: StudyId, attempt: Attempt, offer: KeyOffer, caller: Agent, services: Shared) -> None:
    with _own_part(services, study_id, caller.name) as (session, participant):
        _require_turn(participant, attempt, 0)
        site, member = session.get_one(Site, caller.name), offer.member
        digest = Proposal.model_validate_json(participant.study.proposal).digest
        is_own = (member.site, member.identity_key) == (site.name, site.identity_key)
        if not (is_own and is_sound(member, digest, attempt)):
            participant.refusal = f"site {site.name!r} offered a key that is weak, or is not the one it joined with"
        elif participant.study.awaits(participant):
            participant.key_offer, participant.answered = offer.model_dump_json(), 0
    services.scheduler.poke(study_id)
    if participant.refusal:
        raise CoordinatorError(participant.refusal, 422)


@router.get("/studies/{study_id}/attempts/{attempt}/rounds/{number}", response_model=RoundRequest)
def get_round(study_id: StudyId, attempt: Attempt, number: RoundNumber, caller: Agent, services: Shared) -> Response:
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
    mark: MarkHeader = None,
) -> None:
    with _own_part(services, study_id, caller.name) as (session, participant):
        marks.keep(session, caller.name, marks.parse(mark))
        _require_turn(participant, attempt, number)
        if len(answer) != (size := session.scalar(_ANSWER_SIZE, {"study": study_id, "number": number})):
            raise CoordinatorError(f"the answer must have {size} bytes, not {len(answer)}", 422)
        if participant.study.awaits(participant):
            participant.answer, participant.answered = answer, number
        elif participant.answer != answer:
            raise CoordinatorError("this round already has another answer from this site", 409)
        complete = session.scalar(_ONE_BEHIND, {"study": study_id, "number": number}) is None
    if complete:
        services.scheduler.poke(study_id)


@router.post("/studies/{study_id}/done", status_code=204)
def acknowledge_end(study_id: StudyId, caller: Agent, services: Shared) -> None:
    with _own_part(services, study_id, caller.name) as (_, participant):
        if participant.study.state in OPEN_STATES:
            raise CoordinatorError("the study has not ended", 409)
        participant.done = True
