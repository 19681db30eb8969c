"""Once a form is settled, no line of a file changes another, and every kind of source is held to its form."""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from distributed import LocalCluster
from hypothesis import example, given, settings
from hypothesis import strategies as st

from covey.site import dask_engine
from covey.tables.dataset import Dataset
from covey.tables.forms import missing_columns, settle
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table, settled_csv, values_or_error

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
    before = [values_or_error(dataset, study) for study in STUDIES]

    lines.insert(1 + at, line_of(cells))
    path.write_bytes(b"".join(lines))
    after = [values_or_error(dataset, study) for study in STUDIES]

    assert [missing_columns(dataset, study) for study in STUDIES] == [[]] * len(STUDIES)
    assert missing_columns(dataset, GUESSES) == ["Sum", "Süd", "P0"]
    if any(isinstance(one, str) for one in after):
        assert [str(one) for one in after] == [after[0]] * len(STUDIES)
        return
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(new[:at], old[:at])
        np.testing.assert_array_equal(new[len(new) - len(old) + at :], old[at:])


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
    assert values_or_error(dataset, STUDIES[0]).tolist() == [[61], [70]]
    WRITERS[name](path, pl.DataFrame({"age": [60.0], "weight": [1.0]}))
    assert "has changed its form" in values_or_error(dataset, STUDIES[0])


@pytest.mark.parametrize("cell", ["high", ">100000", "99999", '"1,250"', "", "NA", "1e-300", "Süd", "Sum"])
@pytest.mark.parametrize("position", range(4))
def test_an_odd_cell_starts_no_step_that_is_otherwise_skipped(tmp_path, monkeypatch, cell, position):
    """The steps are the calls into polars. What is left is Python's work on that one cell."""
    monkeypatch.setattr("covey_core.kernels.cpu.pool.thread_count", lambda: 1)
    rows = [HEADER[:4], *[[f"P{n}", str(30 + n), "1.5", "Nord"] for n in range(12)]]
    path = tmp_path / "a.csv"
    study = STUDIES[1].replace(describe={"age": {"range": [0, 100]}}, cohort={"ward": {"levels": ["Nord"]}})
    dataset = settled_csv(path, "".join(",".join(row) + "\n" for row in rows)).replace(person="name")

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
