"""Once a form is settled, no study steers the reading, and no line of a file changes another."""

import sqlite3
import sys
import tomllib
from contextlib import closing

import numpy as np
import polars as pl
import pyreadstat
import pytest
import tomli_w
import xlsxwriter
from distributed import LocalCluster
from hypothesis import example, given, settings
from hypothesis import strategies as st

from covey.site import dask_engine
from covey.tables.dataset import Dataset
from covey.tables.forms import describe_form, missing_columns, settle
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table

NAN = np.nan
WARDS = {"levels": ["Süd", "Nord"]}
STUDIES = [
    load_study(content)
    for content in (
        {"features": {"age": {}}},
        {"features": {"dose": {"range": [0.5, 2000], "transform": "log"}, "ward": WARDS}},
        {"features": {"dose": {}, "DOSE": {"levels": ["1", "1.5"]}, "Age": {"missing": [30]}}},
        {"features": {"name": {}, "age": {}}, "cohort": {"ward": {"not_levels": ["Nord"]}, "dose": {"min": 1}}},
    )
]
GUESSES = load_study({"features": {"age": {}, "Sum": {}, "Süd": {}, "P0": {}}})
HEADER = ["name", "age", "dose", "ward", "note"]
ROWS = [
    [f"P{n}", str(30 + 3 * n), ["1", "1.5", " 1.0", "1250"][n % 4], WARDS["levels"][n % 2], "5'7\"" if n == 6 else "x"]
    for n in range(12)
]
# Per export: its encoding, separator and line break.
EXPORTS = [("utf-8", ",", "\n"), ("cp1252", ";", "\r\n"), ("utf-16-le", "\t", "\r\n")]
ODD_CELLS = [
    *("", "NA", "7", "Sum", "Total", "Mean", "1,250", "1.250", '"1,250"', "2,5", ">100000", "1e999", "#REF!", "age"),
    *('"', '""', '"open', 'shut"', '"a""b"', '"two\nlines"', "Süd", "\x1a", "\x00", "\t", ";", ",", " "),
    *(b"\xe9\x00", b"\xff\xfe", b"\xc3\xbc", b"\x81\x8d", b"\x00\xd8"),
]


def write_csv(path, text):
    path.write_text(text, "utf-8")
    return settle(Dataset(path=path))


def outcome(dataset, study):
    try:
        return read_table(dataset, study)[0]
    except DataError as error:
        return str(error)


@settings(max_examples=100)
@given(
    export=st.sampled_from(EXPORTS),
    at=st.integers(0, len(ROWS)),
    cells=st.lists(st.sampled_from(ODD_CELLS), min_size=5, max_size=5)
    | st.lists(st.sampled_from(ODD_CELLS) | st.text('1,.;"\tae ', max_size=4), max_size=6),
)
@example(export=EXPORTS[0], at=12, cells=["Sum", "61", '"1,250"', "Süd", b"caf\xe9"])
@example(export=EXPORTS[0], at=3, cells=["P", "61", ">100000", "Süd", '"open'])
@example(export=EXPORTS[1], at=0, cells=["P", "2,5", "1.250", b"S\xc3\xbcd", "x"])
def test_one_more_line_changes_no_other_row_and_no_studys_refusal(tmp_path_factory, export, at, cells):
    encoding, separator, newline = export

    def line_of(row):
        encoded = [cell if isinstance(cell, bytes) else cell.encode(encoding) for cell in row]
        return separator.encode(encoding).join(encoded) + newline.encode(encoding)

    path = tmp_path_factory.getbasetemp() / "property.csv"
    lines = [line_of(row) for row in (HEADER, *ROWS)]
    path.write_bytes(b"".join(lines))
    dataset = settle(Dataset(path=path))
    before = [outcome(dataset, study) for study in STUDIES]

    lines.insert(1 + at, line_of(cells))
    path.write_bytes(b"".join(lines))
    after = [outcome(dataset, study) for study in STUDIES]

    assert [missing_columns(dataset, study) for study in STUDIES] == [[]] * len(STUDIES)
    assert missing_columns(dataset, GUESSES) == ["Sum", "Süd", "P0"]
    if any(isinstance(one, str) for one in after):
        assert [str(one) for one in after] == [after[0]] * len(STUDIES)
        return
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(new[:at], old[:at])
        np.testing.assert_array_equal(new[len(new) - len(old) + at :], old[at:])


