"""One round on the wire: the request that every site gets, and the answers that come back."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from covey_core.base.arrays import Integers
from covey_core.base.documents import Document
from covey_core.design.study import Study
from covey_core.privacy.accounting import NoisePlan
from covey_core.privacy.roster import Roster
from covey_core.queries.query import MAX_QUERIES, Query, merge_answers

from .messages import Attempt, RoundNumber, StudyId


class RoundRequest(Document):
    """A round's queries, and the sites that answer them. Every site must get the very same one."""

    study: StudyId
    attempt: Attempt
    number: RoundNumber
    roster: Roster
    queries: Annotated[list[Query], Field(min_length=1, max_length=MAX_QUERIES)]

    @property
    def cost(self) -> int:
        """In millionths of the study's budget."""
        return sum(query.cost for query in self.queries)

    @property
    def n_entries(self) -> int:
        """The number of integers in an answer."""
        return sum(query.size for query in self.queries)

    def mask_context(self, proposal_digest: str, query_index: int, gain: int, sigma: float) -> bytes:
        """The bytes that bind a mask to the study, attempt, round, roster, whole query and noise scale."""
        context = f"{proposal_digest} {self.digest} {query_index} {gain} {sigma.hex()}"
        return hashlib.sha256(context.encode()).digest()


def noise_plan(study: Study, roster: Roster) -> NoisePlan:
    """How much noise each of the roster's sites adds."""
    return NoisePlan(study.privacy, len(roster.members), roster.shared_noise)


def pack(answers: Iterable[Integers]) -> bytes:
    """An answer as it is sent: little-endian int64 entries, query after query."""
    return b"".join(answer.astype("<i8", copy=False).tobytes() for answer in answers)


def unpack(queries: Sequence[Query], payload: bytes) -> list[Integers]:
    """The inverse of `pack`: one array for each query, of that query's shape."""
    ends = np.cumsum([query.size for query in queries])
    parts = np.split(np.frombuffer(payload, "<i8"), ends[:-1])
    return [part.reshape(query.shape) for query, part in zip(queries, parts, strict=True)]


def add_up(queries: Sequence[Query], payloads: Iterable[bytes]) -> list[Integers]:
    """The sum of all sites' answers, in which their masks cancel."""
    answers = (unpack(queries, payload) for payload in payloads)
    sums = next(answers)
    for answer in answers:
        sums = merge_answers(queries, [sums, answer])
    return sums
