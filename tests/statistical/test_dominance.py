"""At the exact level a model shows no one's values: no figure that a few rows dominate, and no spare digits.

Most tests change a few patients' values, and require the whole model file to stay the same.
"""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from harness import EXACT, cluster, frame_of, study_of
from support import blobs

METHODS = {
    "plsh": {"k": 2},
    "range of k": {"k": [2, 3]},
    "no refinement": {"k": 2, "lloyd_rounds": 0},
    "balanced": {"k": 2, "max_cluster_share": 0.6},
    "modes": {"name": "modes", "k": 2},
    "index": {"name": "index"},
}
SIZES = [301, 300]


def patients(*odd_doses, usual=0.0, seed=0):
    """Two groups. The second is on a drug; of the first, only the patients with `odd_doses` differ from `usual`."""
    rows, truth = blobs([[0, 0, 0, 80], [30, 30, 30, 80]], SIZES, seed=seed)
    rows[:, 3] = np.where(truth == 0, usual, 80 + 5 * (rows[:, 3] - 80))
    rows[: len(odd_doses), 3] = odd_doses
    return rows


def rule_points(model):
    """The rule's points in the data's units, with each one's cluster."""
    rule = model.file.rule
    fill, scale = np.array([(axis.fill, axis.scale) for axis in rule.coordinates]).T
    if rule.kind == "centers":
        return np.array(rule.points) / scale + fill, np.arange(len(rule.points))
    return np.array([cell.point for cell in rule.cells]) / scale + fill, np.array([cell.cluster for cell in rule.cells])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("usual", "odd_doses"), [(0, [37.5]), (0, [37.5, 12, 25]), (0, [20] * 9), (12.5, [37.5]), (12.5, [3, 21])]
)
def test_a_centre_shows_the_value_that_nearly_all_share_and_not_the_others(method, usual, odd_doses):
    model, _ = cluster(patients(*odd_doses, usual=usual), METHODS[method])
    first = np.argmin(model.centers[:, 0])
    assert model.centers[first, 3] == usual
    if method != "index":
        points, clusters = rule_points(model)
        # A cell of a dozen rows has fewer digits than its cluster.
        np.testing.assert_allclose(points[clusters == first, 3], usual, atol=1e-4 + usual / 25)


@pytest.mark.parametrize("method", ["plsh", "range of k", "no refinement", "balanced"])
@pytest.mark.parametrize("transform", [None, "log1p"])
def test_the_only_patient_on_a_drug_leaves_no_trace_in_the_whole_file(method, transform):
    def model_with(dose):
        features = {"x0": {}, "x1": {}, "x2": {}, "x3": {"transform": transform}}
        model = cluster(patients(dose), METHODS[method], features=features)[0].file
        # A third cluster is a chance cut through a round group, which any row can turn. Its model is withheld, and
        # all that is left of it is whether that cut reached the bar.
        curve = [point.replace(reproducibility=0.5) if point.at_least else point for point in model.curve]
        return model.replace(curve=curve)

    assert model_with(37.5) == model_with(31)


@pytest.mark.parametrize("method", [{"k": 1}, {"name": "modes"}, {"name": "index"}])
@pytest.mark.parametrize("n_rows", [40, 120])
def test_a_drug_that_three_patients_of_a_small_study_take_shows_in_no_bound_fill_or_scale(method, n_rows):
    def model_with(*doses):
        rows = np.column_stack([blobs([[50]], [n_rows])[0], np.full(n_rows, 2.0)])
        rows[: len(doses), 1] = doses
        return cluster(rows, method)[0].file

    assert model_with(37.5, 40, 55) == model_with(7, 900, 12)


@pytest.mark.parametrize("method", METHODS)
def test_one_outlier_in_a_cluster_does_not_follow_from_its_centre_and_median(method):
    rows, _ = blobs([[0, 0, 0, 0], [30, 30, 30, 1000]], SIZES)
    rows[0, 3] = 300
    model, _ = cluster(rows, METHODS[method])
    first = np.argmin(model.centers[:, 0])
    assert abs(model.centers[first, 3] - rows[1 : SIZES[0], 3].mean()) < 0.15  # The outlier would add 1.


