"""Ordinary exports that are easy to misread give the right values, or a message that names the cause."""

import sqlite3
import uuid
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import covey
from covey.tables.dataset import Dataset
from covey.tables.drafting import draft_study
from covey.tables.reading import DataWarning
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from postgres import Postgres, find_programs
from support import need, read_table

NAN = np.nan
AGES = [30 + (7 * n) % 45 for n in range(24)]
PRESSURES = [110 + (11 * n) % 50 for n in range(24)]
PATIENTS = [[age, pressure] for age, pressure in zip(AGES, PRESSURES, strict=True)]


def study_with(cohort=None, **features):
    return load_study({"features": features, "cohort": cohort or {}})


STUDY = study_with(age={}, sbp={})


def write_text(path, rows, separator=",", encoding="utf-8"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding)
    return path


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    path = tmp_path / f"site.{request.param}"
    return lambda rows: write_text(path, rows) if request.param == "csv" else write_workbook(path, data=rows)


def assert_patients(source, study=STUDY):
    values, reading = read_table(source, study)
    assert values.tolist() == PATIENTS
    assert reading.remarks == reading.misreadings == []


def column(source, study):
    return read_table(source, study)[0][:, 0]


# One cell, one line or a study's names change nothing else.


def test_naming_a_column_twice_or_one_odd_cell_changes_no_other_value(tmp_path):
    levels = {"levels": ["7", "7.0"]}
    for last in (7, ">100000", "high"):
        path = write_text(tmp_path / "a.csv", [["age", "flag"], *[[age, 7] for age in AGES], [60, last]])
        for study in (study_with(FLAG=levels), study_with(FLAG=levels, flag={})):
            assert column(path, study)[:-1].tolist() == [0] * len(AGES)


@pytest.mark.parametrize("at", [0, 10])
def test_one_byte_of_another_encoding_spoils_only_its_cell(tmp_path, at):
    lines = ["Süd,x\n".encode()] * 10
    lines.insert(at, b"Nord,caf\xe9\n")
    (path := tmp_path / "a.csv").write_bytes(b"ward,note\n" + b"".join(lines))
    assert sorted(column(path, study_with(ward={"levels": ["Nord", "Süd"]}))) == [0] + [1] * 10


def test_an_all_text_first_row_that_looks_like_data_is_not_the_header(saved):
    rows = [["female", "positive"], ["male", "negative"], ["female", "negative"], ["male", "positive"]] * 3
    study = study_with(female={"levels": ["female", "male"]})
    with pytest.raises(DataError, match=r"no header row.*`header`.*`header_row`") as error:
        read_table(saved(rows), study)
    assert error.value.missing_columns == []
    assert (
        column(saved([["female", "hiv"], *[row[::-1] for row in rows]]), study_with(hiv=study.features["female"])).sum()
        == 6
    )


def test_a_first_row_of_unique_words_cannot_be_told_from_a_header(saved):
    path = saved([[f"name {letter}", f"town {letter}"] for letter in "abcdefgh"])
    with pytest.raises(DataError, match="header_row"):
        read_table(path, study_with(**{"name a": {"levels": ["x", "y"]}}))


def test_a_studys_names_do_not_choose_the_sheet(tmp_path):
    sheets = {"first": [["age", "sbp"], *PATIENTS], "second": [["weight", "height"], *PATIENTS]}
    path = write_workbook(tmp_path / "a.xlsx", **sheets)
    with pytest.raises(DataError, match=r"'first', 'second'.*`sheet`"):
        read_table(path, STUDY)
    assert_patients(Dataset(path=path, sheet="first"))


# Rows of totals.


@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "SD", "Suma"])
def test_a_last_patient_with_a_summarys_name_is_a_patient(saved, name):
    names = [f"Patient {number}" for number in range(len(PATIENTS) - 1)] + [name]
    assert_patients(saved([["name", "age", "sbp"], *[[one, *row] for one, row in zip(names, PATIENTS, strict=True)]]))


