import numpy as np
import pytest
from plsh_problems import CORNERS, Bench, around_corners

from covey_core.clustering.plsh.balance import balance
from covey_core.clustering.plsh.cells import find_cells
from covey_core.clustering.plsh.measuring import measure_clusters, overfull_notes
from covey_core.clustering.plsh.problem import Solution
from covey_core.clustering.plsh.transport import Transport
from covey_core.fitting.kmeans import Cells, squared_distances

# Rows spread evenly from 0 to 1, and centres whose boundary lies at 0.7.
EVEN = Cells(np.linspace(0.005, 0.995, 100)[:, None], np.ones(100), scatter=1e-4)
CENTERS = np.array([[0.5], [0.9]])


def test_without_penalties_rows_flow_to_the_nearest_centre():
    np.testing.assert_allclose(Transport(EVEN, CENTERS).loads(np.zeros(2)), [0.7, 0.3], atol=1e-3)


def test_cooling_sheds_most_of_the_excess():
    transport = Transport(EVEN, CENTERS)
    penalties = transport.cool(np.zeros(2), cap=0.6)
    assert penalties[1] == 0
    assert 0.6 <= transport.loads(penalties)[0] < 0.65


def test_corrections_reach_the_penalty_that_puts_the_boundary_at_the_cap():
    transport = Transport(EVEN, CENTERS)
    penalties = np.zeros(2)
    for _ in range(20):
        penalties = transport.correct(penalties, excess=transport.loads(penalties) - 0.6)
    np.testing.assert_allclose(penalties, [0.3**2 - 0.1**2, 0], atol=1e-3)


def test_balancing_meets_the_cap_on_the_rows():
    rows = np.random.default_rng(0).exponential(size=(100, 1))
    bench = Bench(rows, k=2, max_cluster_share=0.55)
    cells = bench.run(find_cells(bench.problem))
    solution = bench.run(balance(bench.problem, cells, 0.55))
    prices = squared_distances(bench.scaled(rows), solution.centers) + solution.penalties
    assert np.bincount(prices.argmin(axis=1)).max() <= 56


def test_a_small_clusters_rows_are_counted_with_the_nearest_published_one():
    rows = around_corners(30, 40, 4)
    bench = Bench(rows, min_count=10, k=3)
    clusters = bench.run(measure_clusters(bench.problem, Solution(bench.scaled(CORNERS)), len(rows)))
    assert clusters.sizes.sum() == 74
    np.testing.assert_allclose(clusters.centers, CORNERS[[1, 0]], atol=0.2)


@pytest.mark.parametrize(("cap", "n_notes"), [(None, 0), (0.6, 0), (0.55, 1)])
def test_a_cluster_over_the_cap_is_noted(cap, n_notes):
    rows = around_corners(60, 40)
    bench = Bench(rows, k=2)
    clusters = bench.run(measure_clusters(bench.problem, Solution(bench.scaled(CORNERS[:2])), len(rows)))
    assert len(overfull_notes(clusters, cap)) == n_notes
