"""Adding one row, anywhere in a table, changes no answer by more than its statistic says."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from covey_core.design.permissions import PERMISSION_WORDS
from covey_core.kernels.cpu.fingerprints import GAP
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries import groupings, statistics
from covey_core.queries.grid import Grid, PrimaryClusters
from covey_core.queries.space import Projection, Space
from heavy_queries import of_every_kind
from support import answer, plain_space

D = 3
SEEDS = st.integers(0, 2**32)
CELLS = st.floats(-3, 3) | st.floats() | st.sampled_from([np.nan, np.inf, -np.inf, 1e308, -1e308, 3e38, 5e-324, -0.0])


def numbers(low, high, shape):
    """Ordinary values, and the extremes that validation lets a dishonest coordinator choose."""
    return arrays(
        float, shape, elements=st.floats(max(low, -3), 3) | st.sampled_from([low, high]) | st.floats(low, high)
    )


COLUMNS = arrays(int, D, elements=st.integers(0, D - 1))
SPACES = st.sampled_from([plain_space(D), plain_space(D).replace(skip_missing=True)]) | st.builds(
    Space,
    columns=COLUMNS,
    levels=arrays(int, D, elements=st.integers(-1, 1)),
    low=numbers(-1e100, 1e100, D),
    high=numbers(-1e100, 1e100, D),
    fill=numbers(-1e100, 1e100, D),
    scale=numbers(1e-300, 1e100, D),
    projection=st.none() | st.builds(Projection, dims=st.just(D), seed=SEEDS),
)
POINTS = numbers(-1e15, 1e15, (3, D))
GRIDS = st.builds(
    Grid,
    columns=COLUMNS,
    first=arrays(int, D, elements=st.integers(-3, 0) | st.integers(-(2**53), 2**53)),
    exponent=arrays(int, D, elements=st.integers(-1, 1) | st.integers(-200, 200)),
    depth=st.just(2),
)
PRIMARIES = st.builds(PrimaryClusters, grid=GRIDS, ids=arrays(int, (D, 4), elements=st.sampled_from([0, 1, 2, GAP])))
LISTED = st.none() | arrays(int, 3, elements=st.integers(0, 4))

GROUPINGS = {
    groupings.AllRows: {},
    groupings.CohortStages: {"group_of_stage": st.sampled_from([[0, 1, 2], [-1, 0], [1, -1]])},
    groupings.Nearest: {"space": SPACES, "centers": POINTS, "penalties": st.none() | numbers(-1e100, 1e100, 3)},
    groupings.Buckets: {
        "space": SPACES,
        "seed": SEEDS,
        "hashes": st.integers(1, 3),
        "hash_dims": st.integers(1, 3),
        "width": st.sampled_from([1e-15, 0.1, 3, 1e30]),
        "slots": st.just(5),
        "listed": LISTED,
    },
    groupings.FingerprintSlots: {
        "primaries": PRIMARIES,
        "multipliers": arrays(int, D, elements=st.integers(0, 5)),
        "slots": st.just(5),
        "listed": LISTED,
    },
    groupings.FingerprintList: {
        "primaries": PRIMARIES,
        "fingerprints": arrays(int, (2, D), elements=st.sampled_from([0, 1, GAP, 255])),
        "tolerance": st.integers(0, D),
    },
    groupings.Regions: {
        "space": SPACES,
        "tree": st.builds(
            groupings.CutTree,
            columns=COLUMNS.map(lambda columns: columns[:1]),
            levels=arrays(int, 1, elements=st.integers(-1, 1)),
            thresholds=numbers(-1e100, 1e100, 1),
            branches=arrays(int, 2, elements=st.integers(1, 2)),
        ),
        "centers": POINTS,
        "leaf_of_cell": st.just([0, 1, 1]),
        "group_of_cell": arrays(int, 3, elements=st.integers(0, 2)),
    },
}
STATISTICS = {
    statistics.BandScores: {
        "columns": COLUMNS,
        "cuts": numbers(-1e100, 1e100, (2, D, 2)),
        "scores": arrays(int, (D, 4, 2), elements=st.sampled_from([-4096, -3, 1, 4096])),
    },
    statistics.Decimals: {"columns": COLUMNS, "transforms": arrays(int, D, elements=st.integers(0, 2))},
    statistics.WeightedBands: {
        "columns": COLUMNS,
        "cuts": numbers(-1e100, 1e100, 2 * D),
        "weights": arrays(int, 4 * D, elements=st.sampled_from([-UNIT, 0, 1, UNIT]) | st.integers(0, UNIT)),
    },
    statistics.JointMoments: {
        "columns": COLUMNS,
        **dict.fromkeys(["middle", "scale"], numbers(-1e100, 1e100, D)),
        **dict.fromkeys(["low", "high", "first_weights", "second_weights"], numbers(-1e100, 1e100, 2 * D)),
    },
    statistics.Count: {},
    statistics.SiteCounts: {"n_sites": st.integers(1, 3), "position": st.integers(0, 9)},
    statistics.Densities: {
        "space": SPACES,
        "directions": numbers(-1e15, 1e15, (2, D)),
        "origin": numbers(-1e100, 1e100, 2),
        "n_bins": st.integers(1, 5),
    },
    statistics.Histograms: {"grid": GRIDS},
    statistics.PrimaryCounts: {"primaries": PRIMARIES},
    statistics.Recorded: {"columns": COLUMNS},
    statistics.Magnitudes: {"columns": COLUMNS},
    statistics.Moments: {"columns": COLUMNS, "middle": numbers(-1e100, 1e100, D), "reach": numbers(1e-100, 1e100, D)},
    statistics.ClippedSums: {
        "space": SPACES,
        "anchors": POINTS,
        "radii": numbers(1e-30, 1e100, 2),
        "count_unit": st.integers(1, UNIT),
    },
    statistics.Distances: {
        "space": SPACES,
        "anchors": POINTS,
        "first_bin": st.integers(-250, 250),
        "n_bins": st.integers(1, 40),
        "pooled": st.booleans(),
    },
    statistics.BoundaryHistograms: {
        "space": SPACES,
        "centers": numbers(-1e15, 1e15, (5, D)),
        "inflation": numbers(1, 4, 5),
        "parts": st.just([0, 0, 1, 2, 3]),
        "pairs": st.just([1, 2, 3, 6, 11]),
        "units": numbers(1e-30, 1e100, 5),
        "edges": st.just([0.2, 1, 1e30]),
        "ranks": st.integers(1, 4),
    },
}


def test_every_grouping_and_statistic_is_covered():
    assert set(groupings.GROUPINGS) == GROUPINGS.keys(), "give the new grouping's fields in GROUPINGS above"
    sums = {kind for kind in statistics.STATISTICS if kind.is_sum}
    assert sums == STATISTICS.keys(), "give the new statistic's fields in STATISTICS above"


def test_every_kind_has_a_heavy_query():
    timed = {type(part) for query in of_every_kind().values() for part in (query.grouping, query.statistic)}
    assert timed == GROUPINGS.keys() | STATISTICS.keys(), "add the new kind to tests/heavy_queries.py"


@pytest.mark.parametrize("kind", [*groupings.GROUPINGS, *statistics.STATISTICS])
def test_every_kind_names_its_permission_and_argues_its_sensitivity(kind):
    assert kind.permission in PERMISSION_WORDS
    assert kind.words
    if kind in STATISTICS:
        assert kind.l2_sensitivity_squared.__doc__ != statistics.Statistic.l2_sensitivity_squared.__doc__
        assert kind.l2_sensitivity_squared.__doc__


@pytest.mark.parametrize("kind", [*GROUPINGS, *STATISTICS])
@settings(max_examples=15)
@given(data=st.data())
def test_an_answer_depends_only_on_what_its_parts_declare(kind, data):
    part = data.draw(st.builds(kind, **(GROUPINGS | STATISTICS)[kind]))
    pair = (part, statistics.Count()) if kind in GROUPINGS else (groupings.AllRows(), part)
    rng = np.random.default_rng(data.draw(SEEDS))
    rows = rng.normal(size=(100, D + 1))  # The last column stands for the cohort's stage.
    rows[rng.random(rows.shape) < 0.2] = np.nan

    changed = rng.normal(size=rows.shape)
    declared = list(part.reads.columns)
    changed[:, declared] = rows[:, declared]
    if part.permission == "counts":  # It may ask whether a value is there, but not what it is.
        changed[:, declared] += 1
    if part.permission == "cohort_flow":
        changed[:, -1] = rows[:, -1]
    np.testing.assert_array_equal(
        answer(*pair, changed), answer(*pair, rows), "it looks at more than `reads` and `permission` declare"
    )


@pytest.mark.parametrize("kind", STATISTICS)
@given(data=st.data())
def test_neighbouring_tables(kind, data):
    statistic = data.draw(st.builds(kind, **STATISTICS[kind]))
    grouping = data.draw(st.one_of(st.builds(one, **fields) for one, fields in GROUPINGS.items()))
    rng = np.random.default_rng(data.draw(SEEDS))
    rows = np.vstack([data.draw(arrays(float, (4, D), elements=CELLS)), rng.normal(size=(rng.integers(200), D))])
    with np.errstate(over="ignore"):
        rows = rng.permutation(rows).astype(data.draw(st.sampled_from([np.float32, np.float64])))
    whole = answer(grouping, statistic, rows)
    for removed in [*np.flatnonzero(~(abs(rows) < 3).all(axis=1))[:4], 0]:
        change = (whole - answer(grouping, statistic, np.delete(rows, removed, axis=0))).ravel().tolist()
        assert sum(cell**2 for cell in change) <= statistic.l2_sensitivity_squared
        assert max(map(abs, change), default=0) <= statistic.largest_entry


def test_offsets_of_rows_on_the_clipping_sphere_never_exceed_it():
    rng = np.random.default_rng(0)
    for n_dims in (1, 2, 3, 50):
        rows = rng.normal(size=(3000, n_dims))
        rows *= 7 / np.linalg.norm(rows, axis=1, keepdims=True) + np.linspace(0, 1e-3, len(rows))[:, None]
        each_alone = groupings.Nearest(space=plain_space(n_dims), centers=rows)
        offsets = statistics.ClippedSums(space=plain_space(n_dims), anchors=[[0] * n_dims], radii=[7], count_unit=1)
        sums = answer(each_alone, offsets, rows)
        squared_lengths = (sums[sums[:, 0] == 1, 1:] ** 2).sum(axis=1)
        assert 0.999 * UNIT**2 < squared_lengths.min() <= squared_lengths.max() <= UNIT**2


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e30])
def test_parameters_that_are_not_finite_or_too_large_are_refused(bad):
    with pytest.raises(ValueError, match="finite"):
        groupings.Nearest(space=plain_space(1), centers=[[bad]])
