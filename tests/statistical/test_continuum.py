"""k-means on patients who form no separate groups: the clusters, their reproducibility, and the choice of k."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from covey_core.base.errors import ModelError
from covey_core.fitting.overlap import jaccard_overlaps
from datasets import ward
from harness import EXACT, cluster
from support import blobs, least_coverage

ROWS, FEATURES = ward(8_000)


def fit(rows=ROWS, k=3, privacy=None, seed=0, features=FEATURES):
    study = {"method": {"k": k}, "features": features, "privacy": privacy or {}, "seed": seed}
    return covey.simulate(study, [rows.gather_every(5, site) for site in range(5)], pinned=False)


def counted(model, rows=ROWS):
    return np.bincount(model.predict(rows), minlength=len(model.sizes))


def true_centers(model, rows=ROWS):
    """The numeric features' means by the model's own labels, in the data's units."""
    means = [
        pl.col(name).log().mean().exp() if feature else pl.col(name).mean()
        for name, feature in FEATURES.items()
        if "levels" not in feature
    ]
    return (
        rows.group_by(pl.Series("cluster", model.predict(rows))).agg(means).sort("cluster").drop("cluster").to_numpy()
    )


def test_private_clusters_are_the_pooled_ones_and_their_margins_hold_for_sparse_labs():
    pooled = fit(privacy=EXACT).predict(ROWS)
    models = [fit(seed=seed) for seed in range(8)]
    assert np.mean([adjusted_rand_score(pooled, model.predict(ROWS)) for model in models]) > 0.75
    covered = np.array([abs(one.centers[:, :10] - true_centers(one)) <= one.center_margins[:, :10] for one in models])
    assert covered.mean() > least_coverage(covered.size)
    sparse = covered[:, :, [4, 5, 7]]
    assert sparse.mean() > least_coverage(sparse.size)


def test_exact_clusters_do_not_depend_on_the_seed():
    first, *others = (fit(k=4, privacy=EXACT, seed=seed).predict(ROWS) for seed in range(3))
    assert min(adjusted_rand_score(first, labels) for labels in others) > 0.9


@pytest.mark.parametrize(("n_rows", "k", "privacy"), [(8_000, 3, {}), (1_500, 4, {}), (1_500, 5, EXACT)])
def test_reproducibility_is_near_that_of_real_reruns(n_rows, k, privacy):
    rows = ROWS.head(n_rows)
    models = [fit(rows.sample(n_rows, with_replacement=True, seed=seed), k, privacy, seed) for seed in range(5)]
    labels = [model.predict(rows) for model in models]
    measured = [
        np.nanmean(jaccard_overlaps(labels[one], labels[other], len(models[one].sizes)))
        for one in range(5)
        for other in range(one)
    ]
    assert np.mean([np.nanmean(model.reproducibility) for model in models]) == pytest.approx(np.mean(measured), abs=0.2)


def test_clusters_that_would_not_come_back_are_said_to_first_and_with_what_is_enough():
    weak = fit(ROWS.head(2_000), k=4)
    assert np.nanmin(weak.reproducibility) < 0.6
    assert re.search(r"may not come back.*(Enough would be|may not be enough)", weak.notes[0])
    assert weak.tables["clusters"].row(0)[0] == "Reproducibility"

    strong, _ = cluster(blobs([[0, 0], [9, 9]], [3000, 2000])[0], {"k": 2}, {})
    assert strong.reproducibility.min() > 0.95
    assert not any("come back" in note for note in strong.notes)


def test_a_cut_through_a_round_group_is_not_said_to_come_back():
    def lowest_overlap(seed):
        rows, _ = blobs(8 * np.eye(3, 5), [3000, 2000, 1400], seed=seed)
        return np.nanmin(cluster(rows, {"k": 5}, {})[0].reproducibility)

    assert np.mean([lowest_overlap(seed) for seed in range(6)]) < 0.8  # Real reruns give about 0.6.


def test_groups_that_correlations_do_not_show_are_still_found():
    rows, truth = blobs(np.random.default_rng(0).normal(0, 1, (6, 30)), [3000] * 6)
    _, labels = cluster(rows, {"k": 6}, {})
    assert adjusted_rand_score(truth, labels) > 0.97