def test_a_category_called_total_is_a_category(saved):
    kinds = ["Partial", "Average", "Total"] * 8
    assert_patients(saved([["kind", "age", "sbp"], *[[one, *row] for one, row in zip(kinds, PATIENTS, strict=True)]]))


@pytest.mark.parametrize(
    ("first_cells", "at", "summary"),
    [
        (range(24), 24, ["SD", 17.9, 18.1]),
        (range(24), 0, ["Total", sum(AGES), sum(PRESSURES)]),
        (range(24), 10, ["Subtotal north", sum(AGES[:10]), ""]),
        ([f"P{n}" for n in range(24)], 24, ["Mean age", round(np.mean(AGES), 1), ""]),
        ([f"P{n}" for n in range(24)], 24, ["Median", 51, 133]),
        (["north"] * 12 + ["south"] * 12, 12, ["Summe", sum(AGES[:12]), sum(PRESSURES[:12])]),
        (["north"] * 12 + ["south"] * 12, 24, ["", sum(AGES), sum(PRESSURES)]),
    ],
)
def test_a_summary_row_anywhere_is_refused_by_its_place(saved, first_cells, at, summary):
    rows = [[first, *row] for first, row in zip(first_cells, PATIENTS, strict=True)]
    rows.insert(at, summary)
    with pytest.raises(DataError, match=rf"row of totals.* (line|row) {at + 2}\b"):
        read_table(saved([["who", "age", "sbp"], *rows]), STUDY)


def test_a_minimum_and_a_maximum_below_the_patients_are_refused(saved):
    rows = [[number, *row] for number, row in enumerate(PATIENTS)] + [["Min", 30, 110], ["Max", 74, 159]]
    with pytest.raises(DataError, match=r"26 \('Min'\), \w+ 27 \('Max'\)"):
        read_table(saved([["who", "age", "sbp"], *rows]), STUDY)


# Cells.


def test_codes_in_text_keep_their_zeros(saved):
    cells = ["0389", "389", "250.1", "250.10", "250.0", "250.00", "1", "1.0", "true", "1.00"]
    path = saved([["age", "code"], *[[60, cell] for cell in cells]])

    def kept(level):
        counted = read_table(path, study_with({"code": {"levels": [level]}}, age={}))[1].counted
        return [cell for cell, is_kept in zip(cells, counted, strict=True) if is_kept]

    assert [kept(level) for level in ("0389", "250.1", "250.00")] == [["0389"], ["250.1"], ["250.00"]]
    assert kept("1") == ["1", "1.0", "true", "1.00"]


def test_a_code_stored_as_a_number_has_no_spelling(tmp_path):
    study = study_with(code={"levels": ["0389", "250.10"]})
    path = write_workbook(tmp_path / "a.xlsx", data=[["code"], [389], [250.1], ["389"]])
    np.testing.assert_array_equal(column(path, study), [0, 1, NAN])
    assert column(pl.DataFrame({"code": [389, 250.1]}, strict=False), study).tolist() == [0, 1]


def test_a_float32_equals_the_studys_number_wherever_they_are_compared(tmp_path):
    frame = pl.DataFrame({"hba1c": [5.6, 5.7, 6.4, 6.5, 99.9]}, schema={"hba1c": pl.Float32})
    frame.write_parquet(tmp_path / "a.parquet")
    pandas_frame = pd.DataFrame({"hba1c": frame["hba1c"].to_numpy()})
    pandas_frame.to_stata(tmp_path / "a.dta", write_index=False)
    for source in (tmp_path / "a.parquet", tmp_path / "a.dta", frame, pandas_frame):
        study = study_with({"hba1c": {"min": 5.7, "max": 6.4}}, hba1c={"range": [5.6, 6.5], "missing": [99.9]})
        reading = read_table(source, study)[1]
        assert reading.counted.tolist() == [False, True, True, False, False]
        assert reading.n_odd == 0
        assert column(source, study_with(hba1c={"levels": [5.7, 6.4]}))[1:3].tolist() == [0, 1]


