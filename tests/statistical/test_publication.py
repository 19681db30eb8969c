"""A model shows no small group, nothing from which one follows, and no extreme."""

import re

import numpy as np
import polars as pl
import pytest

import covey
from covey_core.base.errors import StudyFailed
from datasets import hypercubes
from harness import EXACT, cluster, frame_of, study_of
from support import blobs


def numbers_in(model):
    return np.array(re.findall(r"-?\d+\.?\d*(?:e-?\+?\d+)?", model.file.model_dump_json()), float)


@pytest.mark.parametrize(
    "method",
    [
        {"k": 3},
        {"k": 3, "lloyd_rounds": 0},
        {"k": 3, "lloyd_rounds": 1},
        {"k": 3, "bicriteria": True},
        {"name": "index"},
    ],
)
def test_a_few_far_rows_leave_no_trace(method):
    rows, _ = blobs([[0, 0], [30, 30], [7777, -5555]], [500, 400, 3])
    model, _ = cluster(rows, method)
    assert model.sizes.min() >= 10
    assert not model.file.unclustered
    assert abs(model.centers).max() < 200
    for value in [*rows.min(axis=0), *rows.max(axis=0)]:
        assert not np.isclose(numbers_in(model), value, rtol=1e-4, atol=0).any()


def test_a_small_count_of_noise_rows_is_hidden_and_a_large_one_is_not():
    rows, _ = blobs([[0, 0], [30, 30], [15, -40]], [500, 400, 3])
    model, labels = cluster(rows, {"name": "index"})
    assert 3 <= (labels == -1).sum() < 10
    assert model.file.unclustered is None
    model, labels = cluster(hypercubes(20_000, 6)[0], {"name": "index"})
    assert model.file.unclustered == (labels == -1).sum() > 1000


def test_small_counts_of_a_level_do_not_follow_from_shares_or_fill_values():
    rows, _ = blobs([[0], [100]], [200, 100])

    def model_with(n_rare):
        frame = frame_of(rows).with_columns(kind=pl.Series(["a"] * (300 - n_rare) + ["b"] * n_rare))
        study = study_of(1, {"k": 2}, scale="none")
        study["features"]["kind"] = {"levels": ["a", "b"]}
        return covey.simulate(study, [frame])

    none, few = model_with(0), model_with(3)
    assert few.centers[:, 1:].tolist() == [[1, 0], [1, 0]]
    np.testing.assert_allclose(numbers_in(few), numbers_in(none), atol=0.06)  # A median distance moves by one step.
    assert few.file.description.columns == none.file.description.columns
    assert model_with(32).centers[1, 1:].tolist() == [0.68, 0.32]


@pytest.mark.parametrize("method", [{"k": 2}, {"name": "index"}])
def test_a_mean_over_a_few_recorded_values_is_hidden(method):
    rows, _ = blobs([[0, 0, 5, 731], [30, 30, 5, 731]], [500, 400])
    rows[502:, 2] = rows[1:, 3] = np.nan
    features = {"x0": {}, "x1": {}, "x2": {}, "x3": {"range": [0, 1000]}}
    model, _ = cluster(rows, method, features=features)
    assert np.isnan(model.centers).tolist() == [[False, False, False, True], [False, False, True, True]]
    assert not np.isclose(numbers_in(model), rows[0, 3], rtol=0.01).any()


@pytest.mark.parametrize(
    "method", [{"bicriteria": True}, {"lloyd_rounds": 0, "width": 0.01}, {"lloyd_rounds": 1, "k": 30}]
)
def test_no_centre_is_the_mean_of_a_few_rows(method):
    rows = np.random.default_rng(0).normal(size=(60, 200))
    model, _ = cluster(rows, {"k": 3} | method, scale="none")
    assert (model.centers**2).mean(axis=1).max() < 1.5 / 10  # The mean of n such rows has variance 1 / n.


def test_one_wild_value_inside_a_declared_range_shows_in_no_centre_or_scale():
    rows, _ = blobs([[100]], [1000], spread=5)

    def model_with(value):
        rows[0] = value
        return cluster(rows, {"k": 1}, features={"x0": {"range": [0, 100_000]}})[0].file

    assert model_with(54_321) == model_with(9_999)


def test_a_column_of_zeros_and_ones_shows_no_small_count():
    rows, _ = blobs([[0], [100]], [200, 100])
    flags = np.isin(np.arange(300), [*range(52), 299])
    model, _ = cluster(np.column_stack([rows, flags]), {"k": 2}, scale="none")
    assert model.centers[:, 1].tolist() == [0.26, 0]


def test_one_persons_many_rows_make_no_cluster():
    rows, _ = blobs([[0], [50]], [500, 12])
    frame = frame_of(rows).with_columns(who=pl.Series([*range(500), *[-1] * 12]))
    model = covey.simulate(study_of(1, {"k": 2}, EXACT | {"rows_per_person": 12}), [frame], person="who")
    assert model.centers.max() < 5


@pytest.mark.parametrize(("privacy", "cause"), [(EXACT, "fewer than 10 rows"), ({"epsilon": 0.05}, "too few rows")])
def test_too_few_rows_give_no_model(privacy, cause):
    with pytest.raises(StudyFailed, match=cause):
        cluster(blobs([[0, 0]], [9])[0], {"k": 1}, privacy)
