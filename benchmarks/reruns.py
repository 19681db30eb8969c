"""The reproducibility that `modes` and `index` report, against reruns on resampled rows with fresh noise.

Name methods to run only those: modes, index.
"""

import sys

import numpy as np
import polars as pl

import covey
from common import print_header, print_row, public_data
from covey_core.base.errors import StudyFailed
from covey_core.fitting.overlap import jaccard_overlaps
from datasets import groups_in_a_row
from harness import frame_of
from real_studies import N_SITES, RealStudy
from seeding import noise_from

RUNS = 2
RERUNS = 6
MAX_ROWS = 6_000
SUITE = "flowsom_mouse", "dry_bean", "sipu_a3"


def cases(method):
    """Each case's name, rows, features and method."""
    generated = {
        "clear": groups_in_a_row([2000] * 3, 3, apart=8),
        "marginal": groups_in_a_row([2000] * 3, 2, apart=3.5 if method == "modes" else 4.1),
        "one small group": groups_in_a_row([4000, 1500, 130], 2, apart=7),
    }
    frames = {name: frame_of(rows) for name, (rows, _) in generated.items()}
    for name in SUITE:
        frames[name] = pl.read_parquet(public_data() / "suite" / f"{name}.parquet").drop("label")
    for name, frame in frames.items():
        yield name, frame, {column: {} for column in frame.columns}, {"name": method}

    study = RealStudy.read(public_data() / "studies" / "physionet2012.toml")
    features = study.settings["features"]
    if method == "index":
        yield study.name, study.rows.select(*features), features, {"name": method}
    else:
        yield f"{study.name}, k = 3", study.rows.select(*features), features, {"name": method, "k": 3}
        blob = frame_of(groups_in_a_row([5000], 3, apart=0)[0])
        yield "one blob, k = 4", blob, {column: {} for column in blob.columns}, {"name": method, "k": 4}


def run(study, rows, seed):
    """The model of a federation with its own noise, or None if the study fails."""
    sites = [rows.gather_every(N_SITES, offset) for offset in range(N_SITES)]
    try:
        with noise_from(seed):
            return covey.simulate(study | {"seed": seed}, sites, pinned=False)
    except StudyFailed:
        return None


def reported_and_measured(study, rows):
    """Per run, its clusters' reported reproducibility, and their mean overlap with the reruns."""
    seeds = range(RUNS, RUNS + RERUNS)
    reruns = [run(study, rows.sample(fraction=1.0, with_replacement=True, seed=seed), seed) for seed in seeds]
    rerun_labels = [rerun.predict(rows) if rerun else np.full(len(rows), -1) for rerun in reruns]
    for model in filter(None, (run(study, rows, seed) for seed in range(RUNS))):
        reported = np.array([cluster.reproducibility for cluster in model.file.clusters], float)
        labels = model.predict(rows)
        yield reported, np.mean([jaccard_overlaps(labels, rerun, len(reported)) for rerun in rerun_labels], axis=0)


def compare(method):
    print_header(f"{method}: reproducibility", "Case", "Level", "Clusters", "Reported", "Measured", "Mean error")
    errors = []
    for name, frame, features, settings in cases(method):
        rows = frame.sample(min(len(frame), MAX_ROWS), shuffle=True, seed=0)
        for level in "private", "exact":
            study = {"method": settings, "privacy": {"level": level}, "features": features}
            figures = [
                (len(reported), np.nanmean(reported), np.nanmean(measured), np.nanmean(abs(reported - measured)))
                for reported, measured in reported_and_measured(study, rows)
            ]
            n_clusters, *means = np.mean(figures, axis=0)
            errors.append(means[-1])
            print_row(name, level, f"{n_clusters:.1f}", *(f"{mean:.2f}" for mean in means))
    print_row("Mean", "", "", "", "", f"{np.mean(errors):.2f}")


if __name__ == "__main__":
    for method in sys.argv[1:] or ("modes", "index"):
        compare(method)