def test_a_censored_value_is_read_as_its_limit_with_one_remark(saved):
    path = saved([["egfr", "age"], *[[cell, 60] for cell in (55, ">90", "<0.01", ">= 60", "≤5", "<LOD")]])
    values, reading = read_table(path, study_with(egfr={"missing": ["<LOD"]}, age={}))
    np.testing.assert_array_equal(values[:, 0], [55, 90, 0.01, 60, 5, NAN])
    assert reading.n_odd == 0
    (remark,) = reading.remarks
    assert "4 cell(s) that are limits" in remark


@pytest.mark.parametrize("separator", ["\t", "|"])
def test_a_thousands_point_is_not_taken_for_a_decimal_point(tmp_path, separator):
    path = write_text(tmp_path / "a.tsv", [["ferritin", "potassium"], [381, "4,0"], ["3.488", "4,8"]], separator)
    with pytest.raises(DataError, match=r"'3\.488' in column 'ferritin', line 3.* decimal"):
        read_table(path, study_with(ferritin={}))
    assert column(Dataset(path=path, decimal=","), study_with(ferritin={})).tolist() == [381, 3488]


@pytest.mark.parametrize("error", ["#REF!", "#NAME?", "#NUM!", "#SPILL!"])
def test_spreadsheet_errors_in_a_csv_are_missing(tmp_path, error):
    path = write_text(tmp_path / "a.csv", [["age", "sex"], [60, "f"], [error, error], [70, "m"]])
    values, reading = read_table(path, study_with(age={}, sex={"levels": ["f", "m"]}))
    np.testing.assert_array_equal(values, [[60, 0], [NAN, NAN], [70, 1]])
    assert reading.n_odd == 0


def test_percentages_stored_as_fractions_get_a_warning(saved):
    study = study_with(ef={"range": [0, 100]})
    fractions = [[0.58, 1], [0.61, 1], [0.35, 1]]
    reading = read_table(saved([["ef", "n"], *fractions, *[[50 + n, 1] for n in range(9)]]), study)[1]
    assert "100 times below the rest" in reading.remarks[0]
    skewed = np.random.default_rng(0).lognormal(1, 2, 300).clip(max=100).round(2)
    assert read_table(saved([["ef", "n"], *[[value, 1] for value in skewed]]), study)[1].remarks == []


# Headers and the forms of text files.


def test_a_header_of_codes_is_a_header(saved):
    path = saved([["id", "E10", "E11", "E66"], *[[number, number % 2, 1, 0] for number in range(6)]])
    assert column(path, study_with(E10={})).tolist() == [0, 1] * 3


def test_a_header_of_two_rows_with_merged_cells_or_units(saved):
    rows = [[number, *row, 80, 70] for number, row in enumerate(PATIENTS)]
    assert_patients(saved([["id", "age", "Vitals", "", ""], ["", "", "sbp", "dbp", "hr"], *rows]))
    assert_patients(saved([["id", "age", "sbp", "dbp", "hr"], ["", "years", "mmHg", "mmHg", "-"], *rows]))


def test_another_code_page_is_named_as_the_cause_and_can_be_stated(tmp_path):
    path = write_text(tmp_path / "a.csv", [["age", "ciśnienie"], *PATIENTS], ";", "cp1250")
    study = study_with(age={}, **{"ciśnienie": {}})
    with pytest.raises(DataError, match=r"line 1, has 'ciœnienie'.*`encoding`"):
        read_table(path, study)
    assert_patients(Dataset(path=path, encoding="windows-1250"), study)


