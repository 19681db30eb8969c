"""Table 1, the outcomes and their figures: right values, honest intervals, and one figure for each fact."""

import re
from functools import partial

import numpy as np
import polars as pl
import pytest

import covey
from covey_core.disclosure.columns import with_described_shares
from covey_core.disclosure.description import Estimate, Summary
from covey_core.disclosure.distributions import Distribution
from covey_core.disclosure.exact_shares import exact_shares
from covey_core.disclosure.presence import ClusterSizes, Presence
from covey_core.disclosure.quartiles import with_quartiles
from covey_core.disclosure.values import PossibleValues
from covey_core.study.file import load_study
from covey_core.tasks.cluster import steps
from covey_core.tasks.cluster.describing import describe
from covey_core.tasks.cluster.differences import difference_of_shares, standardised_centers
from covey_core.tasks.cluster.measuring.fit import with_modest_tails
from covey_core.wire.results import read_served_result
from harness import EXACT
from support import least_coverage

LEVELS = pytest.mark.parametrize("privacy", [EXACT, {}], ids=["exact", "private"])
SLIGHT = {"weight": 0.01}  # Such a feature is described, and leaves the clusters to `x`.
NO_YES = {"levels": ["no", "yes"]}


@pytest.fixture
def same_rows(monkeypatch):
    """The description takes the model's sizes, and does not count the rows again."""
    monkeypatch.setattr(steps, "describe", partial(describe, same_rows=True))


def two_groups(n_rows, seed=0):
    """Whether each row is in the smaller group, and a generator for more columns."""
    rng = np.random.default_rng(seed)
    return rng.random(n_rows) < 0.3, rng


def simulate(small, columns, features=(), privacy=(), n_sites=1, **settings):
    """The model of two clear clusters, with these further columns."""
    frame = pl.DataFrame({"x": np.random.default_rng(1).normal(12 * small), **columns}, nan_to_null=True)
    study = {"method": {"k": 2}, "privacy": dict(privacy), "features": {"x": {}, **dict(features)}}
    sites = [frame.gather_every(n_sites, offset) for offset in range(n_sites)]
    return covey.simulate(study | {"report": {"share": 0.25}} | settings, sites)


def column_of(model, name):
    return next(column for column in model.file.description.columns if column.name == name)


def groups_of(model, name, values, small):
    """Each cluster's summary and last the overall one, with their rows' values."""
    column = column_of(model, name)
    return zip([*column.clusters, column.overall], [values[~small], values[small], values], strict=True)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@LEVELS
@pytest.mark.parametrize("declared", [{}, {"range": [3, 15]}])
def test_a_score_that_piles_up_at_its_top_has_only_quartiles_that_patients_can_have(privacy, declared):
    small, rng = two_groups(4000)
    score = rng.normal(17 - 9 * small, 3).round().clip(3, 15)
    for _ in range(4):
        column = column_of(simulate(small, {"gcs": score}, {"gcs": SLIGHT | declared}, privacy, 3), "gcs")
        assert column.clusters[0].quartiles[1:] == (15, 15)
        shown = {value for one in (*column.clusters, column.overall) for value in one.quartiles}
        assert shown <= {None, *range(3, 16)}


@LEVELS
def test_the_medians_of_very_skewed_outcomes_are_right(privacy):
    small, rng = two_groups(8000)
    days = rng.lognormal(np.log(np.where(small, 12, 400)), 1.3).round().clip(1)
    dose = np.where(rng.random(len(small)) < 0.7, 0, rng.lognormal(4, 1.5, len(small)))
    model = simulate(small, {"days": days, "dose": dose}, privacy=privacy, describe={"days": {}, "dose": {}})
    assert column_of(model, "days").clusters[1].quartiles[1] == pytest.approx(12, abs=1)
    assert [one.quartiles[:2] for one in column_of(model, "dose").clusters] == [(0, 0), (0, 0)]


