"""Studies of tables so large that some rounds use only a sample."""

import numpy as np

from datasets import cost_of, hypercubes, mixture, optimum, recall_and_precision
from harness import cluster


def test_sampled_rounds_keep_clusters_of_ten_rows_and_do_not_depend_on_the_sites():
    rows, truth = mixture(250_000, 60, n_dims=12)
    model, labels = cluster(rows, {"k": 60}, scale="none")
    assert cost_of(rows, model.centers, labels) < 1.001 * optimum(rows, truth)
    assert cluster(rows[::-1], {"k": 60}, n_sites=3, scale="none")[0].file.clusters == model.file.clusters


def test_index_counts_all_rows_after_resolving_on_a_sample():
    rows, truth = hypercubes(1_100_000, 6)
    model, labels = cluster(rows, {"name": "index"})
    assert min(recall_and_precision(truth, labels)) > 0.999
    assert model.sizes.tolist() == np.bincount(labels[labels >= 0]).tolist()


def test_few_distinct_rows_are_not_sampled():
    truth = np.arange(300_000) % 6
    model, _ = cluster(10.0 * np.eye(6)[truth], {"k": 6}, scale="none")
    assert model.sizes.tolist() == [50_000] * 6
