"""A small file that asks for much memory or time is refused by its limit, and the process lives on."""

import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from covey.tables.dataset import Dataset
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table, run

STUDY = load_study({"features": {"age": {}}})
MEGABYTE = 1 << 20


def write_workbook(path, stray_cell=None):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("data")
        for number, row in enumerate([["age", "sbp"], [60, 120], [70, 130]]):
            sheet.write_row(number, 0, row)
        if stray_cell:
            sheet.write(stray_cell, "x")
    return path


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576"])
def test_a_stray_cell_far_from_the_table_is_refused_and_aborts_nothing(tmp_path, cell):
    result = run("covey", "study", "init", write_workbook(tmp_path / "a.xlsx", cell))
    assert result.returncode == 1
    assert "limit" in result.stderr
    assert "stray cell" in result.stderr


def test_a_load_that_takes_too_long_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.tables.capped.BASE_SECONDS", 0)
    monkeypatch.setattr("covey.tables.capped.SECONDS_PER_MEGABYTE", 0)
    with pytest.raises(DataError, match="takes more than 0 s to load"):
        read_table(write_workbook(tmp_path / "a.xlsx"), STUDY)


def test_a_workbook_that_unpacks_beyond_reason(tmp_path):
    with zipfile.ZipFile(path := write_workbook(tmp_path / "a.xlsx"), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet2.xml", bytes(70 * MEGABYTE))
    with pytest.raises(DataError, match="unpacks to more than 200 times its size"):
        read_table(path, STUDY)


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize("filling", [b"a", b"\n"])
def test_a_gzip_that_unpacks_beyond_reason(tmp_path, filling, encoding):
    member = gzip.compress(filling * MEGABYTE)
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"age,sbp\n" + b"60,120\n" * 300) + member * 100)
    with pytest.raises(DataError, match="which is the limit"):
        read_table(Dataset(path=path, encoding=encoding), STUDY)


@pytest.mark.parametrize(
    ("start", "filling", "end", "cause"),
    [
        ("", "a", "", "line 1 is longer than 4 MB"),
        ("age,note\n" + "60,x\n" * 300 + "70,", "a", "\n", "line 302 is longer than 4 MB"),
        ("age,note\n" + "60,x\n" * 300 + '70,"', "a\n", "", "line 302 has a quote that is not closed"),
    ],
    ids=["first line", "later line", "open quote"],
)
def test_a_row_without_end(tmp_path, start, filling, end, cause):
    (path := tmp_path / "a.csv").write_text(start + filling * 5 * MEGABYTE + end)
    with pytest.raises(DataError, match=cause):
        read_table(path, STUDY)


def test_too_many_columns(tmp_path):
    (path := tmp_path / "a.csv").write_text("age" + ",x" * 30_000 + "\n60" + ",1" * 30_000 + "\n")
    with pytest.raises(DataError, match="more than 20,000 columns"):
        read_table(path, STUDY)


def test_a_parquet_file_that_claims_more_rows_than_it_could_hold(tmp_path):
    empty = pl.select(age=pl.repeat(None, 60_000_000, dtype=pl.Boolean))
    empty.write_parquet(path := tmp_path / "a.parquet", row_group_size=len(empty), statistics=False)
    with pytest.raises(DataError, match="claims 60,000,000 rows"):
        read_table(path, STUDY)