def test_an_exact_quartile_is_right_in_a_cluster_that_is_far_tighter_than_a_bin():
    small, rng = two_groups(3000)
    cost = np.where(small, rng.normal(50, 5, len(small)), rng.uniform(0, 1e5, len(small)))
    model = simulate(small, {"cost": cost}, privacy=EXACT, describe={"cost": {}})
    for summary, values in groups_of(model, "cost", cost, small):
        assert summary.quartiles == pytest.approx(np.quantile(values, [0.25, 0.5, 0.75]), rel=0.03)
        assert covers(summary.median, np.median(values))


def test_private_intervals_cover_medians_gaps_levels_and_skewed_means():
    small, rng = two_groups(5000)
    n_rows = len(small)
    lab = np.where(rng.random(n_rows) < 0.6 - 0.4 * small, np.nan, rng.lognormal(small, 0.7))
    pressure = rng.normal(150 + 10 * small, 25)
    pressure = np.where(rng.random(n_rows) < 0.7, pressure.round(-1), pressure.round())
    stage = rng.binomial(2, 0.2 + 0.3 * small)
    cost = rng.lognormal(9 + 0.5 * small, 1)
    columns = {"lab": lab, "pressure": pressure, "stage": stage, "cost": cost}
    features = {"lab": SLIGHT | {"transform": "log"}, "pressure": SLIGHT, "stage": SLIGHT | {"levels": [0, 1, 2]}}
    marks = {"medians": [], "gaps": [], "levels": [], "means": []}
    for _ in range(15):
        model = simulate(small, columns, features, n_sites=3, describe={"cost": {}})
        for name in ("lab", "pressure", "cost"):
            for summary, values in groups_of(model, name, columns[name], small):
                marks["medians"].append(covers(summary.median, np.nanmedian(values)))
                marks["gaps"].append(covers(summary.missing_share, np.isnan(values).mean()))
                assert abs((values < summary.quartiles[1]).sum() / np.isfinite(values).sum() - 0.5) < 0.15
        for summary, values in groups_of(model, "stage", stage, small):
            marks["levels"] += [covers(share, (values == level).mean()) for level, share in enumerate(summary.shares)]
        marks["means"] += [covers(one.mean, values.mean()) for one, values in groups_of(model, "cost", cost, small)]
    for kind, covered in marks.items():
        assert np.mean(covered) > least_coverage(len(covered)), kind


@pytest.mark.parametrize(
    ("truth", "tolerance"), [([0, 0, 0], 0.01), ([0.55, 0.55, 0.55], 0.015), ([0.05, 0.1, 0.7], 0.04)]
)
def test_missing_shares_are_not_biased_where_the_noise_is_large(truth, tolerance):
    rng = np.random.default_rng(0)
    sizes = ClusterSizes(np.array([800.0, 450, 250]), 0)
    shares = [Presence(sizes, truth * sizes.rows + rng.normal(0, 25, 3), 25).shares for _ in range(500)]
    assert np.mean(shares, axis=0) == pytest.approx(truth, abs=tolerance)


def test_a_figure_that_is_too_noisy_says_which_epsilon_shows_it(same_rows):
    rng = np.random.default_rng(0)
    small = np.arange(3000) < 150
    columns = {f"y{j}": rng.normal(size=len(small)) for j in range(8)}
    features = {name: SLIGHT | {"range": [-5, 5]} for name in columns}
    noisy = simulate(small, columns, features, report={"share": 0.02})
    summary = column_of(noisy, "y0").clusters[1]
    needed = summary.epsilon_needed["quartiles"]
    assert (summary.missing, summary.quartiles) == (None, (None, None, None))
    assert f"needs ε = {needed:g}" in noisy.tables["table-1"]["Cluster 1"].to_list()
    richer = simulate(
        small, columns, features, {"epsilon": max(summary.epsilon_needed.values())}, report={"share": 0.02}
    )
    shown = [column_of(richer, name).clusters[1].median is not None for name in columns]
    assert sum(shown) >= 7


def test_a_plain_normal_outcome_keeps_its_means():
    small, rng = two_groups(1500)
    weight = rng.normal(80 + 5 * small, 12)
    for _ in range(5):
        model = simulate(small, {"weight": weight}, n_sites=3, describe={"weight": {}})
        assert not any("is hidden" in note for note in model.notes)
        for summary, values in groups_of(model, "weight", weight, small):
            assert summary.mean.value == pytest.approx(values.mean(), abs=7)


