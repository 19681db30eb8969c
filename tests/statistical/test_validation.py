"""A validation fails where the clusters do not replicate, and only there."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.cli.display import print_result
from covey_core.base.errors import StudyError
from covey_core.study.results import contents_of
from harness import EXACT, frame_of, study_of
from support import blobs

LEVELS = pytest.mark.parametrize("privacy", [EXACT, {}], ids=["exact", "private"])
METHODS = pytest.mark.parametrize("method", [{"k": 2}, {"name": "index"}, {"name": "modes"}], ids=str)
STORED = Path(__file__).parents[1] / "stored"

FEATURES = {
    "age": {},
    "pressure": {},
    "urea": {"transform": "log"},
    "lactate": {"transform": "log"},
    "sodium": {},
    "ventilated": {"levels": ["no", "yes"]},
}
DESCRIBE = {"died": {"levels": ["no", "yes"]}, "stay": {}}


def patients(n_rows=5000, seed=0, sicker=0.0):
    """A continuum of severity with no gap in it. Lactate is recorded for about 60%, and more often for the sick."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(sicker, 1, n_rows)

    def sign(loading):
        return loading * severity + np.sqrt(1 - loading**2) * rng.normal(size=n_rows)

    columns = {
        "age": 65 + 14 * sign(0.4),
        "pressure": 80 - 15 * sign(0.7),
        "urea": np.exp(3 + 0.7 * sign(0.7)),
        "lactate": np.where(sign(0.3) > -0.25, np.exp(0.7 + 0.6 * sign(0.7)), np.nan),
        "sodium": 139 + 5 * sign(0),
        "ventilated": np.where(sign(0.6) > 0.4, "yes", "no"),
        "died": np.where(sign(0.6) > 0.8, "yes", "no"),
        "stay": 12 + 3 * sign(0.6),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def shuffled(rows, *names):
    return rows.with_columns(pl.col(name).shuffle(seed=seed) for seed, name in enumerate(names or rows.columns))


@pytest.fixture
def freeze(tmp_path):
    """Makes a model, and returns the function that validates it."""

    def frozen(study, rows, **changes):
        model = covey.simulate(study, [rows]).file.replace(**changes)
        (tmp_path / "model.json").write_text(model.model_dump_json())
        validation = {"method": {"name": "validate", "model": tmp_path / "model.json"}, "privacy": study["privacy"]}
        return lambda *sites, **settings: covey.simulate(validation | settings, sites, pinned=False)

    return frozen


def icu_study(privacy, **settings):
    return {"method": {"k": 3}, "privacy": privacy, "features": FEATURES, "describe": DESCRIBE} | settings


def checks_of(model, status):
    return {(check.name, check.subject) for check in model.file.validation.checks if check.status == status}


def check_named(model, name):
    return next(check for check in model.file.validation.checks if check.name == name)


@LEVELS
@pytest.mark.parametrize("missing_values", ["skip", "mean", "drop"])
def test_other_patients_of_the_same_kind_replicate(freeze, privacy, missing_values):
    model = freeze(icu_study(privacy, missing_values=missing_values), patients())(patients(seed=1), patients(seed=2))
    assert model.replicated is True
    assert {("structure", None), ("profiles", None), ("outcome", "died")} <= checks_of(model, "passed")


@LEVELS
def test_shuffled_columns_fail_though_the_rule_still_cuts_them_into_groups(freeze, privacy):
    model = freeze(icu_study(privacy), patients())(shuffled(patients(seed=1)), describe={})
    assert model.replicated is False
    assert checks_of(model, "failed") == {("structure", None)}
    assert check_named(model, "profiles").estimate.value > 0.5
    assert abs(check_named(model, "structure").estimate.value) < 0.05
    assert "do not replicate" in model.notes[0]


@LEVELS
def test_a_feature_that_is_never_recorded_fails_and_one_that_is_rarer_is_noted(freeze, privacy):
    validate = freeze(icu_study(privacy), patients())
    rows = patients(seed=1)
    never = validate(rows.with_columns(lactate=pl.lit(None, pl.Float64)))
    assert never.replicated is False
    assert checks_of(never, "failed") == {("completeness", "lactate")}
    rarer = validate(rows, patients(seed=2).with_columns(lactate=pl.lit(None, pl.Float64)))
    assert rarer.replicated is True
    assert any("less often" in note and "'lactate'" in note for note in rarer.notes)


@LEVELS
@pytest.mark.parametrize("outcome", DESCRIBE)
def test_an_outcome_that_no_longer_differs_fails(freeze, privacy, outcome):
    model = freeze(icu_study(privacy), patients())(shuffled(patients(seed=1), outcome))
    assert model.replicated is False
    assert checks_of(model, "failed") == {("outcome", outcome)}


@LEVELS
def test_an_outcome_that_never_differed_or_is_defined_anew_is_not_checked(freeze, privacy):
    validate = freeze(icu_study(privacy), shuffled(patients(), "stay"))
    model = validate(patients(seed=1), describe={"died": {"levels": ["yes", "no"]}, "stay": {}})
    assert model.replicated is True
    assert checks_of(model, "inapplicable") == {("outcome", None)}


@LEVELS
@pytest.mark.parametrize(("feature", "factor"), [("lactate", 9), ("urea", 0.357), ("pressure", 0.133)])
def test_other_units_fail(freeze, privacy, feature, factor):
    model = freeze(icu_study(privacy), patients())(patients(seed=1).with_columns(pl.col(feature) * factor))
    assert model.replicated is False
    assert ("shifts", feature) in checks_of(model, "failed")


@LEVELS
def test_another_case_mix_is_reported_and_replicates(freeze, privacy):
    model = freeze(icu_study(privacy), patients())(patients(seed=1, sicker=0.9))
    assert model.replicated is True
    assert "shares differ" in model.notes[0]


def test_too_few_patients_cannot_tell_and_as_many_as_it_asks_for_can(freeze):
    validate = freeze(icu_study(EXACT), patients())
    few = validate(*patients(250, seed=1).iter_slices(50), privacy={})
    assert few.replicated is None
    enough = few.file.validation.rows_needed
    assert f"Enough would be about {enough:,} patients" in few.notes[0]
    assert validate(*patients(enough, seed=1).iter_slices(enough // 5), privacy={}).replicated is True


@LEVELS
@METHODS
@pytest.mark.parametrize("scale", ["standard", "none"])
def test_separate_groups_replicate_unless_they_are_shuffled(freeze, privacy, method, scale):
    def groups(seed):
        return frame_of(blobs([[0, 0, 0], [9, 9, 9]], [3000, 2000], seed=seed)[0])

    validate = freeze(study_of(3, method, privacy, scale=scale), groups(0))
    assert validate(groups(1)).replicated is True
    assert validate(shuffled(groups(1))).replicated is False


@LEVELS
@pytest.mark.parametrize("name", ["plsh", "index", "modes"])
@pytest.mark.parametrize("centers", [[[0, 0], [12, 0]], [[0, 0], [12, 0], [0, 12], [12, 12]]], ids=["one", "product"])
def test_clusters_of_one_column_or_of_unrelated_ones_need_no_structure(freeze, privacy, name, centers):
    def groups(seed):
        return frame_of(blobs(centers, [2000] * len(centers), seed=seed)[0])

    method = {"k": len(centers)} if name == "plsh" else {"name": name}
    model = freeze(study_of(2, method, privacy, scale="none"), groups(0))(groups(1))
    assert model.replicated is True
    assert checks_of(model, "inapplicable") == {("structure", None)}


@LEVELS
def test_cuts_through_unrelated_columns_never_fail_on_more_of_the_same(freeze, privacy):
    first, second = np.random.default_rng(0).normal(size=(2, 5000, 5))
    model = freeze(study_of(5, {"k": 3}, privacy), frame_of(first))(frame_of(second))
    assert model.replicated is None
    assert "do not clearly go together" in model.notes[0]


@LEVELS
def test_one_cluster_is_judged_by_its_values_alone(freeze, privacy):
    validate = freeze(icu_study(privacy, method={"k": 1}), patients())
    assert validate(patients(seed=1)).replicated is True
    assert validate(patients(seed=1).with_columns(pl.col("age") * 12)).replicated is False


@LEVELS
def test_rows_in_no_cluster_fail_only_if_they_are_many_more(freeze, privacy):
    def groups(n_strays, seed):
        strays = np.random.default_rng(seed).uniform(-40, 50, (n_strays, 3))
        return frame_of(np.vstack([blobs([[0, 0, 0], [9, 9, 9]], [3000, 2000], seed=seed)[0], strays]))

    validate = freeze(study_of(3, {"name": "index"}, privacy), groups(250, 0))
    assert validate(groups(250, 1)).replicated is True
    assert ("coverage", None) in checks_of(validate(groups(5000, 1)), "failed")


def test_a_feature_that_the_rule_clips_to_zero_cannot_fail(freeze):
    validate = freeze(icu_study({}), patients().with_columns(sodium=0.0))
    assert validate(patients(seed=1)).replicated is True


def test_sites_that_lack_a_cluster_cannot_tell(freeze):
    centers = [[0, 0, 0], [9, 9, 9], [18, 18, 0]]
    validate = freeze(study_of(3, {"k": 3}), frame_of(blobs(centers, [500, 400, 300])[0]))
    model = validate(frame_of(blobs(centers[:2], [500, 400], seed=1)[0]))
    assert model.replicated is None
    assert "Hardly any are in cluster 2" in model.notes[0]


@LEVELS
def test_a_model_without_a_description_is_judged_too(freeze, privacy):
    validate = freeze(icu_study(privacy, describe={}, report={"share": 0}), patients())
    rows = patients(20_000, seed=1)
    assert validate(rows).replicated is True
    assert validate(shuffled(rows)).replicated is False
    assert validate(rows.with_columns(lactate=pl.lit(None, pl.Float64))).replicated is False


def test_a_wrong_scale_in_a_private_model_of_the_first_release_raises_no_alarm(freeze, tmp_path):
    validate = freeze(icu_study({}), patients(), made_by=None)
    model = json.loads((tmp_path / "model.json").read_text())
    model["scale"][3] *= 20
    (tmp_path / "model.json").write_text(json.dumps(model))
    assert not checks_of(validate(patients(seed=1)), "failed") - {("fit", None)}


@LEVELS
@pytest.mark.parametrize("name", ["1/plsh", "1/index", "1/modes", "1/validation", "2/model", "3/model"])
def test_a_stored_model_replicates_on_rows_like_its_own_and_not_on_shuffled_ones(privacy, name):
    study = {"method": {"name": "validate", "model": STORED / f"{name}.json"}, "privacy": privacy, "describe": {}}
    rows = frame_of(blobs([[0, 0], [9, 9]], [1800, 1200])[0])
    assert covey.simulate(study, [rows]).replicated is True
    assert covey.simulate(study, [shuffled(rows)]).replicated is False


def test_a_stored_validation_has_no_verdict():
    stored = covey.load_model(STORED / "1" / "validation.json").file
    assert stored.replicated is None
    assert "gave no verdict" in contents_of(stored).sections[0].parts[0]


@LEVELS
def test_a_validation_keeps_the_model_and_reports_drift_only_where_there_is_some(freeze, tmp_path, privacy):
    def groups(sizes, seed, shift=0):
        return frame_of(blobs([[40, 0], [70 + shift, 8]], sizes, seed=seed)[0])

    rows = groups((3000, 2000), 0)
    validate = freeze(study_of(2, {"k": 2}, privacy), rows)
    assert validate(groups((3000, 2000), 5)).notes == ["No clear drift from the frozen model was found."]
    frozen = covey.load_model(tmp_path / "model.json").file
    other = validate(groups((1000, 4000), 5, shift=6))
    assert other.replicated is False
    assert (other.file.rule, other.file.clusters) == (frozen.rule, frozen.clusters)
    assert [share.value for share in other.file.description.shares] == pytest.approx([0.2, 0.8], abs=0.015)
    assert other.file.validation.shifts[1][0] == pytest.approx(6 / rows["x0"].std(), abs=0.06)
    assert all(words in " ".join(other.notes) for words in ("shares differ", "cluster 1.", "drifted: 'x0'"))
    with pytest.raises(StudyError, match="leave them out"):
        validate(rows, features={"x0": {}})


@LEVELS
def test_the_report_opens_with_the_verdict_and_sets_frozen_figures_beside_new_ones(freeze, tmp_path, capsys, privacy):
    model = freeze(icu_study(privacy), patients())(patients(seed=1))
    model.save(tmp_path / "validation.json")
    assert covey.load_model(tmp_path / "validation.json").file == model.file
    assert contents_of(model.file).sections[0].parts[0] == "The clusters replicate in these patients."
    tables = model.tables
    frozen = covey.load_model(tmp_path / "model.json").tables
    for stem, start in (("table-1", "age"), ("table-1", "lactate, missing"), ("outcomes", "died = yes")):
        before, now, pair = (
            table.filter(pl.nth(0).str.starts_with(start))["Cluster 0"].to_list()
            for table in (frozen[stem], tables[stem], tables[f"{stem}-compared"])
        )
        assert pair[:2] == [before[0], now[0]]
    print_result(model.file)
    printed = capsys.readouterr().out
    assert re.search(r"\(replicated\).*clusters replicate.*Structure.*Separation.*died = yes.*: new", printed, re.S)


def test_a_constant_feature_of_an_unscaled_model_does_not_hold_up_the_verdict(freeze):
    def with_constant(seed):
        return frame_of(blobs([[0, 0], [9, 9]], [700, 400], seed=seed)[0]).with_columns(x2=7.3)

    validate = freeze(study_of(3, {"k": 2}, scale="none"), with_constant(0))
    assert validate(with_constant(1)).replicated is True
