"""The mean and sd that a draft offers are near the truth, are never taken up unasked, and show no patient."""

import tomllib

import numpy as np
import polars as pl
import pytest

from covey.tables.draft_scales import MIN_PEOPLE, suggest
from covey.tables.drafting import draft_study
from covey.tables.sources import open_source
from covey_core.columns.features import Feature
from covey_core.study.file import load_study


def normal(n_rows=2000, mean=62, sd=16):
    return np.random.default_rng(0).normal(mean, sd, n_rows)


def offers(draft):
    """The draft's features once every offer is taken up."""
    return load_study(tomllib.loads(draft.replace("{}  # or ", ""))).features


@pytest.mark.parametrize(("mean", "sd"), [(62, 16), (7.4, 0.07), (-3, 1), (2.5e5, 6e4), (0, 1e-6)])
def test_the_figures_are_near_the_truth_and_coarse(mean, sd):
    offered = suggest(normal(mean=mean, sd=sd))
    assert offered.transform is None
    assert (offered.mean, offered.sd) == pytest.approx((mean, sd), abs=0.2 * sd)
    assert float(f"{offered.sd:.2g}") == offered.sd


def test_a_skewed_column_is_offered_on_the_scale_of_its_transform():
    assert suggest(np.exp(normal(mean=0.6, sd=0.7))) == Feature(transform="log", mean=0.6, sd=0.7)
    assert suggest(np.exp(normal(mean=2, sd=1)).round()).transform == "log1p"


@pytest.mark.parametrize("outlier", [-999, 9999, 1e300])
def test_a_few_gross_outliers_change_nothing(outlier):
    assert suggest(np.append(normal(), [outlier] * 9)) == suggest(normal()) == Feature(mean=62, sd=16)


@pytest.mark.parametrize(
    "values",
    [
        normal(MIN_PEOPLE - 1),
        np.append(normal(MIN_PEOPLE - 1), [np.nan] * 5000),
        np.append(np.ones(2000), normal(9)),
        np.append(normal(), [9999] * 200),
        np.append(normal(mean=170), [-1] * 1800),
        normal(sd=1e200),
    ],
    ids=["few rows", "few values", "few that differ", "a high code", "a negative code", "beyond the limits"],
)
def test_nothing_is_offered_from_values_that_cannot_support_it(values):
    assert suggest(values) is None


def test_a_draft_offers_in_comments_and_in_the_data_sets_units(tmp_path):
    frame = pl.DataFrame({"age": np.append(normal().round(1), [999] * 900)})
    frame.with_columns(lactate=9 * np.exp(normal(2900, 0.6, 0.7))).write_csv(
        tmp_path / "a.csv", separator=";", decimal_comma=True
    )
    (tmp_path / "a.toml").write_text('path = "a.csv"\nmissing = [999]\n[columns]\nlactate = { factor = 0.111 }\n')
    draft = draft_study(open_source(tmp_path / "a.toml"), "draft")
    assert load_study(tomllib.loads(draft)).features == {"age": Feature(), "lactate": Feature()}
    assert offers(draft) == {"age": Feature(mean=62, sd=16), "lactate": Feature(transform="log", mean=0.6, sd=0.7)}


def test_many_rows_of_few_people_are_not_enough(tmp_path):
    pl.DataFrame({"who": np.arange(2000) % 20, "age": normal()}).write_csv(tmp_path / "a.csv")
    assert offers(draft_study(open_source(tmp_path / "a.csv"), "draft"))["age"].sd == 16
    assert offers(draft_study(open_source(tmp_path / "a.csv", person="who"), "draft"))["age"].sd is None
