"""What keeps one person out of a site's times and errors. benchmarks/side_channels.py puts it to the clock."""

import math
import platform
import secrets
from fractions import Fraction

import numpy as np
import pytest

import covey
from covey.site.budget import Account
from covey.site.gate import Gate
from covey.site.ledger import Ledger, Terms
from covey_core.base.documents import Document
from covey_core.base.errors import StudyFailed
from covey_core.engine.answering import answer_exactly
from covey_core.engine.blinding import Blinding
from covey_core.engine.table import Table
from covey_core.kernels.cpu.subnormals import subnormals_as_zero
from covey_core.privacy import timing
from covey_core.privacy.accounting import NoisePlan, rho_for
from covey_core.privacy.roster import make_roster
from covey_core.privacy.timing import Delay
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import BUDGET_PARTS, TIMING_PARTS, Query, total_work
from covey_core.queries.space import Space
from covey_core.queries.statistics import Count
from covey_core.study.file import load_study
from covey_core.study.runner import Run
from covey_core.wire.messages import Proposal
from covey_core.wire.rounds import RoundRequest
from harness import EXACT, frame_of, study_of
from heavy_queries import N_COLUMNS, margins, nearest, of_every_kind

KINDS = list(of_every_kind())
STUDY = load_study(study_of(N_COLUMNS, {"k": 2}, {}))
COUNT = Query(grouping=AllRows(), statistic=Count())


def blinding(number, row_width=N_COLUMNS):
    return Blinding(bytes([number]), row_width, count_sigma=100)


def with_plain_scale(document):
    """Without the subnormal numbers, which only a blinded table takes for zero."""
    if isinstance(document, Space):
        return document.replace(scale=np.ones(N_COLUMNS))
    return document.replace(**{name: with_plain_scale(part) for name, part in document if isinstance(part, Document)})


def built_tables(document):
    """The names of all that a query and its parts have worked out and kept."""
    kept = {name for name in vars(document) if name not in type(document).model_fields}
    parts = {name: part for name, part in document if isinstance(part, Document)}
    return kept | {f"{name}.{inner}" for name, part in parts.items() for inner in built_tables(part)}


@pytest.mark.parametrize("kind", KINDS)
def test_a_query_does_all_its_set_up_for_a_cohort_of_nobody(kind):
    built = []
    for counts in (False, True):
        query = Query.model_validate_json(of_every_kind()[kind].model_dump_json())
        (sums,) = answer_exactly([query], Table(np.ones((2, N_COLUMNS)), np.array([False, counts])))
        assert counts or not sums.any()
        built.append(built_tables(query))
    assert built[0] == built[1]


@pytest.mark.parametrize("kind", KINDS)
def test_blinding_changes_no_sum(kind):
    rng = np.random.default_rng(0)
    rows, counted = rng.normal(size=(700, N_COLUMNS)), rng.random(700) < 0.8
    blinded = Table(rows, counted, blinding=blinding(0, row_width=2_000))
    assert len(blinded.blocks) > 1
    query = with_plain_scale(of_every_kind()[kind])
    np.testing.assert_array_equal(answer_exactly([query], blinded), answer_exactly([query], Table(rows, counted)))


def test_a_private_sample_is_fair_and_nobody_can_tell_from_a_row_whether_it_is_in_it():
    n_rows = 40_000
    rows = np.zeros((n_rows, 1))  # The public hash puts equal rows in the same samples.
    assert answer_exactly([COUNT.replace(sample=3)], Table(rows))[0].item() in (0, n_rows)
    for sample in (1, 3, 6):
        size = answer_exactly([COUNT.replace(sample=sample)], Table(rows, blinding=blinding(0)))[0].item()
        assert abs(size - n_rows / 2**sample) < 4 * math.sqrt(n_rows / 2**sample)
    first, second = (blinding(number).sample_ranks(n_rows) > 1 for number in (0, 1))
    assert (first == second).mean() == pytest.approx(0.5, abs=0.01)
    assert (blinding(0).sample_ranks(n_rows) > 1).tolist() == first.tolist()


