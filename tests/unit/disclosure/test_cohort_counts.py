"""A cohort's published counts cover the true ones, and give no small group away."""

from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey_core.disclosure.cohort import RawCohort
from covey_core.queries.statistics import Total
from covey_core.study.file import load_study

COUNT = {"method": {"name": "count"}}
PRIVATE = load_study(COUNT)


def exact(min_count):
    return load_study(COUNT | {"privacy": {"level": "exact", "min_count": min_count}})


def publish(study, excluded, n_cohort, missing=(), sites=(), noise=0, rng=None):
    def total(counts):
        counts = np.array([counts], float)
        return Total(counts + rng.normal(0, noise, counts.shape) if rng else counts, noise) if counts.size else None

    surplus = [n_cohort - 2 * one for one in missing]
    return RawCohort(len(excluded), total([*excluded, n_cohort]), total(surplus), total(sites)).publish(study, [])


def covers(published, truth):
    return published.low - 1e-9 <= truth <= published.high + 1e-9


def test_large_groups_are_given_exactly():
    figures = publish(exact(10), [123, 45], 678, sites=[600, 78])
    assert [one.value for one in figures["remaining"]] == [846, 723, 678]
    assert [one.value for one in figures["excluded"]] == [123, 45]
    assert [one.value for one in figures["by_site"]] == [600, 78]


SIZES = st.integers(0, 25) | st.integers(0, 5_000)


@given(st.lists(SIZES, max_size=4), SIZES, st.floats(0, 1), st.sampled_from([1, 2, 5, 10]))
def test_every_exact_range_holds_the_true_figure(excluded, n_cohort, share, min_count):
    n_missing = round(share * n_cohort)
    figures = publish(exact(min_count), excluded, n_cohort, [n_missing], [n_missing, n_cohort - n_missing])
    remaining = [n_cohort + sum(excluded[start:]) for start in range(len(excluded) + 1)]
    counts = [*figures["remaining"], *figures["excluded"], *figures["by_site"], figures["columns"][0].missing]
    for count, truth in zip(counts, [*remaining, *excluded, n_missing, n_cohort - n_missing, n_missing], strict=True):
        assert covers(count, truth)
        assert min_count == 1 or truth >= min_count or count.low < count.high
    assert not n_cohort or covers(figures["columns"][0].recorded, 1 - n_missing / n_cohort)


@pytest.mark.parametrize(
    "counts",
    [
        lambda small, a, b: {"excluded": [small, a], "n_cohort": b},
        lambda small, a, b: {"excluded": [a, small], "n_cohort": b + 20, "missing": [12]},
        lambda small, a, b: {"excluded": [a, b], "n_cohort": small},
        lambda small, a, b: {"excluded": [], "n_cohort": a + b + small, "sites": [a, b, small]},
        lambda small, a, b: {"excluded": [a], "n_cohort": b, "missing": [small]},
    ],
    ids=["first condition", "last condition", "cohort", "site", "missing"],
)
@pytest.mark.parametrize("noise", [0, 1])
def test_the_figures_are_the_same_whatever_a_small_groups_size(counts, noise):
    def figures(small, a, b):
        return publish(exact(10), **counts(small, a, b), noise=noise)

    for a, b in product(range(20, 31, 2), range(20, 31)):
        assert all(figures(small, a, b) == figures(0, a, b) for small in range(1, 10))


def test_nested_gaps_are_rounded_alike():
    weight, bmi = publish(exact(10), [], 900, missing=[501, 504])["columns"]
    assert weight == bmi


def test_a_column_that_few_people_have_shows_no_share():
    for noise, n_recorded in product([0, 1, 8], range(10)):
        (column,) = publish(exact(10), [], 500, missing=[500 - n_recorded], noise=noise)["columns"]
        assert column.missing.value is None
        assert (column.recorded.value, column.recorded.low) == (None, 0)
        assert covers(column.recorded, n_recorded / 500)


def test_noisy_intervals_cover_the_truth_and_complete_columns_seldom_seem_to_have_gaps():
    rng = np.random.default_rng(0)
    n_runs = 400
    covered = defaultdict(int)
    n_false_gaps = 0
    for _ in range(n_runs):
        figures = publish(PRIVATE, [900, 0], 5_000, [1_500, *[0] * 10], noise=40, rng=rng)
        gappy, *complete = figures["columns"]
        checks = {
            "everyone": covers(figures["remaining"][0], 5_900),
            "cohort": covers(figures["remaining"][-1], 5_000),
            "excluded": covers(figures["excluded"][0], 900),
            "nobody excluded": covers(figures["excluded"][1], 0),
            "missing": covers(gappy.missing, 1_500),
            "share": covers(gappy.recorded, 0.7),
        }
        for name, check in checks.items():
            covered[name] += check
        n_false_gaps += any(column.missing.low > 0 for column in complete)
        assert sorted(values := [one.value for one in figures["remaining"]], reverse=True) == values
    assert min(covered.values()) / n_runs > 0.92  # 95%, less three standard errors.
    assert n_false_gaps / n_runs < 0.05


@pytest.mark.parametrize(
    ("missing_values", "gaps", "n_unusable"),
    [
        ("drop", lambda small: [small, small], lambda small: 2 * small),
        ("drop", lambda small: [300, small, small], lambda small: 300 + 2 * small),
        ("skip", lambda small: [1_004 - small] * 2, lambda small: 1_004 - 2 * small),
    ],
)
def test_the_usable_rows_do_not_count_the_features_hidden_groups(missing_values, gaps, n_unusable):
    features = {f"x{j}": {} for j in range(len(gaps(0)))}
    study = exact(10).replace(features=features, missing_values=missing_values)

    def figures(small):
        stages = Total(np.array([[n_unusable(small), 1_004 - n_unusable(small)]], float), 0)
        return RawCohort(0, stages, Total(1_004 - 2.0 * np.array([gaps(small)]), 0), None).publish(study, [])

    for small in range(10):
        assert figures(small)["usable"] == figures(0)["usable"]
        assert covers(figures(small)["usable"].missing, n_unusable(small))


@given(st.integers(0, 2**32), st.sampled_from(["drop", "skip"]), st.sampled_from([1, 3, 10]))
def test_the_range_of_the_usable_rows_holds_their_number(seed, missing_values, min_count):
    rng = np.random.default_rng(seed)
    gaps = rng.random((300, 3)) < rng.choice([0, 0.02, 0.1, 0.5, 0.98, 1], 3)
    n_unusable = np.count_nonzero(gaps.any(axis=1) if missing_values == "drop" else gaps.all(axis=1))
    study = exact(min_count).replace(features={"a": {}, "b": {}, "c": {}}, missing_values=missing_values)
    stages = Total(np.array([[n_unusable, 300.0 - n_unusable]]), 0)
    usable = RawCohort(0, stages, Total(300 - 2.0 * gaps.sum(axis=0)[None], 0), None).publish(study, [])["usable"]
    assert covers(usable.missing, n_unusable)
    assert covers(usable.recorded, 1 - n_unusable / 300)
