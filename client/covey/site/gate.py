"""The only way from a site's rows to the coordinator. It trusts nothing that the coordinator sends.

Every check comes before the rows are touched, so no refusal depends on them. A query's time and memory are bounded
from the query alone, and what one person still adds to either is hidden by a random amount.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from covey.tables.reading import Reading
from covey_core.base.arrays import Integers
from covey_core.base.errors import Refusal
from covey_core.design.study import Study
from covey_core.privacy.accounting import Noise, NoisePlan
from covey_core.privacy.keys import is_sound, sign_member
from covey_core.privacy.masks import mask
from covey_core.privacy.noise import add_noise
from covey_core.privacy.roster import KeyOffer, Member, Roster, may_share_noise
from covey_core.privacy.timing import Delay, hidden_by, too_heavy
from covey_core.queries.access import why_not_allowed
from covey_core.queries.query import BUDGET_PARTS, CHECK_PARTS, MAX_ENTRIES, MAX_NOISY_ENTRIES, Query, total_work
from covey_core.wire.messages import Proposal
from covey_core.wire.rounds import RoundRequest, noise_plan, pack

from .ledger import Entry, Ledger, Terms

SumRows = Callable[[Proposal, list[Query]], list[Integers]]

ROWS_PER_ODD_CELL = 20  # More odd cells than this in one column hold a study.
_CAUTION = 3.5  # In σ, so that about 1 clean study in 4,000 is held at worst.


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Refusal("protocol", problem)


class Gate:
    """Turns what a site's rows say into what the site may release, and charges it to the ledger.

    `sum_rows` answers queries exactly over an approved study's snapshot, capped per person. A simulation has nobody
    who could time it, and turns `delays` off.
    """

    def __init__(
        self, site: str, identity_secret: bytes, ledger: Ledger, sum_rows: SumRows, *, delays: bool = True
    ) -> None:
        self._site = site
        self._identity_secret = identity_secret
        self._ledger = ledger
        self._sum_rows = sum_rows
        self._delays = delays

    def admit(self, proposal: Proposal, terms: Terms, reading: Reading | None) -> bool:
        """Approve a study by policy, unless `reading` shows that it misreads the data. Returns whether it is approved.

        The analyst chooses levels and ranges and sees the outcome, so the decision is a release like any other.
        `Ledger.begin_reading` has paid for it.
        """
        if reading and _seems_misread(reading, proposal.study):
            self._ledger.hold(proposal.id, "the study seems to misread the data")
            return False
        self._ledger.approve(proposal, terms, "policy")
        return True

    def offer_key(self, study_id: str, attempt: int) -> KeyOffer:
        """This site's fresh, signed key for an attempt's masks, with the terms on which it takes part."""
        study = self._open_entry(study_id).proposal.study
        _require(study.private or attempt == 1, "an exact study has only one attempt")
        self._ledger.begin_attempt(study_id, attempt)
        entry = self._open_entry(study_id)
        _require(entry.attempt == attempt, "a later attempt has begun")
        pins = {site: key for site, key in self._ledger.pins().items() if site in entry.proposal.sites}
        return KeyOffer(member=self._own_member(entry), pins=pins, unit=entry.unit, shared_noise=entry.shared_noise)

    def answer(self, request: RoundRequest) -> bytes:
        """The round's sums with noise and masks. Asking again gives the same bytes."""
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

        answers = self._sums(entry.proposal, request)
        if plan.private:
            answers = list(map(add_noise, answers, noises))
        payload = pack(map(np.add, answers, masks))
        rho = plan.rho(request.cost) if plan.private else Fraction()
        self._ledger.release(
            request, payload, rho, "sent" if plan.private else "sent exact", _describe(request, plan.private)
        )
        return payload

    def _sums(self, proposal: Proposal, request: RoundRequest) -> list[Integers]:
        position = [member.site for member in request.roster.members].index(self._site)
        queries = [query.replace(statistic=query.statistic.at_site(position)) for query in request.queries]
        tries = self._ledger.begin_look(proposal.id, "round", request.digest)
        with hidden_by(Delay.after_round(proposal.study, queries).on_try(tries) if self._delays else Delay()):
            return self._sum_rows(proposal, queries)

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
        members = roster.members
        proposal = entry.proposal
        pins = self._ledger.pins()
        _require(self._own_member(entry) in members, "the roster lacks this site's key")
        for part in ("site", "identity_key", "mask_key"):
            _require(len({getattr(member, part) for member in members}) == len(members), "the roster repeats a site")
        _require({member.site for member in members} <= set(proposal.sites), "the roster has an unapproved site")
        _require(len(members) >= proposal.quorum, "the roster is smaller than the quorum")
        for member in members:
            if pins.get(member.site, member.identity_key) != member.identity_key:
                raise Refusal("peer_key", f"the key of {member.site!r} is not the pinned one", [member.site])
            if not is_sound(member, proposal.digest, entry.attempt):
                raise Refusal("peer_key", f"the key of {member.site!r} is not signed, or is weak", [member.site])
        if roster.shared_noise:
            _require(entry.shared_noise, "this site has not agreed to shared noise")
            _require(
                may_share_noise(self._site, pins, members), "noise is shared only among three or more pinned sites"
            )

    def _check_queries(self, entry: Entry, request: RoundRequest) -> None:
        study = entry.proposal.study
        _require(request.n_entries <= (MAX_NOISY_ENTRIES if study.private else MAX_ENTRIES), "the round is too large")
        _require(len({query.sample for query in request.queries}) == 1, "the round's queries differ in their sample")
        for query in request.queries:
            if problem := why_not_allowed(query, study):
                raise Refusal("protocol", problem)
        if problem := too_heavy(study, total_work(request.queries), Delay.after_round(study, request.queries)):
            raise Refusal("work", f"the round {problem}")
        if entry.spent + request.cost > BUDGET_PARTS:
            raise Refusal("budget", "the round costs more than is left of the study's budget")

    def _mask(self, entry: Entry, request: RoundRequest, index: int, noise: Noise) -> Integers:
        query = request.queries[index]
        if not query.statistic.is_sum:
            return np.zeros(query.shape, np.int64)
        context = request.mask_context(entry.proposal.digest, index, noise.gain, noise.sigma)
        return mask(query.size, self._site, entry.mask_secret, request.roster.members, context).reshape(query.shape)


def _seems_misread(reading: Reading, study: Study) -> bool:
    """Whether too many cells of one column are odd, with noise. One row moves `excess` by under ROWS_PER_ODD_CELL."""
    excess = ROWS_PER_ODD_CELL * reading.n_odd - reading.n_checked
    if not study.private:
        return excess > 0
    noise = NoisePlan(study.privacy).noise_for(ROWS_PER_ODD_CELL**2, CHECK_PARTS)
    return bool(add_noise(np.array([excess]), noise)[0] > _CAUTION * noise.sigma)


def _describe(request: RoundRequest, private: bool) -> str:
    """A round's line in the audit log."""
    kinds = dict.fromkeys(f"{query.statistic.words} {query.grouping.words}" for query in request.queries)
    what = f"{request.n_entries:,} number(s): {'; '.join(kinds)}"
    noise = (
        f"{'shared' if request.roster.shared_noise else 'own'} noise" if private else "no noise: outside the guarantee"
    )
    return f"attempt {request.attempt}, round {request.number}, {len(request.roster.members)} site(s): {what}; {noise}"
