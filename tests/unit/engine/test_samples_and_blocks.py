"""Samples, the quick nearest-centre path, and tables that keep nothing between rounds."""

import numpy as np
import pytest

from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.queries.groupings import AllRows, Nearest
from covey_core.queries.query import Query
from covey_core.queries.statistics import ClippedSums, Count
from support import assign_rows, plain_space


def sampled_rows(rows, sample):
    return np.vstack([block.values for block in Table(rows).sampled(sample).blocks])


def test_a_sample_is_fair_nested_and_the_same_in_any_order_or_precision():
    rows = np.random.default_rng(0).integers(0, 200, (200_000, 3)).astype(float)
    sample = sampled_rows(rows, 3)
    assert len(sample) == pytest.approx(len(rows) / 8, rel=0.02)
    np.testing.assert_allclose(sample.mean(axis=0), rows.mean(axis=0), atol=1.2)
    np.testing.assert_array_equal(sampled_rows(rows[::-1].astype(np.float32), 3)[::-1], sample)
    np.testing.assert_array_equal(sampled_rows(sample, 5), sampled_rows(rows, 5))


@pytest.mark.parametrize("offset", [0, 30, 3000])
def test_scores_and_differences_pick_the_same_centre_even_for_close_calls(offset):
    rng = np.random.default_rng(0)
    centers = (offset + rng.normal(size=(40, 12))).astype(np.float32)
    halfway = (centers[rng.integers(40, size=20_000)] + centers[rng.integers(40, size=20_000)]) / 2
    rows = np.vstack([offset + rng.normal(size=(20_000, 12)), halfway + rng.normal(0, 1e-6, halfway.shape)])
    nearest = Nearest(space=plain_space(12), centers=centers)
    by_differences = assign_rows(nearest.replace(penalties=np.zeros(40)), Table(rows))
    np.testing.assert_array_equal(assign_rows(nearest, Table(rows)), by_differences)


def test_a_table_without_room_gives_the_same_sums_from_the_counted_rows():
    rng = np.random.default_rng(0)
    rows, counted, space = rng.normal(size=(100_000, 4)), rng.random(100_000) < 0.7, plain_space(4)
    offsets = ClippedSums(space=space, anchors=rows[:3], radii=[2], count_unit=1)
    queries = [Query(grouping=Nearest(space=space, centers=rows[:3]), statistic=offsets, sample=1)]
    streamed = answer_exactly(queries, Table(rows, counted, room=0))
    np.testing.assert_array_equal(streamed, answer_exactly(queries, Table(rows[counted])))
    none = Table(rows, np.zeros(len(rows), bool))
    assert answer_exactly([Query(grouping=AllRows(), statistic=Count())], none)[0] == 0
