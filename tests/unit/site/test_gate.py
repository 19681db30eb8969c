"""The gate, its ledger, and the noise and masks that it adds, against a coordinator that may lie."""

import secrets
import sqlite3
import sys
from fractions import Fraction

import numpy as np
import pytest

from covey.site.budget import Account
from covey.site.config import Policy
from covey.site.gate import Gate
from covey.site.ledger import Ledger, Terms
from covey_core.base.errors import ConfigError, Refusal
from covey_core.design.privacy import Privacy
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.privacy.accounting import NoisePlan, rho_for
from covey_core.privacy.keys import identity_key, key_faults
from covey_core.privacy.roster import Roster, make_roster
from covey_core.queries.groupings import AllRows, Buckets, Nearest
from covey_core.queries.query import BUDGET_PARTS, SITE_PARTS, Query
from covey_core.queries.statistics import ClippedSums, Count, Distances, Magnitudes, SampledRows
from covey_core.study.file import load_study
from covey_core.study.runner import as_totals
from covey_core.wire.messages import Proposal
from covey_core.wire.rounds import RoundRequest, add_up, noise_plan
from harness import EXACT, study_of
from support import plain_space

TENTH = BUDGET_PARTS // 10
COUNT = Query(grouping=AllRows(), statistic=Count(), cost=TENTH)
LIFETIME = Policy().lifetime_rho


def propose(sites=("a",), privacy=None, method=None, **settings):
    study = load_study(study_of(2, method or {"k": 2}, privacy or {}, **settings))
    return Proposal(id=secrets.token_hex(8), analyst="analyst", sites=list(sites), study=study)


def terms(lifetime=LIFETIME, shared_noise=True):
    return Terms(Account(lifetime, "default"), "row", shared_noise)


def many_counts(n_slots, cost=TENTH):
    buckets = Buckets(space=plain_space(2), seed=0, hashes=1, hash_dims=1, width=1, slots=n_slots)
    return Query(grouping=buckets, statistic=Count(), cost=cost)


class Sites:
    """Gates on approved ledgers, each over `n_rows` rows."""

    def __init__(self, folder, n_sites=1, pinned=False, n_rows=0, lifetime=LIFETIME, **study):
        self.names, self.folder = "abcde"[:n_sites], folder
        self.proposal, self.table = propose(self.names, **study), Table(np.ones((n_rows, 2)))
        self.identities = {name: secrets.token_bytes(32) for name in self.names}
        self.restart()
        for name, ledger in self.ledgers.items():
            ledger.approve(self.proposal, terms(lifetime), "test")
            for other in set(self.names) - {name} if pinned else ():
                ledger.pin(other, identity_key(self.identities[other]))
        self.begin(1)

    def restart(self):
        self.ledgers = {name: Ledger(self.folder / f"{name}.sqlite") for name in self.names}
        self.gates = [
            Gate(name, self.identities[name], self.ledgers[name], self.sum_rows, delays=False) for name in self.names
        ]

    def sum_rows(self, proposal, queries):
        return answer_exactly(queries, self.table)

    def begin(self, attempt):
        self.attempt, self.roster = (
            attempt,
            make_roster(gate.offer_key(self.proposal.id, attempt) for gate in self.gates),
        )

    def request(self, *queries, **changes):
        fields = {"study": self.proposal.id, "attempt": self.attempt, "number": 1, "roster": self.roster}
        return RoundRequest(**fields | changes, queries=list(queries))

    def total(self, request):
        sums = add_up(request.queries, [gate.answer(request) for gate in self.gates])
        return as_totals(request.queries, sums, noise_plan(self.proposal.study, request.roster))[0]

    def refuses(self, request, match):
        before = self.ledgers["a"].entry(self.proposal.id)
        with pytest.raises(Refusal, match=match):
            self.gates[0].answer(request)
        assert self.ledgers["a"].entry(self.proposal.id) == before


@pytest.mark.parametrize(
    ("n_sites", "pinned", "privacy", "variances"),
    [
        (1, False, {}, 1),
        (1, False, {"rows_per_person": 3}, 9),
        (1, False, {"epsilon": 500}, 1),  # So little noise that the integers must be scaled up.
        (2, True, {}, 2),
        (3, False, {}, 3),
        (4, True, {}, 4 / 3),
    ],
)
def test_noise_has_the_scale_that_the_ledger_charges_for(tmp_path, n_sites, pinned, privacy, variances):
    sites = Sites(tmp_path, n_sites, pinned, privacy=privacy, lifetime=Fraction(10**6))
    total = sites.total(sites.request(many_counts(10_000)))
    charged = sites.ledgers["a"].audit.entries()[-1].rho
    assert charged == rho_for(sites.proposal.study.privacy.epsilon, 1e-6) / 10
    sigma = (variances / (2 * charged)) ** 0.5
    assert total.noise == pytest.approx(sigma, rel=1e-6)
    # Each bound is about six standard errors wide.
    assert total.values.std() == pytest.approx(sigma, rel=0.043)
    assert abs(total.values.mean()) < 0.06 * sigma
    assert ((total.values / sigma) ** 4).mean() == pytest.approx(3, abs=0.6)


