import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import covey
from datasets import cost_of, hypercubes, mixture, optimum, recall_and_precision


@parametrize_with_checks(
    [
        covey.IndexClustering(),
        covey.PLSHKMeans(n_clusters=3),
        covey.PLSHKMeans(n_clusters=3, algorithm="plsh"),
        covey.PLSHKMeans(n_clusters=3, algorithm="direct"),
        covey.ModeClustering(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_exported_name_exists():
    assert all(getattr(covey, name) for name in covey.__all__)
    assert not hasattr(covey, "nothing")


def test_a_single_far_row_gets_its_own_cluster():
    rows, truth = mixture(30_000, 50, smallest=1)
    rows[0], truth[0] = 5000, 50
    fitted = covey.PLSHKMeans(51, random_state=0).fit(rows)
    assert fitted.inertia_ == pytest.approx(cost_of(rows, fitted.cluster_centers_, fitted.labels_))
    assert fitted.inertia_ == pytest.approx(optimum(rows, truth), rel=1e-3)
    assert fitted.score(rows) == -fitted.inertia_
    assert (fitted.transform(rows).argmin(axis=1) == fitted.labels_).all()


@pytest.mark.parametrize("algorithm", ["plsh", "direct"])
def test_each_algorithm_finds_the_optimum_and_a_model_that_agrees_with_its_labels(algorithm):
    rows, truth = mixture(1000, 8, n_dims=5)
    fitted = covey.PLSHKMeans(8, algorithm=algorithm, random_state=0).fit(rows)
    assert fitted.algorithm_ == algorithm
    assert fitted.inertia_ == pytest.approx(optimum(rows, truth), rel=1e-3)
    assert (fitted.predict(rows) == fitted.labels_).all()
    np.testing.assert_array_equal(fitted.model_.centers, fitted.cluster_centers_)


def test_a_table_too_large_for_auto_can_still_be_clustered_directly():
    rows, truth = mixture(80_000, 8, n_dims=40)
    assert covey.PLSHKMeans(8, random_state=0).fit(rows).algorithm_ == "plsh"
    fitted = covey.PLSHKMeans(8, algorithm="direct", random_state=0).fit(rows)
    assert fitted.algorithm_ == "direct"
    assert fitted.inertia_ == pytest.approx(optimum(rows, truth), rel=1e-3)


def test_a_fitted_estimator_gives_a_model_that_reads_columns_by_name():
    frame = pd.DataFrame(hypercubes(5000, 4)[0], columns=list("abcd"))
    fitted = covey.IndexClustering().fit(frame)
    assert (fitted.model_.predict(frame[list("dcba")]) == fitted.labels_).all()


def test_a_short_stream_gives_what_fit_gives():
    rows, _ = hypercubes(20_000, 8)
    streamed = covey.IndexClustering()
    for batch in np.array_split(rows, 13):
        streamed.partial_fit(batch)
    fitted = covey.IndexClustering().fit(rows)
    assert streamed.model_.file == fitted.model_.file
    assert (streamed.labels_ == fitted.labels_[-len(batch) :]).all()


def test_a_long_stream_in_bounded_memory_finds_clusters_that_come_late():
    rows, truth = hypercubes(300_000, 8)
    streamed = covey.IndexClustering(stream_values=8 * 30_000)
    for batch in np.array_split(rows[np.argsort(truth)], 100):
        streamed.partial_fit(batch)
    assert min(recall_and_precision(truth, streamed.predict(rows))) > 0.995
    np.testing.assert_allclose(streamed.model_.sizes, 54_000, rtol=0.05)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [(covey.PLSHKMeans(0), "k"), (covey.PLSHKMeans(30), "n_clusters=30"), (covey.IndexClustering(depth=99), "depth")],
)
def test_bad_parameters(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(np.eye(20))
