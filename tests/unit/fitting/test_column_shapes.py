"""Each column's description and scale are right, with noise and without."""

import numpy as np
import pytest
from columns_support import describe, drive, pooled_deviations

from covey_core.base.errors import StudyFailed
from covey_core.disclosure.shapes import RANKS
from covey_core.fitting.budget import Budget
from covey_core.fitting.ranges import find_ranges
from covey_core.privacy.accounting import NoisePlan
from covey_core.study.file import load_study

LEVELS = "private", "exact"
LOG = {"transform": "log"}
SEEDS = range(5)


def clinical(n=8_000):
    """Columns like those of a ward, and their settings."""
    rng = np.random.default_rng(0)

    def sometimes(share, values, otherwise):
        return np.where(rng.random(n) < share, values, otherwise)

    columns = {
        "age": rng.normal(64, 16, n).clip(18, 90).round(),
        "ph": rng.normal(7.38, 0.08, n).round(2),
        "temperature": rng.normal(37, 0.7, n).round(1),
        "year": rng.normal(2010, 3, n).round(),
        "coma": sometimes(0.6, 15, rng.integers(3, 15, n)),
        "motor": sometimes(0.8, 6, rng.integers(1, 6, n)),
        "visits": sometimes(0.7, 0, rng.geometric(0.4, n)),
        "excess": rng.normal(-2, 5, n),
        "creatinine": np.log(np.exp(rng.normal(0.1, 0.6, n)).round(1).clip(0.1)),
        "troponin": sometimes(0.06, rng.normal(-1, 1.8, n), np.nan),
    }
    return columns, {"creatinine": LOG, "troponin": LOG}


@pytest.mark.parametrize("seed", SEEDS)
def test_noisy_deviations_are_right_within_the_budget_and_the_rounds(seed):
    columns, features = clinical()
    found = describe(columns, features, seed=seed)
    errors = np.log(found.deviations / pooled_deviations(columns))
    assert abs(errors[:-1]).max() < 0.15
    assert abs(errors[-1]) < 0.4  # It has fewer than 500 values.
    assert (abs(errors) < 4 * found.scaling.errors + 0.02).all()
    assert found.spent <= 0.2201
    assert found.n_rounds <= 6


@pytest.mark.parametrize("level", LEVELS)
def test_shapes_give_the_presence_the_quartiles_and_the_steps(level):
    columns, features = clinical()
    shapes = describe(columns, features, level=level).shapes
    rows = np.column_stack(list(columns.values()))
    deviations = pooled_deviations(columns)
    np.testing.assert_allclose(shapes.present, np.isfinite(rows).mean(axis=0), atol=0.025)
    assert (abs(shapes.means - np.nanmean(rows, axis=0)) < 0.3 * deviations).all()
    quartiles = shapes.quantiles[:, np.isin(RANKS, [0.25, 0.5, 0.75])]
    misses = abs(quartiles - np.nanquantile(rows, [0.25, 0.5, 0.75], axis=0).T) / deviations[:, None]
    assert misses.mean() < (0.1 if level == "private" else 0.01)
    assert (np.diff(shapes.quantiles) >= 0).all()
    assert shapes.steps.tolist() == [1, 0.01, 0.1, 1, 1, 1, 1, 0, 0.1, 0]


@pytest.mark.parametrize(("level", "seed"), [("exact", 0), *(("private", seed) for seed in SEEDS)])
def test_rows_reach_the_sure_bounds_and_a_spike_at_an_end_is_one(level, seed):
    columns, features = clinical()
    shapes = describe(columns, features, level=level, seed=seed).shapes
    lowest = dict(zip(columns, shapes.lowest_sure, strict=True))
    highest = dict(zip(columns, shapes.highest_sure, strict=True))
    for name, values in columns.items():
        assert np.nanmin(values) - 1e-9 <= lowest[name] <= highest[name] <= np.nanmax(values) + 1e-9
    assert (highest["coma"], highest["motor"], lowest["visits"]) == (15, 6, 0)


@pytest.mark.parametrize("level", LEVELS)
def test_values_piled_at_the_ends_of_a_declared_range_are_its_sure_bounds(level):
    values = np.random.default_rng(0).normal(1, 2, 6_000).clip(0.3, 2.7)
    shapes = describe({"x": values}, {"x": {"range": [0.3, 2.7]}}, level=level).shapes
    assert 0.3 <= shapes.lowest_sure[0] <= (0.3 if level == "private" else 0.32)
    assert (2.7 if level == "private" else 2.68) <= shapes.highest_sure[0] <= 2.7


