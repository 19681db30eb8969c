import json

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import covey
from datasets import cost_of, mixture, optimum
from harness import EXACT, cluster, frame_of, study_of
from support import blobs


def test_a_case_worked_by_hand():
    rows = np.repeat([[0.0, 0], [2, 0], [10, 10], [10, 14]], [10, 10, 6, 6], axis=0)
    model, labels = cluster(rows, {"k": 2}, scale="none", n_sites=2)
    np.testing.assert_allclose(model.centers, [[1, 0], [10, 12]], atol=1e-3)
    assert model.sizes.tolist() == [20, 12]
    assert labels.tolist() == [0] * 20 + [1] * 12


@pytest.mark.parametrize("representatives", ["means", "rows"])
def test_uneven_mixture_where_each_site_sees_only_some_clusters(representatives):
    rows, truth = mixture(20_000, 60, seed=5)
    order = np.argsort(truth)
    model, labels = cluster(rows[order], {"k": 60, "representatives": representatives}, n_sites=4, scale="none")
    assert len(model.sizes) == 60
    assert cost_of(rows[order], model.centers, labels) <= 1.001 * optimum(rows, truth)


def test_the_cover_of_sampled_rows_holds_real_rows_of_every_cluster():
    rows, truth = mixture(20_000, 60, seed=5)
    method = {"k": 60, "representatives": "rows", "bicriteria": True, "width": 15, "runs": 1, "rows_per_bucket": 1}
    model, labels = cluster(rows, method, {"level": "exact", "min_count": 1}, n_sites=3, scale="none")
    sources = [abs(rows - center).max(axis=1).argmin() for center in model.centers]
    np.testing.assert_allclose(model.centers, rows[sources], atol=1e-3)
    assert 60 < len(sources) < 300
    assert len(set(truth[sources])) == 60
    assert cost_of(rows, model.centers, labels) < 2.2 * optimum(rows, truth)


@pytest.mark.parametrize("privacy", [EXACT, {"epsilon": 8}])
def test_wide_data_goes_through_a_projection(privacy):
    rows, truth = blobs(np.random.default_rng(0).normal(size=(4, 200)), [3000] * 4, spread=0.5)
    features = {f"x{j}": {"range": [-6, 6]} for j in range(200)}
    model, labels = cluster(rows, {"k": 4}, privacy, scale="none", features=features)
    assert adjusted_rand_score(truth, labels) == 1
    assert cost_of(rows, model.centers, labels) < 1.002 * optimum(rows, truth)  # Worst of 10 seeds: 1.0007.


def test_preprocessing_matches_the_pooled_pipeline():
    rng = np.random.default_rng(1)
    rows, truth = blobs([[0, 0], [4, 3], [0, 6]], [900, 700, 500])
    lab = np.where(rng.random(len(rows)) < 0.1, 0, np.exp(rows[:, 1] / 3))
    ward = np.where(rng.random(len(rows)) < np.array([0.1, 0.5, 0.9])[truth], "b", "a")
    frame = pl.DataFrame({"time": 1.7e9 + 10 * rows[:, 0], "lab": lab, "ward": ward})
    features = {"time": {}, "lab": {"missing": [0], "transform": "log"}, "ward": {"levels": ["b", "a"]}}
    sites = [frame[:1000], frame[1000:].select("ward", "lab", "time")]
    model = covey.simulate(
        {"method": {"k": 3}, "privacy": EXACT, "features": features, "missing_values": "mean"}, sites
    )

    numeric = np.column_stack([frame["time"], np.log(np.where(lab > 0, lab, np.nan))])
    mean, deviation = np.nanmean(numeric, axis=0), np.nanstd(numeric, axis=0)
    points = np.column_stack([np.nan_to_num((numeric - mean) / deviation), ward == "b", ward == "a"])
    pooled = KMeans(3, n_init=10, random_state=0, tol=0).fit(points)
    expected = pooled.cluster_centers_[np.argsort(-np.bincount(pooled.labels_))]
    assert model.columns == ["time", "lab", "ward=b", "ward=a"]
    assert adjusted_rand_score(pooled.labels_, model.predict(frame)) > 0.98
    np.testing.assert_allclose(model.centers[:, 0], expected[:, 0] * deviation[0] + mean[0], atol=0.3, rtol=0)
    np.testing.assert_allclose(model.centers[:, 1], np.exp(expected[:, 1] * deviation[1] + mean[1]), rtol=0.03)
    np.testing.assert_allclose(model.centers[:, 2:], expected[:, 2:], atol=0.02)


