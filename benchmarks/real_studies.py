"""The real studies: their rows, dealt out to sites, and the pooled analysis that they are held against."""

import tomllib
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import kmeans_plusplus

import covey
from common import public_data

NOISES = "own", "shared", "exact"
N_SITES = 5
POOLED_STARTS = 20

warnings.filterwarnings("ignore", "the data frame")


@dataclass
class RealStudy:
    name: str
    settings: dict
    rows: pl.DataFrame

    @classmethod
    def read(cls, path):
        settings = tomllib.loads(path.read_text())
        table, _, _ = path.stem.partition("-")
        rows = pl.read_parquet(public_data() / "clinical" / f"{table}.parquet")
        rows = rows.select(*settings["features"], *settings["describe"])
        return cls(path.stem, settings, rows.sample(fraction=1.0, shuffle=True, seed=0))

    def with_rows(self, rows):
        return RealStudy(self.name, self.settings, rows)

    def run(self, noise, seed, n_sites=N_SITES, **changes):
        """The model that a new federation would get, at the default ε."""
        privacy = {"level": "exact"} if noise == "exact" else {}
        study = self.settings | {"seed": seed, "privacy": privacy} | changes
        sites = [self.rows.gather_every(n_sites, offset) for offset in range(n_sites)]
        return covey.simulate(study, sites, pinned=noise == "shared")

    def values(self, name):
        """A column in the data's units, or as positions among its levels. NaN is missing."""
        feature = (self.settings["features"] | self.settings["describe"])[name]
        if levels := feature.get("levels"):
            positions = {level: position for position, level in enumerate(levels)}
            cells = self.rows[name].cast(pl.String).to_list()
            return np.array([positions.get(str(cell).removesuffix(".0"), np.nan) for cell in cells])
        numbers = self.rows[name].cast(pl.Float64).to_numpy()
        unusable = np.isin(numbers, feature.get("missing", []))
        if feature.get("transform") == "log":
            unusable |= numbers <= 0
        return np.where(unusable, np.nan, numbers).clip(*feature.get("range", (-np.inf, np.inf)))

    def transformed(self, name):
        transform = (self.settings["features"] | self.settings["describe"])[name].get("transform")
        return getattr(np, transform)(self.values(name)) if transform else self.values(name)

    @cached_property
    def coordinates(self):
        """(rows, study columns): levels as 0 and 1, and numbers without the outer thousandth at each end."""
        blocks = []
        for name, feature in self.settings["features"].items():
            values = self.transformed(name)[:, None]
            if levels := feature.get("levels"):
                blocks.append(np.where(np.isnan(values), np.nan, values == np.arange(len(levels))))
            else:
                blocks.append(values.clip(np.nanquantile(values, 0.001), np.nanquantile(values, 0.999)))
        return np.hstack(blocks)

    @cached_property
    def numeric(self):
        """Per study column, whether it is a number."""
        n_levels = np.array([len(feature.get("levels", ())) for feature in self.settings["features"].values()])
        return np.repeat(n_levels == 0, n_levels.clip(1))

    @cached_property
    def points(self):
        """What an analyst with all the rows would cluster."""
        centred = self.coordinates - np.nanmean(self.coordinates, axis=0)
        return centred / np.where(self.numeric, np.nanstd(centred, axis=0), 1)

    @cached_property
    def pooled_labels(self):
        starts = (lloyd(self.points, self.settings["method"]["k"], seed) for seed in range(POOLED_STARTS))
        return max(starts, key=self.between_squares)

    def between_squares(self, labels):
        """The sum of squares that these labels explain."""
        sums, counts = _sums_and_counts(self.points, labels, labels.max() + 1)
        return (sums**2 / counts.clip(1)).sum()


def all_studies():
    return [RealStudy.read(path) for path in sorted((public_data() / "studies").glob("*.toml"))]


def other_studies():
    """Studies of other columns of the same tables. No default may be tuned on them."""
    return [RealStudy.read(path) for path in sorted(Path(__file__).with_name("other_studies").glob("*.toml"))]


def lloyd(points, k, seed):
    """The labels at which Lloyd's algorithm settles. A missing value counts in no distance and no mean."""
    filled = np.nan_to_num(points)
    known = np.isfinite(points).astype(float)
    centers, _ = kmeans_plusplus(filled, k, random_state=seed)
    labels = None
    for _ in range(300):
        previous = labels
        labels = (known @ (centers**2).T - 2 * filled @ centers.T).argmin(axis=1)
        if np.array_equal(labels, previous):
            break
        members = np.eye(k)[:, labels]
        centers = members @ filled / (members @ known).clip(1)
    return labels


def _sums_and_counts(points, labels, k):
    members = (labels == np.arange(k)[:, None]).astype(float)
    return members @ np.nan_to_num(points), members @ np.isfinite(points)
