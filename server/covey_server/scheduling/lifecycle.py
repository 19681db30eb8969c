"""A study's states, and what moves it between them. Everything here runs inside the caller's transaction.

approval ──▶ running ──▶ finished       running: keys ▶ round 1 ▶ round 2 ▶ …
    └───────────┴──────▶ failed, cancelled    └── a site is lost: new attempt ──┘
"""

import secrets
import time
from collections.abc import Mapping, Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from covey_core.base.errors import CoordinatorError, StudyFailed
from covey_core.base.limits import MAX_SITES
from covey_core.design.study import Study
from covey_core.privacy.keys import key_faults
from covey_core.privacy.roster import KeyOffer
from covey_core.privacy.timing import too_heavy_to_read
from covey_core.queries.query import BUDGET_PARTS
from covey_core.wire.messages import MAX_ATTEMPTS, Proposal, StudyState
from covey_server.storage.schema import NO_KEY_YET, Participant, RoundRecord, Site, StudyRecord

MAX_QUOTED = 3  # Reasons in one message. The rest are counted.
_LEAST_USEFUL_BUDGET = BUDGET_PARTS // 20  # With less, another attempt's result would be mostly noise.


def _sites_of(session: Session, study: Study) -> list[str]:
    """The sites that the study names, or else all."""
    joined = set(session.scalars(select(Site.name)))
    sites = sorted(set(study.federation.sites or joined))
    if unknown := sorted(set(sites) - joined):
        raise CoordinatorError(f"no site called {', '.join(map(repr, unknown))} has joined", 422)
    if len(sites) < (needed := study.federation.min_sites or 1):
        raise CoordinatorError(f"the study needs {needed} site(s), but has {len(sites)}; invite sites first", 422)
    if len(sites) > MAX_SITES:
        raise CoordinatorError(f"a study can have {MAX_SITES} sites; list them in federation.sites", 422)
    return sites


def submit(session: Session, analyst: str, study: Study, unfit: Mapping[str, str]) -> StudyRecord:
    """Store a new study. `unfit` gives the reason for each site that cannot run it, which counts as its refusal."""
    sites = _sites_of(session, study)
    if problem := too_heavy_to_read(study):
        raise CoordinatorError(problem, 422)
    reasons = [unfit[site] for site in sites if site in unfit]
    if len(sites) - len(reasons) < (study.federation.min_sites or len(sites)):
        raise CoordinatorError(_summary(reasons), 422)
    proposal = Proposal(id=secrets.token_hex(8), analyst=analyst, sites=sites, study=study)
    record = StudyRecord(
        id=proposal.id,
        name=study.name,
        analyst=analyst,
        submitted=time.time(),
        proposal=proposal.model_dump_json(),
        private=study.private,
        state="approval",
        stage="waiting for approval",
        deadline=time.time() + study.federation.approval_timeout,
        participants=[_participant(site, unfit.get(site)) for site in sites],
    )
    session.add(record)
    session.flush()
    return record


def _participant(site: str, why_unfit: str | None) -> Participant:
    if why_unfit:
        return Participant(site=site, standing="declined", refusal=why_unfit, done=True)
    return Participant(site=site)


def refuse(participant: Participant, reason: str) -> None:
    """Record a site's first refusal."""
    if participant.refusal:
        return
    match participant.study.state:
        case "approval":
            participant.refusal = reason
            participant.standing = "declined"
        case "running":
            participant.refusal = reason
        case "finished":  # The result stands, but the site may have no labels.
            participant.refusal = f"after the study had finished, {reason}"


def settle_approval(session: Session, record: StudyRecord, proposal: Proposal) -> None:
    """Start once every site has decided. Only a study that sets `min_sites` starts without some."""
    if time.time() > record.deadline:
        for participant in record.awaited:
            participant.standing = "declined"
            participant.refusal = f"site {participant.site!r} did not approve in time"
    willing = len(record.members) + len(record.awaited)
    if willing < (proposal.study.federation.min_sites or len(proposal.sites)):
        raise StudyFailed(refusals(record))
    if not record.awaited:
        start_attempt(session, record, proposal, "the study could not start")


def key_offers(session: Session, record: StudyRecord) -> list[KeyOffer]:
    """The keys that the study's sites have offered for this attempt."""
    query = select(Participant.key_offer).filter_by(study_id=record.id, standing="approved").order_by(Participant.site)
    return [KeyOffer.model_validate_json(offer) for offer in session.scalars(query) if offer]


def settle_dropouts(session: Session, record: StudyRecord, proposal: Proposal) -> None:
    """Go on without the sites that refused, are overdue, or have a key that the others would refuse."""
    if record.round == 0 and not record.awaited:
        faults = key_faults(key_offers(session, record))
        for member in record.members:
            member.refusal = member.refusal or faults.get(member.site)
    overdue = time.time() > record.deadline
    lost = [member for member in record.members if member.refusal or (overdue and record.awaits(member))]
    for member in lost:
        member.standing = "dropped"
        member.refusal = member.refusal or f"site {member.site!r} did not answer in time"
    if lost:
        start_attempt(session, record, proposal, refusals(record))


def start_attempt(session: Session, record: StudyRecord, proposal: Proposal, cause: str) -> None:
    """Begin the next attempt, or raise StudyFailed with `cause` and the reason why there can be none."""
    # Two exact attempts would differ by the lost site's answer.
    if record.attempt and not proposal.study.private:
        raise StudyFailed(f"{cause}; an exact study cannot start again")
    if len(record.members) < proposal.quorum:
        raise StudyFailed(f"{cause}; fewer than {proposal.quorum} sites are left")
    if BUDGET_PARTS - record.spent < _LEAST_USEFUL_BUDGET or record.attempt >= MAX_ATTEMPTS:
        raise StudyFailed(f"{cause}; too little of the study's budget is left to start again")
    _erase_working_data(session, record)
    record.state = "running"
    record.stage = "exchanging keys"
    record.progress = 0.0
    record.attempt += 1
    record.round = 0
    record.shared_noise = None
    record.spent_before_attempt = record.spent
    record.deadline = time.time() + proposal.study.federation.round_timeout


def end(session: Session, record: StudyRecord, state: StudyState, error: str | None = None) -> None:
    """Put the study in a final state."""
    _erase_working_data(session, record)
    record.state = state
    record.stage = state
    record.error = error


def _erase_working_data(session: Session, record: StudyRecord) -> None:
    """Delete the keys, answers and totals. Queries go too, since they hold centres that were never published."""
    session.execute(delete(RoundRecord).filter_by(study_id=record.id))
    for participant in record.participants:
        participant.key_offer = None
        participant.answer = None
        participant.answered = NO_KEY_YET


def refusals(record: StudyRecord) -> str:
    """Why sites have left the study, on one line; empty if none has."""
    return _summary([participant.refusal for participant in record.participants if participant.refusal])


def _summary(reasons: Sequence[str]) -> str:
    quoted = "; ".join(reasons[:MAX_QUOTED])
    n_more = len(reasons) - MAX_QUOTED
    return f"{quoted}; and {n_more} more" if n_more > 0 else quoted
