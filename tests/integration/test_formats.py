"""Workbooks, statistics files, databases and files of many chunks give the clean table's values."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import pyreadstat
import pytest
import xlsxwriter

from clean_table import CLEAN, NAN, STUDY, assert_reads
from covey.tables import decoding, text_files
from covey.tables.dataset import Dataset
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table

CODED = pl.DataFrame({"AGE": [61.5, None, 1.234], "Sex": [2.0, 1.0, None]})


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