def test_a_deviation_too_small_for_a_histogram_to_see_is_rounded_away():
    rows = patients(37.5)
    rows[SIZES[0] :, 3] *= 1000
    model, _ = cluster(rows, {"k": 2})
    assert model.centers[0, 3] == 0


def test_a_centre_is_hidden_where_the_odd_rows_are_a_fair_share_of_a_small_cluster():
    rows, _ = blobs([[0, 0, 0, 0], [30, 30, 30, 0]], [300, 20])
    rows[:, 3] = 0
    rows[:100, 3] = rows[-6:, 3] = 37.5
    model, labels = cluster(rows, {"k": 2})
    assert np.isnan(model.centers).tolist() == [[False] * 4, [False, False, False, True]]
    assert rule_points(model)[0][1, 3] == pytest.approx(0, abs=1e-4)
    assert np.bincount(labels).tolist() == [300, 20]


@pytest.mark.parametrize("missing_values", ["skip", "mean"])
def test_no_cell_of_modes_shows_the_one_recorded_value_among_its_rows(missing_values):
    def rule_with(value):
        rows = patients()
        rows[: SIZES[0], 3] = np.nan
        rows[0, 3] = value
        model, _ = cluster(rows, METHODS["modes"], missing_values=missing_values)
        points, clusters = rule_points(model)
        return set(points[clusters == np.argmin(model.centers[:, 0]), 3].round(4))

    assert len(rule_with(72.5)) == 1
    assert rule_with(72.5) == rule_with(74)


def test_a_cut_does_not_keep_its_distance_from_one_patient():
    def cuts_with(dose):
        return cluster(patients(dose)[:, 3:], METHODS["modes"])[0].file.rule.cuts

    assert len(cuts_with(5)) == 1
    assert cuts_with(5) == cuts_with(25)


def test_an_outcome_that_one_patient_dominates_has_no_mean():
    rows, truth = blobs([[0, 0], [30, 30]], SIZES)
    cost = np.random.default_rng(1).normal(np.array([100, 5000])[truth], 10)
    cost[0] = 4000
    model = covey.simulate(study_of(2, {"k": 2}, describe={"cost": {}}), [frame_of(rows).with_columns(cost=cost)])
    dominated, other = model.file.description.columns[-1].clusters
    assert dominated.mean is None
    assert other.mean.low <= cost[truth == 1].mean() <= other.mean.high
    assert "would dominate" in model.notes[-1]


def test_a_validation_shows_no_shift_from_one_new_patient(tmp_path):
    cluster(patients(), {"k": 2})[0].save(tmp_path / "model.json")
    study = {"method": {"name": "validate", "model": tmp_path / "model.json"}, "privacy": EXACT}
    comparisons = [covey.simulate(study, [frame_of(patients(dose, seed=1))]).file.validation for dose in (0, 90)]
    assert [(one.shifts[0][3], one.shift_margins[0][3]) for one in comparisons] == [(0, 0), (0, 0)]
    # A model with an enormous scale would magnify what two decimals hide.
    frozen = covey.load_model(tmp_path / "model.json").file
    (tmp_path / "model.json").write_text(frozen.replace(scale=[1, 1, 1, 1e6]).model_dump_json())
    assert covey.simulate(study, [frame_of(patients(37.5, seed=1))]).file.validation.shifts[0][3] == 0


def test_the_curve_of_k_does_not_measure_one_row_between_two_piles():
    def curve_with(value):
        rows = np.repeat([[0.0, 0], [100, 100]], 200, axis=0)
        rows[0, 1] = value
        return cluster(rows, {"k": [2, 3]})[0].file.curve

    assert curve_with(37.5) == curve_with(60)


