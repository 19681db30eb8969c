from dataclasses import replace

import numpy as np
import pytest
from plsh_problems import CORNERS, Bench, around_corners

from covey_core.clustering.plsh.averaging import MeanEstimates
from covey_core.clustering.plsh.clipping import RowDistances
from covey_core.clustering.plsh.lloyd import refine_exactly
from covey_core.clustering.plsh.private_lloyd import PrivateLloyd, n_polishing_rounds
from covey_core.design.privacy import Privacy
from covey_core.fitting.budget import Budget
from covey_core.fitting.kmeans import Cells
from covey_core.fitting.means import distances_from
from covey_core.privacy.accounting import BUDGET_PARTS, NoisePlan
from covey_core.queries.statistics import Total

LINE = np.array([[0.0], [2], [10], [12]])


def refined(bench, start, k):
    centers = bench.run(refine_exactly(bench.problem, bench.scaled(start), k))
    return np.array(sorted(bench.unscaled(centers).tolist()))


@pytest.mark.parametrize(("n_rounds", "expected"), [(1, [[0], [8]]), (None, [[1], [11]])])
def test_four_points_worked_by_hand(n_rounds, expected):
    bench = Bench(LINE, k=2, lloyd_rounds=n_rounds)
    np.testing.assert_allclose(refined(bench, [[0], [2]], 2), expected, atol=1e-4)


def test_a_centre_without_rows_gives_way_to_a_split():
    np.testing.assert_allclose(refined(Bench(LINE, k=2), [[6], [100]], 2), [[1], [11]], atol=1e-4)


def test_equal_rows_are_not_split():
    bench = Bench(np.repeat([[0.0], [8]], 5, axis=0), k=3)
    np.testing.assert_allclose(refined(bench, [[0], [8]], 3), [[0], [8]], atol=1e-4)


def test_a_cluster_too_small_to_publish_loses_its_centre():
    bench = Bench(around_corners(15, 15, 4), min_count=10, k=3)
    assert len(refined(bench, CORNERS, 3)) == 2


def test_private_rounds_find_the_clusters_and_leave_budget_for_their_sizes():
    bench = Bench(around_corners(3000, 2000, 1000), k=3)
    budget = Budget(NoisePlan(Privacy()), BUDGET_PARTS)  # It sets the rounds and radii, but no noise is added.
    start = Cells(np.zeros((1, 2)), np.array([6000.0]), scatter=1.0)
    lloyd = PrivateLloyd(bench.problem.scaling, start, budget, np.random.default_rng(0))

    assert len(bench.run(lloyd.explore(3)).points) > 3
    assert budget.left == pytest.approx(0.55, abs=1e-3)
    estimates = bench.run(lloyd.polish(3, n_rounds=8, budget_share=0.5))
    assert budget.left == pytest.approx(0.05, abs=1e-3)
    np.testing.assert_allclose(bench.unscaled(estimates.centers(lloyd.present)), CORNERS, atol=0.05)
    np.testing.assert_allclose(lloyd.sizes, [3000, 2000, 1000])


def test_less_noise_means_more_polishing_rounds():
    exact = Bench(around_corners(3000, 2000, 1000), k=3).problem

    def n_rounds(epsilon):
        budget = Budget(NoisePlan(Privacy(epsilon=epsilon)), BUDGET_PARTS)
        return n_polishing_rounds(replace(exact, budget=budget), 3, 0.5)

    assert 2 == n_rounds(0.001) < n_rounds(0.1) < n_rounds(100) == 14


def test_rounds_are_averaged_by_their_precision_unless_the_mean_has_moved():
    present = np.ones(1)
    first = MeanEstimates.unknown(np.zeros((2, 1))).joined(
        np.array([[1.0], [1]]), np.ones(2), np.zeros(2), np.ones(2), present
    )
    both = first.joined(np.array([[2.0], [101]]), np.full(2, 3.0), np.zeros(2), np.ones(2), present)
    np.testing.assert_allclose(both.means[:, 0], [1.25, 101], atol=0.05)
    np.testing.assert_allclose(both.errors(present)[:, 0] ** 2, [0.75, 3], atol=0.01)
    assert both.errors(np.array([0.25]))[0, 0] == 4 * both.errors(present)[0, 0]


def test_the_halves_of_a_split_forget_their_rounds_and_the_others_do_not():
    measured = MeanEstimates(np.zeros((2, 1)), np.array([[1.0], [5]]), np.ones(2), np.zeros(2), np.ones(2))
    split = measured.after_split(np.array([1]), np.array([[0.9], [4], [6]]))
    assert split.means[:, 0].tolist() == [1, 4, 6]
    assert (split.variances > 1).tolist() == [False, True, True]


def test_what_survives_clipping():
    distances = RowDistances(edges=np.array([1.0, 3]), shares=np.array([0.5, 0.5]))
    assert distances.typical == 2
    assert distances.surviving(np.array([0.5, 1, 2, 9])).tolist() == [0.25, 0.5, 0.75, 1]


def test_more_noise_means_a_shorter_radius():
    distances = RowDistances(edges=np.array([1.0, 3]), shares=np.array([0.5, 0.5]))
    negligible, moderate, heavy = distances.best_radii(np.array([0.001, 0.1, 10]))
    assert negligible > moderate == 3
    assert heavy == 1


def test_a_histogram_replaces_the_guess_only_if_it_stands_out_from_the_noise():
    statistic = distances_from(Bench(LINE, k=2).problem.scaling.space, np.zeros((1, 1)), 1, 2, pooled=True)
    counts = np.array([[60.0, 20, 4, -3]])
    guess = RowDistances.guessed(5.0)
    assert guess.updated(statistic, Total(counts, noise=2), n_rows=100).shares.tolist() == [0.75, 0.25, 0, 0]
    assert guess.updated(statistic, Total(counts, noise=30), n_rows=100) is guess
