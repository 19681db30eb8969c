"""Real studies at default settings, against the pooled analysis: the clusters, the scales and Table 1."""

import argparse
from collections import defaultdict

import numpy as np
from sklearn.metrics import adjusted_rand_score

from common import print_header, print_row
from real_studies import NOISES, all_studies, other_studies

FIGURES = "kept", "ari", "scales", "medians", "shares", "missing", "impossible"
GROUPS = {"tuning": all_studies, "other": other_studies}
FEWEST_VALUES = 50  # A cell of Table 1 with fewer is not judged.


def marks_of(study, model):
    """Each figure's marks in one run. A hidden figure is a miss."""
    labels = model.predict(study.rows)
    scales = np.nan_to_num(np.array(model.file.scale, float))
    deviation_errors = (scales * np.nanstd(study.coordinates, axis=0))[study.numeric]
    marks = defaultdict(list)
    marks["kept"] = [study.between_squares(labels) / study.between_squares(study.pooled_labels)]
    marks["ari"] = [adjusted_rand_score(study.pooled_labels, labels)]
    marks["scales"] = (deviation_errors > 0.8) & (deviation_errors < 1.25)
    summaries = {column.name: column.clusters for column in model.file.description.columns}
    for name, feature in study.settings["features"].items():
        values = study.values(name)
        for cluster, summary in enumerate(summaries.get(name, [None] * len(model.sizes))):
            if np.isfinite(values[labels == cluster]).sum() >= FEWEST_VALUES:
                for figure, mark in marks_of_cell(feature, values, values[labels == cluster], summary):
                    marks[figure].append(mark)
    return marks


def marks_of_cell(feature, column, cell, summary):
    """One column in one cluster, against the rows that the model labels so."""

    def near(shown, truth, tolerance):
        return shown is not None and abs(shown - truth) <= tolerance

    recorded = cell[np.isfinite(cell)]
    if np.isnan(column).mean() > 0.05:
        yield "missing", near(summary and summary.missing, 1 - len(recorded) / len(cell), 0.05)
    if levels := feature.get("levels"):
        for level in range(len(levels)):
            share = summary and summary.shares[level]
            yield "shares", near(share and share.value, (recorded == level).mean(), 0.03)
        return
    lowest, first, third, highest = np.nanquantile(column, [0, 0.25, 0.75, 1])
    quartiles = summary.quartiles if summary else (None, None, None)
    yield "medians", near(quartiles[1], np.median(recorded), 0.1 * (third - first or np.nanstd(column)))
    for quartile in quartiles:
        yield "impossible", quartile is not None and not lowest - 1e-6 <= quartile <= highest + 1e-6


def scores_of(study, noise, n_runs):
    """Each figure's mean over the runs; NaN where the study has nothing of that kind."""
    runs = [marks_of(study, study.run(noise, seed)) for seed in range(n_runs)]
    return [np.mean([np.mean(run[name]) for run in runs]) if len(runs[0][name]) else np.nan for name in FIGURES]


def print_scores(title, studies, noise, n_runs):
    print_header(f"{title}: mean of {n_runs} runs", "Study", *FIGURES)
    table = []
    for study in studies:
        table.append(scores_of(study, noise, n_runs))
        print_row(study.name, *(f"{score:.3f}" for score in table[-1]))
    print_row("**mean**", *(f"{score:.3f}" for score in np.nanmean(table, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", choices=NOISES, action="append")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--group", choices=GROUPS, action="append")
    options = parser.parse_args()
    for group in options.group or GROUPS:
        studies = GROUPS[group]()
        for noise in options.noise or NOISES:
            print_scores(f"{group} studies, {noise}", studies, noise, options.runs)
