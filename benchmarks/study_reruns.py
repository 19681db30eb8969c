"""`model.reproducibility` against real reruns on resampled patients, and the k that a range leads to."""

import argparse

import numpy as np

from common import print_header, print_row
from covey_core.disclosure.curve import REPRODUCIBLE
from covey_core.fitting.overlap import jaccard_overlaps
from real_studies import NOISES, all_studies

FEW_ROWS = 1_500


def stated_and_measured(study, noise, n_models, n_reruns):
    """Each cluster's reproducibility as its model states it, and as the reruns show it."""
    resamples = (study.rows.sample(fraction=1.0, with_replacement=True, seed=seed) for seed in range(n_reruns))
    reruns = [study.with_rows(rows).run(noise, 100 + seed).predict(study.rows) for seed, rows in enumerate(resamples)]
    pairs = []
    for seed in range(n_models):
        model = study.run(noise, seed)
        labels = model.predict(study.rows)
        measured = np.mean([jaccard_overlaps(labels, rerun, len(model.sizes)) for rerun in reruns], axis=0)
        pairs += zip(model.reproducibility, measured, strict=True)
    return np.array(pairs).T


def reruns(options):
    columns = "Study", "Rows", "Noise", "Stated", "Measured", "Mean gap", "Under 0.6 with no warning"
    print_header(f"Per cluster: {options.models} models, each against {options.reruns} reruns", *columns)
    gaps = []
    for whole in all_studies():
        for study in whole, whole.with_rows(whole.rows.head(FEW_ROWS)):
            for noise in NOISES:
                stated, measured = stated_and_measured(study, noise, options.models, options.reruns)
                gaps.append(abs(stated - measured).mean())
                unwarned = np.count_nonzero((measured < 0.6) & (stated >= REPRODUCIBLE))
                figures = (f"{one:.2f}" for one in (stated.mean(), measured.mean(), gaps[-1]))
                print_row(study.name, len(study.rows), noise, *figures, f"{unwarned} of {len(stated)}")
    print_row("**mean**", "", "", "", "", f"{np.mean(gaps):.2f}", "")


def choices(options):
    print_header("The k that each run chose from 2 to 8", "Study", *NOISES)
    for study in all_studies():
        chosen = (
            [study.run(noise, seed, method={"k": [2, 8]}).file.chosen_k for seed in range(options.models)]
            for noise in NOISES
        )
        print_row(study.name, *(", ".join(map(str, sorted(ks))) for ks in chosen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["reruns", "choices"])
    parser.add_argument("--models", type=int, default=3)
    parser.add_argument("--reruns", type=int, default=8)
    options = parser.parse_args()
    for part in reruns, choices:
        if options.only in (None, part.__name__):
            part(options)
