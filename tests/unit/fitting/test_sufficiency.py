"""When a study has too few rows for its budget, and what it is told."""

import re

import numpy as np
import pytest

from covey_core.base.errors import StudyFailed
from covey_core.fitting.budget import Budget
from covey_core.fitting.sufficiency import check_enough_rows, count_rows, what_is_enough
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS
from covey_core.queries.statistics import Total
from covey_core.study.file import load_study


def study_and_budget(**privacy):
    study = load_study({"method": {"k": 5}, "features": {name: {} for name in "abcd"}, "privacy": privacy})
    return study, Budget(NoisePlan(study.privacy), BUDGET_PARTS)


def check(n_rows, count_noise=0.0, **privacy):
    study, budget = study_and_budget(**privacy)
    return check_enough_rows(study, 5, budget, n_rows, count_noise)


def test_without_noise_min_count_is_enough():
    assert check(10, level="exact") == []
    with pytest.raises(StudyFailed, match="fewer than 10 rows"):
        check(9, level="exact")


def test_under_noise_few_rows_get_a_warning_and_fewer_a_refusal():
    _, budget = study_and_budget()
    rows_per_ratio = 5 * 4**0.5 * budget.noise(1.0)  # Five clusters in four dimensions.
    assert check(12.1 * rows_per_ratio) == []
    assert "clusters are rough" in check(11.9 * rows_per_ratio)[0]
    assert "clusters are rough" in check(2.1 * rows_per_ratio)[0]
    with pytest.raises(StudyFailed, match="too few rows"):
        check(1.9 * rows_per_ratio)


def test_either_piece_of_advice_ends_the_warning():
    (warning,) = check(100)
    n_rows, epsilon = re.search(r"about (\d+) rows or epsilon = ([\d.]+);", warning).groups()
    assert check(int(n_rows)) == []
    assert check(100, epsilon=float(epsilon)) == []


def test_no_epsilon_is_advised_from_a_count_that_may_be_noise():
    study, _ = study_and_budget()
    assert what_is_enough(study, 1201, n_rows=50, count_noise=20).startswith("Enough would be about 1,300 rows;")


def test_a_doubtful_count_is_bought_again_with_more_budget():
    study, budget = study_and_budget()
    steps = count_rows(study, 5, budget)
    first = next(steps)
    second = steps.send([Total(np.array([[700.0]]), noise=100)])
    assert second.queries[0].cost > first.queries[0].cost
    with pytest.raises(StopIteration) as end:
        steps.send([Total(np.array([[650.0]]), noise=40)])
    assert end.value.value == (650, [])
