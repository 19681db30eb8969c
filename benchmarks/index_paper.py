"""Table 1 of the Index paper, at the exact level over three sites, with no parameter set."""

import numpy as np

from common import print_header, print_row
from datasets import hypercubes, recall_and_precision
from harness import cluster

SHAPES = [(n * 1_000_000, 10) for n in (1, 2, 4, 8, 16)] + [(100_000, d) for d in (80, 160, 320, 640, 1280)]
RUNS = 5

print_header(f"Worst of {RUNS} data sets each", "Rows × columns", "Clusters", "Recall", "Precision")
for n_rows, n_dims in SHAPES:
    counts, scores = set(), []
    for seed in range(100, 100 + RUNS):
        rows, truth = hypercubes(n_rows, n_dims, seed)
        model, labels = cluster(rows, {"name": "index"}, n_sites=3)
        counts.add(len(model.sizes))
        scores.append(recall_and_precision(truth, labels))
    worst = (f"{score:.5f}" for score in np.min(scores, axis=0))
    print_row(f"{n_rows:,} × {n_dims:,}", ", ".join(map(str, sorted(counts))), *worst)
