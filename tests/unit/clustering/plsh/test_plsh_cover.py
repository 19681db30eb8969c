import numpy as np
import pytest
from plsh_problems import CORNERS, Bench, around_corners

from covey_core.clustering.plsh.cells import find_cells, n_exact_cells
from covey_core.clustering.plsh.choosing_k import fits_on_cells
from covey_core.clustering.plsh.cover import find_cover, in_batches
from covey_core.clustering.plsh.ladder import Hashing, exact_ladder, usefulness
from covey_core.clustering.plsh.problem import projected_dims
from covey_core.clustering.plsh.search import Survey
from covey_core.clustering.plsh.settings import PlshSettings
from covey_core.fitting.kmeans import Cells, squared_distances

ROWS = around_corners(200, 100, 1)


def test_no_row_lies_beyond_the_radius_of_an_exact_problem():
    bench = Bench(ROWS, k=3)
    farthest = np.linalg.norm(bench.scaled(ROWS), axis=1).max()
    assert farthest <= bench.problem.radius < 1.25 * farthest


def test_the_ladder_ends_at_the_first_rung_with_a_bucket_for_every_two_rows():
    bench = Bench(ROWS, k=3, runs=1)
    hashings = bench.run(exact_ladder(bench.problem))
    assert hashings[-2].n_filled < len(ROWS) / 2 <= hashings[-1].n_filled
    assert (np.diff([hashing.buckets.width for hashing in hashings]) < 0).all()
    assert {hashing.counts.sum() for hashing in hashings} == {len(ROWS)}


def test_a_set_width_replaces_the_ladder():
    bench = Bench(ROWS, k=3, width=2.0, runs=2)
    hashings = bench.run(exact_ladder(bench.problem))
    assert [hashing.buckets.width for hashing in hashings] == [2 * bench.problem.scaling.unit] * 2
    assert hashings[0].buckets.seed != hashings[1].buckets.seed


@pytest.mark.parametrize("representatives", ["means", "rows"])
def test_the_cover_reaches_a_lone_far_row_and_weighs_as_much_as_the_rows(representatives):
    bench = Bench(ROWS, k=3, representatives=representatives)
    cover = bench.run(find_cover(bench.problem))
    assert squared_distances(ROWS[-1:], bench.unscaled(cover.points)).min() < 1e-6
    assert cover.weights.sum() == pytest.approx(len(ROWS))


def test_cells_count_each_row_once():
    bench = Bench(ROWS, k=3)
    cells = bench.run(find_cells(bench.problem))
    corner_of_cell = squared_distances(bench.unscaled(cells.points), CORNERS).argmin(axis=1)
    assert np.bincount(corner_of_cell, cells.weights).tolist() == [200, 100, 1]


def test_without_lloyd_rounds_no_cell_is_the_mean_of_a_small_bucket():
    bench = Bench(around_corners(200, 100, 8), min_count=10, k=3, lloyd_rounds=0, width=1.0)
    cells = bench.run(find_cells(bench.problem))
    assert set(squared_distances(bench.unscaled(cells.points), CORNERS).argmin(axis=1)) == {0, 1}


def test_batches_hold_every_slot_once_and_stay_within_the_limit():
    hashings = [Hashing(None, np.arange(n_slots), np.ones(n_slots)) for n_slots in (1, 2, 6, 2)]
    batches = [[part.slots.tolist() for part in batch] for batch in in_batches(hashings, 4)]
    assert batches == [[[0], [0, 1]], [[0, 1, 2, 3]], [[4, 5], [0, 1]]]


@pytest.mark.parametrize(("counts", "score"), [([100], 10), ([25] * 4, 20), ([1] * 100, 8)])
def test_a_few_even_buckets_are_more_useful_than_one_or_very_many(counts, score):
    assert usefulness(np.array(counts), k=1) == score


@pytest.mark.parametrize(
    ("k", "many_rows", "n_cells"),
    [(2, False, 160), (20, False, 800), (20, True, 200), (200, True, 1400), (500, True, 2000), (3000, False, 6000)],
)
def test_the_number_of_exact_cells(k, many_rows, n_cells):
    assert n_exact_cells(k, many_rows=many_rows) == n_cells


@pytest.mark.parametrize(
    ("settings", "n_dims", "n_projected"),
    [
        ({"k": 4}, 128, 0),
        ({"k": 4}, 129, 64),
        ({"k": 1024}, 500, 120),
        ({"k": 4, "projection_dims": 5}, 6, 5),
        ({"k": 4, "projection_dims": 6}, 6, 0),
        ({"k": 4, "projection_dims": 0}, 500, 0),
        ({"k": 4, "lloyd_rounds": 0}, 500, 0),
        ({"k": 4, "bicriteria": True}, 500, 0),
    ],
)
def test_when_rows_are_projected(settings, n_dims, n_projected):
    assert projected_dims(PlshSettings(**settings), n_dims) == n_projected


def test_choosing_k_on_cells_worked_by_hand():
    cells = Cells(np.array([[-10.0], [0], [10]]), np.ones(3), scatter=1.0)
    k, curve = fits_on_cells(Survey(Bench(ROWS, k=[2, 4]).problem, cells, stand_in=None), range(2, 5)).choose({})
    assert k == 3
    costs = np.array([1 + 50 / 3, 1, 1])
    np.testing.assert_allclose([choice.unexplained for choice in curve], costs / (1 + 200 / 3), atol=1e-4)
