"""Every kernel against a plain reference."""

import itertools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from covey_core.engine.table import Table
from covey_core.kernels.cpu.fingerprints import GAP, MISSING
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.grid import Grid, PrimaryClusters
from covey_core.queries.groupings import MAX_SLOTS, AllRows, Buckets, FingerprintList, FingerprintSlots, Nearest
from covey_core.queries.space import Projection, Space
from covey_core.queries.statistics import (
    ClippedSums,
    Count,
    Distances,
    Histograms,
    Magnitudes,
    Moments,
    PrimaryCounts,
    SampledRows,
    Total,
)
from support import answer, assign_rows, plain_space

SHAPES = [(1, 1), (63, 3), (65, 17), (700, 1100), (70_001, 5)]


def normal_rows(shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def untiled(tiles, n_rows):
    return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_rows]


def bisect(values, lower, upper, depth):
    """Algorithm 1 of the Index paper."""
    index = np.zeros(values.shape, int)
    for _ in range(depth):
        middle = (lower + upper) / 2
        right = values >= middle
        index, lower, upper = 2 * index + right, np.where(right, middle, lower), np.where(right, upper, middle)
    return index


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3.7, 11.3), (1e-9, 3e-9), (1e9, 1e9 + 777), (-1e15, 0.1)])
@pytest.mark.parametrize("depth", [2, 7])
def test_getindex_equals_bisection_on_and_beside_every_edge(dtype, low, high, depth):
    grid = Grid.covering(np.array([0]), np.array([low], float), np.array([high], float), depth)
    edges = grid.edges[0]
    assert edges[0] <= low < high < edges[-1]
    on_edges = edges.astype(dtype)
    beside = [np.nextafter(on_edges[on_edges != 0], dtype(way)) for way in (-np.inf, np.inf)]
    values = np.concatenate([on_edges, *beside, np.array([-np.inf, np.inf, 3e38, -3e38, -1e-30], dtype)])
    ids = np.arange(grid.n_bins)[None]
    found = PrimaryClusters(grid=grid, ids=ids).of(values[:, None])[0]
    assert found.tolist() == bisect(values.astype(float), edges[0], edges[-1], depth).tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_histograms_by_group(shape):
    rows = normal_rows(shape)
    rows[::7, 0] = np.nan
    d = shape[1]
    grid = Grid.covering(np.arange(d), np.full(d, -2.0), np.full(d, 1.9), 4)
    bins = np.where(np.isnan(rows), 16, bisect(rows, -2.0, 2.0, 4))
    for grouping in (AllRows(), Nearest(space=plain_space(d), centers=normal_rows((3, d)))):
        expected = np.zeros((grouping.n_groups, d, 17), int)
        np.add.at(expected, (assign_rows(grouping, Table(rows))[:, None], np.arange(d), bins), 1)
        assert (answer(grouping, Histograms(grid=grid), rows) == expected.reshape(len(expected), -1)).all()


def test_magnitudes():
    values = np.array([0, -0.0, 1, 1.9, 2, -1, -3, 0.3, 1e-30, 1e30, -1e30, np.inf, np.nan])
    statistic = Magnitudes(columns=np.array([0]))
    counts, edges = answer(AllRows(), statistic, values[:, None])[0], statistic.edges[0]
    filled = {(edges[b], edges[b + 1]): counts[b] for b in np.flatnonzero(counts[:-1])}
    tiny, huge = 2.0**-64, 2.0**64
    assert filled == {
        (-huge, -huge / 2): 1, (-4, -2): 1, (-2, -1): 1, (-tiny, tiny): 3,
        (0.25, 0.5): 1, (1, 2): 2, (2, 4): 1, (huge / 2, huge): 2,
    }  # fmt: skip
    assert counts[-1] == 1


def test_moments():
    rows = normal_rows((1000, 3), float)
    rows[:100, 1] = np.nan
    statistic = Moments(columns=np.arange(3), middle=np.full(3, 0.5), reach=np.full(3, 2.0))
    u = ((rows - 0.5) / 2).clip(-1, 1)
    expected = [np.isnan(u).sum(axis=0), np.nansum(u, axis=0), np.nansum(2 * u**2 - 1, axis=0)]
    np.testing.assert_allclose(answer(AllRows(), statistic, rows).reshape(3, 3) / UNIT, expected, atol=0.005)


def test_encoding_clips_fills_scales_and_spreads_levels():
    space = Space(
        columns=[1, 0, 0], levels=[-1, 0, 1], low=[0, 0, 0], high=[10, 1, 1], fill=[4, 0.25, 0.75], scale=[0.5, 1, 2]
    )
    rows = np.array([[0, 6], [1, 99], [np.nan, np.nan]])
    assert untiled(space.points(rows), 3).tolist() == [[1, 0.75, -1.5], [3, -0.25, 0.5], [0, 0, 0]]


def test_projection_is_linear_and_keeps_distances():
    space, rows = plain_space(400).replace(projection=Projection(dims=100, seed=1)), normal_rows((70, 400))
    matrix, points = untiled(space.points(np.eye(400)), 400), untiled(space.points(rows), 70)
    np.testing.assert_allclose(points, rows @ matrix, atol=1e-4)
    ratios = np.linalg.norm(points[1:] - points[0], axis=1) / np.linalg.norm(rows[1:] - rows[0], axis=1)
    assert 0.7 < ratios.min() < ratios.max() < 1.3