@pytest.mark.parametrize("factor", [1e-12, -1e-3, 1e14])
def test_the_units_do_not_matter(factor):
    values = np.random.default_rng(0).normal(3, 1, 5_000) * factor
    assert describe({"x": values}).deviations[0] == pytest.approx(values.std(), rel=0.08)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("n_rows", [8_000, 60_000])
def test_a_few_gross_outliers_do_not_inflate_a_deviation(level, n_rows):
    values = np.random.default_rng(0).normal(37, 0.7, n_rows)
    values[: n_rows // 2_000] = 370
    assert describe({"x": values}, level=level).deviations[0] == pytest.approx(0.7, rel=0.08)


@pytest.mark.parametrize("level", LEVELS)
def test_a_small_far_cluster_lies_within_the_bounds(level):
    values = np.random.default_rng(0).normal(0, 1, 20_000)
    values[:500] += 3_000
    found = describe({"x": values}, level=level)
    assert found.ranges.high[0] >= 3_000
    assert found.scaling.space.high[0] > values.max()
    assert found.deviations[0] == pytest.approx(values.std(), rel=0.25)
    assert found.shapes.highest_sure[0] > 2_000


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("share", [0.002, 0.02, 0.15])
def test_the_tail_of_a_spike_never_takes_over_the_distances(share, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(3_000) < share, rng.normal(7, 5, 3_000), 7.123456)
    space = describe({"x": values, "y": rng.normal(size=3_000)}, seed=seed).scaling.space
    coordinates = (values.clip(space.low[0], space.high[0]) - space.fill[0]) * space.scale[0]
    assert (coordinates**2).mean() < 4 * space.scale[1] ** 2


@pytest.mark.parametrize("seed", range(20))
def test_noise_gives_an_empty_column_no_range_and_a_full_one_no_far_values(seed):
    empty = np.full(3_000, np.nan)
    columns = {"full": np.random.default_rng(0).normal(70, 10, 3_000), "a": empty, "b": empty, "c": empty}
    ranges = describe(columns, {"b": LOG, "c": {"range": [0, 9]}}, seed=seed).ranges
    assert ranges.usable.tolist() == [True, False, False, False]
    assert ranges.notes == [f"{name!r} was left out: it has too few values." for name in "abc"]
    assert 0 < ranges.low[0] < 55 < 85 < ranges.high[0] < 140


@pytest.mark.parametrize("level", LEVELS)
def test_a_constant_column_adds_nothing_to_a_distance(level):
    columns = {"x": np.random.default_rng(0).normal(size=4_000), "five": np.full(4_000, 5), "zero": np.zeros(4_000)}
    found = describe(columns, level=level)
    assert found.ranges.usable.tolist() == [True, True, False]
    assert abs(found.scaling.space.fill[1] - 5) < 0.5 * found.deviations[1]
    assert found.ranges.notes == ["'zero' was left out: it is 0 in nearly all rows; declare its range or levels."]


@pytest.mark.parametrize("level", LEVELS)
def test_a_study_of_zeros_says_so(level):
    with pytest.raises(StudyFailed, match="no feature varies: 'x' was left out: it is 0 in nearly all rows"):
        describe({"x": np.zeros(4_000)}, level=level)


@pytest.mark.parametrize("largest", [3, 100_000])
def test_a_column_whose_zeros_alone_stand_out_is_scaled_or_left_out_and_never_taken_for_zeros(largest):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(50, 10, 900) for j in range(5)}
    count = np.where(rng.random(900) < 0.7, 0, np.ceil(largest ** rng.random(900) - rng.random(900)))
    columns["count"] = np.where(rng.random(900) < 0.4, np.nan, count)
    for seed in range(12):
        found = describe(columns, seed=seed)
        notes = [note for note in found.ranges.notes if note.startswith("'count'")]
        assert not any("is 0 in nearly all rows" in note for note in notes)
        if found.ranges.usable[-1]:
            assert found.deviations[-1] > 0.3
        else:
            assert "stand out from the noise" in notes[0]


def test_a_full_column_that_the_noise_hides_is_not_said_to_have_few_values():
    rng = np.random.default_rng(0)
    columns = {"age": rng.normal(50, 3, 400), "days": 10 ** rng.uniform(-8, 8, 400)}
    notes = describe(columns).ranges.notes
    assert notes == ["'days' was left out: its values do not stand out from the noise; declare its range."]


def test_a_column_too_narrow_to_be_measured_is_noted():
    values = np.random.default_rng(0).normal(size=6_000)
    (note,) = describe({"near": 273 + values, "far": 2e7 + values}).ranges.notes
    assert note.startswith("'far' has nearly all its values too close together")


def test_a_study_without_values_says_what_would_be_enough():
    with pytest.raises(StudyFailed, match=r"no feature's values stand out from the noise.* Enough would be"):
        describe({"x": np.full(3_000, np.nan)})


