"""Tables as people save them give the clean table's values, or an error that names the cause."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from covey.tables.dataset import Dataset
from covey.tables.reading import DataWarning, read_own
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.study.file import load_study
from support import read_table

NAN = np.nan
CLEAN = "age,sex,note\n61.5,f,x\n,m,y\n70,,z\n"
VALUES = [[61.5, 0], [NAN, 1], [70, NAN]]


def study_with(**features):
    return load_study({"method": {"k": 1}, "features": features})


def read(*arguments):
    values, reading = read_table(*arguments)
    return SimpleNamespace(values=values, **vars(reading))


STUDY = study_with(age={}, sex={"levels": ["f", "m"]})


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "data.csv"

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.replace(",", "\t").encode("utf-16-be"),
        CLEAN.replace("y", "é–€").encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("61.5", '"61,5"'),
        "Ward 7, by age\n\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
        "note,sex,age\nx,f,61.5\ny,m,\nz,,70\n",
        " Age , SEX ,note\n 61.5 , F ,x\nNA,M,y\n7e1,?,z\n",
        '"age","sex","note"\n"61.5","f","a,\n""b"""\n"","m",""\n"70","",""\n',
        "age,sex\n61.5,f,\nn/a,m,\n70,,\n",
    ],
)
def test_forms_of_one_csv_file(saved, content):
    reading = read(saved(content), STUDY)
    np.testing.assert_array_equal(reading.values, VALUES)
    assert reading.remarks == reading.misreadings == []


def test_parquet_and_frames(tmp_path):
    columns = {"sex": ["f", "m", None], "age": [61.5, None, 70]}
    pl.DataFrame(columns).write_parquet(tmp_path / "a[1].parquet")
    typed = pd.DataFrame(columns).astype({"sex": "category", "age": "Float32"})
    for source in (tmp_path / "a[1].parquet", pl.DataFrame(columns), pd.DataFrame(columns), typed):
        np.testing.assert_array_equal(read(source, STUDY).values, VALUES)


@pytest.mark.parametrize(
    "cells", [["1.0", " 0", "1"], [1.0, 0.0, 1.0], [1, 0, 1], [True, False, True], ["TRUE", "false", "1"]]
)
def test_levels_match_by_the_studys_list(cells):
    assert read(pl.DataFrame({"x": cells}), study_with(x={"levels": ["1", "0"]})).values[:, 0].tolist() == [0, 1, 0]


def test_a_listed_level_wins_over_a_spelling_of_missing_and_over_letter_case():
    study = study_with(x={"levels": ["None", "aa", "Aa"], "missing": [9]})
    values = read(pl.DataFrame({"x": ["none", "Aa", "aa", "AA", "9.0"]}), study).values[:, 0]
    np.testing.assert_array_equal(values, [0, 2, 1, NAN, NAN])


def test_accents_match_in_either_unicode_form():
    frame = pl.DataFrame({"Gro\u0308ße": ["Su\u0308d"]})
    assert read(frame, study_with(**{"Größe": {"levels": ["Nord", "Süd"]}})).values.tolist() == [[1]]


def test_missing_codes_then_range_then_transform(saved):
    study = study_with(x={"missing": [0, "not done"], "range": [1, 100], "transform": "log"})
    reading = read(saved("x\n0\nNot done\n10\n\n500\ninf\n"), study)
    np.testing.assert_allclose(reading.values[:, 0], np.log([NAN, NAN, 10, NAN, 100, NAN]))
    assert ["1 cell(s)" in reading.remarks[0], "outside its range" in reading.remarks[1]] == [True, True]


def test_decimals_that_first_appear_late_and_grouped_digits(saved):
    values = read(
        saved("x\n" + "1\n" * 5000 + '2.5\n"1,234.5"\n"1.234.567"\n"1 234,5"\n\uff11\uff12\n'), study_with(x={})
    ).values
    assert values[-5:, 0].tolist() == [2.5, 1234.5, 1234567, 1234.5, 12]


