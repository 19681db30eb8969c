"""A count, from the sites' tables to its report, against the same counts made with polars."""

import numpy as np
import polars as pl
import pytest

import covey
from covey.simulation import read_sites, run_in_process

COUNT = {"method": {"name": "count"}}
OPEN = {"privacy": {"level": "exact", "min_count": 1}}
COHORT = {"cohort": {"age": {"min": 50}, "ward": {"levels": ["icu"]}}}
COLUMNS = {"features": {"age": {}, "lactate": {"missing": [0]}}, "describe": {"died": {"levels": ["no", "yes"]}}}


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    n_rows = 3_000
    columns = {
        "who": rng.integers(1_500, size=n_rows),
        "age": np.where(rng.random(n_rows) < 0.05, np.nan, rng.integers(18, 90, n_rows)),
        "ward": rng.choice(["icu", "general"], n_rows),
        "lactate": rng.choice([0, 1.5, 2.5, np.nan], n_rows),
        "died": rng.choice(["no", "yes", ""], n_rows),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def test_the_flow_and_the_gaps_are_those_of_the_pooled_rows(patients):
    study = COUNT | OPEN | COHORT | COLUMNS | {"missing_values": "drop", "report": {"site_shares": True}}
    result = covey.simulate(study, [patients[:1_000], patients[1_000:]])
    older = patients.filter(pl.col("age") >= 50)
    cohort = older.filter(ward="icu")
    n_with_lactate = len(cohort.filter(pl.col("lactate") > 0))
    assert result.everyone.value == len(patients)
    assert [(step.column, step.excluded.value, step.remaining.value) for step in result.flow] == [
        ("age", len(patients) - len(older), len(older)),
        ("ward", len(older) - len(cohort), len(cohort)),
    ]
    missing = {name: figures.missing.value for name, figures in result.completeness.items()}
    assert missing == {"age": 0, "lactate": len(cohort) - n_with_lactate, "died": len(cohort.filter(died=""))}
    assert result.usable.missing.value == len(cohort) - n_with_lactate
    assert result.cohort_by_site["site-1"].value == len(patients[:1_000].filter(pl.col("age") >= 50, ward="icu"))


@pytest.mark.parametrize("rows_per_person", [1, 2])
def test_the_flow_ends_on_the_rows_that_a_clustering_study_would_use(patients, rows_per_person):
    privacy = {"privacy": {"level": "exact", "min_count": 1, "rows_per_person": rows_per_person}}
    study = privacy | COHORT | COLUMNS | {"missing_values": "drop"}
    result = covey.simulate(study | COUNT, [patients], person="who")
    model = covey.simulate(study | {"method": {"k": 1}}, [patients], person="who")
    unusable = result.usable.missing
    assert unusable.low <= result.cohort.value - model.sizes.sum() <= unusable.high < unusable.low + 3
    assert result.everyone.value == patients.group_by("who").len()["len"].clip(0, rows_per_person).sum()


def test_rows_outside_the_cohort_keep_no_value_in_the_sites_table(patients):
    (site,) = read_sites(covey.load_study(COUNT | COHORT | COLUMNS), {"a": patients}, None).values()
    outside = site.values[:, -1] < len(COHORT["cohort"])
    assert outside.any() and np.isnan(site.values[outside, :-1]).all()


@pytest.mark.parametrize("rest", [{}, COHORT, COLUMNS, {"describe": COLUMNS["describe"]}])
def test_it_takes_one_round_and_a_small_epsilon_with_or_without_columns(patients, rest, seeded_noise):
    study = covey.load_study(COUNT | rest)
    stages = []
    result = run_in_process(study, read_sites(study, {"a": patients}, None), lambda stage, _: stages.append(stage))
    assert stages == ["counting"]
    assert result.study.privacy.epsilon == 0.25
    assert abs(result.everyone.value - len(patients)) < 4 * (result.everyone.high - result.everyone.value)
    assert list(result.completeness) == list(study.all_features)


def test_a_stated_epsilon_stays_and_other_tasks_keep_their_default():
    assert covey.load_study(COUNT | {"privacy": {"epsilon": 2}}).privacy.epsilon == 2
    assert covey.load_study(COUNT | {"privacy": {"min_count": 20}}).privacy.epsilon == 0.25
    assert covey.load_study(COLUMNS).privacy.epsilon == 2


def test_an_empty_cohort_is_an_answer_and_not_a_failure(patients):
    study = COUNT | COLUMNS | {"privacy": {"level": "exact"}, "cohort": {"age": {"min": 200}}}
    with pytest.warns(UserWarning, match="no row is in the study's cohort"):
        result = covey.simulate(study, [patients])
    assert result.tables["flow"].rows()[-1] == ("age is at least 200", "3,000", "at most 9")
    assert set(result.tables["completeness"]["Recorded"]) == {"hidden"}
    assert "too small" in result.notes[-1]


def test_its_result_is_saved_and_reported_but_is_no_model(patients, tmp_path):
    result = covey.simulate(COUNT | COHORT | COLUMNS, [patients])
    result.save(tmp_path / "result.json")
    assert covey.load_result(tmp_path / "result.json").file == result.file
    result.write_report(tmp_path)
    assert "age is at least 50" in (tmp_path / "report.html").read_text("utf-8")
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == {"flow", "completeness"}
    with pytest.raises(covey.CoveyError, match="has no clusters"):
        covey.load_model(tmp_path / "result.json")
    with pytest.raises(covey.CoveyError, match="'count' study has no 'predict'"):
        result.predict(patients)
    with pytest.raises(covey.CoveyError, match="is not a Covey model"):
        covey.load_study({"method": {"name": "validate", "model": tmp_path / "result.json"}})
