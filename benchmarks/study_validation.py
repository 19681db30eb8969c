"""Validations of the real studies' models: how often each kind of new rows is found to replicate the clusters."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl

from common import print_header, print_row
from real_studies import N_SITES, NOISES, all_studies

# A feature of each study that a site might not record, or might record in other units.
FEATURES = {"eicu_demo": "creatinine", "ist": "RSBP", "physionet2012": "Lactate_first", "support2": "alb"}
OTHER_UNIT = 10  # As g/L is to g/dL.
CASES = "held out", "training site", "shuffled", "shuffled features", "not recorded", "other units", "outcome shuffled"


def shuffled(rows, names, seed):
    """The rows with each of these columns shuffled on its own."""
    return rows.with_columns(pl.col(name).shuffle(seed=1000 * seed + number) for number, name in enumerate(names))


def verdict_of(study, case, models, noise, seed):
    """`replicated` in one run. `models` are the paths of a model of the first half of the rows, and of all rows."""
    of_half, of_all = models
    rows = study.rows[len(study.rows) // 2 :]
    feature = FEATURES[study.name]
    changes = {"method": {"name": "validate", "model": of_half}}
    match case:
        case "training site":
            site = study.with_rows(study.rows.gather_every(N_SITES, seed % N_SITES))
            return site.run(noise, seed, n_sites=1, method={"name": "validate", "model": of_all}).replicated
        case "shuffled":
            rows = shuffled(rows, rows.columns, seed)
        case "shuffled features":  # With no outcome to give it away.
            rows = shuffled(rows, rows.columns, seed)
            changes["describe"] = {}
        case "not recorded":
            rows = rows.with_columns(pl.lit(None, pl.Float64).alias(feature))
        case "other units":
            rows = rows.with_columns(pl.col(feature) * OTHER_UNIT)
        case "outcome shuffled":
            rows = shuffled(rows, study.settings["describe"], seed)
    return study.with_rows(rows).run(noise, seed, **changes).replicated


def verdicts_of(study, cases, noise, n_models, n_runs, folder):
    """Per case, how often each verdict came. Every model has another half of the rows."""
    counts = {case: Counter() for case in cases}
    models = folder / "half.json", folder / "all.json"
    for number in range(n_models):
        dealt = study.with_rows(study.rows.sample(fraction=1.0, shuffle=True, seed=number))
        dealt.with_rows(dealt.rows[: len(dealt.rows) // 2]).run(noise, number).save(models[0])
        if "training site" in cases:
            dealt.run(noise, number).save(models[1])
        for case in cases:
            seeds = range(number, n_runs, n_models)
            counts[case].update(verdict_of(dealt, case, models, noise, seed) for seed in seeds)
    return counts.values()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", choices=NOISES, action="append")
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--study", choices=FEATURES, action="append")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--models", type=int, default=10, help="frozen models, among which the runs are shared out")
    options = parser.parse_args()
    cases = options.case or CASES
    studies = [study for study in all_studies() if study.name in (options.study or FEATURES)]
    for noise in options.noise or NOISES:
        print_header(f"{noise}: replicated / undecided / not replicated, in {options.runs} runs", "Study", *cases)
        for study in studies:
            with tempfile.TemporaryDirectory() as folder:
                counts = verdicts_of(study, cases, noise, options.models, options.runs, Path(folder))
            print_row(study.name, *(f"{one[True]} / {one[None]} / {one[False]}" for one in counts))