@LEVELS
def test_a_histogram_draws_neither_outliers_in_an_end_bin_nor_patients_who_do_not_exist(privacy):
    small, rng = two_groups(20_000)
    age = rng.uniform(18, 90, len(small))
    stay = rng.lognormal(1.5, 1, len(small))
    model = simulate(small, {"age": age, "stay": stay}, {"age": SLIGHT, "stay": SLIGHT}, privacy)
    for name, values in (("age", age), ("stay", stay)):
        column = column_of(model, name)
        drawn = np.array([one.histogram for one in column.clusters])
        true = np.array([np.histogram(values[rows], column.edges)[0] for rows in (~small, small)])
        assert drawn.sum() > 0.8 * len(values)
        assert true[drawn > 0].min() > 0
        assert (drawn - true).max() < 60


def test_noise_that_allows_no_histogram_leaves_a_plot_of_quartiles(tmp_path):
    small, rng = two_groups(2000)
    columns = {f"y{j}": rng.normal(size=len(small)) for j in range(10)}
    simulate(small, columns, dict.fromkeys(columns, SLIGHT), report={"share": 0.05}).write_report(tmp_path)
    stems = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert "quartiles-1-x" in stems
    assert not any(stem.startswith("histogram") for stem in stems)


@pytest.mark.parametrize("scale", ["standard", "none"])
def test_a_profile_is_shaded_in_true_deviations_although_quartiles_are_hidden(scale):
    small, rng = two_groups(3000)
    albumin = rng.normal(3 + 0.1 * small, 0.7)
    albumin[np.flatnonzero(small)[25:]] = np.nan
    model = simulate(small, {"albumin": albumin}, {"albumin": SLIGHT}, EXACT, scale=scale)
    assert column_of(model, "albumin").clusters[1].quartiles[0] is None
    truth = (np.nanmean(albumin[small]) - np.nanmean(albumin)) / np.nanstd(albumin)
    assert standardised_centers(model.file)[:, 1] == pytest.approx([0, truth], abs=0.08)


def test_the_table_has_sizes_overall_figures_intervals_and_differences():
    small, rng = two_groups(4000)
    age = rng.normal(60 + 10 * small, 10).round()
    age[:400] = np.nan
    columns = {"age": age, "frail": np.where(rng.random(len(small)) < 0.2 + 0.4 * small, "yes", "no")}
    table = simulate(small, columns, {"age": SLIGHT, "frail": SLIGHT | NO_YES}, EXACT).tables["table-1"]
    assert table.columns[1:] == ["Overall", "Cluster 0", "Cluster 1", "Std. difference"]
    rows = {name: cells for name, *cells in table.rows()}
    assert rows["n"][:3] == ["4,000", f"{(~small).sum():,}", f"{small.sum():,}"]
    first, median, third = np.nanquantile(age, [0.25, 0.5, 0.75])
    assert rows["age, median (quartiles)"][0] == f"{median:g} ({first:g} to {third:g})"
    assert rows["age, median's 95% interval"][1] in ("60 to 60", "59 to 60", "60 to 61", "59 to 61")
    assert rows["age, missing"][0].startswith("10.0% (9.")
    assert "x, missing" not in rows
    apart = (np.nanmean(age[small]) - np.nanmean(age[~small])) / np.nanstd(age)
    assert float(rows["age, median (quartiles)"][3].split()[0]) == pytest.approx(apart, abs=0.04)
    assert float(rows["frail = yes (95% interval)"][3].split()[0]) == pytest.approx(0.4 / 0.466, abs=0.08)


