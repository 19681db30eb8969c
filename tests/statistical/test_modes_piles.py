"""`modes` on rows that lie on a few points, and on lattices, which must not be taken for such."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from harness import fit_modes
from support import blobs

TWO = [[50, 7], [200, 28]]
PILES = {
    "two": (TWO, [200, 200], 0),
    "one column": ([[50], [200]], [200, 200], 0),
    "unequal": (TWO, [370, 30], 0),
    "two flags that agree": ([[0, 0], [1, 1]], [200, 200], 0),
    "three in a line": ([[50, 7], [100, 14], [150, 21]], [200, 100, 150], 0),
    "corners": ([*TWO, [50, 28], [200, 7]], [100] * 4, 0),
    "a constant column": ([[50, 7, 3], [200, 28, 3]], [200, 200], 0),
    "tight": (TWO, [200, 200], 1e-3),
    "very tight": (TWO, [200, 200], 1e-6),
}
ROWS = {"exact": 1, "private": 15}  # A factor on the sizes.


@pytest.mark.parametrize("level", ROWS)
@pytest.mark.parametrize("name", PILES)
def test_each_pile_is_a_cluster(name, level):
    centers, sizes, spread = PILES[name]
    rows, truth = blobs(centers, np.array(sizes) * ROWS[level], spread)
    model, labels = fit_modes(rows, level=level)
    assert adjusted_rand_score(truth, labels) == 1
    assert model.structured
    assert model.stabilities.min() == 1


@pytest.mark.parametrize("level", ROWS)
@pytest.mark.parametrize("n_spread", [1, 3])
@pytest.mark.parametrize("name", ["two", "one column", "three in a line"])
def test_piles_are_found_whatever_spread_the_other_columns_have(name, n_spread, level):
    centers, sizes, _ = PILES[name]
    rows, truth = blobs(centers, np.array(sizes) * ROWS[level], 0)
    rows = np.column_stack([rows, np.random.default_rng(1).normal(size=(len(rows), n_spread))])
    assert adjusted_rand_score(truth, fit_modes(rows, level=level)[1]) == 1


def test_piles_given_their_number_are_said_to_be_structure():
    rows, truth = blobs(TWO, [200, 200], 0)
    model, labels = fit_modes(rows, k=2)
    assert adjusted_rand_score(truth, labels) == 1
    assert model.structured
    assert [cluster.center for cluster in sorted(model.clusters, key=lambda one: one.center)] == TWO


def test_stray_rows_and_missing_values_join_a_pile():
    rows, truth = blobs(TWO, [200, 200], 0)
    rows[:2] = [[75, 10], [100, 14]]
    rows[10::20, 0] = np.nan
    assert adjusted_rand_score(truth, fit_modes(rows)[1]) == 1


def test_a_valley_inside_one_pile_is_still_found():
    rows, truth = blobs([[50, 0], [50, 12], [200, 6]], [400] * 3)
    rows[:, 0] = np.array([50, 50, 200])[truth]
    assert adjusted_rand_score(truth, fit_modes(rows)[1]) == 1


LATTICES = {
    "a flag": lambda rng: 1.0 * (rng.random((1000, 1)) < 0.4),
    "independent flags": lambda rng: 1.0 * (rng.random((1000, 3)) < 0.4),
    "independent flags in percent": lambda rng: 100.0 * (rng.random((1000, 4)) < 0.4),
    "a score": lambda rng: 1.0 * rng.integers(1, 4, (1000, 1)),
    "rounded to tens": lambda rng: 10 * rng.normal(5, 1, (1000, 2)).round(),
    "two doses among many columns": lambda rng: np.column_stack([rng.choice([5.0, 20], 1000), rng.random((1000, 20))]),
}


@pytest.mark.parametrize("name", LATTICES)
def test_a_lattice_is_one_cluster(name):
    model, _ = fit_modes(LATTICES[name](np.random.default_rng(0)))
    assert len(model.clusters) == 1