@pytest.mark.parametrize(("separator", "quote"), [(" ", '"'), (" ", ""), ("\t", '"'), ("   ", "")])
def test_rs_tables_with_row_names(tmp_path, separator, quote):
    rows = [[f"{quote}{number}{quote}", *row] for number, row in enumerate(PATIENTS, 1)]
    assert_patients(write_text(tmp_path / "a.txt", [[f"{quote}age{quote}", f"{quote}sbp{quote}"], *rows], separator))


@pytest.mark.parametrize(("name", "encoding"), [("a.xls", "utf-8"), ("a.xlsx", "utf-8"), ("a.xls", "utf-16")])
def test_text_under_a_workbooks_name(tmp_path, name, encoding):
    assert_patients(write_text(tmp_path / name, [["age", "sbp"], *PATIENTS], "\t", encoding))


@pytest.mark.parametrize("n_marks", [1, 2])
def test_inch_marks_inside_cells_are_letters(tmp_path, n_marks):
    heights = ["5'7\""] * n_marks + ["170 cm"] * (len(PATIENTS) - n_marks)
    rows = [[age, height, pressure] for (age, pressure), height in zip(PATIENTS, heights, strict=True)]
    assert_patients(write_text(tmp_path / "a.tsv", [["age", "height", "sbp"], *rows], "\t"))


# Workbooks and statistics files.


