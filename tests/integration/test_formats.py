"""Every kind of source, and a site's own names, codes and units, give the clean table's values."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import pyreadstat
import pytest
import xlsxwriter

from covey.tables import decoding, text_files
from covey.tables.dataset import Dataset
from covey.tables.drafting import draft_study
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table

NAN = np.nan
STUDY = load_study({"features": {"age": {}, "sex": {"levels": ["fém", "m"]}}})
CLEAN = "age,sex\n61.5,fém\n,m\n1.234,\n"
VALUES = [[61.5, 0], [NAN, 1], [1.234, NAN]]
CODED = pl.DataFrame({"AGE": [61.5, None, 1.234], "Sex": [2.0, 1.0, None]})


def assert_reads(source, expected=VALUES, study=STUDY):
    values, reading = read_table(source, study)
    np.testing.assert_allclose(values, expected, rtol=1e-12)
    assert reading.remarks == reading.misreadings == []
    return reading


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.TSV.GZ"])
def test_text_files(tmp_path, name, encoding):
    content = (CLEAN.replace(",", "\t") if "TSV" in name else CLEAN).encode(encoding)
    (tmp_path / name).write_bytes(content if name == "a.csv" else gzip.compress(content))
    assert_reads(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_of_many_chunks_keeps_its_rows_and_line_numbers(tmp_path, monkeypatch, encoding, newline):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 101)
    monkeypatch.setattr(text_files, "_HEAD_BYTES", 150)
    monkeypatch.setattr(text_files, "rows_per_batch", lambda _: 9)
    rows = [f'{n},m,"two\n""lines"""' if n % 7 == 0 else f"{n},fém,x" for n in range(300)]
    text = "age,sex,note\n" + "\n".join(rows) + "\n\nold,fém,x\n2.5,m,x"
    (tmp_path / "a.csv").write_text(text, encoding, newline=newline)
    values, reading = read_table(tmp_path / "a.csv", STUDY)
    np.testing.assert_array_equal(values[:, 0], [*range(300), NAN, 2.5])
    assert "'old' in line 346" in reading.remarks[0]


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_workbooks(tmp_path):
    rows = [[], ["Ward 7"], [], ["id", " SEX", "Age"], ["007", "fém", "61,5"], [8, "M", "n/a"], [], [9, None, 1.234]]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["age is in years"]], data=rows)
    assert assert_reads(Dataset(path=path, id="id")).ids.to_list() == ["007", "8", "9"]
    path = write_workbook(path, first=rows, second=[["age", "sex"], [1.2345678912345e-7, "m"], ["?!", "m"], [3, "m"]])
    with pytest.raises(DataError, match="'first', 'second' could each be the table"):
        read_table(path, STUDY)
    values, reading = read_table(Dataset(path=path, sheet="second"), STUDY)
    assert (values[0, 0], "'?!' in row 3" in reading.remarks[0]) == (1.2345678912345e-7, True)


@pytest.mark.parametrize(("rows", "cause"), [([], "has no rows"), ([["1.234", "m"], ["2,5", "m"]], "decimal mark")])
def test_a_workbook_without_rows_or_with_ambiguous_text(tmp_path, rows, cause):
    with pytest.raises(DataError, match=cause):
        read_table(write_workbook(tmp_path / "a.xlsx", data=[["age", "sex"], *rows]), STUDY)


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_spss_and_stata_levels_match_by_label_or_by_code(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    getattr(pyreadstat, f"write_{kind}")(CODED, path, variable_value_labels={"Sex": {1: "M", 2: "Fém"}})
    assert_reads(path)
    assert_reads(path, study=STUDY.replace(features={"age": {}, "sex": {"levels": [2, 1]}}))


def test_values_that_spss_declares_missing_are_missing(tmp_path):
    pyreadstat.write_sav(CODED.fill_null(99), tmp_path / "a.sav", missing_ranges={"AGE": [99], "Sex": [99]})
    assert_reads(Dataset(path=tmp_path / "a.sav", columns={"sex": {"levels": {"1": "m", "2": "fém"}}}))


def test_sas_transport_files(tmp_path):
    pyreadstat.write_xport(CODED, tmp_path / "a.xpt")
    assert_reads(Dataset(path=tmp_path / "a.xpt", columns={"sex": {"levels": {"1": "m", "2": "fém"}}}))


@pytest.mark.parametrize("name", ["a.xlsx", "a.sav", "a.dta", "a.sas7bdat", "a.xpt", "a.csv.gz", "a.parquet"])
def test_a_damaged_or_absent_file_is_named(tmp_path, name):
    with pytest.raises(DataError, match="No such file"):
        read_table(tmp_path / name, STUDY)
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode())[:-9])
    with pytest.raises(DataError, match=f"{name} is not a whole"):
        read_table(tmp_path / name, STUDY)


