"""The tutorial's steps on four public clinical data sets, at the default privacy level, from raw files to a report."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

import covey
from common import print_header, print_row, public_data, seconds

RUNS = 20
LOG, YES_NO = {"transform": "log"}, {"levels": ["N", "Y"]}
HEART_COLUMNS = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
STUDIES = {
    "heart": {
        "method": {"k": 2},
        "features": {"age": {}, "thalach": {}, "oldpeak": {}, "exang": {"levels": [0, 1]}},
        "describe": {"num": {"levels": ["healthy", "ill"]}, "chol": {"missing": [0]}},
    },
    "eicu_demo": {
        "method": {"k": 3},
        "features": {"age": {}, "heartrate": {}, "meanbp": {}, "creatinine": LOG, "vent": {"levels": [0, 1]}},
        "describe": {"label": {"levels": ["Alive", "Expired"]}},
    },
    "ist": {
        "method": {"k": 4},
        "features": {
            "AGE": {},
            "RSBP": {},
            "RCONSC": {"levels": ["F", "D", "U"]},
            "RATRIAL": YES_NO,
            "RVISINF": YES_NO,
        },
        "describe": {"OCCODE": {"levels": [1, 2, 3, 4], "missing": [0, 8, 9]}},
    },
    "physionet2012": {
        "method": {"k": 4},
        "features": {
            "Age": {},
            "GCS_last": {},
            "HR_median": {},
            "MAP_median": {},
            "BUN_last": LOG,
            "Lactate_last": LOG,
        },
        "describe": {"label": {"levels": [0, 1]}},
    },
}
SITE_COLUMNS = {"eicu_demo": "region", "ist": "COUNTRY", "physionet2012": "site"}


def write_sites(name, folder):
    if name == "heart":
        ill = {"0": "healthy"} | {str(grade): "ill" for grade in range(1, 5)}
        for path in (public_data() / "clinical" / "heart").glob("*.data"):
            dataset = {
                "path": str(path.absolute()),
                "header": HEART_COLUMNS.split(),
                "columns": {"num": {"levels": ill}},
            }
            (folder / f"{path.stem}.toml").write_text(tomli_w.dumps(dataset))
    else:
        for (site,), rows in pl.read_parquet(public_data() / "clinical" / f"{name}.parquet").group_by(
            SITE_COLUMNS[name]
        ):
            rows.write_csv(folder / f"{site}.csv")
    return sorted(folder.iterdir())


def run_from_files(name, folder):
    """Returns the sites' files, and prints how the demo went."""
    (data := folder / "data").mkdir()
    files, study = write_sites(name, data), folder / "study.toml"
    study.write_text(tomli_w.dumps({"name": name, **STUDIES[name]}))
    program = [sys.executable, "-m", "covey"]
    subprocess.run(
        [*program, "study", "init", max(files, key=lambda path: path.stat().st_size)],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    person = ["--person", "uniquepid"] * (name == "eicu_demo")
    command = [*program, "demo", study, *files, *person, "--out", folder / "out"]
    duration = seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    model = covey.load_model(folder / "out" / "model.json")
    n_labels = sum(len(pl.read_csv(path)) for path in (folder / "out" / "labels").iterdir())
    report = seconds(lambda: model.write_report(folder / "again"))
    print_row(name, len(files), f"{n_labels:,}", len(model.sizes), f"{duration:.0f}", f"{report:.2f}")
    return files


def mortality_coverage(files):
    rows, covered, widths = pl.concat(map(pl.read_csv, files), how="vertical_relaxed"), [], []
    for seed in range(RUNS):
        model = covey.simulate(STUDIES["physionet2012"] | {"seed": seed}, files)
        labels = model.predict(rows)
        for number, summary in enumerate(model.file.description.columns[-1].clusters):
            true, interval = rows["label"].filter(labels == number).mean(), summary.shares[1]
            covered.append(interval is not None and interval.low <= true <= interval.high)
            widths.append(interval.high - interval.low if interval else 1)
    print(f"\nphysionet2012, {RUNS} runs: {sum(covered)} of {len(covered)} mortality intervals cover the true value.")
    print(f"Their median width is {100 * np.median(widths):.1f} points.")


print_header("covey demo", "Data", "Sites", "Labels", "Clusters", "Seconds", "Seconds for the report")
with tempfile.TemporaryDirectory() as scratch:
    for name in STUDIES:
        (folder := Path(scratch, name)).mkdir()
        files = run_from_files(name, folder)
    mortality_coverage(files)