def test_a_form_survives_toml_and_says_how_the_file_is_read(tmp_path):
    (path := tmp_path / "a.csv").write_text('Export\n\nAge;"Ward\nname";\n61,5;Süd;\n70;Nord;\n', "cp1252")
    dataset = settle(Dataset(path=path))
    stored = tomli_w.dumps(dataset.model_dump(mode="json", exclude_none=True))
    assert Dataset(**tomllib.loads(stored)) == dataset
    assert describe_form(dataset) == [
        "Read as a text file, encoding cp1252, separated by semicolons, decimal comma.",
        "The header is line 3.",
        "2 column(s): 'Age', 'Ward\\nname'.",
    ]


@pytest.mark.parametrize(
    ("edit", "stays"),
    [
        ({"decimal": ","}, False),
        ({"decimal": "."}, True),
        ({"encoding": "cp1250"}, False),
        ({"encoding": "UTF8"}, True),
        ({"separator": ";"}, False),
        ({"header_row": 2}, False),
        ({"header": ["a", "b"]}, False),
        ({"person": "nobody"}, False),
        ({"person": "WHO"}, True),
        ({"path": "a.parquet"}, False),
        ({"path": "next month.csv", "missing": [9], "one_row_per_person": True}, True),
    ],
)
def test_an_edit_that_the_form_contradicts_unsettles_the_data_set(tmp_path, edit, stays):
    assert write_csv(tmp_path / "a.csv", "who,age\na,61.5\n").replace(**edit).settled == stays


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"person": "who", "one_row_per_person": True}, "or else one_row_per_person"), ({"encoding": "zip"}, "encoding")],
)
def test_keys_that_cannot_be(keys, cause):
    with pytest.raises(DataError, match=cause):
        Dataset.parse({"path": "a.csv", **keys}, "site.toml", DataError)


def test_settling_checks_the_whole_file_and_the_data_sets_own_columns(tmp_path):
    (path := tmp_path / "a.csv").write_text("who,age\n" + "a,1\n" * 1000)
    for key in ("person", "id"):
        with pytest.raises(DataError, match=f"no column 'mrn', which is the data set's `{key}`"):
            settle(Dataset(path=path, **{key: "mrn"}))
    with pytest.raises(DataError, match="line 1002 has 1 cell"):
        write_csv(path, path.read_text() + "b\n")


def test_missing_columns_come_from_the_form_alone(tmp_path):
    frame = pl.DataFrame({"age": [1], "KREA": [1], "x": [1], "X ": [1], "codes": [[1]]})
    frame.write_parquet(path := tmp_path / "a.parquet")
    columns = {"creatinine": {"source": "krea"}, "urea": {"source": "HST"}, "lactate": {"absent": True}}
    dataset = settle(Dataset(path=path, columns=columns))
    path.unlink()
    assert open_source(dataset).dataset == dataset

    def lacking(*names):
        return missing_columns(dataset, load_study({"features": {name: {} for name in names}}))

    assert lacking("AGE", "creatinine", "lactate", "x") == []
    assert lacking("age", "urea", "X", "codes", "sex") == ["urea", "X", "codes", "sex"]
    assert lacking("lactate") == ["lactate"]
    spellings = ["age" + " " * n for n in range(9)]
    assert (lacking(*spellings[:8]), lacking(*spellings)) == ([], spellings)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dose,age\n1,60\n", "line 1 is no longer the header"),
        ("age,dose,new\n60,1,1\n", "line 1 is no longer the header"),
        ("age;dose\n60;1\n", "line 1 is no longer the header"),
        ("Export\nage,dose\n60,1\n", "line 1 is no longer the header"),
        ("", "line 1 is no longer the header"),
        ("age,dose\n", "has no rows"),
        ("age,dose\n60,1\n70,12", "half-written"),
        ('age,dose\n60,"1\n70,2"\n', "line 2 has a quote that is not closed"),
        ("age,dose\n60,1\n70,2\nTotal,3\n", "row of totals"),
    ],
)
def test_a_changed_or_faulty_file_is_one_fault_for_every_study(tmp_path, text, cause):
    dataset = write_csv(path := tmp_path / "a.csv", "age,dose\n60,1\n70,2\n")
    path.write_text(text)
    faults = {outcome(dataset, load_study({"features": {name: {}}})) for name in ("age", "dose")}
    assert len(faults) == 1
    assert cause in faults.pop()