def test_noise_grows_with_the_statistics_bound(tmp_path):
    sites = Sites(tmp_path)
    offsets = ClippedSums(space=plain_space(2), anchors=[[0, 0]], radii=[1], count_unit=2**19)
    total = sites.total(sites.request(many_counts(3400).replace(statistic=offsets)))
    sigma = ((2**40 + 2**38) / (2 * sites.ledgers["a"].audit.entries()[-1].rho)) ** 0.5
    assert total.values.std() == pytest.approx(sigma, rel=0.043)


def test_every_share_of_noise_is_wide_enough_to_add_up_and_overflow_is_ruled_out():
    plan = NoisePlan(Privacy(epsilon=1000), n_sites=1000, shared=True)
    assert plan.site_noise(COUNT).sigma >= 2
    offsets = ClippedSums(space=plain_space(2), anchors=[[0, 0]], radii=[1], count_unit=1)
    with pytest.raises(ValueError, match="overflow"):
        NoisePlan(Privacy(epsilon=0.001, delta=1e-30, rows_per_person=1000), 1000).site_noise(
            Query(grouping=AllRows(), statistic=offsets, cost=1)
        )


def test_a_retry_sends_the_same_bytes_even_after_a_restart_and_is_charged_once(tmp_path):
    sites = Sites(tmp_path, 2)
    request = sites.request(many_counts(100))
    first = sites.gates[0].answer(request)
    sites.restart()
    assert sites.gates[0].offer_key(sites.proposal.id, 1).member == sites.roster.members[0]
    assert sites.gates[0].answer(RoundRequest.model_validate_json(request.model_dump_json())) == first
    assert sites.ledgers["a"].entry(sites.proposal.id).spent == SITE_PARTS + TENTH
    assert [entry.event for entry in sites.ledgers["a"].audit.entries()] == ["approved", "sent"]