def test_a_folder_of_parquet_files_with_a_column_in_its_folder_names(tmp_path):
    pl.DataFrame({"age": [1.0, 2.0, 3.0], "sex": ["m", "fém", "m"]}).write_parquet(tmp_path / "a", partition_by="sex")
    (tmp_path / "a" / "_SUCCESS").touch()
    assert_reads(tmp_path / "a", [[2, 0], [1, 1], [3, 1]])


def test_a_query_on_sqlite_reads_mixed_cells_and_cannot_write(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("CREATE TABLE t (Age, sex)")
        db.executemany("INSERT INTO t VALUES (?, ?)", [("61.5", "fém"), (None, "m"), (1.234, None)])
    (path := tmp_path / "site.toml").write_text('url = "sqlite:///a.db"\nquery = "SELECT * FROM t WHERE 1 LIKE \'%\'"')
    assert_reads(path)
    for url, query, cause in [("a.db", "DELETE FROM t RETURNING *", "readonly"), ("b.db", "SELECT 1", "No such file")]:
        with pytest.raises(DataError, match=cause):
            read_table(Dataset(url=f"sqlite:///{tmp_path / url}", query=query), STUDY)
    assert_reads(path)


def test_the_documented_omop_query_on_postgresql(postgres, monkeypatch):
    monkeypatch.setenv("OMOP_URL", url := postgres.new_database())
    with psycopg.connect(url) as db:
        db.execute("""
            CREATE TABLE person (person_id int, gender_concept_id int, year_of_birth int);
            CREATE TABLE death (person_id int, death_date date);
            CREATE TABLE visit_occurrence (visit_occurrence_id int, person_id int, visit_concept_id int,
                visit_start_date date, visit_end_date date);
            CREATE TABLE measurement (
                visit_occurrence_id int, measurement_concept_id int, value_as_number numeric, unit_concept_id int);
            INSERT INTO person VALUES (1, 8532, 1950), (2, 0, 1990);
            INSERT INTO death VALUES (1, '2021-03-04');
            INSERT INTO visit_occurrence VALUES (10, 1, 9201, '2020-01-01', '2020-01-09'),
                (11, 1, 262, '2021-03-01', '2021-03-04'), (12, 2, 9201, '2022-05-05', '2022-05-06'),
                (13, 2, 9202, '2022-06-01', '2022-06-01');
            INSERT INTO measurement VALUES (10, 3027018, 80, 8541), (10, 3027018, 95, 8541), (10, 3016723, 1.125, 8840),
                (10, 3020564, 44.21, 8749), (11, 3016723, 176.84, 8749), (12, 3020564, 265.26, 8749),
                (12, 3016723, 999, 0), (12, 3027018, 60, 8541)""")
    features = {"age": {}, "sex": {"levels": ["male", "female"]}, "heart_rate": {}, "creatinine": {}}
    study = load_study({"features": features, "describe": {"died": {"levels": ["no", "yes"]}}})
    expected = [[70, 1, 95, 1.125, 0], [71, 1, NAN, 2, 1], [32, NAN, 60, 3, 0]]
    reading = assert_reads(Path(__file__).parents[2] / "docs" / "omop.toml", expected, study)
    assert (reading.counted.tolist(), reading.ids.to_list()) == ([True, False, True], ["10", "11", "12"])
    with pytest.raises(DataError, match="query failed"):
        read_table(Dataset(url=url, query="DELETE FROM person RETURNING 1 AS age, 1 AS sex"), STUDY)


def test_a_sites_names_codes_units_and_header(tmp_path):
    (tmp_path / "a.data").write_text("738;2;x\n-9;1;x\n14,808;9;x\n")
    columns = {"age": {"source": "months", "factor": 1 / 12}, "sex": {"levels": {"2": "fém", "1": "m"}, "missing": [9]}}
    dataset = Dataset(path=tmp_path / "a.data", header=["months", "sex", "note"], missing=[-9], columns=columns)
    assert_reads(dataset)
    (tmp_path / "a.data").write_text("months;sex;note\n738;2;x\n")
    assert_reads(dataset, VALUES[:1])
    assert_reads(dataset.replace(columns=columns | {"sex": {"absent": True}}), [[61.5, NAN]])
    with pytest.raises(DataError, match="no column 'years'") as error:
        read_table(dataset.replace(columns={"age": {"source": "years"}}), STUDY)
    assert error.value.missing_columns == ["age"]


def test_a_map_holds_in_any_letter_case_and_its_missing_codes_are_the_sites_own(tmp_path):
    (tmp_path / "a.csv").write_text("lab,died\n10,1\n-1,2\n20,0\n")
    columns = {"lab": {"factor": 0.1, "missing": [-1]}, "died": {"missing": [0], "levels": {"1": "0", "2": "1"}}}
    study = load_study({"features": {"LAB": {}, "Died": {"levels": [0, 1]}}})
    assert_reads(Dataset(path=tmp_path / "a.csv", columns=columns), [[1, 0], [NAN, 1], [2, NAN]], study)


def test_a_cohort_takes_none_for_an_answer_and_remarks_on_a_level_that_is_nowhere():
    frame = pl.DataFrame({"age": [1, 2, 3], "sex": ["m"] * 3, "event": ["none", "bleed", ""]})
    _, reading = read_table(frame, STUDY.replace(cohort={"event": {"not_levels": ["bleed", "stroke"]}}))
    assert reading.counted.tolist() == [True, False, False]
    assert "'stroke', which no cell" in reading.remarks[0]


@pytest.mark.parametrize(("decimal", "ages"), [(",", [1234, 1.234]), (".", [1.234, 1234])])
def test_the_decimal_setting_decides_an_ambiguous_number(tmp_path, decimal, ages):
    (path := tmp_path / "a.csv").write_text("age;sex\n1.234;m\n1,234;m\n")
    with pytest.raises(DataError, match=r"'1\.234' in column 'age', line 2, .* set decimal"):
        read_table(path, STUDY)
    assert_reads(Dataset(path=path, decimal=decimal), np.column_stack([ages, [1, 1]]))


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"cohort": {"age": {"min": 18, "max": 70}}}, [0, 1, 1, 0, 0]),
        ({"cohort": {"ward": {"levels": ["ICU"]}}}, [1, 1, 0, 0, 0]),
        ({"cohort": {"ward": {"not_levels": ["ICU"]}}}, [0, 0, 1, 0, 1]),
        ({"cohort": {"ward": {"present": True}, "age": {"max": 18}}}, [1, 1, 0, 0, 0]),
        ({"cohort": {"age": {"present": False}}}, [0, 0, 0, 0, 1]),
        ({"missing_values": "drop"}, [1, 1, 1, 1, 0]),
    ],
)
def test_a_cohort_keeps_only_its_rows(settings, kept):
    frame = pl.DataFrame({"age": [17, 18, 70, 71, 0], "sex": ["m"] * 5, "ward": ["icu", "ICU ", "a", "NA", "b"]})
    values, reading = read_table(frame, STUDY.replace(features=STUDY.features | {"age": {"missing": [0]}}, **settings))
    assert reading.counted.tolist() == (~np.isnan(values).all(axis=1)).tolist() == list(map(bool, kept))


def test_a_draft_has_kinds_and_common_levels_and_no_rare_value(tmp_path):
    rng = np.random.default_rng(0)
    ward = ["icu"] * 200 + ["ICU"] * 20 + ['a "b"'] * 77 + ["Zq7 unit"] * 3
    columns = {
        "id": np.arange(300),
        "age (y)": rng.normal(60, 9, 300).round(1),
        "ward": ward,
        "died": rng.integers(2, size=300),
    }
    frame = pl.DataFrame(columns).with_columns(name=pl.format("Zq7-{}", "id"))
    (path := tmp_path / "a.csv").write_text("Export\n" + frame.write_csv(separator=";"))
    (tmp_path / "study.toml").write_text(draft := draft_study(open_source(path), "draft"))
    features = load_study(tmp_path / "study.toml").features
    assert {name: one.levels for name, one in features.items()} == {
        "age (y)": None,
        "ward": ['a "b"', "icu"],
        "died": ["0", "1"],
    }
    assert "Zq7" not in draft
    path.write_text(frame.drop("name", "ward").write_csv(include_header=False))
    with pytest.raises(DataError, match="no header row"):
        draft_study(open_source(path), "draft")