def test_a_header_that_appears_or_changes_in_its_upper_row_is_a_fault(tmp_path):
    (path := tmp_path / "a.csv").write_text("60,1\n")
    dataset = settle(Dataset(path=path, header=["age", "dose"]))
    path.write_text("dose,age\n1,60\n")
    assert "now starts with a header" in outcome(dataset, STUDIES[0])
    dataset = write_csv(path, "id,age,Vitals,\n,,sbp,dbp\n1,60,120,80\n2,70,130,85\n")
    path.write_text(path.read_text().replace("id,age", "age,id"))
    assert "no longer the header" in outcome(dataset, STUDIES[0])


def test_a_file_that_is_written_to_while_it_is_read_is_a_fault(tmp_path):
    dataset = write_csv(path := tmp_path / "a.csv", "age,dose\n60,1\n")
    with pytest.raises(DataError, match="changed while it was read"):
        read(open_source(dataset), STUDIES[0], lambda _: path.write_text("age,dose\n60,1\n70,2\n"))


def test_damage_to_a_parquet_column_is_a_fault_also_for_a_study_that_does_not_read_it(tmp_path):
    frame = pl.DataFrame({"age": [60.0] * 5000, "dose": np.random.default_rng(0).random(5000)})
    frame.write_parquet(path := tmp_path / "a.parquet")
    dataset = settle(Dataset(path=path))
    content = path.read_bytes()
    start = content.rindex(b"\x28\xb5\x2f\xfd")  # The start of the last compressed page.
    path.write_bytes(content[:start] + bytes(40) + content[start + 40 :])
    assert pl.read_parquet(path, columns=["age"]).height == 5000
    assert "not a whole Parquet file" in outcome(dataset, STUDIES[0])


def write_workbook(path, frame):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("about").write_column(0, 0, ["Export", "Ask the ward"])
        sheet = book.add_worksheet("data")
        for number, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(number + 2, 1, row)


def write_database(path, frame):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DROP TABLE IF EXISTS t")
        db.execute(f"CREATE TABLE t ({', '.join(frame.columns)})")
        db.executemany("INSERT INTO t VALUES (?, ?)", frame.rows())