def test_nothing_is_sent_unless_the_charge_is_stored(tmp_path):
    sites = Sites(tmp_path)
    with sqlite3.connect(tmp_path / "a.sqlite") as other:
        other.execute("CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    with pytest.raises(sqlite3.Error):
        sites.gates[0].answer(sites.request(COUNT))
    entry = sites.ledgers["a"].entry(sites.proposal.id)
    assert (entry.spent, entry.round, entry.answer) == (SITE_PARTS, 0, None)


def test_masks_hide_each_answer_and_cancel_only_for_the_same_request(tmp_path):
    sites = Sites(tmp_path, 3, n_rows=5, privacy=EXACT)
    request = sites.request(many_counts(50))
    answers = [gate.answer(request) for gate in sites.gates]
    assert add_up(request.queries, answers)[0].sum() == 15
    for some in (answers[:1], answers[1:]):
        assert abs(add_up(request.queries, some)[0]).min() > 2**32

    same, other = sites.request(many_counts(50), number=2), sites.request(many_counts(50, cost=1), number=2)
    answers = [gate.answer(asked) for gate, asked in zip(sites.gates, [same, same, other], strict=True)]
    assert abs(add_up(request.queries, answers)[0]).min() > 2**32


def test_queries_outside_the_approved_study_are_refused(tmp_path):
    sites = Sites(tmp_path)
    sites.refuses(sites.request(COUNT, study="0" * 16), "not approved")
    for column in (2, -1):
        sites.refuses(sites.request(COUNT.replace(statistic=Magnitudes(columns=[column]))), "column outside")
    wide = many_counts(5).grouping.replace(space=plain_space(3))
    sites.refuses(sites.request(COUNT.replace(grouping=wide)), "column outside")
    sites.refuses(sites.request(COUNT.replace(statistic=Magnitudes(columns=[0, 0, 0]))), "wider")
    rows = SampledRows(space=plain_space(2), per_group=1, seed=0)
    sites.refuses(sites.request(COUNT.replace(statistic=rows)), "does not allow sampled rows")
    sites.refuses(sites.request(COUNT.replace(cost=0)), "must be paid for")
    sites.refuses(sites.request(many_counts(2**21)), "too large")
    sites.ledgers["a"].end(sites.proposal.id)
    sites.refuses(sites.request(COUNT), "has ended")


def test_rounds_come_once_and_in_order(tmp_path):
    sites = Sites(tmp_path)
    first = sites.request(COUNT)
    sites.refuses(sites.request(COUNT, number=2), "not the next round")
    sites.refuses(sites.request(COUNT, attempt=2), "not the next round")
    sites.gates[0].answer(first)
    sites.refuses(sites.request(many_counts(3)), "not the next round")
    sites.gates[0].answer(sites.request(COUNT, number=2))
    sites.refuses(first, "not the next round")


def test_a_new_attempt_has_fresh_keys_and_only_the_unspent_budget(tmp_path):
    sites = Sites(tmp_path)
    old_key = sites.roster.members[0].mask_key
    sites.gates[0].answer(sites.request(COUNT.replace(cost=6 * TENTH)))
    sites.begin(2)
    assert sites.roster.members[0].mask_key != old_key
    sites.refuses(sites.request(COUNT, COUNT.replace(cost=3 * TENTH - SITE_PARTS + 1)), "more than is left")
    sites.gates[0].answer(sites.request(COUNT.replace(cost=4 * TENTH - SITE_PARTS)))
    sites.refuses(sites.request(COUNT.replace(cost=1), number=2), "more than is left")
    with pytest.raises(Refusal, match="later attempt"):
        sites.begin(1)


def test_an_exact_study_has_one_attempt_and_is_logged_as_outside_the_guarantee(tmp_path):
    sites = Sites(tmp_path, privacy=EXACT)
    sites.gates[0].answer(sites.request(COUNT))
    assert "outside the guarantee" in sites.ledgers["a"].audit.entries()[-1].detail
    with pytest.raises(Refusal, match="only one attempt"):
        sites.begin(2)


def test_a_dishonest_roster_is_refused(tmp_path):
    sites = Sites(tmp_path, 3, pinned=True)
    a, b, c = sites.roster.members

    def invent(name):
        ledger = Ledger()
        ledger.approve(sites.proposal, terms(), "test")
        return Gate(name, secrets.token_bytes(32), ledger, None).offer_key(sites.proposal.id, 1).member

    for members, shared, problem in [
        ([b, c], False, "lacks this site"),
        ([a], False, "quorum"),
        ([a, b, b], True, "repeats"),
        ([a, b, invent("c")], False, "not the pinned one"),
        ([a, b, c.replace(mask_key=invent("c").mask_key)], True, "not signed"),
        ([a, b, c, invent("z")], True, "unapproved site"),
        ([a, b], True, "three or more pinned"),
    ]:
        sites.refuses(sites.request(COUNT, roster=Roster(members=members, shared_noise=shared)), problem)
    sites.ledgers["a"].pin("c", None)
    sites.refuses(sites.request(COUNT), "three or more pinned")
    sites.gates[0].answer(sites.request(COUNT, roster=sites.roster.replace(shared_noise=False)))
    sites.refuses(sites.request(COUNT, number=2), "roster changed")


def test_approval_reserves_budget_for_one_use_and_the_end_returns_the_unspent(tmp_path):
    sites, rho = Sites(tmp_path), rho_for(2, 1e-6)
    ledger = sites.ledgers["a"]
    with pytest.raises(Refusal, match="approved before"):
        ledger.approve(sites.proposal, terms(), "test")
    with pytest.raises(Refusal, match="too little"):
        ledger.approve(propose(), terms(rho * 3 / 2), "test")
    sites.gates[0].answer(sites.request(COUNT))
    ledger.end(sites.proposal.id)
    assert ledger.committed() == rho * 12 / 100
    ledger.approve(propose(), terms(rho * 112 / 100), "test")


@pytest.mark.parametrize(
    ("policy", "study", "code"),
    [
        ({}, {"privacy": EXACT}, "level"),
        ({"levels": ["exact"]}, {"privacy": EXACT, "method": {"k": 2, "representatives": "rows"}}, "rows"),
        ({}, {"privacy": {"delta": 1e-5}}, "delta"),
        ({}, {"privacy": {"min_count": 9}}, "min_count"),
        ({"analysts": ["another"]}, {}, "analyst"),
    ],
)
def test_policy(policy, study, code):
    Policy().check(propose())
    with pytest.raises(Refusal) as refusal:
        Policy(**policy).check(propose(**study))
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("policy", "code"),
    [({"columns": ["x0", "x1"]}, "column"), ({"min_sites": 3}, "min_sites"), ({"analysts": []}, "analyst")],
)
def test_a_policy_limits_columns_sites_and_analysts(policy, code):
    study = load_study(study_of(2, {"k": 2}, {}, cohort={"hiv": {"present": True}}))
    proposal = Proposal(id="0" * 16, analyst="lead", sites=list("abc"), study=study)
    Policy(columns=["x0", "x1", "hiv"], min_sites=2, analysts=["lead"]).check(proposal)
    with pytest.raises(Refusal) as refusal:
        Policy(**policy).check(proposal)
    assert refusal.value.code == code


