"""A model shows no small group, nothing from which one follows, and no extreme."""

import re

import numpy as np
import polars as pl
import pytest
from datasets import hypercubes
from support import EXACT, blobs, cluster, frame_of, study_of

import covey
from covey_core.errors import StudyFailed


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
    np.testing.assert_allclose(numbers_in(few), numbers_in(none), atol=1e-3)
    assert model_with(32).centers[1, 1:].tolist() == [0.7, 0.3]


def test_a_mean_over_a_few_recorded_values_is_hidden():
    rows, _ = blobs([[0, 0, 5], [30, 30, 5]], [500, 400])
    rows[502:, 2] = np.nan
    centers = cluster(rows, {"name": "index"})[0].centers
    assert np.isnan(centers).tolist() == [[False, False, False], [False, False, True]]


@pytest.mark.parametrize(("privacy", "cause"), [(EXACT, "fewer than 10 rows"), ({"epsilon": 0.05}, "too few rows")])
def test_too_few_rows_give_no_model(privacy, cause):
    with pytest.raises(StudyFailed, match=cause):
        cluster(blobs([[0, 0]], [9])[0], {"k": 1}, privacy)