WRITERS = {
    "a.xlsx": write_workbook,
    "a.db": write_database,
    "a.sav": lambda path, frame: pyreadstat.write_sav(frame, path),
    "a.parquet": lambda path, frame: frame.write_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_source_takes_new_rows_but_not_new_columns(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, pl.DataFrame({"age": [60.0], "dose": [1.0]}))
    dataset = settle(
        Dataset(url=f"sqlite:///{path}", query="SELECT * FROM t") if name == "a.db" else Dataset(path=path)
    )
    assert dataset.form.header_line == (3 if name == "a.xlsx" else 0)
    WRITERS[name](path, pl.DataFrame({"age": [61.0, 70.0], "dose": [1.0, 2.0]}))
    assert outcome(dataset, STUDIES[0]).tolist() == [[61], [70]]
    WRITERS[name](path, pl.DataFrame({"age": [60.0], "weight": [1.0]}))
    assert "has changed its form" in outcome(dataset, STUDIES[0])


def test_a_doubtful_number_that_comes_later_is_unreadable_until_the_mark_is_stated(tmp_path):
    dataset = write_csv(path := tmp_path / "a.csv", "age,dose\n60,1\n")
    path.write_text('age,dose\n"1,250",1\n"2,5",1\n1.250,1\n')
    np.testing.assert_array_equal(outcome(dataset, STUDIES[0])[:, 0], [NAN, 2.5, 1.25])
    assert outcome(dataset.replace(decimal="."), STUDIES[0])[:, 0].tolist() == [1250, 2.5, 1.25]


def test_people_and_odd_cells_are_counted_whatever_the_cohort_and_without_remarks_if_asked():
    frame = pl.DataFrame({"who": ["a", "a", "b", "c", "NA"], "age": ["old", "old", "200", "60", "old"], "x": [0] * 5})
    study = load_study({"features": {"age": {"range": [0, 100]}}, "cohort": {"x": {"min": 1}}})
    for explain in (True, False):
        reading = read_table(frame, study, "who", explain=explain)[1]
        assert (reading.n_people, reading.n_checked, reading.n_odd) == (3, 3, 2)
        assert reading.odd_cells == {"age": 4, "x": 0}
        assert bool(reading.remarks) == bool(reading.misreadings) == explain
    assert read_table(frame, study)[1].n_people == 5


@pytest.mark.parametrize("cell", ["high", ">100000", "99999", '"1,250"', "", "NA", "1e-300", "Süd", "Sum"])
@pytest.mark.parametrize("position", range(4))
def test_an_odd_cell_starts_no_step_that_is_otherwise_skipped(tmp_path, monkeypatch, cell, position):
    """The steps are the calls into polars. What is left is Python's work on that one cell."""
    monkeypatch.setattr("covey_core.kernels.cpu.pool.thread_count", lambda: 1)
    rows = [HEADER[:4], *[[f"P{n}", str(30 + n), "1.5", "Nord"] for n in range(12)]]
    path = tmp_path / "a.csv"
    study = STUDIES[1].replace(describe={"age": {"range": [0, 100]}}, cohort={"ward": {"levels": ["Nord"]}})
    dataset = write_csv(path, "".join(",".join(row) + "\n" for row in rows)).replace(person="name")

    def steps():
        calls = []

        def record(frame, event, _):
            caller = frame.f_back.f_globals["__name__"] if frame.f_back else ""
            if event == "call" and "polars" in frame.f_code.co_filename and caller.startswith("covey."):
                calls.append(frame.f_code.co_name)

        source = open_source(dataset)
        sys.setprofile(record)
        try:
            read(source, study, explain=False)
        finally:
            sys.setprofile(None)
        return calls

    steps()  # The first read imports and compiles.
    clean = steps()
    rows[5][position] = cell
    path.write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
    assert "concat" in clean
    assert steps() == clean


def test_dask_settles_and_reads_as_the_local_engine_does(tmp_path):
    for number, doses in enumerate([["1,5", "high"], ["1,250", "2"]]):
        pl.DataFrame({"who": ["a", f"b{number}"], "dose": doses}).write_parquet(tmp_path / f"{number}.parquet")
    study = load_study({"features": {"dose": {}}})
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(**options) as cluster:
        stated = Dataset(path=tmp_path, person="who", engine="dask", scheduler=cluster.scheduler_address)
        dataset = dask_engine.settle(stated)
        assert dataset == settle(stated)
        assert dataset.form.decimal == ","
        assert dask_engine.survey(dataset, study).remarks == read_table(dataset, study)[1].remarks != []
        quiet = dask_engine.survey(dataset, study, explain=False)
        assert (quiet.remarks, quiet.n_people, quiet.odd_cells) == ([], 3, {"dose": 1})
        (tmp_path / "1.parquet").write_bytes(b"PAR1")
        with pytest.raises(DataError, match="not a whole Parquet file"):
            dask_engine.survey(dataset, study)