@pytest.mark.parametrize("privacy", [EXACT, {}])
@pytest.mark.parametrize("magnitude", [1e-12, 1, 1e12])
def test_awkward_columns_and_sites(privacy, magnitude):
    rows, truth = blobs([[0, 0, 0], [8, 8, 0]], [3000, 2000])
    rows = np.column_stack([rows * [magnitude, 1, 1], np.full(len(rows), 7.0), np.full(len(rows), np.nan)])
    rows[0, 0], rows[4000:, 2] = 1e300, np.nan
    sites = [frame_of(part) for part in np.split(rows, [3, 4000])]
    model = covey.simulate(study_of(5, {"k": 2}, privacy), sites)
    assert adjusted_rand_score(truth, model.predict(frame_of(rows))) > 0.999  # The wild row alone is wrong.
    # Worst of 45 runs: off by 0.41.
    np.testing.assert_allclose(model.centers[:, :4] / [magnitude, 1, 1, 1], [[0, 0, 0, 7], [8, 8, 0, 7]], atol=0.5)
    # Noise passes for values in an empty column in about 1 run in 500, by the design of `significance`.
    assert np.isnan(model.centers[:, 4]).all()
    assert "'x4' was left out" in model.notes[0]


def test_fewer_distinct_rows_than_k_invent_no_centre():
    model, _ = cluster(np.repeat([[0.0, 1], [5, 5]], [60, 40], axis=0), {"k": 5})
    np.testing.assert_allclose(model.centers, [[0, 1], [5, 5]], atol=1e-3)
    assert "Only 2 of the 5" in model.notes[0]


def test_only_capped_rows_count_but_all_get_labels():
    rows, _ = blobs([[0], [20]], [300, 200])
    frame = frame_of(rows).with_columns(who=pl.Series([*range(400), *[0] * 100]))
    model = covey.simulate(study_of(1, {"k": 2}), [frame], person="who")
    assert model.sizes.tolist() == [300, 100]
    assert np.bincount(model.predict(frame)).tolist() == [300, 200]


def test_a_row_with_no_value_does_not_count_and_is_noise():
    rows, _ = blobs([[0, 0], [20, 20]], [300, 200])
    rows[0], rows[1, 0] = np.nan, np.nan
    with pytest.warns(UserWarning, match="1 row.* no value of any feature"):
        model, labels = cluster(rows, {"k": 2})
    assert (model.sizes.tolist(), labels[:3].tolist()) == ([299, 200], [-1, 0, 0])


def test_a_model_file_survives_having_its_keys_sorted(tmp_path):
    rows, _ = blobs([[0, 50], [20, 0]], [300, 200])
    model, labels = cluster(rows, {"k": 2}, features={"x1": {}, "x0": {}})
    (tmp_path / "model.json").write_text(json.dumps(model.file.model_dump(mode="json"), sort_keys=True))
    loaded = covey.load_model(tmp_path / "model.json")
    assert loaded.file == model.file
    assert (loaded.columns, loaded.predict(frame_of(rows)).tolist()) == (["x1", "x0"], labels.tolist())


def test_two_private_clusters_of_heart_patients_agree_with_the_diagnosis(heart_study):
    study, files = heart_study
    ill = np.concatenate([pl.read_csv(path, columns=["num"])["num"] > 0 for path in files])
    agreements = []
    for _ in range(5):
        model = covey.simulate(study, files)
        matches = np.concatenate([model.predict(path) for path in files]) == ill
        agreements.append(max(matches.mean(), 1 - matches.mean()))
    assert np.median(agreements) > 0.72  # Single runs with 60 seeds: 0.716 to 0.759, with a mean of 0.746.
