"""How `PLSHKMeans` chooses between PLSH and k-means on the rows themselves."""

import numpy as np
import pytest

import covey
from covey.estimators import direct

ROWS = np.array([[0.0, 0], [0, 2], [0, 1], [10, 0], [10, 2]])
WITH_NAN = np.vstack([ROWS, [0, np.nan]])
PLSH_PARAMETERS = {
    "max_cluster_share": 0.7,
    "representatives": "rows",
    "rows_per_bucket": 3,
    "hashes": 2,
    "hash_dims": 1,
    "width": 1.0,
    "runs": 1,
    "lloyd_rounds": 0,
    "projection_dims": 0,
    "bicriteria": True,
}


@pytest.mark.parametrize(("algorithm", "used"), [("auto", "direct"), ("direct", "direct"), ("plsh", "plsh")])
def test_five_rows_worked_by_hand(algorithm, used):
    fitted = covey.PLSHKMeans(2, algorithm=algorithm, random_state=0).fit(ROWS)
    assert fitted.algorithm_ == used
    assert fitted.labels_.tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_allclose(fitted.cluster_centers_, [[0, 1], [10, 1]], atol=1e-4)
    assert fitted.inertia_ == pytest.approx(4)


@pytest.mark.parametrize(
    ("parameters", "rows"),
    [({"runs": 1}, ROWS), ({"n_clusters": (2, 3)}, ROWS), ({}, WITH_NAN), ({}, ROWS * 1e-20), ({}, np.ones((5, 2)))],
)
def test_auto_takes_plsh_for_what_direct_is_not_meant_for(parameters, rows):
    assert covey.PLSHKMeans(2).set_params(**parameters).fit(rows).algorithm_ == "plsh"


def test_the_documented_limit_of_a_small_table():
    assert direct.is_small(np.broadcast_to(0.0, (156_250, 20)), k=8)
    assert not direct.is_small(np.broadcast_to(0.0, (156_251, 20)), k=8)


def test_a_refit_records_its_own_algorithm():
    estimator = covey.PLSHKMeans(2).fit(ROWS)
    assert estimator.fit(WITH_NAN).algorithm_ == "plsh"
    assert estimator.fit(ROWS).algorithm_ == "direct"


@pytest.mark.parametrize(
    ("parameters", "rows", "cause"),
    [
        *[({name: value}, ROWS, f"{name}={value!r}") for name, value in PLSH_PARAMETERS.items()],
        ({"n_clusters": (2, 3)}, ROWS, "a range of n_clusters"),
        ({"device": "cuda"}, ROWS, 'device="cuda"'),
        ({}, WITH_NAN, "NaN"),
        ({}, ROWS * 1e-20, "not between 1e-15 and"),
        ({}, ROWS * 1e200, "not between 1e-15 and"),
    ],
)
def test_direct_says_what_it_cannot_do(parameters, rows, cause):
    with pytest.raises(ValueError, match=f'algorithm="direct" cannot .*{cause}.*use algorithm="auto" or "plsh"'):
        covey.PLSHKMeans(2, algorithm="direct").set_params(**parameters).fit(rows)


def test_only_a_forced_direct_fit_refuses_to_label_a_row_with_a_missing_value():
    assert covey.PLSHKMeans(2, random_state=0).fit(ROWS).predict(WITH_NAN)[-1] == 0
    with pytest.raises(ValueError, match="NaN"):
        covey.PLSHKMeans(2, algorithm="direct").fit(ROWS).predict(WITH_NAN)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e6 + 0.1, 1.1e40])
def test_direct_makes_one_cluster_of_equal_rows(value):
    rows = np.full((50, 3), value)
    fitted = covey.PLSHKMeans(3, algorithm="direct").fit(rows)
    assert fitted.algorithm_ == "direct"
    np.testing.assert_allclose(fitted.cluster_centers_, rows[:1], rtol=1e-12)
    assert fitted.labels_.tolist() == fitted.predict(rows).tolist() == [0] * 50


def test_a_huge_constant_column_does_not_upset_a_direct_model():
    rows = np.column_stack([ROWS, np.full(len(ROWS), 2.0**320)])
    assert covey.PLSHKMeans(2, random_state=0).fit(rows).predict(rows).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("algorithm", ["lloyd", "PLSH", None, ["plsh"]])
def test_a_wrong_algorithm_names_the_choices(algorithm):
    with pytest.raises(ValueError, match='algorithm must be "auto", "plsh" or "direct", not'):
        covey.PLSHKMeans(2, algorithm=algorithm).fit(ROWS)


def test_a_column_of_zeros_has_centres_of_zero():
    rows = np.column_stack([ROWS, np.zeros(len(ROWS))])
    fitted = covey.PLSHKMeans(2, algorithm="plsh", random_state=0).fit(rows)
    np.testing.assert_allclose(fitted.cluster_centers_[:, 2], 0, atol=1e-12)
