"""Whole studies through each interface, how their time grows, reading files, and the commands' start-up."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w
from sklearn.datasets import make_blobs

import covey
from common import best_seconds, print_header, print_row, seconds
from covey.demo.local_federation import LocalFederation
from covey.tables.reading import read
from covey.tables.sources import open_source
from harness import EXACT, frame_of, one_row_each, study_of, trusting

METHODS = {"plsh": {"k": 8}, "index": {"name": "index"}, "modes": {"name": "modes"}}
ESTIMATORS = {"plsh": covey.PLSHKMeans, "index": covey.IndexClustering, "modes": covey.ModeClustering}
SHAPES = [(30_000, 20), (1_000_000, 20), (30_000, 200)]
SITES = "a", "b", "c"


def command(*arguments):
    subprocess.run([sys.executable, "-m", "covey", *arguments], check=True, stdout=subprocess.DEVNULL)


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=8, center_box=(-30, 30), random_state=0)[0]


def interfaces():
    titles = "Estimator", "`simulate`", "CLI", "HTTP", "Rounds", "KB per site", "`predict`"
    print_header("Three sites' Parquet files, 8 blobs, warm, seconds", "Rows × columns", "Method", "Level", *titles)
    with tempfile.TemporaryDirectory() as name, LocalFederation(folder := Path(name)) as federation:
        tables = {f"{n:,} × {d}": blobs(n, d) for n, d in SHAPES} | {"tiny": blobs(300, 2)}
        files = {title: [folder / f"{site} {number}.parquet" for site in SITES] for number, title in enumerate(tables)}
        for title, rows in tables.items():
            for number, path in enumerate(files[title]):
                frame_of(rows[number::3]).write_parquet(path)
        federation.start_coordinator()
        datasets = {
            site: {title: one_row_each(paths[n]) for title, paths in files.items()} for n, site in enumerate(SITES)
        }
        federation.enrol(datasets, trusting(lifetime_epsilon=1000))
        for site in SITES:
            federation.start_agent(site)
        analyst = federation.analyst()

        def over_http(study):
            """The time, the rounds and one site's bytes."""
            submitted = []
            time = seconds(lambda: submitted.append(analyst.submit(study)) or submitted[0].wait())
            sizes = [
                one.n_bytes for one in federation.homes["a"].ledger.audit.entries() if one.study == submitted[0].id
            ]
            return time, np.count_nonzero(sizes), sum(sizes)

        for method in METHODS.values():
            over_http(study_of(20, method, {}, dataset=next(iter(tables))))
        for title, (name, method), level in product(list(tables)[:-1], METHODS.items(), ["exact", "private"]):
            rows, paths, models = tables[title], files[title], []
            study = study_of(rows.shape[1], method, {"level": level}, dataset=title)
            (folder / "study.toml").write_text(tomli_w.dumps(study))
            try:
                n_runs = 2 if level == "exact" else 1
                simulated = best_seconds(lambda: models.append(covey.simulate(study, paths)), n_runs)  # noqa: B023
            except covey.CoveyError as error:
                print_row(title, name, level, error)
                continue
            estimator = f"{best_seconds(partial(ESTIMATORS[name]().fit, rows), 2):.2f}" if level == "exact" else ""
            cli = seconds(partial(command, "simulate", folder / "study.toml", *paths, "--out", folder / "out"))
            http, n_rounds, n_bytes = min(over_http(study) for _ in range(n_runs))
            predict = sum(seconds(partial(models[0].predict, path)) for path in paths)
            times = (f"{time:.2f}" for time in (simulated, cli, http))
            print_row(title, name, level, estimator, *times, n_rounds, f"{n_bytes / 1000:,.0f}", f"{predict:.2f}")

        study = study_of(2, {"k": 8}, dataset="tiny")
        http, n_rounds, _ = min(over_http(study) for _ in range(5))
        added = http - best_seconds(partial(covey.simulate, study, files["tiny"]))
        print(f"\nWith 300 × 2, HTTP adds {1000 * added / n_rounds:.0f} ms per round, approval and keys included.")


def scaling():
    shapes = [(1_000_000, 20), (10_000_000, 20), (1_000_000, 200)]
    print_header("Estimators, seconds", "Method", *(f"{n:,} × {d}" for n, d in shapes))
    tables = [blobs(*shape).astype(np.float32) for shape in shapes]
    for name, estimator in ESTIMATORS.items():
        print_row(name, *(f"{best_seconds(partial(estimator().fit, rows), 2):.2f}" for rows in tables))


def files():
    print_header("Reading 1M × 20, seconds", "File", "Covey", "polars.read_csv", "Ratio")
    frame, study = frame_of(blobs(1_000_000, 20).round(2)), covey.load_study(study_of(20, {"k": 8}, EXACT))
    gaps = frame.select(pl.when(pl.all() < 20).then(pl.all()).name.keep())
    forms = {
        "plain": (frame, {}, {}),
        "with NA": (gaps, {"null_value": "NA"}, {"null_values": "NA"}),
        "semicolons, decimal commas": (frame, *[{"separator": ";", "decimal_comma": True}] * 2),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, (rows, writing, reading) in forms.items():
            rows.write_csv(path := Path(folder, "a.csv"), **writing)
            own, theirs = (
                best_seconds(partial(read, open_source(path), study)),
                best_seconds(partial(pl.read_csv, path, **reading)),
            )
            print_row(title, f"{own:.2f}", f"{theirs:.2f}", f"{own / theirs:.1f}×")


def commands():
    print_header("Commands, best of 3", "Command", "Seconds")
    for argument in ("--help", "demo"):
        print_row(f"`covey {argument}`", f"{best_seconds(partial(command, argument), 3):.2f}")


TABLES = interfaces, scaling, files, commands
