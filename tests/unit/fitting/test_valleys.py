"""Verdicts on histograms across a boundary."""

import math

import numpy as np
import pytest

from covey_core.fitting.valleys import Verdicts, Windows

WINDOWS = Windows(side=(0.3, 0.6, 0.9, 1.2), lengths=(1, 2))  # Eight bins, each 0.3 wide.
DIP = [400, 400, 400, 100, 100, 400, 400, 400]


def judge(counts, noise=0.0, n_rows=3_000, step=0.0):
    return WINDOWS.judge(np.array([counts], float), np.array([noise**2]), np.array([n_rows]), np.array([step]))


def test_the_evidence_for_a_dip_is_as_worked_by_hand():
    # The valley is the two middle bins. Each peak is two bins whose middle is 0.9 away, and so counts for 97%.
    valley, peak, peak_width = 200, 800, 0.6 / 0.97
    common = (valley + peak) / (0.6 + peak_width)
    variance = (valley + 2 * common * 0.6) / 3 / 0.6**2 + (peak + 2 * common * peak_width) / 3 / peak_width**2
    score = (peak / peak_width - valley / 0.6) / math.sqrt(variance + (0.025 * common) ** 2)
    verdict = judge([400, 400, 300, 100, 100, 300, 400, 400])
    assert verdict.evidence[0] == pytest.approx(score - 2.13 * math.sqrt(math.log(3_000 / 801)))
    assert verdict.ratio[0] == pytest.approx(1 / 4)
    assert verdict.contact[0] == pytest.approx(100 / 0.3)
    assert verdict.peak[0] == pytest.approx((800 - 1.5 * math.sqrt(800)) / 0.6)


@pytest.mark.parametrize("counts", [[400] * 8, range(100, 900, 100), [100, 200, 300, 400, 400, 300, 200, 100]])
def test_a_plain_a_slope_and_a_hump_have_no_valley(counts):
    assert judge(counts).evidence[0] < 0


def test_noise_and_a_larger_search_weaken_the_evidence():
    plain = judge(DIP).evidence[0]
    assert judge(DIP, noise=50).evidence[0] < plain
    assert judge(DIP, n_rows=100_000).evidence[0] < plain


def test_the_emptier_side_counts_for_three_quarters_of_the_contact():
    assert judge([0, 0, 0, 30, 150, 0, 0, 0]).contact[0] == pytest.approx((0.75 * 30 + 0.25 * 150) / 0.3)


def test_negative_counts_give_no_contact_and_an_empty_side_no_peak():
    verdict = judge([-5, -5, -5, -40, 10, 300, 300, 300], noise=20)
    assert verdict.contact[0] == 0
    assert verdict.peak[0] == 0


def test_the_verdict_before_measuring_is_that_on_an_empty_histogram():
    assert judge([0] * 8, n_rows=1) == Verdicts.of_empty(1)


def test_a_blur_fills_the_space_between_two_values_and_only_where_asked():
    two_values = np.array([[0, 0, 1000, 0, 0, 1000, 0, 0]] * 2, float)
    blurred, untouched = WINDOWS.blur(two_values, np.array([0.47, 0]))
    assert judge(blurred).evidence[0] < 0 < judge(untouched).evidence[0]
    assert blurred == pytest.approx(blurred[::-1])
    assert untouched.tolist() == two_values[1].tolist()


def test_a_dip_no_wider_than_a_lattices_step_is_no_valley():
    assert judge(DIP).evidence > 5
    assert judge(DIP, step=0.6).evidence < 0