def test_the_number_of_blocks_follows_a_noisy_count_so_no_row_tips_it():
    def share_with_two_blocks(n_rows):
        return np.mean([len(Table(np.zeros((n_rows, 1)), blinding=blinding(n)).blocks) == 2 for n in range(250)])

    full_block = Table.block_values // 2 // N_COLUMNS
    assert share_with_two_blocks(full_block - 100) == pytest.approx(0.16, abs=0.08)
    assert share_with_two_blocks(full_block + 1) == pytest.approx(share_with_two_blocks(full_block), abs=0.02)
    assert share_with_two_blocks(full_block + 100) == pytest.approx(0.84, abs=0.08)


def test_the_delays_of_a_study_cost_no_more_than_what_is_charged_for_them():
    study = STUDY.replace(privacy={"rows_per_person": 3})
    rounds = [[nearest().replace(cost=100_000)], [margins().replace(cost=450_000)] * 2]
    spent = [
        (3 * total_work(one).row_seconds / Delay.after_round(study, one).on_try(number).sigma) ** 2 / 2
        for one in rounds
        for number in range(1, 1_000)
    ]
    shares = timing._READING_SHARE + timing._ROUNDS_SHARE + timing._LABELLING_SHARE + timing._BLOCKS_SHARE
    assert shares == pytest.approx(1)
    charged = rho_for(2, 1e-6) * Fraction(TIMING_PARTS, BUDGET_PARTS)
    assert 0.999 < sum(spent) / (timing._ROUNDS_SHARE * charged) < 1
    count_sigma = timing.blinding_for(study, b"").count_sigma
    assert 2 * (3 / count_sigma) ** 2 / 2 == pytest.approx(timing._BLOCKS_SHARE * charged)
    assert Delay.after_round(study.replace(privacy=EXACT), rounds[0]).draw() == 0


def test_a_delay_has_its_stated_spread():
    draws = np.array([Delay(sigma=2.0).draw() for _ in range(5_000)])
    assert (draws.mean(), draws.std()) == pytest.approx((14, 2), abs=0.17)  # Six standard errors.


@pytest.mark.parametrize("fails", [False, True])
def test_the_gate_waits_after_the_rows_whether_or_not_they_fail(monkeypatch, fails):
    events = []

    def sum_rows(proposal, queries):
        events.append("rows")
        if fails:
            raise MemoryError
        return answer_exactly(queries, Table(np.ones((0, N_COLUMNS))))

    proposal, ledger = Proposal(id="0" * 16, analyst="lead", sites=["a"], study=STUDY), Ledger()
    ledger.approve(proposal, Terms(Account(Fraction(1), "default"), "row", shared_noise=False), "test")
    gate = Gate("a", secrets.token_bytes(32), ledger, sum_rows)
    queries = [nearest().replace(cost=1_000)]
    roster = make_roster([gate.offer_key(proposal.id, 1)])
    monkeypatch.setattr("time.sleep", events.append)
    try:
        gate.answer(RoundRequest(study=proposal.id, attempt=1, number=1, roster=roster, queries=queries))
    except MemoryError:
        assert fails
    delay = Delay.after_round(STUDY, queries)
    assert events == ["rows", pytest.approx(delay.mean, abs=6 * delay.sigma)]
    assert events[1] > 100 * total_work(queries).row_seconds


def test_a_study_that_sites_would_find_too_heavy_fails_at_the_coordinator_with_the_cause():
    study = STUDY.replace(privacy={"rows_per_person": 1_000, "epsilon": 0.01})
    run = Run(study, ["a"], NoisePlan(study.privacy))
    with pytest.raises(StudyFailed, match=r"finding bounds is too much work .* fewer features, clusters or rows_per"):
        run.advance([np.array([[2 * 10**9]])])
    with pytest.raises(StudyFailed, match="reading the study's columns is too much work"):
        covey.simulate(study, [frame_of(np.ones((9, N_COLUMNS)))])


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="only x86 is slow on subnormals")
def test_subnormals_are_zero_only_inside_the_block():
    tiny = np.full(8, 1e-20, np.float32)
    with subnormals_as_zero():
        inside = tiny * tiny
    assert not inside.any() and (tiny * tiny).all()
