"""The reproducibility of `modes` and `index`, against reruns on resampled rows."""

import numpy as np
import pytest

from covey_core.fitting.overlap import jaccard_overlaps
from datasets import groups_in_a_row
from harness import cluster, frame_of

METHODS = "modes", "index"
WARNING = "may not come back"


def reported(model):
    return np.array([one.reproducibility for one in model.file.clusters], float)


def labels_of_reruns(rows, method, n_reruns=6):
    rng = np.random.default_rng(0)
    reruns = [cluster(rng.choice(rows, len(rows)), method, {}, seed=seed)[0] for seed in range(n_reruns)]
    return [rerun.predict(frame_of(rows)) for rerun in reruns]


@pytest.mark.parametrize("level", ["exact", "private"])
@pytest.mark.parametrize("name", METHODS)
def test_clear_clusters_come_back(name, level):
    rows, _ = groups_in_a_row([2000] * 3, 3, apart=9)
    model, _ = cluster(rows, {"name": name}, {"level": level}, scale="none")
    assert reported(model).min() > 0.8
    assert not any(WARNING in note for note in model.file.notes)


@pytest.mark.parametrize(
    ("method", "apart"), [({"name": "modes"}, 3.6), ({"name": "modes", "k": 5}, 0), ({"name": "index"}, 4.3)]
)
def test_doubtful_clusters_get_about_what_reruns_give(method, apart):
    rows, _ = groups_in_a_row([1500] * 3, 2, apart)
    reruns = labels_of_reruns(rows, method)
    errors = []
    for seed in range(4):
        model, labels = cluster(rows, method, {}, seed=seed)
        measured = np.mean([jaccard_overlaps(labels, rerun, len(model.sizes)) for rerun in reruns], axis=0)
        errors.append(np.nanmean(reported(model) - measured))
    assert abs(np.mean(errors)) < 0.25


def test_pieces_of_one_blob_are_said_not_to_come_back_with_any_number_of_rows():
    rows, _ = groups_in_a_row([4000], 4, apart=0)
    model, _ = cluster(rows, {"name": "modes", "k": 4})
    assert reported(model).mean() < 0.6
    assert any(WARNING in note and "Even 10 times the rows" in note for note in model.file.notes)


def test_a_cluster_at_the_bar_of_being_found_is_doubted_and_more_rows_are_advised():
    rows, _ = groups_in_a_row([600, 600, 101], 2, apart=12)
    model, _ = cluster(rows, {"name": "index", "min_cluster_size": 100})
    assert reported(model)[:2].min() > 0.9
    assert reported(model)[2] < 0.75
    assert any("Enough would be about 2 times the rows." in note for note in model.file.notes)


@pytest.mark.parametrize("name", METHODS)
def test_a_study_without_a_report_has_none(name):
    rows, _ = groups_in_a_row([300] * 2, 2, apart=9)
    model, _ = cluster(rows, {"name": name}, report={"share": 0})
    assert np.isnan(reported(model)).all()
