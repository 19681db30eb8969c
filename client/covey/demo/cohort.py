"""A synthetic cohort for the demo and the tutorial. No real patient is behind any row."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from covey.files import write_text
from covey_core.base.errors import ConfigError
from covey_core.design.study import Study
from covey_core.study.file import load_study

# Per made-up phenotype: mean age, heart rate and systolic pressure, median lactate, and the share ventilated.
_PHENOTYPES = np.array([[38, 78, 122, 1.1, 0.05], [76, 72, 152, 1.3, 0.1], [63, 118, 88, 4.5, 0.8]])
# Per hospital: its number of patients, and each phenotype's share of them.
_HOSPITALS = {"north": (3000, [0.6, 0.3, 0.1]), "harbour": (2500, [0.2, 0.6, 0.2]), "valley": (1500, [0.3, 0.2, 0.5])}


def _patients(n_rows: int, shares: list[float], rng: np.random.Generator) -> pl.DataFrame:
    """One hospital's patients. Some have no lactate, and the risk of death follows from the phenotype."""
    phenotypes = _PHENOTYPES[rng.choice(len(_PHENOTYPES), n_rows, p=shares)]
    age, pulse, pressure, lactate, ventilated = phenotypes.T
    risk_of_death = 0.02 + age / 1500 + ventilated / 3
    columns = {
        "age": rng.normal(age, 8, n_rows).clip(18, 100).round(),
        "heart_rate": rng.normal(pulse, 9, n_rows).round(),
        "systolic": rng.normal(pressure, 11, n_rows).round(),
        "lactate": np.where(rng.random(n_rows) < 0.05, np.nan, (lactate * rng.lognormal(0, 0.3, n_rows)).round(2)),
        "ventilated": np.where(rng.random(n_rows) < ventilated, "yes", "no"),
        "died": np.where(rng.random(n_rows) < risk_of_death, "yes", "no"),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def write_cohort(folder: Path) -> tuple[Study, list[Path]]:
    """Write a CSV file for each of three hospitals. Returns a study of them, and their paths."""
    rng = np.random.default_rng(0)
    paths = [folder / f"{name}.csv" for name in _HOSPITALS]
    for path, (n_rows, shares) in zip(paths, _HOSPITALS.values(), strict=True):
        _patients(n_rows, shares, rng).write_csv(path)
    features = {
        "age": {"range": [18, 100]},
        "heart_rate": {},
        "systolic": {},
        "lactate": {"transform": "log"},
        "ventilated": {"levels": ["no", "yes"]},
    }
    describe = {"died": {"levels": ["no", "yes"]}}
    study = {"name": "synthetic cohort", "method": {"k": len(_PHENOTYPES)}, "features": features, "describe": describe}
    return load_study(study), paths


def write_exports(folder: Path) -> list[Path]:
    """Write the same cohort as three hospitals might export it: each in its own form, and one in its own units."""
    with tempfile.TemporaryDirectory() as scratch:
        _, paths = write_cohort(Path(scratch))
        north, harbour, valley = map(pl.read_csv, paths)
    harbour = harbour[:, ::-1].rename(str.upper)
    lactate_in_mg_per_dl = pl.col("lactate").mul(9).round(1)
    flags_as_numbers = pl.col("ventilated", "died").eq("yes").cast(pl.Int8)
    valley = valley.with_columns(lactate_in_mg_per_dl, flags_as_numbers)
    texts = {
        folder / "north.csv": north.write_csv(),
        folder / "harbour.csv": "Intensive care export\n\n" + harbour.write_csv(separator=";", decimal_comma=True),
        folder / "valley.txt": valley.write_csv(separator="\t", include_header=False, null_value="?"),
    }
    if existing := [path for path in texts if path.exists()]:
        raise ConfigError(f"{existing[0]} exists; choose another folder")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)
