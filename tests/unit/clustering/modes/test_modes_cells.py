"""Growing cells."""

import numpy as np
import pytest
from modes_support import finish, search_of

from covey_core.clustering.modes.cells import grow_cells
from covey_core.clustering.modes.narrowing import Narrowing
from covey_core.clustering.modes.piles import Piles


def uniform(n_rows, n_dims):
    return np.random.default_rng(0).uniform(-1, 1, (n_rows, n_dims))


def grow(search, rows, space=None, piles=None, steps=None):
    """The cells, and the factors by which the coordinates were narrowed."""
    space = space or search.scaling.space
    steps = np.zeros(space.n_dims) if steps is None else np.array(steps, float)
    narrowing = Narrowing.none(space, search.ranges, steps, np.ones(space.n_dims, bool))
    cells, narrowing = finish(grow_cells(search, space, piles, narrowing), rows)
    return cells, narrowing.factors


def cells_of(rows, k=None, **privacy):
    return grow(search_of(rows, k, **privacy), rows)[0]


@pytest.mark.parametrize(("n_dims", "k", "n_cells"), [(2, None, 75), (1, None, 32), (2, 30, 90)])
def test_the_number_of_cells_follows_the_rows_the_dimensions_and_k(n_dims, k, n_cells):
    assert len(cells_of(uniform(2_500, n_dims), k)) == n_cells


def test_centres_settle_near_the_means_of_their_rows():
    rows = uniform(2_500, 2)
    cells = cells_of(rows)
    nearest = np.linalg.norm(rows[:, None] - cells.centers, axis=2).argmin(axis=1)
    means = np.array([rows[nearest == cell].mean(axis=0) for cell in range(len(cells))])
    assert cells.sizes.sum() == len(rows)
    assert (np.linalg.norm(means - cells.centers, axis=1) < cells.radii / 2).all()


def test_no_cell_has_fewer_rows_than_min_count():
    assert cells_of(uniform(1_000, 2), level="exact", min_count=60).sizes.min() >= 60


def test_a_smaller_budget_buys_fewer_cells_and_they_get_their_share_of_it():
    rows = uniform(2_500, 2)
    search = search_of(rows, epsilon=0.5)
    few, _ = grow(search, rows)
    assert len(few) < len(cells_of(rows, epsilon=4))
    assert search.budget.left == pytest.approx(0.64, abs=0.001)


def test_a_pile_that_is_too_small_for_a_cell_still_has_one():
    rows = uniform(404, 2)
    rows[:, 0] = np.repeat([0, 50], [400, 4])
    search = search_of(rows)
    space = search.scaling.space
    piles = Piles(space, np.array([0]), np.array([[0.0, 0], [50, 0]]), np.array([400.0, 4]))
    cells, _ = grow(search, rows, space, piles)
    assert cells.sizes[piles.nearest(cells.centers) == 1].tolist() == [4]


def test_a_flag_is_narrowed_to_the_size_of_a_cell_and_gets_the_cells_of_a_line():
    rows = uniform(2_500, 2)
    rows[:, 0] = rows[:, 0] > 0
    cells, factors = grow(search_of(rows), rows, steps=[1, 0])
    assert factors[0] < 2 * cells.radii.mean()
    assert factors[1] == 1
    assert len(cells) < 60  # Two continuous columns get 75.


@pytest.mark.parametrize("steps", [[0.01, 0], [0.5, 0.5]], ids=["finer than a cell", "alike in all columns"])
def test_other_lattices_are_not_narrowed(steps):
    rows = (uniform(2_500, 2) / steps[0]).round() * steps[0]
    assert grow(search_of(rows), rows, steps=steps)[1].tolist() == [1, 1]
