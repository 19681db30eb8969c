"""What travels between sites, analysts and the coordinator, apart from answers, which are binary."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from covey_core.base.documents import Document, Name, TolerantDocument, added_later
from covey_core.base.errors import RefusalCode
from covey_core.base.limits import MAX_FEATURES, MAX_SITES
from covey_core.privacy.roster import Key
from covey_core.study.file import StudyFile

from .outlook import NoiseOutlook

MAX_ROUNDS = 1_000  # per attempt
MAX_ATTEMPTS = 100
MAX_WAIT = 30.0  # Seconds that a long poll may last.
CHECKPOINT_HEADER = "Covey-Ledger-Mark"
VERSION_HEADER = "Covey-Version"  # On every request since 0.2.0. A caller without it reads only what 0.1.0 did.

StudyId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Attempt = Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)]
RoundNumber = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]


class Enrolment(Document):
    """A site's request to join. It makes its own token, so repeating this after a lost reply is harmless."""

    identity_key: Key
    token_hash: Key


class SiteInfo(TolerantDocument):
    """A site that has joined, and its public key."""

    name: Name
    identity_key: Key


class Proposal(Document):
    """What a site approves, by its digest."""

    id: StudyId
    analyst: Name
    sites: Annotated[list[Name], Field(min_length=1, max_length=MAX_SITES)]
    study: StudyFile

    @property
    def quorum(self) -> int:
        """The fewest sites that the study may go on with."""
        return self.study.federation.min_sites or len(self.sites) // 2 + 1


class RefusalNotice(Document):
    """All that a site says about a refusal. `columns` are in the study's own names."""

    code: RefusalCode
    columns: Annotated[list[Name], Field(max_length=MAX_FEATURES)] = []


class Assignment(TolerantDocument):
    """What the coordinator wants from a site next, in one study."""

    study: StudyId
    step: Literal["review", "key", "answer", "label", "close"] | Name  # A site refuses a step that it does not know.
    attempt: Attempt = 1
    round: RoundNumber = 1


class Checkpoint(Document):
    """How far a site's audit log had come. Only that site can make the seal."""

    number: Annotated[int, Field(ge=0, lt=2**53)]
    total_rho: Annotated[str, Field(pattern=r"^[0-9]{1,900}(/[0-9]{1,900})?$")]
    chain: Key
    seal: Key


class Renewal(Document):
    """The hash of a site's next token."""

    token_hash: Key


class Assignments(TolerantDocument):
    """The reply to an agent's poll. Send `cursor` with the next poll to wait until the tasks change."""

    tasks: list[Assignment]
    cursor: str
    mark: Checkpoint | None = None  # The latest that the site sent.
    renew_token: bool = False
    send_report: bool = added_later(False)  # The coordinator lacks the `SiteReport` whose digest the poll named.


StudyState = Literal["approval", "running", "finished", "failed", "cancelled"]
OPEN_STATES = ("approval", "running")


class StudyStatus(TolerantDocument):
    """Where a study stands, for its analyst."""

    id: StudyId
    name: Name
    analyst: Name
    submitted: datetime
    state: StudyState
    stage: str
    progress: float
    waiting_for: list[Name]
    error: str | None
    refusals: str | None = added_later(None)  # Which sites take no further part and why, unless `error` says so.
    noise: NoiseOutlook | None = added_later(None)  # While a private study is open.