def test_pinned_keys_alone_are_no_consent_to_shared_noise(tmp_path):
    sites = Sites(tmp_path, 3, pinned=True)
    assert sites.roster.shared_noise
    sites.proposal = propose(sites.names)
    for name, ledger in sites.ledgers.items():
        ledger.approve(sites.proposal, terms(shared_noise=name != "a"), "test")
    sites.begin(1)
    assert not sites.roster.shared_noise
    sites.refuses(sites.request(COUNT, roster=sites.roster.replace(shared_noise=True)), "not agreed to shared noise")


@pytest.mark.parametrize("then", ["same", "other", "end"])
def test_after_a_crash_on_the_rows_only_the_same_round_is_free(tmp_path, then):
    sites = Sites(tmp_path)
    sites.gates[0]._sum_rows = lambda *_: sys.exit("out of memory")
    with pytest.raises(SystemExit):
        sites.gates[0].answer(sites.request(COUNT))
    sites.restart()
    if then == "same":
        sites.gates[0].answer(sites.request(COUNT))
    if then == "other":
        sites.refuses(sites.request(many_counts(3)), "left unfinished")
    ledger = sites.ledgers["a"]
    ledger.end(sites.proposal.id)
    assert ledger.entry(sites.proposal.id).spent == (SITE_PARTS + TENTH if then == "same" else BUDGET_PARTS)
    assert ledger.committed() == ledger.audit.entries()[-1].total_rho


@pytest.mark.parametrize(
    ("wrong_pins", "right_pins", "blamed"),
    [
        (["ad"], [], "d"),  # Nothing speaks for the key that d has now.
        (["ad", "bd", "cd"], [], "d"),
        (["ad"], ["bd"], "a"),
        (["da", "db", "dc"], [], "d"),
        ([], ["ab", "ba"], ""),
    ],
)
def test_the_fewest_sites_are_blamed_for_pins_that_do_not_fit(tmp_path, wrong_pins, right_pins, blamed):
    sites = Sites(tmp_path, 4)
    for pinner, site in wrong_pins:
        sites.ledgers[pinner].pin(site, secrets.token_hex(32))
    for pinner, site in right_pins:
        sites.ledgers[pinner].pin(site, identity_key(sites.identities[site]))
    assert key_faults([gate.offer_key(sites.proposal.id, 1) for gate in sites.gates]).keys() == set(blamed)


def test_a_round_whose_work_or_memory_is_past_the_limit_is_refused_whatever_its_size(tmp_path):
    sites = Sites(tmp_path)
    one_listed_slot = many_counts(2**22, cost=1000).grouping.replace(listed=[0])
    sites.refuses(sites.request(*[COUNT.replace(grouping=one_listed_slot, cost=1000)] * 40), "512 MB")
    pooled = Distances(space=plain_space(2), anchors=[[0, 0]], first_bin=0, n_bins=1, pooled=True)
    heavy = Query(grouping=Nearest(space=plain_space(2), centers=np.ones((200_000, 2))), statistic=pooled, cost=1000)
    sites.refuses(sites.request(*[heavy] * 4), "too much work for each row")
    sites.refuses(sites.request(heavy.replace(cost=1)), "so little budget")
    assert len(sites.gates[0].answer(sites.request(heavy.replace(cost=TENTH)))) == 8


def test_a_ledger_from_a_newer_release_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "new.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(ConfigError, match="newer"):
        Ledger(tmp_path / "new.sqlite")


def test_an_agent_that_saw_a_lost_mark_does_not_halt_a_site_that_has_resumed_since():
    later, restored = Ledger(), Ledger()
    later.note("0" * 16, "sent", "")
    lost = [later.audit.checkpoint()]
    restored.halt("older", lost)
    assert restored.halted
    restored.resume(lost[0], Fraction())
    restored.halt("older", lost)
    assert not restored.halted
