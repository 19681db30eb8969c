"""Plain files, and a site's own names, codes and units, give the clean table's values."""

import gzip
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from clean_table import CLEAN, NAN, STUDY, VALUES, assert_reads
from covey.tables.dataset import Dataset
from covey.tables.drafting import draft_study
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.TSV.GZ"])
def test_text_files(tmp_path, name, encoding):
    content = (CLEAN.replace(",", "\t") if "TSV" in name else CLEAN).encode(encoding)
    (tmp_path / name).write_bytes(content if name == "a.csv" else gzip.compress(content))
    assert_reads(tmp_path / name)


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
