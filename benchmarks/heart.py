"""How well two clusters of four hospitals' patients agree with the diagnosis."""

import numpy as np
import polars as pl

import covey
from common import print_header, print_row, public_data

COLUMNS = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
RANGES = {"age": [18, 100], "thalach": [60, 220], "oldpeak": [-3, 7], "exang": [0, 1]}
RUNS = 100

files = sorted((public_data() / "clinical" / "heart").glob("*.data"))
sites = [pl.read_csv(path, has_header=False, new_columns=COLUMNS.split(), infer_schema=False) for path in files]
ill = pl.concat(sites)["num"].cast(float).to_numpy() > 0

print_header("Agreement with num > 0", "Study", "Runs", "Median", "Worst", "Runs under 68%")
for title, features, level, n_runs in [
    ("exact", {name: {} for name in RANGES}, "exact", 1),
    ("private", {name: {} for name in RANGES}, "private", RUNS),
    ("private, ranges declared", {name: {"range": bounds} for name, bounds in RANGES.items()}, "private", RUNS),
]:
    study = {"method": {"k": 2}, "privacy": {"level": level}, "features": features}
    matches = np.array([(covey.simulate(study, sites).predict(pl.concat(sites)) == ill).mean() for _ in range(n_runs)])
    scores = np.maximum(matches, 1 - matches)
    print_row(title, n_runs, f"{np.median(scores):.1%}", f"{scores.min():.1%}", (scores < 0.68).sum())
