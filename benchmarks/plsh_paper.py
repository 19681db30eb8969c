"""Section 6.1 of the PLSH paper. Rows are sorted by cluster, so each of four sites sees only some clusters."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from common import print_header, print_row
from datasets import cost_of, mixture, optimum
from harness import cluster

UNHIDDEN = {"level": "exact", "min_count": 1}  # The paper's cover has every bucket, however small.
SEEDS = range(100, 103)


def sorted_mixture(n_rows, k, seed):
    rows, truth = mixture(n_rows, k, seed)
    order = np.argsort(truth, kind="stable")
    return rows[order], truth[order], optimum(rows, truth)


def run(rows, best, method, seed, privacy=UNHIDDEN):
    model, labels = cluster(rows, method, privacy, n_sites=4, scale="none", seed=seed)
    return model.centers, cost_of(rows, model.centers, labels) / best


def recall(centers, rows, truth):
    """How many true clusters have a row among the centres."""
    _, first_rows = np.unique(truth, return_index=True)
    return len(set(pairwise_distances_argmin(centers, rows[first_rows])))


def spans(results, *formats):
    lows, highs = np.min(results, axis=0), np.max(results, axis=0)
    return [
        " to ".join(dict.fromkeys([format(a, f), format(b, f)])) for a, b, f in zip(lows, highs, formats, strict=True)
    ]


def sampled(k, hashes, hash_dims, **more):
    return {"k": k, "representatives": "rows", "width": 15, "hashes": hashes, "hash_dims": hash_dims, "runs": 1, **more}


print_header("Cost over the optimum, default settings", "Mixture", "Means", "Sampled rows")
for n_rows, k in [(100_000, 100), (1_000_000, 1000)]:
    results = []
    for seed in SEEDS:
        rows, _, best = sorted_mixture(n_rows, k, seed)
        methods = ({"k": k, "representatives": kind} for kind in ("means", "rows"))
        results.append([run(rows, best, method, seed, {"level": "exact"})[1] for method in methods])
    print_row(f"{n_rows:,} × 50, k = {k:,}", *spans(results, ".5f", ".5f"))

titles = "Buckets", "Clusters reached", "Cost", "Random sample: clusters reached", "Random sample: cost"
print_header("The cover, one row per bucket, w = 15", "k", "t", "ℓ", *titles)
for n_rows, k, hash_dims, hashes in [*((100_000, 100, 2, hashes) for hashes in range(1, 7)), (1_000_000, 1000, 3, 4)]:
    results = []
    for seed in SEEDS:
        rows, truth, best = sorted_mixture(n_rows, k, seed)
        cover, cost = run(rows, best, sampled(k, hashes, hash_dims, rows_per_bucket=1, bicriteria=True), seed)
        sample = rows[np.random.default_rng(seed).choice(n_rows, len(cover), replace=False)].astype(float)
        sample_cost = cost_of(rows, sample, pairwise_distances_argmin(rows, sample)) / best
        results.append([len(cover), recall(cover, rows, truth), cost, recall(sample, rows, truth), sample_cost])
    print_row(f"{k:,}", hash_dims, hashes, *spans(results, ",.0f", ",.0f", ",.2f", ",.0f", ",.0f"))

print_header("k-means on j rows per bucket, k = 1,000, no Lloyd rounds", "j", "Cost")
rows, _, best = sorted_mixture(1_000_000, 1000, SEEDS[0])
for j in (1, 2, 5, 10):
    print_row(j, f"{run(rows, best, sampled(1000, 4, 3, rows_per_bucket=j, lloyd_rounds=0), SEEDS[0])[1]:.3f}")