@pytest.mark.parametrize("privacy", [EXACT, {"epsilon": 6}], ids=["exact", "private"])
def test_a_range_gives_the_most_clusters_that_come_back_and_a_model_for_every_k(privacy, tmp_path):
    model = fit(k=[2, 6], privacy=privacy)
    chosen = len(model.sizes)
    by_k = {choice.k: choice.reproducibility for choice in model.file.curve}
    assert chosen == max(k for k, overlap in by_k.items() if overlap >= 0.75) > 2
    assert model.with_k(chosen).file == model.file

    model.save(tmp_path / "model.json")
    for k in by_k.keys() - {chosen}:
        other = covey.load_model(tmp_path / "model.json").with_k(k)
        assert len(other.sizes) == len(other.reproducibility) == k
        assert (other.sizes % 10 == 0).all()  # Exact sizes would count the few rows in which two models differ.
        assert (abs(other.sizes - counted(other)) <= 2 * other.size_margins).all()
        assert "choice-of-k" in other.tables
    with pytest.raises(ModelError, match="no model for k = 9"):
        model.with_k(9)
    with pytest.raises(ModelError, match="holds no other k"):
        other.with_k(chosen)


@pytest.mark.parametrize("min_count", [1, 10])
def test_figures_describe_the_labels_where_a_cluster_has_too_few_values_of_a_feature(min_count):
    rng = np.random.default_rng(0)
    height = np.where(rng.random(len(ROWS)) < 0.5, rng.normal(170, 10, len(ROWS)), np.nan)
    height[ROWS["gcs"].to_numpy() < 15] = np.nan
    height[np.flatnonzero(ROWS["gcs"] < 15)[: min_count // 2]] = 400
    rows = ROWS.with_columns(height=pl.Series(height, nan_to_null=True))
    model = fit(rows, 4, EXACT | {"min_count": min_count}, features=FEATURES | {"height": {}})
    assert model.sizes.tolist() == counted(model, rows).tolist()
    np.testing.assert_allclose(model.centers[:, :10], true_centers(model, rows), rtol=0.04)


def test_the_rows_of_a_private_cluster_that_is_too_small_are_counted_where_they_go():
    rows, _ = blobs([[0, 0], [30, 0], [30, 12]], [3000, 2000, 400])
    features = {name: {"range": [-5, 35]} for name in ("x0", "x1")}
    # So long a range of k has no stand-in, whose search would avoid the small cluster.
    model, labels = cluster(rows, {"k": [3, 15]}, {"epsilon": 8, "min_count": 500}, features=features, scale="none")
    assert np.bincount(labels).tolist() == [3000, 2400]
    np.testing.assert_allclose(model.sizes, [3000, 2400], atol=2 * model.size_margins.max())


def test_an_exact_curve_does_not_measure_one_outlier():
    def unexplained(odd_value):
        rows, _ = blobs([[0, 0], [10, 10]], [30, 30], spread=0.1)
        rows[0, 0] = odd_value
        return [choice.unexplained for choice in cluster(rows, {"k": [2, 3]})[0].file.curve]

    assert unexplained(-6) == unexplained(-8) == unexplained(-10)


def test_an_exact_study_withholds_another_model_whose_small_cluster_could_be_differenced():
    model, _ = cluster(blobs([[0, 0], [20, 0], [0, 20]], [1000, 1000, 100])[0], {"k": [2, 4]})
    assert len(model.sizes) == 3
    with pytest.raises(ModelError, match=r"no model for k = 4.*too small a cluster"):
        model.with_k(4)
    assert [point.at_least for point in model.file.curve] == [False, False, True]
    assert model.tables["choice-of-k"].row(2)[2:] == ("1.00", "at least 0.75")


@pytest.mark.parametrize("k", [2, 4, [2, 4]])
def test_clusters_that_explain_everything(k):
    model = fit(k=k, privacy=EXACT, features={"sex": FEATURES["sex"]})
    assert sorted(model.centers.tolist()) == [[0, 1], [1, 0]]


def test_the_centres_of_a_feature_that_weighs_little_are_not_thrown_about_by_the_noise():
    features = FEATURES | {"urea": {"transform": "log", "weight": 0.001}}
    for seed in range(3):
        model = fit(seed=seed, features=features)
        assert (abs(np.log(model.centers[:, 2]) - 3) < 2).all()  # Its logarithm has a deviation of 0.7.


def test_a_range_of_k_on_few_rows_does_not_choose_one_whose_clusters_are_too_small_to_keep():
    model = fit(ROWS.head(60), k=[2, 8], privacy=EXACT)
    assert len(model.sizes) == model.file.chosen_k <= 4
