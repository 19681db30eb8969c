"""How often each kind of interval in a real study's report covers the truth, under the model's own labels."""

import argparse
from collections import defaultdict

import numpy as np
import polars as pl

from common import print_header, print_row, public_data
from covey_core.base.errors import StudyFailed
from covey_core.tasks.cluster.differences import difference_of_centers
from real_studies import N_SITES, RealStudy, all_studies
from seeding import noise_from

KINDS = (
    "sizes",
    "centres",
    "clusters' shares",
    "medians",
    "levels' shares",
    "missing shares",
    "overall",
    "differences",
    "outcomes' shares",
    "outcomes' medians",
    "outcomes' means",
)
OUTCOME_KINDS = {
    "levels' shares": "outcomes' shares",
    "medians": "outcomes' medians",
    "means": "outcomes' means",
    "missing shares": "missing shares",
}
# Rows (None is all) and sites.
FEDERATIONS = {"usual": (None, N_SITES), "small": (1_500, N_SITES), "wide": (None, 10)}
NUMERIC_OUTCOMES = {"support2": {"d.time": {}, "slos": {}, "charges": {}}}
FLOAT32 = 1e-6  # Some of the files hold 36.4 as 36.400002.


def with_numeric_outcomes(study):
    """The study with skewed outcomes too: days of survival, days in hospital and charges."""
    outcomes = study.settings["describe"] | NUMERIC_OUTCOMES[study.name]
    rows = pl.read_parquet(public_data() / "clinical" / f"{study.name}.parquet")
    rows = rows.select(*study.settings["features"], *outcomes).sample(fraction=1.0, shuffle=True, seed=0)
    return RealStudy(f"{study.name}, numeric outcomes", study.settings | {"describe": outcomes}, rows)


def covers(low, high, truth):
    return low - FLOAT32 * abs(low) <= truth <= high + FLOAT32 * abs(high)


def marks_of(study, model):
    """For each interval that the model shows, its kind and whether it covers. A hidden figure has none."""
    labels = model.predict(study.rows)
    yield from marks_of_clusters(study, model, labels)
    features = study.settings["features"] | study.settings["describe"]
    for column in model.file.description.columns:
        values = study.values(column.name)
        outcome = column.name in study.settings["describe"]
        for cluster, summary in enumerate(column.clusters):
            for kind, mark in marks_of_cell(features[column.name], values[labels == cluster], summary):
                yield OUTCOME_KINDS[kind] if outcome else kind, mark
        for _, mark in marks_of_cell(features[column.name], values[labels >= 0], column.overall):
            yield "overall", mark


def marks_of_clusters(study, model, labels):
    """The sizes, the shares, the centres, and the standardised differences of the centres."""
    coordinates = study.coordinates
    means = np.array([recorded_means(coordinates[labels == cluster]) for cluster in range(len(model.sizes))])
    true_centers = model.file.study.encoding.to_data_units(means)
    for cluster, share in enumerate(model.file.description.shares):
        yield "sizes", abs(model.sizes[cluster] - (labels == cluster).sum()) <= model.size_margins[cluster]
        if share:
            yield "clusters' shares", covers(share.low, share.high, (labels == cluster).mean())
    errors = abs(model.centers - true_centers)
    for mark in (errors <= model.center_margins)[np.isfinite(errors)]:
        yield "centres", mark
    for column in model.file.description.columns:
        if column.name in model.columns:
            at = model.columns.index(column.name)
            shown = difference_of_centers(model.file, column, model.centers[:, at], model.center_margins[:, at])
            if shown:
                known = means[np.isfinite(errors[:, at]), at]
                yield "differences", abs(shown.size - np.ptp(known) / np.nanstd(coordinates[:, at])) <= shown.margin


def recorded_means(values):
    """Each column's mean; NaN if it has no value."""
    n_values = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(n_values, n_values, np.nan)


def marks_of_cell(feature, cell, summary):
    """One column in one group of rows."""
    recorded = cell[np.isfinite(cell)]
    if not len(recorded):
        return
    transform = feature.get("transform")
    backward = {"log": np.exp, "log1p": np.expm1}.get(transform)
    mean = backward(getattr(np, transform)(recorded).mean()) if transform else recorded.mean()
    figures = [
        ("missing shares", summary.missing_share, 1 - len(recorded) / len(cell)),
        ("medians", summary.median, np.median(recorded)),
        ("means", summary.mean, mean),
        *(("levels' shares", share, (recorded == level).mean()) for level, share in enumerate(summary.shares)),
    ]
    for kind, estimate, truth in figures:
        if estimate:
            yield kind, covers(estimate.low, estimate.high, truth)


def coverage_of(study, noise, n_sites, n_runs):
    """The table's cells for one study: the runs that gave a model, and each kind's coverage."""
    marks = defaultdict(list)
    n_models = 0
    for seed in range(n_runs):
        try:
            with noise_from(seed):
                model = study.run(noise, seed, n_sites)
        except StudyFailed:
            continue
        n_models += 1
        for kind, mark in marks_of(study, model):
            marks[kind].append(mark)
    return [n_models, *(f"{np.mean(marks[kind]):.2f}" if marks[kind] else "" for kind in KINDS)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", choices=["own", "shared"], action="append")
    parser.add_argument("--federation", choices=FEDERATIONS, action="append")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    studies = all_studies()
    studies += [with_numeric_outcomes(study) for study in studies if study.name in NUMERIC_OUTCOMES]
    for federation in options.federation or FEDERATIONS:
        n_rows, n_sites = FEDERATIONS[federation]
        for noise in options.noise or ["own", "shared"]:
            title = f"{n_rows or 'All'} rows at {n_sites} sites, {noise} noise: {options.runs} runs"
            print_header(title, "Study", "models", *KINDS)
            for study in studies:
                print_row(study.name, *coverage_of(study.with_rows(study.rows[:n_rows]), noise, n_sites, options.runs))
