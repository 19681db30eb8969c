"""Once a form is settled, no study steers the reading, and a file that departs from it is a fault."""

import tomllib

import numpy as np
import polars as pl
import pytest
import tomli_w

from covey.tables.dataset import Dataset
from covey.tables.forms import describe_form, missing_columns, settle
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table, settled_csv, values_or_error

NAN = np.nan
AGE_STUDY = load_study({"features": {"age": {}}})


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
    assert settled_csv(tmp_path / "a.csv", "who,age\na,61.5\n").replace(**edit).settled == stays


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
        settled_csv(path, path.read_text() + "b\n")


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
    dataset = settled_csv(path := tmp_path / "a.csv", "age,dose\n60,1\n70,2\n")
    path.write_text(text)
    faults = {values_or_error(dataset, load_study({"features": {name: {}}})) for name in ("age", "dose")}
    assert len(faults) == 1
    assert cause in faults.pop()


def test_a_header_that_appears_or_changes_in_its_upper_row_is_a_fault(tmp_path):
    (path := tmp_path / "a.csv").write_text("60,1\n")
    dataset = settle(Dataset(path=path, header=["age", "dose"]))
    path.write_text("dose,age\n1,60\n")
    assert "now starts with a header" in values_or_error(dataset, AGE_STUDY)
    dataset = settled_csv(path, "id,age,Vitals,\n,,sbp,dbp\n1,60,120,80\n2,70,130,85\n")
    path.write_text(path.read_text().replace("id,age", "age,id"))
    assert "no longer the header" in values_or_error(dataset, AGE_STUDY)


def test_a_file_that_is_written_to_while_it_is_read_is_a_fault(tmp_path):
    dataset = settled_csv(path := tmp_path / "a.csv", "age,dose\n60,1\n")
    with pytest.raises(DataError, match="changed while it was read"):
        read(open_source(dataset), AGE_STUDY, lambda _: path.write_text("age,dose\n60,1\n70,2\n"))


def test_damage_to_a_parquet_column_is_a_fault_also_for_a_study_that_does_not_read_it(tmp_path):
    frame = pl.DataFrame({"age": [60.0] * 5000, "dose": np.random.default_rng(0).random(5000)})
    frame.write_parquet(path := tmp_path / "a.parquet")
    dataset = settle(Dataset(path=path))
    content = path.read_bytes()
    start = content.rindex(b"\x28\xb5\x2f\xfd")  # The start of the last compressed page.
    path.write_bytes(content[:start] + bytes(40) + content[start + 40 :])
    assert pl.read_parquet(path, columns=["age"]).height == 5000
    assert "not a whole Parquet file" in values_or_error(dataset, AGE_STUDY)


def test_a_doubtful_number_that_comes_later_is_unreadable_until_the_mark_is_stated(tmp_path):
    dataset = settled_csv(path := tmp_path / "a.csv", "age,dose\n60,1\n")
    path.write_text('age,dose\n"1,250",1\n"2,5",1\n1.250,1\n')
    np.testing.assert_array_equal(values_or_error(dataset, AGE_STUDY)[:, 0], [NAN, 2.5, 1.25])
    assert values_or_error(dataset.replace(decimal="."), AGE_STUDY)[:, 0].tolist() == [1250, 2.5, 1.25]


def test_people_and_odd_cells_are_counted_whatever_the_cohort_and_without_remarks_if_asked():
    frame = pl.DataFrame({"who": ["a", "a", "b", "c", "NA"], "age": ["old", "old", "200", "60", "old"], "x": [0] * 5})
    study = load_study({"features": {"age": {"range": [0, 100]}}, "cohort": {"x": {"min": 1}}})
    for explain in (True, False):
        reading = read_table(frame, study, "who", explain=explain)[1]
        assert (reading.n_people, reading.n_checked, reading.n_odd) == (3, 3, 2)
        assert reading.odd_cells == {"age": 4, "x": 0}
        assert bool(reading.remarks) == bool(reading.misreadings) == explain
    assert read_table(frame, study)[1].n_people == 5
