"""Which repeated points are piles."""

import numpy as np
import pytest
from modes_support import finish, search_of

from covey_core.clustering.modes.piles import find_piles
from covey_core.fitting.lattice import fine_histograms


def piles_of(points, k=None, other_spread=0.0):
    """The piles among 200 rows on each point, beside one more column that is uniform with this deviation."""
    rows = np.repeat(np.array(points, float), 200, axis=0)
    if other_spread:
        other = np.tile(np.linspace(-1, 1, 200), len(points))
        rows = np.column_stack([rows, other_spread * other / other.std()])
    search = search_of(rows, k)
    histograms = finish(fine_histograms(search.study.encoding, search.ranges, search.budget), rows)
    return finish(find_piles(search, search.scaling.space, histograms), rows)


def test_piles_are_the_combinations_that_occur():
    points = [[0, 0], [0, 7], [5, 7]]
    piles = piles_of(points)
    assert piles.centers == pytest.approx(np.array(points), abs=0.01)
    assert piles.sizes.tolist() == [200] * 3
    assert piles.nearest(np.array([[4.0, 6], [1, 1]])).tolist() == [2, 0]


@pytest.mark.parametrize(
    "points",
    [
        pytest.param([[0], [1]], id="a flag"),
        pytest.param([[0], [5], [10], [15]], id="a score"),
        pytest.param([[0, 0], [0, 1], [1, 1]], id="flags that differ in one"),
        pytest.param([[x, y] for x in (0, 3, 10) for y in (0, 3, 10)], id="a full grid"),
        pytest.param([[x**2] for x in range(2, 27)], id="too many"),
    ],
)
def test_these_are_not_piles(points):
    assert piles_of(points) is None


def test_flags_that_differ_in_two_are_piles_unless_something_else_varies():
    assert len(piles_of([[0, 0], [1, 1]]).sizes) == 2
    assert piles_of([[0, 0], [1, 1]], other_spread=0.3) is None


@pytest.mark.parametrize(("k", "found"), [(1, False), (2, False), (3, True), (4, False)])
def test_piles_count_only_if_there_are_k(k, found):
    assert (piles_of([[0], [3], [10]], k) is not None) == found


def test_piled_columns_are_magnified_by_a_power_of_two():
    piles = piles_of([[0], [5]], other_spread=3)  # It takes 8 × 3 / 5 = 4.8.
    assert piles.axes.tolist() == [0]
    assert piles.space.scale.tolist() == [8, 1]
    assert piles.centers[:, 0] == pytest.approx([0, 40], abs=0.1)


def test_piles_must_stand_out_from_the_other_columns():
    assert piles_of([[0], [5]], other_spread=9) is None  # They have too little of the variance.
    assert piles_of([[0], [2], [50]], other_spread=5) is None  # Two are too close.
