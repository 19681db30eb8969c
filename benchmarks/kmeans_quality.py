"""k-means cost over that of scikit-learn's pooled KMeans(n_init=10), minus 1, on public data sets."""

import json
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

import covey
from common import print_header, print_row, public_data
from harness import frame_of, study_of

RUNS, SEEDS = 5, 10
SETTINGS = {
    "ε = 0.25": {"epsilon": 0.25},
    "ε = 1": {"epsilon": 1},
    "ε = 4": {"epsilon": 4},
    "ε = 1, 3 sites, own noise": {"epsilon": 1, "n_sites": 3, "pinned": False},
    "ε = 1, 3 sites, shared": {"epsilon": 1, "n_sites": 3},
    "ε = 2": {"epsilon": 2},
    "ε = 2, no ranges": {"epsilon": 2, "declared": False},
}


@dataclass
class Problem:
    rows: np.ndarray
    classes: np.ndarray
    k: int
    pooled_cost: float

    @classmethod
    def load(cls, name, k=None):
        """The set with this k, or else with as many clusters as it has classes."""
        frame = pl.read_parquet(public_data() / "suite" / f"{name}.parquet")
        k = k or frame["label"].n_unique()
        rows = frame.drop("label").to_numpy().astype(float)
        rows = 2 * (rows - rows.min(axis=0)) / np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1) - 1
        return cls(rows, frame["label"].to_numpy(), k, KMeans(k, n_init=10, random_state=0).fit(rows).inertia_)

    def excess(self, parts, privacy, seed, declared=True, pinned=True):
        """A study that declines to answer is scored as one cluster, and a hidden coordinate as the column's mean."""
        study = study_of(self.rows.shape[1], {"k": self.k}, privacy, scale="none", seed=seed)
        if declared:
            study["features"] = {name: {"range": [-1, 1]} for name in study["features"]}
        mean = self.rows.mean(axis=0, keepdims=True)
        try:
            centers = covey.simulate(study, [frame_of(part) for part in parts], pinned=pinned).centers
        except covey.CoveyError:
            centers = mean
        _, distances = pairwise_distances_argmin_min(self.rows, np.where(np.isnan(centers), mean, centers))
        return (distances**2).sum() / self.pooled_cost - 1

    def private(self, epsilon, n_sites=1, **options):
        parts = np.array_split(self.rows, n_sites)
        return np.mean([self.excess(parts, {"epsilon": epsilon}, seed, **options) for seed in range(RUNS)])

    def exact(self):
        parts = [self.rows[self.classes == label] for label in np.unique(self.classes)]
        return max(self.excess(parts, {"level": "exact"}, seed) for seed in range(SEEDS))


def peers():
    return json.loads((public_data() / "peers.json").read_text())["private_kmeans_excess_cost"]


def tuning():
    print_header(f"Mean of {RUNS} runs; exact: worst of {SEEDS} seeds", "Set", "Best peer, ε = 1", *SETTINGS, "exact")
    table = []
    for name, figures in peers().items():
        problem = Problem.load(name, figures.pop("k"))
        private = [problem.private(**setting) for setting in SETTINGS.values()]
        table.append([min(figures.values()), *private, problem.exact()])
        print_row(name, *(f"{value:.3f}" for value in table[-1][:-1]), f"{table[-1][-1]:.4f}")
    print_row("**mean**", *(f"{value:.3f}" for value in np.mean(table, axis=0)))


def others():
    print_header(f"The suite's other sets: mean of {RUNS} runs", "Set", "Rows", "Columns", "k", "ε = 1", "ε = 2")
    names = {path.stem for path in (public_data() / "suite").glob("*.parquet")} - set(peers())
    problems = {name: Problem.load(name) for name in names}
    table = []
    for name, problem in sorted(problems.items(), key=lambda item: (-len(item[1].rows), item[0])):
        table.append([problem.private(epsilon) for epsilon in (1, 2)])
        print_row(name, *problem.rows.shape, problem.k, *(f"{value:.3f}" for value in table[-1]))
    print_row("**mean**", "", "", "", *(f"{value:.3f}" for value in np.mean(table, axis=0)))


if __name__ == "__main__":
    for part in tuning, others:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
