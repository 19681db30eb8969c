import numpy as np

from covey_core.fitting.kmeans import (
    WeightedPoints,
    heaviest_first,
    split,
    squared_distances,
    squared_gaps,
    weighted_kmeans,
)


def column(*values):
    return np.array(values, float)[:, None]


def test_centres_are_weighted_means_and_the_heaviest_comes_first():
    centers, weights = weighted_kmeans(column(0, 4, 100, 102), np.array([3.0, 1, 5, 5]), 2, np.random.default_rng(0))
    assert centers.tolist() == [[101], [1]]
    assert weights.tolist() == [10, 4]


def test_a_point_too_light_to_be_a_cluster_gets_no_centre():
    points = column(0, 10, 1000)
    centers, _ = weighted_kmeans(points, np.array([30.0, 20, 1]), 2, np.random.default_rng(0), min_weight=5)
    assert centers.tolist() == [[0], [10]]


def test_there_are_no_more_centres_than_distinct_points():
    centers, weights = weighted_kmeans(column(1, 1, 1, 7), np.ones(4), 3, np.random.default_rng(0))
    assert centers.tolist() == [[1], [7]]
    assert weights.tolist() == [3, 1]


def test_spreading_out_keeps_a_light_far_point():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(size=(200, 1)), [[1e6]]])
    weights = np.append(np.full(200, 100.0), 1)
    assert 1e6 in WeightedPoints(points, weights).spread_out(3, 3, rng)


def test_clusters_without_weight_are_left_out_of_the_order():
    assert heaviest_first(np.array([2.0, 0, 5, 2])).tolist() == [2, 0, 3]


def test_the_halves_of_a_split_lie_a_nudge_to_either_side():
    centers = np.array([[0.0, 0], [5, 5]])
    halves = split(centers, np.array([1]), 0.5, np.random.default_rng(0))
    assert halves[0].tolist() == [0, 0]
    np.testing.assert_allclose(halves[1:].mean(axis=0), [5, 5])
    np.testing.assert_allclose(np.linalg.norm(halves[1:] - [5, 5], axis=1), 0.5)


def test_distances_and_gaps_agree_with_plain_differences():
    points = np.random.default_rng(0).normal(size=(600, 3))  # More than one block.
    expected = ((points[:, None] - points) ** 2).sum(axis=2)
    np.testing.assert_allclose(squared_distances(points, points), expected, atol=1e-12)
    np.testing.assert_allclose(squared_gaps(points), np.sort(expected, axis=1)[:, 1], atol=1e-12)
