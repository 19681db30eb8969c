"""What travels between sites, analysts and the coordinator, apart from answers, which are binary."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from .documents import Document, Name
from .errors import RefusalCode
from .limits import MAX_FEATURES, MAX_SITES
from .study import Study

MAX_ROUNDS = 1_000  # per attempt
MAX_ATTEMPTS = 100
MAX_WAIT = 30.0  # Seconds that a long poll may last.
MIN_SITES_TO_SHARE_NOISE = 3
MARK_HEADER = "Covey-Ledger-Mark"

StudyId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Attempt = Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)]
RoundNumber = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
# What a site's guarantee is about: all rows with one value in its person column, or a row, since nobody has two.
Unit = Literal["person", "row"]


class Enrolment(Document):
    """The site makes its own token, so repeating this request after a lost reply is harmless."""

    identity_key: Key
    token_hash: Key


class SiteInfo(Document):
    name: Name
    identity_key: Key


class Proposal(Document):
    """What a site approves, by its digest."""

    id: StudyId
    analyst: Name
    sites: Annotated[list[Name], Field(min_length=1, max_length=MAX_SITES)]
    study: Study

    @property
    def quorum(self) -> int:
        return self.study.federation.min_sites or len(self.sites) // 2 + 1


class Member(Document):
    """A site's signed key for one attempt."""

    site: Name
    identity_key: Key
    mask_key: Key
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]


class KeyOffer(Document):
    """A site's key for an attempt, and the terms on which it takes part."""

    member: Member
    pins: Annotated[dict[Name, Key], Field(max_length=MAX_SITES)]
    unit: Unit | None = None
    shared_noise: bool = False


class Roster(Document):
    members: Annotated[list[Member], Field(min_length=1, max_length=MAX_SITES)]
    shared_noise: bool


def may_share_noise(site: str, pins: Mapping[str, str], members: Collection[Member]) -> bool:
    pinned = all(pins.get(member.site) == member.identity_key for member in members if member.site != site)
    return pinned and len(members) >= MIN_SITES_TO_SHARE_NOISE


def make_roster(offers: Iterable[KeyOffer]) -> Roster:
    offers = sorted(offers, key=lambda offer: offer.member.site)
    members = [offer.member for offer in offers]
    shared = all(offer.shared_noise and may_share_noise(offer.member.site, offer.pins, members) for offer in offers)
    return Roster(members=members, shared_noise=shared)


def stated_units(offers: Iterable[KeyOffer]) -> dict[str, Unit]:
    return dict(sorted((offer.member.site, offer.unit) for offer in offers if offer.unit))


class RefusalNotice(Document):
    code: RefusalCode
    columns: Annotated[list[Name], Field(max_length=MAX_FEATURES)] = []


class Task(Document):
    """What the coordinator wants from a site next, in one study."""

    study: StudyId
    step: Literal["review", "key", "answer", "label", "close"]
    attempt: Attempt = 1
    round: RoundNumber = 1


class LedgerMark(Document):
    """How far a site's audit log had come. Only that site can make the seal."""

    number: Annotated[int, Field(ge=0, lt=2**53)]
    total_rho: Annotated[str, Field(pattern=r"^[0-9]{1,900}(/[0-9]{1,900})?$")]
    chain: Key
    seal: Key


class Renewal(Document):
    token_hash: Key


class Tasks(Document):
    """Send `cursor` with the next poll to wait until the tasks change."""

    tasks: list[Task]
    cursor: str
    mark: LedgerMark | None = None  # The latest that the site sent.
    renew_token: bool = False


StudyState = Literal["approval", "running", "finished", "failed", "cancelled"]
OPEN_STATES = ("approval", "running")


class StudyStatus(Document):
    id: StudyId
    name: Name
    analyst: Name
    submitted: datetime
    state: StudyState
    stage: str
    progress: float
    waiting_for: list[Name]
    error: str | None