def test_a_new_error_value_or_a_chart_sheet_leaves_a_workbook_whole(tmp_path):
    with xlsxwriter.Workbook(draft := tmp_path / "draft.xlsx") as book:
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=data!$A$2:$A$3"})
        book.add_chartsheet("chart").set_chart(chart)
        sheet = book.add_worksheet("data")
        for number, row in enumerate([["age", "sbp"], [60, 120], [70], [80]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula(2, 1, "=A1:A9", None, "#SPILL!")
        sheet.write_formula(3, 1, "=A1", None, "#CALC!")
    # The writer stores these results as text, where a spreadsheet stores them as errors.
    with zipfile.ZipFile(draft) as original, zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(b't="str"', b't="e"'))
    values, reading = read_table(path, STUDY)
    np.testing.assert_array_equal(values, [[60, 120], [70, NAN], [80, NAN]])
    assert reading.remarks == []


def test_labels_that_are_digits_are_not_mixed_with_codes(tmp_path):
    labels = {"admissions": {1: "0", 2: "1", 3: "2", 4: "3 or more"}}
    frame = pl.DataFrame({"admissions": [1.0, 2.0, 3.0, 4.0]})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    for levels in (["1", "2", "3", "4"], ["0", "1", "2", "3 or more"]):
        assert column(path, study_with(admissions={"levels": levels})).tolist() == [0, 1, 2, 3]
    reading = read_table(path, study_with({"admissions": {"levels": ["1"]}}, ADMISSIONS={}))[1]
    assert "'admissions' is ambiguous" in reading.misreadings[0]
    assert not reading.counted.any()


def test_a_transport_file_in_latin_1(tmp_path):
    frame = pl.DataFrame({"age": [60.0, 70.0], "ward": ["S@d", "Nord"]})
    pyreadstat.write_xport(frame, path := tmp_path / "a.xpt", column_labels=["Age (@)", "Ward"])
    path.write_bytes(path.read_bytes().replace(b"(@)", b"(\xb5)").replace(b"S@d", b"S\xfcd"))
    values, _ = read_table(path, study_with(age={}, ward={"levels": ["Nord", "Süd"]}))
    assert values.tolist() == [[60, 1], [70, 0]]


def test_an_identifier_stored_as_a_float_has_no_decimals(tmp_path):
    frame = pl.DataFrame({"mrn": [100001.0, 123456789012345.0], "age": [60.0, 70.0]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav")
    frame.write_parquet(tmp_path / "a.parquet")
    write_workbook(tmp_path / "a.xlsx", data=[frame.columns, *frame.rows()])
    for name in ("a.sav", "a.parquet", "a.xlsx"):
        reading = read_table(Dataset(path=tmp_path / name, id="mrn"), study_with(age={}))[1]
        assert reading.ids.to_list() == ["100001", "123456789012345"]


# People.


def test_a_missing_code_is_no_person(saved):
    people = ["a", "NA", "", "unknown", -9, "NA", "b", "a"]
    path = saved([["mrn", "age"], *[[person, 60] for person in people]])
    reading = read_table(Dataset(path=path, person="mrn", missing=[-9]), study_with(age={}))[1]
    assert np.flatnonzero(reading.counted).tolist() == [0, 6]
    assert (reading.n_people, reading.n_checked) == (2, 2)
    (remark,) = reading.remarks
    assert "5 row(s), from data row 2, have no person" in remark
    with pytest.raises(DataError, match="no row has a person"):
        read_table(saved([["mrn", "age"], ["NA", 60], ["NA", 70], ["-", 75]]), study_with(age={}), "mrn")


def test_binary_and_uuid_people(tmp_path):
    people = [uuid.UUID(int=2**128 - number) for number in (1, 2, 1)]
    frame = pl.DataFrame({"who": [person.bytes for person in people], "age": [1, 2, 3]})
    frame.write_parquet(tmp_path / "a.parquet")
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("CREATE TABLE t (who, age)")
        db.executemany("INSERT INTO t VALUES (?, ?)", frame.rows())
    query = Dataset(url=f"sqlite:///{tmp_path / 'a.db'}", query="SELECT * FROM t")
    objects = frame.with_columns(who=pl.Series(people, dtype=pl.Object))
    extension = frame.with_columns(pl.col("who").ext.to(pl.Extension("arrow.uuid", pl.Binary)))
    for source in (tmp_path / "a.parquet", query, objects, extension, pd.DataFrame({"who": people, "age": [1, 2, 3]})):
        assert read_table(source, study_with(age={}), "who")[1].counted.tolist() == [True, True, False]


@pytest.mark.parametrize("cap", [1, 2])
def test_values_on_several_rows_of_a_person_are_named_as_the_cause(saved, cap):
    rows = [row for number, age in enumerate(AGES) for row in ([number, "", age, ""], [number, "labs", "", 5])]
    path = saved([["record_id", "instrument", "age", "crp"], *rows])
    study = study_with(age={}, crp={}).replace(privacy={"rows_per_person": cap})
    (misreading,) = read_table(path, study, "record_id")[1].misreadings
    assert "values lie on several rows" in misreading
    assert "grouping on 'record_id'" in misreading


# Parquet folders.


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("part", ["..", ".", "data", "data/ward=icu"])
def test_a_table_with_a_log_is_refused(tmp_path, log, kind, part):
    table = tmp_path / "lake" / "table"
    (table / "data" / "ward=icu").mkdir(parents=True)
    pl.DataFrame({"age": AGES, "sbp": PRESSURES}).write_parquet(table / "data" / "ward=icu" / "0.parquet")
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    with pytest.raises(DataError, match=f"{kind} table"):
        read_table(table / part, STUDY)


def test_parquet_parts_without_an_extension_are_read_and_other_data_is_not_passed_over(tmp_path):
    frame = pl.DataFrame({"age": AGES, "sbp": PRESSURES})
    frame[:10].write_parquet(tmp_path / "000000_0")
    frame[10:20, ::-1].write_parquet(tmp_path / "000001_0.snappy")
    frame[20:].write_parquet(tmp_path / "000002_0.parquet")
    (tmp_path / "README.md").write_text("An export.")
    assert_patients(tmp_path)
    (tmp_path / "000003_0").touch()
    with pytest.raises(DataError, match="000003_0 is not a whole Parquet file"):
        read_table(tmp_path, STUDY)


def test_a_code_in_a_folders_name_keeps_its_zeros(tmp_path):
    pl.DataFrame({"age": [1, 2], "icd": ["0389", "389"]}).write_parquet(tmp_path / "a", partition_by="icd")
    for file in tmp_path.rglob("*.parquet"):
        pl.read_parquet(file, hive_partitioning=False).drop("icd").write_parquet(file)
    assert column(tmp_path / "a", study_with(icd={"levels": ["389", "0389"]})).tolist() == [1, 0]


# Passwords.


def test_a_password_from_the_environment_arrives_as_it_is(monkeypatch):
    need(find_programs(), "PostgreSQL's server")
    monkeypatch.setenv("PASSWORD", password := "p@ss%41:w/o?r#d$ &")
    with closing(Postgres(password=password)) as server:
        url = f"postgresql://covey:${{PASSWORD}}@/postgres?host={server.socket_folder}"
        assert column(Dataset(url=url, query="SELECT 60 AS age"), study_with(age={})).tolist() == [60]


@pytest.mark.parametrize(
    ("template", "value", "cause"),
    [
        ("postgresql://covey:${SECRET}@127.0.0.1:1/db", "a@127.0.0.1:Zq7", "query failed"),
        ("${SECRET}", "postgresql://covey:a@127.0.0.1:Zq7@127.0.0.1:1/db", "not a database URL"),
        ("${SECRET}", "postgresql://covey:a@127.0.0.1:1/Zq7@127.0.0.1:1/db", "not a database URL"),
        ("postgresql://covey:${UNSET}@127.0.0.1:1/db", "", "UNSET, which is not set"),
    ],
)
def test_no_error_shows_a_password(monkeypatch, template, value, cause):
    monkeypatch.setenv("SECRET", value)
    with pytest.raises(DataError, match=cause) as error:
        read_table(Dataset(url=template, query="SELECT 1"), STUDY)
    assert "Zq7" not in str(error.value)


# Drafting and predicting.


def test_a_draft_keeps_none_and_signs_as_levels_and_gives_each_column_its_kind(tmp_path):
    columns = {
        "oxygen": ["None", "Nasal", "Mask"] * 20,
        "rhesus": ["+", "-"] * 30,
        "icd": ["0389", "4280", "25000"] * 20,
        "egfr": [">90"] * 20 + list(map(str, range(40, 80))),
        "platelets": np.random.default_rng(0).choice(np.arange(50, 500), 60, replace=False),
        "crp": ["-"] * 25 + list(map(str, range(35))),
        "row": range(60),
    }
    pl.DataFrame(columns).write_csv(path := tmp_path / "a.csv")
    (tmp_path / "study.toml").write_text(draft_study(open_source(path), "draft"))
    study = load_study(tmp_path / "study.toml")
    assert {name: feature.levels for name, feature in study.features.items()} == {
        "oxygen": ["Mask", "Nasal", "None"],
        "rhesus": ["+", "-"],
        "icd": ["0389", "25000", "4280"],
        "egfr": None,
        "platelets": None,
        "crp": None,
    }
    assert read_table(path, study)[1].n_odd == 0


def test_one_patient_out_of_range_gets_a_label_and_a_warning_but_another_unit_is_refused(tmp_path):
    features = {"age": {"range": [18, 90]}, "sex": {"levels": ["f", "m"]}}
    frame = pl.DataFrame({"age": [30, 80] * 20, "sex": ["f", "m"] * 20})
    model = covey.simulate({"features": features, "method": {"k": 2}, "privacy": {"level": "exact"}}, [frame])
    with pytest.warns(DataWarning, match="outside its range"):
        labels = model.predict(write_text(tmp_path / "new.csv", [["age", "sex"], [93, "m"]]))
    assert labels.tolist() == [model.predict(frame)[1]]
    only_words = write_text(tmp_path / "new.csv", [["age", "sex"], ["NA", "m"]])
    assert model.predict(only_words).tolist() == labels.tolist()
    with pytest.raises(DataError, match="outside its range"):
        model.predict(frame.with_columns(pl.col("age") * 12))