@pytest.mark.parametrize("method", [*METHODS.values(), {"k": 2, "bicriteria": True}])
def test_figures_have_no_more_digits_than_their_standard_errors_support(method):
    rows, _ = blobs([[50, 50], [90, 90]], SIZES, spread=4)
    model, _ = cluster(rows, method)
    summaries = [summary for column in model.file.description.columns for summary in column.clusters]
    quartiles = [value for summary in summaries for value in summary.quartiles if value]
    # The standard errors are 0.1 or more.
    for figures in (model.centers, quartiles):
        np.testing.assert_array_equal(figures, np.round(figures, 2))
    assert [float(f"{scale:.2g}") for scale in model.file.scale] == model.file.scale
    if method.get("name") != "index":
        points, _ = rule_points(model)
        np.testing.assert_allclose(points, points.round(2), atol=1e-4, rtol=0)


def test_a_geometric_mean_is_round_in_the_datas_units():
    rows = np.random.default_rng(0).lognormal(5, 0.5, (400, 1))
    model, _ = cluster(rows, {"k": 1}, features={"x0": {"transform": "log"}})
    assert model.centers[0, 0] == round(model.centers[0, 0])
    assert model.centers[0, 0] == pytest.approx(np.exp(np.log(rows).mean()), abs=2)


def test_a_cover_of_sampled_rows_publishes_none_of_them():
    rows = np.random.default_rng(0).normal(size=(400, 6))
    model, _ = cluster(rows, {"k": 3, "bicriteria": True, "representatives": "rows"})
    assert abs(model.centers[:, None] - rows).max(axis=2).min() > 0.1


@pytest.mark.parametrize("method", [{"k": 5}, {"k": 5, "max_cluster_share": 0.21}, {"name": "modes", "k": 5}])
def test_rounded_rules_label_rows_nearly_as_unrounded_ones_and_sizes_count_those_labels(method):
    rows, _ = blobs([[0, 0], [5, 0], [0, 5], [5, 5], [10, 2]], [600] * 5)
    rows = rows.round(1)  # Rows then lie at ties between rounded points.
    model, labels = cluster(rows, method)
    assert model.sizes.tolist() == np.bincount(labels).tolist()
    assert adjusted_rand_score(labels, cluster(rows, method, EXACT | {"min_count": 1})[1]) > 0.95


def test_sizes_count_the_rows_of_a_cluster_that_was_too_small_to_publish():
    model, labels = cluster(np.random.default_rng(0).normal(size=(300, 2)), {"k": 25, "lloyd_rounds": 0})
    assert len(model.sizes) < 25
    assert model.sizes.tolist() == np.bincount(labels).tolist()


def test_one_persons_many_rows_dominate_no_centre():
    frame = frame_of(patients(*[37.5] * 12)).with_columns(who=pl.Series([*[-1] * 12, *range(sum(SIZES) - 12)]))
    model = covey.simulate(study_of(4, {"k": 2}, EXACT | {"rows_per_person": 12}), [frame], person="who")
    assert model.centers[0, 3] == 0


def test_a_study_that_hides_no_group_keeps_every_digit():
    rows = patients(37.5)
    model, _ = cluster(rows, {"k": 2}, EXACT | {"min_count": 1})
    np.testing.assert_allclose(model.centers[0], rows[: SIZES[0]].mean(axis=0), atol=1e-3)


def test_the_rule_and_table_1_together_do_not_count_a_rare_level():
    def shown(n_rare):
        rows, _ = blobs([[0, 0], [30, 30]], [500, 32])
        levels = ["a", "b"] * 250 + ["a"] * (32 - n_rare) + ["b"] * n_rare
        features = {"x0": {}, "x1": {}, "x2": {"levels": ["a", "b"]}}
        model = covey.simulate(
            study_of(3, {"k": 2}, features=features), [frame_of(rows).with_columns(x2=np.array(levels))]
        )
        points, _ = rule_points(model)
        return points[1, -1].round(2), model.centers[1, -1]

    assert len({shown(n_rare) for n_rare in range(6, 10)}) == 1
