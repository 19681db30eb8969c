"""The CUDA kernels against the CPU's. test_cuda.py runs these on a card, or else in numba's simulator."""

from importlib.util import find_spec

import numpy as np
import pytest

import covey
from covey_core.engine.answering import answer_exactly
from covey_core.engine.card import CardTable
from covey_core.engine.table import Table
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries import groupings, statistics
from covey_core.queries.grid import Grid, PrimaryClusters
from covey_core.queries.query import Query
from covey_core.queries.space import Projection
from support import blobs, need, plain_space

RNG = np.random.default_rng(0)
ROWS = np.column_stack([RNG.normal(size=(150, 2)), RNG.integers(3, size=150)])
ROWS[RNG.random(ROWS.shape) < 0.1] = np.nan
ROWS[:3, 0] = np.inf, -1e30, 0.5
SPACE = plain_space(3).replace(levels=[-1, -1, 1], low=[-3] * 3, high=[3] * 3, skip_missing=True)
PROJECTED = SPACE.replace(skip_missing=False, projection=Projection(dims=2, seed=1))
CENTERS = RNG.normal(size=(6, 3))
GRID = Grid.covering(np.array([2, 0]), np.full(2, -2.0), np.full(2, 1.9), 3)
PRIMARIES = PrimaryClusters(grid=GRID, ids=[[0, 0, 0, 0, 0, 254, 1, 2], [254, 0, 0, 0, 1, 1, 2, 254]])
BUCKETS = groupings.Buckets(space=SPACE, seed=3, hashes=2, hash_dims=2, width=1.5, slots=11)

GROUPINGS = [
    groupings.AllRows(),
    groupings.Nearest(space=SPACE, centers=CENTERS),
    groupings.Nearest(space=PROJECTED, centers=CENTERS[:, :2], penalties=RNG.random(6)),
    BUCKETS,
    BUCKETS.replace(listed=[7, 2, 3], hash_dims=3),
    groupings.FingerprintSlots(primaries=PRIMARIES, multipliers=[1, 3], slots=7, listed=[0, 3, 4]),
    groupings.FingerprintList(primaries=PRIMARIES, fingerprints=[[0, 1], [255, 0], [1, 2]], tolerance=0),
    groupings.Regions(space=SPACE, centers=CENTERS, leaf_of_cell=[0] * 6, group_of_cell=[0, 1] * 3),
]
STATISTICS = [
    statistics.Count(),
    statistics.Histograms(grid=GRID),
    statistics.Histograms(grid=GRID.replace(depth=13)),
    statistics.PrimaryCounts(primaries=PRIMARIES),
    statistics.Distances(space=SPACE, anchors=CENTERS, first_bin=-5, n_bins=12),
    statistics.Distances(space=SPACE, anchors=CENTERS[:1], first_bin=-5, n_bins=12, pooled=True),
    statistics.Magnitudes(columns=[1]),
    statistics.ClippedSums(space=SPACE, anchors=CENTERS, radii=[1, 3], count_unit=5),
]


@pytest.mark.parametrize("grouping", GROUPINGS, ids=lambda grouping: grouping.kind)
def test_every_query_gives_the_cpus_sums(grouping):
    queries = [Query(grouping=grouping, statistic=statistic) for statistic in STATISTICS]
    *counts, offsets = answer_exactly(queries, CardTable(ROWS))
    *expected, expected_offsets = answer_exactly(queries, Table(ROWS))
    for found, wanted in zip(counts, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    np.testing.assert_allclose(offsets, expected_offsets, atol=len(ROWS), rtol=0)  # A unit of rounding per row.


@pytest.mark.parametrize("room", [0, None])
def test_blocks_stay_on_the_card_or_are_streamed(monkeypatch, room):
    monkeypatch.setattr(CardTable, "block_values", 8)
    rows, counted = ROWS.astype(np.float32), np.arange(len(ROWS)) % 5 > 0
    table, queries = CardTable(rows, counted, room=room), [Query(grouping=BUCKETS, statistic=STATISTICS[1])]
    for _ in range(2):
        np.testing.assert_array_equal(answer_exactly(queries, table), answer_exactly(queries, Table(rows[counted])))
    assert len(table.blocks) > 1
    assert all(bool(block._derived) == (room is None) for block in table.blocks)


@pytest.mark.parametrize("radius", [1e-30, 1, 1e100])
def test_no_row_adds_more_than_the_stated_bound(radius):
    rows = RNG.normal(size=(60, 3)) * 10.0 ** RNG.integers(-3, 20, (60, 1))
    each_alone = groupings.Nearest(space=plain_space(3), centers=rows.clip(-1e15, 1e15))
    offsets = statistics.ClippedSums(space=plain_space(3), anchors=[[0, 0, 0]], radii=[radius], count_unit=1)
    (sums,) = answer_exactly([Query(grouping=each_alone, statistic=offsets)], CardTable(rows))
    assert 0 <= (sums[sums[:, 0] == 1, 1:] ** 2).sum(axis=1).max() <= UNIT**2


def test_an_estimator_on_the_card_finds_the_cpus_clusters():
    need(find_spec("numba_cuda"), "numba-cuda (make gpu)")
    rows, _ = blobs([[0, 0], [20, 20]], [150, 100])
    on_card, on_cpu = (covey.IndexClustering(device=device).fit(rows) for device in ("cuda", "cpu"))
    assert on_card.model_.file == on_cpu.model_.file
    assert on_card.labels_.tolist() == [0] * 150 + [1] * 100
