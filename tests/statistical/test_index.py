import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from covey_core.base.errors import ModelError, StudyFailed
from datasets import hypercubes, recall_and_precision
from harness import EXACT, cluster, frame_of, study_of
from support import blobs

INDEX = {"name": "index"}


@pytest.mark.parametrize(
    ("shape", "sides"), [((100_000, 10), (5, 15)), ((100_000, 10), (2, 25)), ((20_000, 300), (5, 15))]
)
def test_hypercubes_in_noise(shape, sides):
    rows, truth = hypercubes(*shape, seed=11, sides=sides)
    model, labels = cluster(rows, INDEX, n_sites=3)
    assert min(recall_and_precision(truth, labels)) >= 0.999
    assert model.sizes.tolist() == np.bincount(labels[labels >= 0]).tolist() == sorted(model.sizes, reverse=True)
    for number, center in enumerate(model.centers):
        own = rows[labels == number].astype(float)
        # Rounding moves a centre by half a standard error at most, and leaving out a stray row by about one.
        assert (abs(center - own.mean(axis=0)) < 1.5 * own.std(axis=0) / len(own) ** 0.5).all()


def test_hypercubes_at_the_default_level():
    rows, truth = hypercubes(60_000, 10, seed=3)
    _, labels = cluster(rows, INDEX, {}, n_sites=3)
    assert min(recall_and_precision(truth, labels)) > 0.998  # Worst of 20 seeds: 0.9993.


def test_the_model_is_the_same_however_rows_are_split():
    rows, truth = hypercubes(30_000, 12)
    rng, study = np.random.default_rng(0), study_of(12, INDEX)
    splits = [
        [rows],
        np.array_split(rng.permutation(rows), 7),
        [rows[truth == label] for label in range(-1, 5)],
        [rows[:1], rows[1:]],
    ]
    models = [covey.simulate(study, [frame_of(part) for part in split]).file for split in splits]
    assert len({model.replace(sites=[], units={}).digest for model in models}) == 1


def test_one_stray_or_missing_column_does_not_make_noise():
    rows, _ = hypercubes(10_000, 200, noise=0)
    model, labels = cluster(rows, INDEX)
    rows[np.arange(len(rows)), np.arange(len(rows)) % 200] = 1e6
    rows[:, 7] = np.nan
    assert (model.predict(frame_of(rows)) == labels).all()
    assert (labels >= 0).all()


def test_wide_data_with_no_complete_row():
    rows, truth = hypercubes(20_000, 100)
    rows[np.random.default_rng(0).random(rows.shape) < 0.15] = np.nan
    assert min(recall_and_precision(truth, cluster(rows, INDEX)[1])) >= 0.999


def test_clusters_that_differ_in_one_column_outside_the_key():
    centers = np.zeros((3, 40))
    centers[0, :39], centers[2, 39] = 30, 30
    rows, truth = blobs(centers, [3000, 3000, 500])
    assert adjusted_rand_score(truth, cluster(rows, INDEX)[1]) > 0.99


def test_whole_numbers_make_no_false_gaps_and_levels_stand_alone():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"age": rng.normal(60, 9, 200_000).round(), "ward": rng.choice(["a", "c"], 200_000)})
    features = {"age": {}, "ward": {"levels": ["a", "b", "c"]}}
    model = covey.simulate({"method": INDEX, "privacy": EXACT, "features": features}, [frame])
    assert adjusted_rand_score(frame["ward"], model.predict(frame)) > 0.999


def test_the_papers_hand_set_parameters():
    rows = np.repeat([0.5, 1.5, 2.5, 5.5, 6.5], [100, 15, 80, 60, 40])[:, None]
    study = study_of(1, {"name": "index", "depth": 3, "min_density": 20})
    study["features"]["x0"] = {"range": [0, 7.9]}
    model = covey.simulate(study, [frame_of(rows)])
    assert (sorted(model.sizes), model.file.unclustered) == ([80, 100, 100], 15)
    study["method"] |= {"min_density": 10, "min_cluster_size": 150}
    model = covey.simulate(study, [frame_of(rows)])
    assert (model.sizes.tolist(), model.file.unclustered) == ([195], 100)
    study["method"]["min_density"] = 500
    with pytest.raises(StudyFailed, match="no column has a dense bin"):
        covey.simulate(study, [frame_of(rows)])


def test_collapsing_merges_clusters_without_the_data(tmp_path):
    rows, truth = blobs([[0, 0], [0, 40], [40, 0]], [1000, 800, 600])
    model, _ = cluster(rows, INDEX)
    model.collapse("x1").save(tmp_path / "collapsed.json")
    collapsed = covey.load_model(tmp_path / "collapsed.json")
    assert collapsed.sizes.tolist() == [model.sizes[:2].sum(), model.sizes[2]]
    np.testing.assert_allclose(collapsed.centers, [[0, 17.8], [40, 0]], atol=0.3)
    assert (collapsed.predict(frame_of(rows)) == (truth == 2)).mean() > 0.995
    for features, cause in [(["x9"], "no feature 'x9'"), (["x0", "x1"], "at least one")]:
        with pytest.raises(ModelError, match=cause):
            model.collapse(*features)
    with pytest.raises(ModelError, match="only a model made by the index"):
        cluster(rows, {"k": 2})[0].collapse("x0")


def test_sizes_are_those_of_the_labels_when_a_hidden_clusters_rows_match_another():
    rows, _ = blobs([[0, 0], [0, 40], [40, 40], [40, 0]], [1000, 800, 600, 300])
    rows[-300:-100, 0] = np.nan  # These count toward the last cluster's slot no more, and join the first.
    model, labels = cluster(rows, INDEX | {"tolerance": 1, "min_cluster_size": 105})
    assert len(model.sizes) == 3
    assert model.sizes.tolist() == np.bincount(labels[labels >= 0]).tolist()
    np.testing.assert_allclose(model.centers, [np.nanmean(rows[labels == one], axis=0) for one in range(3)], atol=0.5)
