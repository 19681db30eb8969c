import numpy as np
import pytest

from covey_core.fitting.means import clipped_sums, distances_from, quantile, read_means, supported
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.space import Space
from covey_core.queries.statistics import Total

ONES = np.ones(3)
SPACE = Space(columns=np.arange(3), levels=-ONES, low=-99 * ONES, high=99 * ONES, fill=np.zeros(3), scale=ONES)
OFFSETS = clipped_sums(SPACE, np.array([[10.0, 0, 0]]), 2.0)


def total_of(count, sums, noise=0.0):
    """One group's total. `sums` and `noise` are in radii."""
    return Total(np.array([[count * OFFSETS.count_unit, *np.multiply(sums, UNIT)]]), noise * UNIT)


def test_an_exact_mean_is_the_anchor_plus_the_mean_offset():
    counts, means = read_means(OFFSETS, total_of(4, [2, -1, 0]))
    assert counts.tolist() == [4]
    assert means.tolist() == [[11, -0.5, 0]]


@pytest.mark.parametrize(("noisy_sum", "shrunk_sum"), [(0.9, 0), (2, 1.5), (50, 49.98)])
def test_a_sum_is_shrunk_the_more_the_closer_it_is_to_the_noise(noisy_sum, shrunk_sum):
    _, means = read_means(OFFSETS, total_of(100, [0, noisy_sum, 0], noise=1))
    np.testing.assert_allclose(means, [[10, 2 * shrunk_sum / 100, 0]])


def test_a_count_that_noise_made_negative_cannot_throw_a_mean_beyond_the_radius():
    _, means = read_means(OFFSETS, total_of(-3, [0, 500, 0], noise=1))
    np.testing.assert_allclose(means, [[10, 2, 0]])


def test_a_count_as_uncertain_as_its_expectation_meets_it_half_way():
    noise = 50 * OFFSETS.count_unit / UNIT
    counts, _ = read_means(OFFSETS, total_of(160, [0, 0, 0], noise), expected=np.array([100.0]))
    np.testing.assert_allclose(counts, [130])


@pytest.mark.parametrize(("least", "means", "counts"), [(3, [[1], [2]], [3, 8]), (4, [[2]], [8]), (9, [[0]], [11])])
def test_means_of_too_few_rows_are_dropped(least, means, counts):
    kept_means, kept_counts = supported(np.array([[1.0], [2]]), np.array([3.0, 8]), least)
    assert kept_means.tolist() == means
    assert kept_counts.tolist() == counts


@pytest.mark.parametrize(("share", "squared_edge"), [(0.5, 1.5), (0.9, 2), (1.0, 3)])
def test_a_quantile_is_the_upper_edge_of_the_bin_that_reaches_it(share, squared_edge):
    distances = distances_from(SPACE, np.zeros((1, 3)), 1, 2, pooled=True)
    np.testing.assert_allclose(distances.upper_edges**2, [1.5, 2, 3, 4])
    np.testing.assert_allclose(quantile(distances, np.array([[5.0, 4, 1, 0]]), share) ** 2, [squared_edge])