@LEVELS
def test_sizes_and_shares_and_centres_and_table_one_agree(privacy, same_rows):
    small, rng = two_groups(3000)
    frail = np.where(rng.random(len(small)) < 0.2 + 0.4 * small, "yes", "no")
    model = simulate(small, {"frail": frail}, {"frail": SLIGHT | NO_YES}, privacy)
    description = model.file.description
    assert description.sizes is None
    assert [one.value for one in description.shares] == pytest.approx(model.sizes / model.sizes.sum(), abs=1e-4)
    clusters = with_described_shares(model.file.study, model.file.clusters, description)
    for cluster, summary, before in zip(clusters, column_of(model, "frail").clusters, model.centers, strict=True):
        assert cluster.center == [before[0], *(share.value for share in summary.shares)]
        assert cluster.center_margin[1:] == (summary.share_margins or [0, 0])


def test_a_validation_counts_its_own_rows_and_hides_a_small_cluster(tmp_path):
    simulate(two_groups(3000)[0], {}, privacy=EXACT).save(tmp_path / "model.json")
    study = {"method": {"name": "validate", "model": tmp_path / "model.json"}, "privacy": EXACT}
    x = np.append(np.random.default_rng(0).normal(size=497), [12.0] * 3)
    model = covey.simulate(study, [pl.DataFrame({"x": x})])
    assert [size.value for size in model.file.description.sizes] == [500, None]
    column = column_of(model, "x")
    assert column.clusters[1].quartiles == (None, None, None)
    assert column.overall.quartiles == column.clusters[0].quartiles


@pytest.mark.parametrize("size", [46, 203, 206, 1000])
def test_no_exact_share_or_interval_tells_a_few_rows_from_none(size):
    def shown(n_rare, n_missing):
        parts = np.array([[size - n_rare - n_missing, n_rare, n_missing], [300, 200, 50]], float)
        gaps = np.column_stack([parts[:, :2].sum(axis=1), parts[:, 2]])
        return exact_shares(parts, 10), exact_shares(gaps, 10).missing

    assert shown(0, 0) == shown(1, 0) == shown(4, 0) == shown(0, 4) == shown(3, 2)
    assert shown(0, 0) != shown(12, 0)


def test_a_few_recorded_values_show_in_no_overall_figure():
    small, rng = two_groups(600)
    lab = np.where(small, np.nan, rng.normal(5, 1, len(small)))

    def column_with(value):
        lab[np.flatnonzero(small)[:3]] = value
        return column_of(simulate(small, {"lab": lab}, privacy=EXACT, describe={"lab": {"range": [0, 10]}}), "lab")

    low, high = column_with(4.5), column_with(5.5)
    assert low.overall == high.overall
    assert low.clusters[1] == high.clusters[1]
    assert low.clusters[1].missing == 1


def test_an_overall_mean_does_not_give_a_hidden_one_back():
    small, rng = two_groups(1000)
    cost = rng.normal(np.where(small, 100, 5000), 10)
    cost[np.flatnonzero(small)[0]] = 4000
    column = column_of(simulate(small, {"cost": cost}, privacy=EXACT, describe={"cost": {}}), "cost")
    assert [one.mean is None for one in (*column.clusters, column.overall)] == [False, True, True]


def test_slight_noise_shows_no_small_count_of_gaps_or_of_a_level():
    small, rng = two_groups(1000)
    few = np.arange(len(small)) < 3
    columns = {"lab": np.where(few, np.nan, rng.normal(size=len(small))), "rare": np.where(few, "yes", "no")}
    model = simulate(small, columns, {"lab": SLIGHT, "rare": SLIGHT | NO_YES}, {"epsilon": 500})
    assert [one.missing for one in column_of(model, "lab").clusters] == [0, 0]
    assert [one.shares[1].value for one in column_of(model, "rare").clusters] == [0, 0]


def test_an_exact_deviation_does_not_count_a_clusters_few_odd_rows():
    small, _ = two_groups(3000)

    def deviation_with(n_odd):
        flag = np.zeros(len(small))
        flag[[*np.flatnonzero(~small)[:40], *np.flatnonzero(small)[:n_odd]]] = 1
        return column_of(simulate(small, {"flag": flag}, privacy=EXACT, describe={"flag": {}}), "flag").deviation

    assert deviation_with(0) == deviation_with(2) == pytest.approx((40 / 3000) ** 0.5, rel=0.05)


