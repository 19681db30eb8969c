"""`modes` from a study to a model."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import covey
from covey.site.gate import Gate
from covey_core.engine.table import Table
from covey_core.queries.query import BUDGET_PARTS
from covey_core.study.file import load_study
from datasets import lattice_shapes
from harness import cluster, fit_modes


def study_of(features):
    return load_study({"method": {"name": "modes"}, "privacy": {"level": "exact"}, "features": features})


def blobs(sizes, n_dims, **options):
    return make_blobs(sizes, n_dims, random_state=1, **options)


def stretched_blobs():
    rows, truth = make_blobs(1500, random_state=170)
    return rows @ [[0.6, -0.6], [-0.4, 0.8]], truth


def with_constant_column():
    rows, truth = blobs([200] * 3, 2, cluster_std=0.5)
    return np.column_stack([rows, np.full(len(rows), 7.0)]), truth


def with_missing_values():
    rows, truth = blobs([500] * 3, 8)
    return np.where(np.random.default_rng(0).random(rows.shape) < 0.05, np.nan, rows), truth


def duplicates():
    truth = np.arange(300) % 3
    return np.array([[0, 0, 1], [5, 4, 0], [11, 1, 7.0]])[truth], truth


def whole_numbers():
    rows, truth = blobs([1000] * 3, 2, centers=[[0, 0], [9, 0], [0, 9]])
    return rows.round(), truth


def binary_patterns():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 3
    return 1.0 * (rng.random((1500, 18)) < np.where(np.arange(18) % 3 == truth[:, None], 0.9, 0.1)), truth


CLUSTERED = {
    "moons": lambda: make_moons(1000, noise=0.06, random_state=0),
    "rings": lambda: make_circles(1500, factor=0.5, noise=0.05, random_state=0),
    "stretched": stretched_blobs,
    "uneven": lambda: blobs([8000, 1000, 200, 60], 8),
    "one column": lambda: blobs([300] * 3, 1, centers=[[0], [10], [25]]),
    "1,000 columns": lambda: blobs([150] * 4, 1000, cluster_std=8),
    "30 rows": lambda: blobs([15, 15], 2, centers=[[0, 0], [20, 20]]),
    "constant column": with_constant_column,
    "missing values": with_missing_values,
    "duplicates": duplicates,
    "whole numbers": whole_numbers,
    "binary": binary_patterns,
}


@pytest.mark.parametrize("name", CLUSTERED)
def test_finds_the_clusters_without_k(name):
    rows, truth = CLUSTERED[name]()
    model, labels = fit_modes(rows)
    assert len(model.clusters) == truth.max() + 1
    assert adjusted_rand_score(truth, labels) > 0.95
    assert [one.size for one in model.clusters] == np.bincount(labels).tolist()
    assert model.structured and model.stabilities.min() > 0.4


BLOBS = ["normal", "uniform", "lognormal", "poisson"]


def one_blob(distribution, shape):
    return getattr(np.random.default_rng(0), distribution)(size=shape).astype(float)


@pytest.mark.parametrize(
    ("shape", "level"),
    [
        ((3000, 1), "exact"),
        ((5000, 2), "exact"),
        ((4000, 10), "exact"),
        ((5000, 2), "private"),
        ((4000, 10), "private"),
    ],
)
@pytest.mark.parametrize("blob", BLOBS)
def test_one_blob_is_one_cluster(blob, shape, level):
    model, labels = fit_modes(one_blob(blob, shape), level=level)
    assert (labels == 0).all()
    assert "no cluster structure" in model.notes[-1]
    assert model.rule.describe(model.study) == ["all rows"]


def test_noise_seldom_splits_one_blob_in_one_column():
    models = [fit_modes(one_blob(blob, (3000, 1)), level="private")[0] for blob in BLOBS for _ in range(10)]
    assert sum(len(model.clusters) > 1 for model in models) <= 1  # None of 160 seeded runs was split.


def test_the_cuts_leave_budget_for_the_sizes():
    rows, truth = lattice_shapes(30_000)["age in whole years"]
    _, labels = cluster(rows, {"name": "modes"}, {}, report={"share": 0.5})
    assert adjusted_rand_score(truth, labels) > 0.8


def test_identical_rows_are_one_cluster_even_given_k():
    model, labels = fit_modes(np.full((100, 2), 3.0), k=3)
    assert (labels == 0).all()
    assert "Only 1 of the 3" in model.notes[0]


@pytest.mark.parametrize("k", [1, 2, 4, 9])
def test_given_k_there_are_k_groups(k):
    rows, truth = blobs([400] * 4, 2, centers=[[0, 0], [6, 0], [30, 30], [36, 30]])
    labels = fit_modes(rows, k)[1]
    assert set(labels) == set(range(k))
    if k <= 4:
        assert adjusted_rand_score(truth * k // 4, labels) > 0.95


def test_a_private_study_finds_clusters_within_its_budget():
    rows, truth = blobs([1500] * 5, 6)
    with mock.patch.object(Gate, "answer", autospec=True, side_effect=Gate.answer) as answer:
        _, labels = fit_modes(rows, level="private")
    assert adjusted_rand_score(truth, labels) > 0.999  # 1 with each of 20 seeds.
    asked = [request.queries for (_, request), _ in answer.call_args_list]
    queries = [query for round_queries in asked for query in round_queries]
    assert sum(query.cost for query in queries) <= BUDGET_PARTS
    assert sum(query.cost for query in asked[-1]) >= BUDGET_PARTS / 200
    assert sum(query.size for query in queries) < 60_000
    assert len(asked) < 40


def test_exact_results_do_not_depend_on_the_sites():
    rows, truth = make_moons(900, noise=0.06, random_state=0)
    frame = pl.DataFrame(rows[np.argsort(truth)], schema=["a", "b"])
    study = study_of({"a": {}, "b": {}})
    pooled, split = covey.simulate(study, [frame]), covey.simulate(study, [frame[500:], frame[:3], frame[3:500]])
    assert (pooled.file.rule, pooled.file.clusters) == (split.file.rule, split.file.clusters)


def test_cuts_read_in_the_datas_units_and_survive_saving(tmp_path):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [900, 600, 300])
    age, lactate = rng.normal(np.array([40, 80, 80])[truth], 3), rng.lognormal(np.array([1, 0, 2])[truth], 0.15)
    frame = pl.DataFrame({"age": age, "lactate": lactate})
    covey.simulate(study_of({"age": {}, "lactate": {"transform": "log"}}), [frame]).save(tmp_path / "model.json")
    model = covey.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(model.predict(frame), truth)
    for number, words in enumerate(model.file.rule.describe(model.file.study)):
        assert len(words) < 40
        np.testing.assert_array_equal(frame.select(pl.sql_expr(words)).to_series(), truth == number)


def test_levels_are_cut_by_name():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], [600, 400])
    frame = pl.DataFrame({"ward": np.array(["general", "icu"])[truth]})
    frame = frame.with_columns(pl.Series(f"x{j}", rng.normal(3 * truth)) for j in range(6))
    model = covey.simulate(
        study_of({name: {} for name in frame.columns} | {"ward": {"levels": ["general", "icu"]}}), [frame]
    )
    assert model.file.rule.describe(model.file.study) == ["ward = general", "ward != general"]


def test_a_curved_boundary_is_said_to_be_made_of_cells():
    model, _ = fit_modes(CLUSTERED["rings"]()[0])
    assert all("cell centres" in words for words in model.rule.describe(model.study))


def test_rows_of_a_hidden_cluster_are_noise():
    rows, _ = CLUSTERED["moons"]()
    model, labels = fit_modes(rows)
    hidden = model.replace(clusters=model.clusters[1:], rule=model.rule.keeping([1]), description=None)
    np.testing.assert_array_equal(hidden.label(Table(rows)), labels - 1)


def test_the_rule_holds_neither_a_few_far_rows_nor_the_mean():
    rows = np.vstack([CLUSTERED["rings"]()[0], np.full((4, 2), 4.0)]) + 0.123
    rule = fit_modes(rows)[0].rule
    fill, scale = np.array([(axis.fill, axis.scale) for axis in rule.coordinates]).T
    assert abs(fill - rows.mean(axis=0)).min() > 1e-4
    assert (np.array([cell.point for cell in rule.cells]) / scale + fill).max() < 3


def test_a_rule_whose_cuts_are_no_tree_is_refused():
    model, _ = fit_modes(CLUSTERED["one column"]()[0])
    first, *others = model.rule.cuts
    with pytest.raises(ValidationError, match="do not form a tree"):
        model.replace(rule=model.rule.replace(cuts=[first.replace(passed=first.failed), *others]))