@pytest.mark.parametrize("k", [1, 4, 7])
@pytest.mark.parametrize("shape", SHAPES)
def test_nearest_centre_sums(shape, k):
    rows, centers, space = normal_rows(shape), normal_rows((k, shape[1])), plain_space(shape[1])
    nearest = Nearest(space=space, centers=centers)
    squared = ((rows[:, None].astype(float) - centers) ** 2).sum(axis=2)
    labels = assign_rows(nearest, Table(rows))
    chosen = squared[np.arange(len(rows)), labels]
    np.testing.assert_allclose(chosen, squared.min(axis=1), rtol=1e-5)

    radii = np.linspace(1, 2, k) * shape[1] ** 0.5
    expected = np.zeros((k, shape[1]))
    np.add.at(expected, labels, (rows - centers[labels]) / np.maximum(radii[labels], chosen**0.5)[:, None])
    sums = answer(nearest, ClippedSums(space=space, anchors=centers, radii=radii, count_unit=3), rows)
    assert (sums[:, 0] == 3 * np.bincount(labels, minlength=k)).all()
    np.testing.assert_allclose(sums[:, 1:] / UNIT, expected, atol=2e-6 * len(rows))

    distances = Distances(space=space, anchors=centers, first_bin=-4, n_bins=30, pooled=True)
    expected = np.bincount(np.searchsorted(distances.upper_edges[:-1], chosen**0.5, "right"), minlength=30)
    assert abs(answer(nearest, distances, rows)[0] - expected).sum() <= 2


def test_close_centres_far_from_the_origin_are_told_apart():
    centers = np.array([[5000.0, 5000.0], [5000.5, 5000.0]])
    rows = np.array([[5000.2, 5000.0], [5000.3, 5000.0], [5000.25, 5000.0]])
    assert assign_rows(Nearest(space=plain_space(2), centers=centers), Table(rows)).tolist() == [0, 1, 0]


def carve(point, buckets):
    """The PLSH tuple, as section 3.1 of its paper defines it, in units of 4w."""
    parts = []
    for projected, shifts in zip((buckets.directions @ point).reshape(buckets.hashes, -1), buckets.shifts, strict=True):
        gaps = np.linalg.norm((projected - shifts) - np.rint(projected - shifts), axis=1)
        first = np.flatnonzero(gaps < 1 / 4)[0]
        parts.append((first, *np.rint(projected - shifts[first]).astype(int)))
    return tuple(parts)


@pytest.mark.parametrize(("hashes", "hash_dims"), [(1, 1), (3, 2), (4, 3), (2, 4)])
def test_plsh_gives_equal_slots_for_equal_tuples_only(hashes, hash_dims):
    rows = normal_rows((300, 6))
    buckets = Buckets(space=plain_space(6), seed=5, hashes=hashes, hash_dims=hash_dims, width=3.0, slots=MAX_SLOTS)
    tuples, slots = [carve(row, buckets) for row in rows], assign_rows(buckets, Table(rows)).tolist()
    assert 1 < len(set(tuples)) == len(set(slots)) == len(set(zip(tuples, slots, strict=True))) < len(rows)


def test_second_hash_is_even_and_a_list_picks_slots():
    rows = normal_rows((20_000, 6))
    buckets = Buckets(space=plain_space(6), seed=5, hashes=3, hash_dims=2, width=0.01, slots=20)
    counts = answer(buckets, Count(), rows)[:, 0]
    assert 880 < counts.min() <= counts.max() < 1120
    assert answer(buckets.replace(listed=[7, 2]), Count(), rows)[:, 0].tolist() == counts[[7, 2]].tolist()


def test_sampled_rows_are_uniform_over_unequal_sites():
    rows, picks = np.arange(10.0)[:, None], []
    for seed in range(600):
        statistic = SampledRows(space=plain_space(1), per_group=2, seed=seed)
        merged = statistic.merge(answer(AllRows(), statistic, rows[:1]), answer(AllRows(), statistic, rows[1:]))
        sample = statistic.rows(Total(merged.astype(float), 0))[0][:, 0]
        assert len(set(sample)) == 2
        picks += sample.tolist()
    counts = np.bincount(np.array(picks, int))
    assert 85 < counts.min() <= counts.max() < 155


def test_fingerprint_kernels():
    grid = Grid(columns=np.arange(3), first=np.zeros(3), exponent=np.zeros(3), depth=2)
    primaries = PrimaryClusters(grid=grid, ids=np.tile([0, GAP, 1, 2], (3, 1)))
    rows = np.array(list(itertools.product([0.5, 1.5, 2.5, 3.5, np.nan], repeat=3)) * 9)
    ids = np.array([0, GAP, 1, 2, MISSING])[np.nan_to_num(rows, nan=4).astype(int)]

    slots = FingerprintSlots(primaries=primaries, multipliers=[5, 0, 3], slots=7)
    expected = np.where((ids[:, [0, 2]] < GAP).all(axis=1), ids @ [5, 0, 3] % 7, -1)
    assert (assign_rows(slots, Table(rows)) == expected).all()
    votes = [[((ids[:, j] == i) & (expected == s)).sum() for j in range(3) for i in range(3)] for s in range(7)]
    assert answer(slots, PrimaryCounts(primaries=primaries), rows).tolist() == votes

    listed = np.array([[0, 0, 0], [2, 1, MISSING], [0, 1, 2]])
    misses = ((ids[:, None] != listed) & (ids[:, None] != MISSING) & (listed != MISSING)).sum(axis=2)
    for tolerance in (0, 1):
        labels = assign_rows(
            FingerprintList(primaries=primaries, fingerprints=listed, tolerance=tolerance), Table(rows)
        )
        assert (labels == np.where(misses.min(axis=1) <= tolerance, misses.argmin(axis=1), 3)).all()


def count_many(_=None):
    return int(answer(AllRows(), Count(), np.zeros((600_000, 2)))[0, 0])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kernels_serve_concurrent_callers_and_forked_children():
    with ThreadPoolExecutor(8) as callers:
        assert set(callers.map(count_many, range(16))) == {600_000}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_many).get(60) == 600_000
