"""The two papers' synthetic data, some of Covey's own, and how results on it are scored."""

import numpy as np
import polars as pl
from sklearn import datasets

# The PLSH paper says σ = 1, but its printed optimum of 26,820 on 100,000 × 50 means this value.
MIXTURE_SIGMA = 0.073


def hypercubes(n_rows, n_dims, seed=0, n_cubes=5, noise=0.1, sides=(5, 15)):
    """Cubes at random places in [0, 100]^d, plus uniform noise with label -1. Cubes may overlap in a column."""
    rng = np.random.default_rng(seed)
    side = rng.uniform(*sides, (n_cubes, 1))
    corner = rng.random((n_cubes, n_dims)) * (100 - side)
    side, corner = np.vstack([side, [100]]), np.vstack([corner, np.zeros(n_dims)])
    labels = np.where(rng.random(n_rows) < noise, -1, rng.integers(n_cubes, size=n_rows))
    rows = rng.random((n_rows, n_dims), np.float32)
    rows *= side.astype(np.float32)[labels]
    rows += corner.astype(np.float32)[labels]
    return rows, labels


def mixture(n_rows, k, seed=0, n_dims=50, smallest=10):
    """Gaussians in a box of side 400, with log-normal sizes: the largest has hundreds of times the smallest."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(0, 400, (k, n_dims)).astype(np.float32)
    shares = rng.lognormal(0, 1.5, k)
    sizes = smallest + rng.multinomial(n_rows - smallest * k, shares / shares.sum())
    labels = rng.permutation(np.repeat(np.arange(k), sizes))
    return centers[labels] + MIXTURE_SIGMA * rng.standard_normal((n_rows, n_dims), np.float32), labels


def generated_shapes():
    """Name → (rows, labels): generated data, and the sets that come with scikit-learn."""
    rng = np.random.default_rng(2027)

    def groups(sizes, n_dims, apart, draw):
        labels = np.repeat(np.arange(len(sizes)), sizes)
        parts = [rng.normal(0, apart, n_dims) + draw((size, n_dims)) for size in sizes]
        return np.vstack(parts), labels

    def correlated(shape):
        return rng.normal(size=shape) @ rng.normal(0, shape[1] ** -0.5, (shape[1], shape[1]))

    def padded(rows, labels, n_columns):
        return np.hstack([rows, rng.normal(size=(len(rows), n_columns))]), labels

    rounded, rounded_labels = groups([2500] * 3, 6, 2.5, rng.standard_normal)
    return {
        "correlated": groups([3000, 2000, 1500, 1000, 500], 12, 1.5, correlated),
        "heavy tails": groups([2000] * 4, 5, 5, lambda shape: rng.standard_t(3, shape)),
        "skewed": groups([2500] * 3, 4, 5, lambda shape: rng.gamma(2, size=shape)),
        "uneven": groups([15000, 3000, 1000, 300], 8, 3, rng.standard_normal),
        "30 groups": groups([600] * 30, 6, 5, rng.standard_normal),
        "idle columns": padded(*groups([2000] * 4, 4, 5, rng.standard_normal), 8),
        "whole numbers": (rounded.round(), rounded_labels),
        "moons": datasets.make_moons(8000, noise=0.09, random_state=7),
        "circles": datasets.make_circles(8000, noise=0.06, factor=0.55, random_state=7),
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
    }


def groups_in_a_row(sizes, n_dims, apart, seed=0):
    """Round groups with a standard deviation of 1, so far apart along the first column."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(seed).normal(size=(len(labels), n_dims))
    rows[:, 0] += apart * labels
    return rows, labels


def lattice_shapes(n_rows):
    """Name → (rows, labels): columns of whole numbers beside one or two continuous ones."""
    rng = np.random.default_rng(2027)
    one_group = np.zeros(n_rows, int)
    thirds = np.arange(n_rows) % 3
    halves = np.arange(n_rows) % 2

    def beside_bells(*columns, n_bells=1):
        return np.column_stack([*columns, rng.normal(size=(n_rows, n_bells))])

    ages = np.column_stack([rng.normal(35 + 20 * thirds, 3).round(), rng.normal(6 * (thirds == 1))])
    flag = rng.random(n_rows) < 0.4
    return {
        "age in whole years": (ages, thirds),
        "a flag": (beside_bells(flag), one_group),
        "a flag beside two groups": (np.column_stack([flag, rng.normal(7 * halves)]), halves),
        "a score": (beside_bells(rng.binomial(4, 0.5, n_rows)), one_group),
        "a score in three columns": (beside_bells(rng.binomial(4, 0.5, n_rows), n_bells=2), one_group),
        "a score and a count": (beside_bells(rng.binomial(3, 0.4, n_rows), rng.poisson(2, n_rows)), one_group),
        "a count alone": (rng.poisson(1.0, (n_rows, 1)).astype(float), one_group),
    }


def recall_and_precision(truth, found):
    """Means over the true clusters, each paired with the found cluster that holds most of its rows."""
    recalls, precisions = [], []
    for cluster in range(truth.max() + 1):
        votes = np.bincount(found[(truth == cluster) & (found >= 0)], minlength=1)
        recalls.append(votes.max() / (truth == cluster).sum())
        precisions.append(votes.max() / max(1, (found == votes.argmax()).sum()))
    return float(np.mean(recalls)), float(np.mean(precisions))


def cost_of(rows, centers, labels):
    steps = range(0, len(rows), 50_000)
    return sum(((rows[s : s + 50_000] - centers[labels[s : s + 50_000]]) ** 2).sum(dtype=float) for s in steps)


def optimum(rows, labels):
    sums = np.stack([np.bincount(labels, column) for column in rows.T], axis=1)
    return cost_of(rows, sums / np.bincount(labels)[:, None], labels)


def ward(n_rows, seed=0):
    """Patients on a continuum: a frame and its features, with correlated labs, gaps, a skewed column and a score."""
    rng = np.random.default_rng(seed)
    kidney, liver, sepsis = rng.normal(size=(3, n_rows))

    def mixed(factor, loading):
        return loading * factor + (1 - loading**2) ** 0.5 * rng.normal(size=n_rows)

    has_panel = rng.random(n_rows) < 0.45
    comatose = mixed(sepsis, 0.5) > 1
    columns = {
        "age": (62 + 15 * mixed(kidney, 0.3)).round().clip(18, 100),
        "creatinine": np.exp(0.1 + 0.6 * mixed(kidney, 0.9)).round(2),
        "urea": np.exp(3 + 0.7 * mixed(kidney, 0.9)).round(1),
        "potassium": (4.2 + 0.6 * mixed(kidney, 0.6)).round(1),
        "alt": np.where(has_panel, np.exp(3.5 + mixed(liver, 0.9)).round(1), np.nan),
        "ast": np.where(has_panel, np.exp(3.8 + mixed(liver, 0.9)).round(1), np.nan),
        "pulse": (90 + 20 * mixed(sepsis, 0.7)).round(),
        "lactate": np.where(rng.random(n_rows) < 0.6, np.exp(0.6 + 0.5 * mixed(sepsis, 0.7)).round(2), np.nan),
        "gcs": np.where(comatose, rng.integers(3, 10, n_rows), 15).astype(float),
        "sodium": (139 + 4 * rng.normal(size=n_rows)).round(),
        "sex": rng.choice(["f", "m"], n_rows),
    }
    features = {name: {} for name in columns}
    features |= {name: {"transform": "log"} for name in ("creatinine", "urea", "alt", "ast")}
    features["sex"] = {"levels": ["f", "m"]}
    return pl.DataFrame(columns, nan_to_null=True), features
