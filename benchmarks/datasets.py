"""The two papers' synthetic data, and how results on it are scored."""

import numpy as np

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
