"""The estimates behind a validation's checks, and the verdict that follows from checks."""

import numpy as np
import pytest

import covey
from covey_core.disclosure.description import Estimate
from covey_core.disclosure.shifts import RawAgreement, RawShare
from covey_core.tasks.validate.estimates import Figures, kept_share
from covey_core.tasks.validate.verdict import Check, rows_needed, verdict
from harness import EXACT, study_of
from support import least_coverage

N_DRAWS = 400


def study_at(privacy):
    return covey.load_study(study_of(1, {"k": 2}, privacy))


def share_covered(estimates, truth):
    return np.mean([one.low <= truth <= one.high for one in estimates])


@pytest.mark.parametrize("kept", [0, 0.5, 1])
def test_the_kept_share_is_unbiased_and_covered_though_both_sides_have_errors(kept):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(4, 12))
    errors = np.full(truth.shape, 0.4)
    weights = np.broadcast_to([[4.0], [3], [2], [1]], truth.shape)
    estimates = [
        kept_share(
            Figures(rng.normal(truth, errors), errors),
            Figures(rng.normal(7 + kept * truth, errors), errors),
            weights,
            1,
        )
        for _ in range(N_DRAWS)
    ]
    assert np.mean([one.value for one in estimates]) == pytest.approx(kept, abs=0.025)
    assert least_coverage(N_DRAWS) < share_covered(estimates, kept) < 0.995


def test_the_kept_share_leaves_out_hidden_figures_and_needs_clear_differences():
    before = Figures(np.array([[0.0], [1], [5]]), np.full((3, 1), 0.01))
    now = Figures(np.array([[3.0], [3.5], [np.nan]]), np.full((3, 1), 0.01))
    assert kept_share(before, now, np.ones((3, 1)), 1).value == pytest.approx(0.5, abs=0.001)
    assert kept_share(Figures(before.values, np.full((3, 1), 0.6)), now, np.ones((3, 1)), 1) is None


@pytest.mark.parametrize(("privacy", "noise"), [(EXACT, 0), ({}, 15)], ids=["exact", "private"])
@pytest.mark.parametrize("kappa", [0, 0.4])
def test_agreement_is_unbiased_and_covered_whatever_the_groups_sizes(privacy, noise, kappa):
    rng = np.random.default_rng(0)
    shares = np.array([0.6, 0.3, 0.1])
    cells = kappa * np.diag(shares) + (1 - kappa) * np.outer(shares, shares)
    study = study_at(privacy)
    tables = rng.multinomial(1200, cells.ravel(), N_DRAWS) + rng.normal(0, noise, (N_DRAWS, 9))
    estimates = [RawAgreement(table.reshape(3, 3), noise).publish(study, []) for table in tables]
    assert np.mean([one.value for one in estimates]) == pytest.approx(kappa, abs=0.01)
    assert least_coverage(N_DRAWS) < share_covered(estimates, kappa) < 0.995


def test_exact_figures_do_not_count_a_few_rows():
    study = study_at(EXACT)
    agreements = [RawAgreement(np.array([[60.0 - odd, odd], [0, 40]]), 0).publish(study, []) for odd in (0, 1, 3)]
    assert {one.value for one in agreements} == {1}
    assert RawShare(31, 69, 0).publish(study, []) == RawShare(28, 72, 0).publish(study, [])
    assert RawAgreement(np.array([[9.0, 0], [0, 9]]), 0).publish(study, []) is None


@pytest.mark.parametrize(
    ("status", "needed", "expected"),
    [
        ("passed", True, True),
        ("inapplicable", True, True),
        ("unclear", False, True),
        ("unclear", True, None),
        ("failed", False, False),
    ],
)
def test_one_check_among_passed_ones_decides_the_verdict(status, needed, expected):
    checks = [Check(name="profiles", status="passed"), Check(name="outcome", status=status, needed=needed)]
    assert verdict(checks) is expected


def test_rows_are_asked_for_only_where_they_are_what_is_lacking():
    wide = Check(name="outcome", status="unclear", estimate=Estimate(value=1, low=-0.35, high=2.35))
    narrow = wide.replace(estimate=Estimate(value=0.39, low=0.01, high=0.77))
    assert rows_needed([wide], 100) == 900
    assert rows_needed([narrow], 100) is None
    assert rows_needed([wide, Check(name="shifts", status="failed")], 100) is None