def test_a_served_model_keeps_every_figure_of_its_description():
    small = np.arange(3000) < 150
    columns = {f"y{j}": np.random.default_rng(j).normal(size=len(small)) for j in range(8)}
    model = simulate(small, columns, {name: SLIGHT | {"range": [-5, 5]} for name in columns}, report={"share": 0.02})
    assert column_of(model, "y0").clusters[1].epsilon_needed
    assert read_served_result(model.file.model_dump_json().encode(), "the reply") == model.file


def test_a_mean_that_lies_mostly_in_an_unseen_tail_is_hidden_and_that_of_a_count_is_not():
    small, rng = two_groups(3000)
    cost = np.where(rng.random(len(small)) < 0.6, 0, rng.lognormal(5, 1.5, len(small)))
    visits = rng.poisson(0.5, len(small))
    model = simulate(small, {"cost": cost, "visits": visits}, n_sites=3, describe={"cost": {}, "visits": {}})
    hidden = column_of(model, "cost").overall
    assert hidden.mean is None
    assert hidden.epsilon_needed["mean"] > 2
    assert covers(column_of(model, "visits").overall.mean, visits.mean())


@LEVELS
def test_a_column_of_zeros_gives_no_tiny_or_huge_figure(privacy):
    small, _ = two_groups(4000)
    zeros = np.zeros(len(small))
    model = simulate(small, {"a": zeros, "b": zeros}, {"a": {}}, privacy, describe={"b": {}})
    assert not re.findall(r"[:,\[]-?[\d.]+e[-+]?[1-9]\d", model.file.model_dump_json())
    assert column_of(model, "b").overall.quartiles == (0, 0, 0)


@pytest.mark.parametrize(
    ("tail", "highest_sure", "third"), [(140, 500, 130), (900, 900, None), (200, 125, None), (140, 125, 125)]
)
def test_a_noisy_quartile_is_hidden_if_it_could_be_far_off_or_must_be_moved_far(tail, highest_sure, third):
    study = load_study({"method": {"k": 2}, "features": {"glucose": {}}})
    possible = PossibleValues(study.encoding, 0, 1.0, np.empty(0), 1e-6, 50, highest_sure, spread=40)
    knots = np.array([40.5, 80.5, 100.5, 120.5, tail + 0.5, 1000.5])
    distribution = Distribution(knots, np.array([0, 0.25, 0.5, 0.7, 0.8, 1]), np.full(6, 0.02), 5000, knots[1:4])
    summary = with_quartiles(Summary(missing=0), distribution, possible, 50, study.privacy)
    assert summary.quartiles[1] == pytest.approx(100, abs=1)
    assert summary.quartiles[2] == (third and pytest.approx(third, abs=1))


def test_a_fit_puts_no_values_further_beyond_its_cuts_than_the_guess_does():
    knots = np.arange(7.0)
    fitted = Distribution(knots, np.array([0, 0.3, 0.4, 0.6, 0.65, 0.7, 1]), np.full(7, 0.01), 1000, knots[2:4])
    modest = with_modest_tails(fitted, np.array([0, 0.05, 0.2, 0.8, 0.9, 1, 1]))
    assert modest.below == pytest.approx([0, 0.1, 0.4, 0.6, 0.8, 1, 1])
    assert (modest.errors > 0.05).tolist() == [False, True, False, False, True, True, False]


def test_centres_and_differences_that_are_mostly_noise_are_not_shown():
    small, rng = two_groups(3000)
    model = simulate(small, {"y": rng.normal(size=len(small))}, {"y": SLIGHT}, EXACT).file
    sure, noisy = model.clusters
    model = model.replace(clusters=[sure, noisy.replace(center=[noisy.center[0], 4.0], center_margin=[0.0, 3.0])])
    deviations = standardised_centers(model)
    assert np.isnan(deviations).tolist() == [[False, False], [False, True]]
    assert deviations[0, 1] == pytest.approx(0, abs=0.1)

    half = Estimate(value=0.5, low=0.45, high=0.55)
    assert difference_of_shares([half, Estimate(value=0.9, low=0.8, high=1)], half).size == pytest.approx(0.8)
    assert difference_of_shares([half, Estimate(value=0.9, low=0.2, high=1)], half) is None
