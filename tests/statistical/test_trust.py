"""Choosing k, balancing, and what a model says about how far to trust it."""

import re

import numpy as np
import pytest

from covey_core.base.errors import StudyFailed
from datasets import cost_of, optimum
from harness import EXACT, cluster
from support import blobs, least_coverage

CORNERS = [[0, 0, 0], [12, 0, 0], [0, 12, 0], [0, 0, 12]]
LEVELS = pytest.mark.parametrize("privacy", [EXACT, {}], ids=["exact", "private"])


@LEVELS
def test_a_range_of_k_finds_the_right_one_and_records_the_curve(privacy):
    rows, truth = blobs(CORNERS, [3000, 2500, 2000, 1500])
    model, labels = cluster(rows, {"k": [2, 8]}, privacy, scale="none")
    curve = model.file.curve
    assert len(model.sizes) == max(curve, key=lambda choice: choice.score).k == 4
    assert [choice.k for choice in curve] == [2, 3, 4, 5, 6, 7, 8]
    # Worst of 20 seeds: the curve is off by 0.012, and the cost is 1.009 times the optimum.
    assert curve[2].unexplained == pytest.approx(optimum(rows, truth) / optimum(rows, 0 * truth), abs=0.02)
    assert cost_of(rows, model.centers, labels) < 1.015 * optimum(rows, truth)


@LEVELS
def test_no_balanced_cluster_is_over_its_share(privacy):
    rows, _ = blobs([[0, 0], [6, 0], [0, 6]], [5000, 3000, 2000], spread=1.5)
    assert cluster(rows, {"k": 3}, privacy)[0].sizes[0] > 4700  # Worst of 20 seeds: 4,826.
    model, labels = cluster(rows, {"k": 3, "max_cluster_share": 0.38}, privacy, n_sites=3)
    assert len(model.sizes) == 3
    assert np.bincount(labels).max() <= 0.38 * len(rows)  # Worst of 20 seeds: 0.376.


def test_a_share_that_does_not_bind_changes_nothing_and_one_that_cannot_be_met_is_reported():
    rows, truth = blobs(CORNERS, [400, 300, 200, 100])
    assert (cluster(rows, {"k": 4, "max_cluster_share": 0.5})[1] == truth).all()
    rows[:700] = 0
    assert any(
        "more than max_cluster_share" in note for note in cluster(rows, {"k": 2, "max_cluster_share": 0.5})[0].notes
    )


@pytest.mark.parametrize("method", [{"k": 4}, {"name": "index"}, {"name": "modes"}])
def test_margins_cover_the_noise_and_are_not_idly_wide(method):
    rows, _ = blobs(CORNERS, [3000, 2500, 2000, 1500])
    center_errors = []  # Both are in units of the margin.
    size_errors = []
    for _ in range(50):
        model, labels = cluster(rows, method, {})
        means = [rows[labels == number].mean(axis=0) for number in range(len(model.sizes))]
        center_errors.extend((abs(model.centers - means) / model.center_margins).ravel())
        size_errors.extend(abs(model.sizes - np.bincount(labels[labels >= 0])) / model.size_margins)
    for errors in map(np.array, (center_errors, size_errors)):
        assert np.mean(errors <= 1) > least_coverage(len(errors))
        assert errors.mean() > 0.3  # A margin that is just wide enough gives 0.41. Over 60 seeds: 0.37 to 0.42.
    exact = cluster(rows, method)[0]
    assert exact.center_margins.max() == exact.size_margins.max() == 0


def test_too_few_rows_are_refused_with_what_would_be_enough_and_that_is_enough():
    centers = np.random.default_rng(0).normal(0, 4, (5, 12))
    features = {f"x{j}": {"range": [-15, 15]} for j in range(12)}

    def study(n_rows):
        rows, _ = blobs(centers, [n_rows // 5] * 5)
        return cluster(rows, {"k": 5}, {"epsilon": 0.5}, features=features, scale="none")[0]

    with pytest.raises(StudyFailed, match=r"clusters would be noise. Enough would be about (1,9|2,[01])00 rows"):
        study(50)
    assert any(
        re.search("rough. Enough would be about (1,9|2,[01])00 rows or epsilon = ", note) for note in study(1000).notes
    )
    assert not any("Enough" in note for note in study(2500).notes)


def test_no_centre_is_published_where_there_are_no_rows():
    rows, _ = blobs([[0, 0], [10, 10]], [3000, 3000], spread=0)
    features = {name: {"range": [-10, 20]} for name in ("x0", "x1")}
    empty = 0
    for _ in range(20):
        model, labels = cluster(rows, {"k": 3}, {}, features=features, scale="none")
        empty += len(model.sizes) - len(set(labels))
    assert empty <= 1  # None in 100 seeds.


@LEVELS
@pytest.mark.parametrize("method", [{"k": 4}, {"name": "index"}, {"name": "modes"}])
def test_clusters_far_apart_are_stable(method, privacy):
    model, _ = cluster(blobs(CORNERS, [3000, 2500, 2000, 1500])[0], method, privacy)
    assert model.structured
    assert np.median(model.stabilities) > 0.84  # Worst of 60 seeds: 0.895, with plsh.


@LEVELS
def test_the_halves_of_one_cluster_are_unstable_and_a_whole_one_is_not(privacy):
    model, _ = cluster(blobs([[0, 0], [30, 0]], [16000, 3000])[0], {"k": 3}, privacy, scale="none")
    assert model.structured
    assert model.stabilities[:2].max() < 0.1  # 0 with each of 20 seeds.
    assert model.stabilities[2] > 0.97  # Worst of 20 seeds: 0.99.


@pytest.mark.parametrize("blob", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize("method", [{"k": 2}, {"k": 5}, {"name": "index"}, {"name": "modes", "k": 3}])
def test_one_blob_has_no_cluster_structure(method, blob):
    model, _ = cluster(getattr(np.random.default_rng(0), blob)(size=(5000, 3)), method)
    assert model.structured is False
    assert "no cluster structure" in model.notes[-1]


@pytest.mark.parametrize("method", [{"k": 2}, {"name": "index"}, {"name": "modes"}])
@pytest.mark.parametrize("n_rows", [6_000, 40_000])
def test_margins_cover_a_skewed_column(method, n_rows):
    rows, _ = blobs([[0, 0, 0], [12, 12, 0]], [n_rows // 2] * 2)
    rows[:, 2] = np.exp(rows[:, 2])
    covered = []
    for _ in range(10):
        model, labels = cluster(rows, method, {})
        means = [rows[labels == number, 2].mean() for number in range(len(model.sizes))]
        covered.extend(abs(model.centers[:, 2] - means) <= model.center_margins[:, 2])
    assert np.mean(covered) > least_coverage(len(covered))