def test_a_few_bad_cells_are_missing_with_a_warning_and_most_are_an_error(saved):
    with pytest.warns(DataWarning, match="'minor' in line 4"):
        assert np.isnan(read_own(open_source(saved("age,sex\n1,f\n2,m\nminor,f\n")), STUDY)[0][2, 0])
    with pytest.raises(DataError, match=r"'sex' has 2 cell.* not among its levels"):
        read_own(open_source(saved("age,sex\n1,0\n2,1\n")), STUDY)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("age,sex\n", "has no rows"),
        ("id,age,sex\n1,60,f\nTotal,60,\n", "row of totals"),
        ("age,gender\n1,f\n", "no column 'sex'"),
        ("61,f\n70,m\n", "no header row"),
        ("age,sex,age\n1,f,2\n", "2 columns called 'age'"),
        ("age,sex\n1,f\n61,5,secret\n", "line 3 has 3 cell"),
        ("age,sex\n1,f\n6\n", "line 3 has 1 cell"),
        ('age,sex\n1,"f\n2,m\n3,f"\n', "line 2 opens a quote"),
        ('age,sex\n1,f\n2,"secret\n3,m\n', "line 3 has a quote"),
        ("age;sex\n1.234;f\n", "'1.234' in column 'age'"),
        ('age,sex\n"1,234",f\n25,m\n', "'1,234' in column 'age'"),
        ("Age in years,Gender\nage,sex\n61,f\n", "lines 1 and 2 could each be it"),
        ("age,sex\n61,5,f\n70,5,m\n", "line 2 has 3 cell"),
        ("age,sex\n1,f\n61,5,\n2,f\n", "line 3 has 3 cell"),
        ("age,sex\n1,f\n2,m\n\0\0\0\0", "line 4 has zero bytes"),
        ("<html><table><tr><td>age</td></tr></table></html>", "web page"),
        (b"PK\3\4\0\0", "not a text table"),
    ],
)
def test_a_bad_file_names_the_cause(saved, content, cause):
    with pytest.raises(DataError) as error:
        read(saved(content), STUDY)
    assert "data.csv" in str(error.value)
    assert cause in str(error.value)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("top", ["", "Export\n\n", "Ward,North\n", "Year,2024,\n", "a,b,c\n\n"])
def test_titles_are_passed_over_and_a_patients_row_is_never_the_header(saved, top):
    rows = "".join(f"M{n},{30 + n},pos\n" for n in range(9))
    path = saved(f"{top}who,age,hiv\n{rows}")
    assert read(path, study_with(age={})).values[:, 0].tolist() == list(range(30, 39))
    for guesses in (["M0", "30", "pos"], ["M3", "33", "pos"]):
        with pytest.raises(DataError) as error:
            read(path, study_with(**{guess: {} for guess in guesses}))
        assert error.value.missing_columns == guesses


def test_header_row_pins_a_header_of_numbers(saved):
    source = Dataset(path=saved("Export\n\n0,1\n5,6\n"), header_row=3)
    assert read(source, study_with(**{"1": {}})).values.tolist() == [[6]]


def test_other_bad_sources(tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    for source, cause in [
        (tmp_path / "cut.parquet", "not a whole Parquet"),
        (tmp_path / "absent.csv", "No such file"),
        (np.zeros((3, 2)), "columns match by name"),
        (pl.DataFrame({"age": [[1]], "sex": ["f"]}), "not numbers or text"),
    ]:
        with pytest.raises(DataError, match=cause):
            read(source, STUDY)


def test_only_a_persons_first_rows_count(saved):
    path = saved("who,age,sex\na,1,f\nb,2,f\n a,3,f\na,4,f\nb,5,f\n")
    assert read(path, STUDY, "who").counted.tolist() == [True, True, False, False, False]
    two_each = STUDY.replace(privacy={"rows_per_person": 2})
    assert read(path, two_each, "who").counted.tolist() == [True, True, True, False, True]
    with pytest.raises(DataError, match="no column 'patient'") as error:
        read(path, STUDY, "patient")
    assert error.value.missing_columns == []


def test_plain_numbers_are_the_nearest_floats_however_many_digits_they_have():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=2000) * 10.0 ** rng.integers(-25, 25, 2000)).tolist()
    texts = [format(number, style) for style in ("", ".18e", ".16g", ".2f", ".25f") for number in numbers]
    texts += ["9007199254740993", "+.5", "5.", "-0", "1E3", "1e-400"]
    assert read(pl.DataFrame({"x": texts}), study_with(x={})).values[:, 0].tolist() == list(map(float, texts))


@pytest.mark.parametrize("cell", ["1e", "e5", "1.2.3", "--1", "1e999", "0x10", "10³", "1_000", "2024-01-05", "1:80"])
def test_what_only_looks_like_a_number_is_reported(cell):
    reading = read(pl.DataFrame({"x": ["1", "2", cell]}), study_with(x={}))
    np.testing.assert_array_equal(reading.values[:, 0], [1, 2, NAN])
    assert reading.odd_cells == {"x": 1}