def test_many_rows_cost_less_and_give_closer_deviations():
    columns, features = clinical(150_000)
    found = describe(columns, features)
    assert found.spent < 0.06
    np.testing.assert_allclose(found.deviations[:-1], pooled_deviations(columns)[:-1], rtol=0.03)


def test_columns_that_move_together_keep_their_deviations_where_rows_are_many():
    rng = np.random.default_rng(0)
    common = rng.laplace(size=100_000)
    columns = {f"x{j}": common + 0.2 * rng.normal(size=len(common)) for j in range(12)}
    np.testing.assert_allclose(describe(columns).deviations, pooled_deviations(columns), rtol=0.06)


@pytest.mark.parametrize("level", LEVELS)
def test_declared_means_and_deviations_are_used_as_they_are(level):
    columns, features = clinical()
    del columns["troponin"], features["troponin"]
    declared = {
        name: features.get(name, {}) | {"mean": round(values.mean(), 2), "sd": round(values.std(), 3)}
        for name, values in columns.items()
    }
    found = describe(columns, declared, level=level)
    assert found.scaling.space.fill.tolist() == [feature["mean"] for feature in declared.values()]
    np.testing.assert_allclose(found.deviations, [feature["sd"] for feature in declared.values()], rtol=1e-12)
    assert not found.scaling.errors.any()
    assert not found.ranges.notes
    assert found.shapes.highest_sure[list(columns).index("coma")] == 15
    assert found.spent < 0.09


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("mean", "sd"), [(1.1, 0.7), (100, 2), (100, 200), (160, 20)])
def test_a_wrong_declaration_is_noted_and_clips_no_values(level, mean, sd):
    values = np.random.default_rng(0).normal(100, 20, 6_000)
    found = describe({"x": values}, {"x": {"mean": mean, "sd": sd}}, level=level)
    (note,) = found.ranges.notes
    assert note.startswith("The values of 'x' do not fit its declared mean and sd.")
    assert found.scaling.space.low[0] < values.min()
    assert found.scaling.space.high[0] > values.max()
    assert found.shapes.means[0] == pytest.approx(100, abs=2)


def test_unscaled_columns_with_declared_ranges_take_one_cheap_round():
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.beta(2, 5, 5_000) for j in range(8)}
    found = describe(columns, {name: {"range": [0, 1]} for name in columns}, scale="none")
    assert found.n_rounds == 1
    assert found.spent <= 0.06
    np.testing.assert_allclose(found.scaling.space.fill, 2 / 7, atol=0.04)
    assert found.scaling.spread / found.scaling.unit == pytest.approx(8**0.5 * 0.16, rel=0.15)


@pytest.mark.parametrize("level", LEVELS)
def test_levels_get_their_shares_and_one_note_lists_the_features_that_are_often_missing(level):
    rng = np.random.default_rng(0)
    columns = {"a": rng.normal(size=9_000), "b": rng.normal(size=9_000), "c": 1.0 * (rng.random(9_000) < 0.3)}
    columns["b"][:3_000] = np.nan
    columns["c"][:4_500] = np.nan
    scaling = describe(columns, {"c": {"levels": ["no", "yes"]}}, level=level).scaling
    np.testing.assert_allclose(scaling.space.fill[2:], [0.7, 0.3], atol=0.06)
    np.testing.assert_allclose(scaling.present, [1, 2 / 3, 0.5, 0.5], atol=0.04)
    assert not scaling.errors[2:].any()
    assert scaling.notes == ["'b' and 'c' are missing or unreadable in more than a fifth of the rows."]


@pytest.mark.parametrize("parts", [300, 3_000, 20_000])
def test_an_outcome_is_described_within_any_portion_of_the_budget(parts):
    rng = np.random.default_rng(0)
    days = np.where(rng.random(9_000) < 0.3, 0, np.exp(rng.normal(3, 1.3, 9_000)).round())
    study = load_study({"method": {"k": 2}, "features": {"days": {}, "empty": {}}})
    budget = Budget(NoisePlan(study.privacy, n_sites=5), parts)
    steps = find_ranges(study.encoding, len(days), study.privacy, budget)
    ranges, _ = drive(steps, study, np.column_stack([days, np.full(len(days), np.nan)]), budget.plan, seed=0)
    assert not ranges.usable[1]
    if parts >= 20_000:
        assert ranges.shapes.lowest_sure[0] == 0
        assert ranges.shapes.quantiles[0, RANKS == 0.5] == pytest.approx(np.median(days), abs=4)


def test_an_ordinary_column_of_few_rows_is_not_said_to_be_too_narrow():
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(60, 15, 500) for j in range(6)}
    for seed in range(12):
        assert not any("too close together" in note for note in describe(columns, seed=seed).ranges.notes)
