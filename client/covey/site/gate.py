"""The only way from a site's rows to the coordinator. It trusts nothing that the coordinator sends.

Every check comes before the rows are touched, so no refusal depends on them.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from covey_core.errors import Refusal
from covey_core.kernels.arrays import Integers
from covey_core.messages import KeyOffer, Member, Roster, may_share_noise
from covey_core.privacy.accounting import Noise
from covey_core.privacy.keys import is_signed, sign_member
from covey_core.privacy.masks import mask
from covey_core.privacy.noise import add_noise
from covey_core.queries.query import BUDGET_PARTS, MAX_CELLS, MAX_NOISY_CELLS, Query
from covey_core.queries.scope import is_within
from covey_core.queries.statistics import SampledRows, SiteCounts
from covey_core.rounds import RoundRequest, noise_plan, pack

from .ledger import Entry, Ledger

SumRows = Callable[[str, list[Query]], list[Integers]]


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Refusal("protocol", problem)


class Gate:
    """`sum_rows` answers queries exactly over an approved study's snapshot, capped per person."""

    def __init__(self, site: str, identity_secret: bytes, ledger: Ledger, sum_rows: SumRows) -> None:
        self._site, self._identity_secret = site, identity_secret
        self._ledger, self._sum_rows = ledger, sum_rows

    def offer_key(self, study_id: str, attempt: int) -> KeyOffer:
        study = self._open_entry(study_id).proposal.study
        _require(study.private or attempt == 1, "an exact study has only one attempt")
        self._ledger.begin_attempt(study_id, attempt)
        entry = self._open_entry(study_id)
        _require(entry.attempt == attempt, "a later attempt has begun")
        pins = {site: key for site, key in self._ledger.pins().items() if site in entry.proposal.sites}
        return KeyOffer(member=self._own_member(entry), pins=pins)

    def answer(self, request: RoundRequest) -> bytes:
        entry = self._open_entry(request.study)
        if request.digest == entry.request_digest:
            return entry.answer
        _require((request.attempt, request.number) == (entry.attempt, entry.round + 1), "this is not the next round")
        self._check_roster(entry, request.roster)
        self._check_queries(entry, request)
        plan = noise_plan(entry.proposal.study, request.roster)
        try:
            noises = [plan.site_noise(query) for query in request.queries]
            masks = [self._mask(entry, request, index, noise) for index, noise in enumerate(noises)]
        except ValueError as problem:
            raise Refusal("protocol", str(problem)) from None

        answers = self._sum_rows(request.study, [self._placed(query, request.roster) for query in request.queries])
        if plan.private:
            answers = list(map(add_noise, answers, noises))
        payload = pack(map(np.add, answers, masks))
        rho = plan.rho(request.cost) if plan.private else Fraction()
        self._ledger.release(
            request, payload, rho, "sent" if plan.private else "sent exact", _describe(request, plan.private)
        )
        return payload

    def _placed(self, query: Query, roster: Roster) -> Query:
        if not isinstance(query.statistic, SiteCounts):
            return query
        position = [member.site for member in roster.members].index(self._site)
        return query.replace(statistic=query.statistic.replace(position=position))

    def _open_entry(self, study_id: str) -> Entry:
        entry = self._ledger.entry(study_id)
        if entry is None or not entry.open:
            raise Refusal("protocol", "the study is not approved, or has ended")
        return entry

    def _own_member(self, entry: Entry) -> Member:
        return sign_member(self._site, self._identity_secret, entry.mask_secret, entry.proposal.digest, entry.attempt)

    def _check_roster(self, entry: Entry, roster: Roster) -> None:
        if entry.roster_digest is not None:
            _require(roster.digest == entry.roster_digest, "the roster changed within an attempt")
            return
        members, proposal, pins = roster.members, entry.proposal, self._ledger.pins()
        _require(self._own_member(entry) in members, "the roster lacks this site's key")
        for part in ("site", "identity_key", "mask_key"):
            _require(len({getattr(member, part) for member in members}) == len(members), "the roster repeats a site")
        _require({member.site for member in members} <= set(proposal.sites), "the roster has an unapproved site")
        _require(len(members) >= proposal.quorum, "the roster is smaller than the quorum")
        for member in members:
            pinned = pins.get(member.site, member.identity_key)
            _require(pinned == member.identity_key, f"the key of {member.site!r} is not the pinned one")
            _require(is_signed(member, proposal.digest, entry.attempt), f"the key of {member.site!r} is not signed")
        if roster.shared_noise:
            _require(
                may_share_noise(self._site, pins, members), "noise is shared only among three or more pinned sites"
            )

    def _check_queries(self, entry: Entry, request: RoundRequest) -> None:
        study = entry.proposal.study
        _require(request.n_cells <= (MAX_NOISY_CELLS if study.private else MAX_CELLS), "the round is too large")
        _require(len({query.sample for query in request.queries}) == 1, "the round's queries differ in their sample")
        for query in request.queries:
            _require(is_within(query, study), "a query reads a column outside the study")
            _require(study.shares_rows or not isinstance(query.statistic, SampledRows), "the study does not share rows")
            by_site = isinstance(query.statistic, SiteCounts)
            _require(study.report.site_shares or not by_site, "the study does not show sites' shares")
        if entry.spent + request.cost > BUDGET_PARTS:
            raise Refusal("budget", "the round costs more than is left of the study's budget")

    def _mask(self, entry: Entry, request: RoundRequest, index: int, noise: Noise) -> Integers:
        query = request.queries[index]
        if isinstance(query.statistic, SampledRows):
            return np.zeros(query.shape, np.int64)
        context = request.mask_context(entry.proposal.digest, index, noise.gain, noise.sigma)
        return mask(query.size, self._site, entry.mask_secret, request.roster.members, context).reshape(query.shape)


def _describe(request: RoundRequest, private: bool) -> str:
    kinds = dict.fromkeys(f"{query.statistic.words} {query.grouping.words}" for query in request.queries)
    what = f"{request.n_cells:,} number(s): {'; '.join(kinds)}"
    noise = (
        f"{'shared' if request.roster.shared_noise else 'own'} noise" if private else "no noise: outside the guarantee"
    )
    return f"attempt {request.attempt}, round {request.number}, {len(request.roster.members)} site(s): {what}; {noise}"
