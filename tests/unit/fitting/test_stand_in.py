"""The stand-in for the rows, and the small parts around it."""

import numpy as np
import pytest

from covey_core.fitting.covariance import Covariance
from covey_core.fitting.kmeans import Cells
from covey_core.fitting.overlap import jaccard_overlaps
from covey_core.fitting.stand_in import StandIn
from covey_core.fitting.steps import Round
from covey_core.fitting.together import together
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Products, Total
from support import answer, plain_space


def stand_in_of(points, skip_missing=True):
    points = np.array(points, float)
    return StandIn(np.nan_to_num(points), ~np.isnan(points), np.ones(len(points)), skip_missing=skip_missing)


def test_products_are_those_of_the_clipped_rows():
    rows = np.random.default_rng(0).normal(size=(5000, 3)) @ [[1, 0.5, 0], [0, 1, -1], [0, 0, 0.3]]
    statistic = Products(space=plain_space(3), anchors=[[0, 0, 0]], radius=2)
    matrix, _ = statistic.matrix(Total(answer(AllRows(), statistic, rows).astype(float), 0))
    clipped = rows / np.maximum(1, np.linalg.norm(rows, axis=1, keepdims=True) / 2)
    np.testing.assert_allclose(matrix / len(rows), clipped.T @ clipped / len(rows), atol=0.005)


def test_k_clusters_explain_no_more_than_the_first_directions():
    covariance = Covariance(np.diag([1.0, 6, 3]), noise=0)
    assert [covariance.most_explained(k) for k in (1, 2, 3, 9)] == [0, 0.6, 0.9, 1]


@pytest.mark.parametrize(("skip_missing", "second"), [(True, 4), (False, 2)])
def test_a_missing_coordinate_is_left_out_of_a_mean_or_counts_as_zero(skip_missing, second):
    stand_in = stand_in_of([[-9, 0], [-11, 0], [9, 4], [11, np.nan]], skip_missing)
    optimum = stand_in.settle(np.array([[-1.0, 0], [1, 0]]))
    np.testing.assert_allclose(optimum.centers, [[-10, 0], [10, second]], atol=1e-5)
    assert optimum.explained == pytest.approx((400 + 4 * second) / 420)


def test_a_stand_in_takes_on_the_cells_even_one_that_none_of_its_points_is_near():
    rng = np.random.default_rng(0)
    cells = Cells(np.array([[-1.0, 0], [1, 0], [50, 50]]), np.array([7000.0, 2999, 1]), scatter=0.02)
    fitted = stand_in_of(rng.normal(size=(1000, 2))).around(cells, rng)
    np.testing.assert_allclose(fitted.shares(cells.points), [0.7, 0.2999, 0.0001])
    np.testing.assert_allclose(fitted.settle(cells.points).centers, cells.points, atol=1e-4)
    offsets = fitted.points - cells.points[fitted.labels(cells.points)]
    assert fitted.weights @ (offsets**2).sum(axis=1) == pytest.approx(0.02)


def test_overlaps_worked_by_hand():
    overlaps = jaccard_overlaps(np.array([0, 0, 0, 1, 1, -1]), np.array([1, 1, 0, -1, -1, 1]), n_clusters=3)
    np.testing.assert_allclose(overlaps, [2 / 4, 0, np.nan])


def test_steps_of_different_lengths_share_rounds_and_each_gets_its_own_totals():
    def steps(n_rounds, n_queries):
        received = []
        for _ in range(n_rounds):
            received += yield Round("counting", 0, [Query(grouping=AllRows(), statistic=Count())] * n_queries)
        return received

    joint = together([steps(1, 2), steps(0, 1), steps(2, 1)])
    assert len(next(joint).queries) == 3
    assert len(joint.send(["a", "b", "c"]).queries) == 1
    with pytest.raises(StopIteration) as end:
        joint.send(["d"])
    assert end.value.value == [["a", "b"], [], ["c", "d"]]
