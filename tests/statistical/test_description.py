"""What a model says about its clusters, and how it treats weights and gaps."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from covey_core.disclosure.summaries import shares_of
from harness import EXACT, cluster, frame_of, study_of
from support import blobs, least_coverage

DESCRIBE = {"died": {"levels": ["no", "yes"]}, "stay": {}}


def patients(sizes=(3000, 2000), seed=0, shift=0):
    rows, truth = blobs([[40, 0], [70 + shift, 8]], sizes, seed=seed)
    rng = np.random.default_rng(seed + 1)
    died = np.where(rng.random(len(rows)) < np.array([0.1, 0.4])[truth], "yes", "no")
    return frame_of(rows).with_columns(died=died, stay=rng.poisson(5 + 4 * truth))


@pytest.mark.parametrize("method", [{"k": 2}, {"name": "index"}, {"name": "modes"}])
def test_an_exact_description_matches_the_labelled_rows(method):
    frame = patients()
    model = covey.simulate(
        study_of(2, method, describe=DESCRIBE, report={"site_shares": True}), [frame[:1000], frame[1000:]]
    )
    labels, description = model.predict(frame.select("x0", "x1")), model.file.description
    x0, _, died, stay = description.columns
    for number in range(2):
        rows = frame.filter(labels == number)
        np.testing.assert_allclose(x0.clusters[number].quartiles, np.quantile(rows["x0"], [0.25, 0.5, 0.75]), atol=0.03)
        assert stay.clusters[number].quartiles == tuple(np.quantile(rows["stay"], [0.25, 0.5, 0.75]))
        assert stay.clusters[number].mean.value == pytest.approx(rows["stay"].mean(), abs=0.03)
        assert died.clusters[number].shares[1].value == pytest.approx((rows["died"] == "yes").mean(), abs=0.005)
    assert description.site_shares["site-1"] == pytest.approx([1 / 3, 0], abs=0.002)
    assert sum(cell[3] for cell in description.map.cells) == pytest.approx(len(frame), rel=0.1)


def test_private_intervals_cover_the_true_outcomes():
    frame = patients((900, 600))
    shares_covered = []
    means_covered = []
    for _ in range(100):
        model = covey.simulate(study_of(2, {"k": 2}, {}, describe=DESCRIBE), [frame])
        labels = model.predict(frame)
        *_, died, stay = model.file.description.columns
        for number in range(2):
            rows = frame.filter(labels == number)
            share = died.clusters[number].shares[1]
            mean = stay.clusters[number].mean
            shares_covered.append(share.low <= (rows["died"] == "yes").mean() <= share.high)
            means_covered.append(mean.low <= rows["stay"].mean() <= mean.high)
            assert share.high - share.low < 0.11  # Worst of 100 seeds: 0.094.
    for covered in (shares_covered, means_covered):
        assert np.mean(covered) > least_coverage(len(covered))


def test_small_counts_and_extremes_are_not_published():
    def shown(*counts, missing=0):
        return shares_of(np.array(counts, float), missing, 0, 10)

    assert shown(199, 1) == shown(197, 3) == shown(200, 0) == shown(200, 0, missing=2)
    assert shown(177, 23)[1].value == 0.12
    assert shown(4, 4) == [None, None]
    few_values = cluster(np.arange(30.0)[:, None], {"k": 1})[0].file.description.columns[0]
    for summary in (few_values.overall, *few_values.clusters):
        assert (summary.quartiles, summary.median_interval) == ((None, 14, None), None)
    rows = np.vstack([blobs([[0, 0], [9, 9]], [500, 500])[0], [[17.25, 3]] * 3])
    description = cluster(rows, {"k": 2})[0].file.description
    assert description.columns[0].edges[-1] < 14
    assert {rows % 10 for one in description.columns[0].clusters for rows in one.histogram} == {0}
    assert min(cell[3] for cell in description.map.cells) >= 10


@pytest.mark.parametrize(("privacy", "n_events"), [(EXACT, 4), ({}, 40)])
def test_a_rare_numeric_outcome_is_hidden_with_a_note_and_not_called_zero(privacy, n_events):
    frame = patients().with_columns(event=(pl.int_range(5000) < n_events).cast(int))
    model = covey.simulate(study_of(2, {"k": 2}, privacy, describe={"event": {}}), [frame])
    assert [one.mean for one in model.file.description.columns[-1].clusters] == [None, None]
    assert "give it levels" in model.notes[-1]


def test_a_small_count_does_not_follow_from_a_column_of_ones_and_twos():
    def model_with(n_odd):
        frame = patients().with_columns(x2=1 + ((pl.int_range(5000) < n_odd) | (pl.int_range(5000) >= 4000)))
        return covey.simulate(study_of(3, {"k": 2}, scale="none"), [frame])

    assert model_with(3).centers[:, 2].tolist() == model_with(0).centers[:, 2].tolist() == [1, 1.5]


def test_a_weight_decides_which_feature_splits_the_rows():
    rows, truth = blobs([[0, 0], [0, 9], [9, 0], [9, 9]], [300] * 4)
    for weighted, expected in (("x0", truth // 2), ("x1", truth % 2)):
        features = {"x0": {}, "x1": {}} | {weighted: {"weight": 2}}
        assert adjusted_rand_score(expected, cluster(rows, {"k": 2}, features=features)[1]) == 1


@pytest.mark.parametrize("privacy", [EXACT, {}], ids=["exact", "private"])
@pytest.mark.parametrize("method", [{"k": 2}, {"k": [2, 5]}, {"name": "modes"}, {"name": "index"}])
def test_a_site_that_never_records_some_columns_does_not_become_a_cluster(method, privacy):
    rows, truth = blobs([[0] * 5, [8] * 5], [4500, 4500])
    order = np.random.default_rng(0).permutation(len(rows))
    rows, truth = rows[order], truth[order]
    rows[:3000, 1:] = np.nan
    model, labels = cluster(rows, method, privacy, n_sites=3)
    assert len(model.sizes) == 2
    # Worst of 20 seeds: 0.989 for index, which calls some rows noise, and 1 for the others.
    assert adjusted_rand_score(truth, labels) > (0.98 if method == {"name": "index"} else 0.999)


def test_assign_gives_distances_in_standard_deviations_and_keeps_ids_as_text():
    frame = patients().with_columns(who=pl.format("00{}", pl.int_range(5000)))
    model = covey.simulate(study_of(2, {"k": 2}), [frame])
    assigned, rows = model.assign(frame, "who"), frame.select("x0", "x1").to_numpy()
    np.testing.assert_allclose(model.file.scale, 1 / rows.std(axis=0), rtol=0.01)
    distances = np.sort(np.linalg.norm((rows[:, None] - model.centers) * model.file.scale, axis=2), axis=1)
    np.testing.assert_allclose(assigned["distance"], distances[:, 0], rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(assigned["margin"], distances[:, 1] - distances[:, 0], rtol=2e-3)
    assert assigned["who"].equals(frame["who"])
