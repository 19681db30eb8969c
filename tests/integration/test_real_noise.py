"""Simulated studies with the sites' own sampler, which nothing seeds."""

import numpy as np

from harness import cluster


def test_a_seed_repeats_exact_runs_only():
    rows = np.random.default_rng(0).normal(size=(3000, 4))
    assert cluster(rows, {"k": 7})[0].file == cluster(rows, {"k": 7}, n_sites=1)[0].file
    assert cluster(rows, {"k": 2}, {})[0].file != cluster(rows, {"k": 2}, {})[0].file
