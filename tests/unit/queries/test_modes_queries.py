"""The kernels, the grouping and the statistic that `modes` adds."""

import numpy as np
import pytest
from pydantic import ValidationError

from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.kernels.cpu.margins import center_gaps
from covey_core.queries.access import why_not_allowed
from covey_core.queries.groupings import AllRows, CutTree, Regions
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import BoundaryHistograms
from covey_core.study.file import load_study
from support import assign_rows

SPACE = Space(columns=[0, 1, 2], levels=[-1] * 3, low=[-1e30] * 3, high=[1e30] * 3, fill=[0] * 3, scale=[1] * 3)
CENTERS = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)
MARGINS = BoundaryHistograms(
    space=SPACE,
    centers=CENTERS,
    inflation=np.linspace(1, 1.3, 10),
    parts=[0, 0, 0, 0, 1, 2, 2, 2, 3, 3],
    pairs=[1, 2, 3, 6, 11],  # All but (1, 3).
    units=[1, 0.5, 2, 1, 1],
    edges=[0.2, 0.5, 1, 2],
    ranks=2,
)
# Column 0 at least 0.25; if it is not, whether column 2 holds level 1.
TREE = CutTree(columns=[0, 2], levels=[-1, 1], thresholds=[0.25, 0], branches=[1, 2, 3, 4])
REGIONS = Regions(
    space=SPACE.replace(skip_missing=True),
    tree=TREE,
    centers=CENTERS,
    leaf_of_cell=np.arange(10) % 3,
    group_of_cell=np.arange(10) // 2,
)


def answer(statistic, rows):
    return answer_exactly([Query(grouping=AllRows(), statistic=statistic)], Table(rows))[0][0]


def plain_gaps(centers):
    return np.linalg.norm(centers[:, None].astype(float) - centers, axis=2)


def plain_margins(margins, rows):
    parts, gaps, side = margins.parts, plain_gaps(margins.centers), len(margins.edges)
    counts = np.zeros((len(margins.pairs), 2 * side), int)
    for row in rows:
        squares = ((row - margins.centers) ** 2).sum(axis=1)
        squares[squares.argmin()] *= margins.inflation[squares.argmin()]
        nearest = [np.where(parts == part, squares, np.inf).argmin() for part in range(parts[-1] + 1)]
        own, *others = sorted(nearest, key=lambda cell: squares[cell])
        for other in others[: margins.ranks]:
            front = np.where(parts == parts[own], gaps[other], np.inf).argmin()
            far, near = gaps[own, other], gaps[front, other]
            direct = (squares[other] - squares[own]) / (2 * far)
            depth = max(direct, (squares[other] - squares[front]) / (2 * near))
            if depth > near / 2 and far**2 > gaps[own, front] ** 2 + near**2:
                depth = direct + (far - near) / 2
            for pair in np.flatnonzero(margins.pairs == parts[[own, other]].min() * 4 + parts[[own, other]].max()):
                step = np.searchsorted(margins.edges, depth / margins.units[pair], "right")
                if step < side:
                    counts[pair, side + step if own > other else side - 1 - step] += 1
    return counts.ravel()


def test_center_gaps_match_numpy():
    np.testing.assert_allclose(center_gaps(CENTERS), plain_gaps(CENTERS))


@pytest.mark.parametrize("ranks", [1, 2, 6])
def test_margins_match_numpy(ranks):
    rows, margins = np.random.default_rng(1).normal(size=(333, 3)), MARGINS.replace(ranks=ranks)
    counts = answer(margins, rows)
    assert counts.sum() > 200
    np.testing.assert_array_equal(counts, plain_margins(margins, rows))


def test_regions_match_numpy():
    rng = np.random.default_rng(2)
    rows = np.column_stack([rng.integers(-4, 5, 333) / 4, rng.normal(size=333), rng.integers(3, size=333)])
    rows[rng.random(rows.shape) < 0.1] = np.nan
    leaves = np.where(~(rows[:, 0] < 0.25), 0, np.where(rows[:, 2] == 1, 2, 1))
    squares = np.nansum((rows[:, None] - CENTERS) ** 2, axis=2)
    lacking = np.isnan(rows[:, 0]) | (leaves > 0) & np.isnan(rows[:, 2])
    cells = np.where((leaves[:, None] == REGIONS.leaf_of_cell) | lacking[:, None], squares, np.inf).argmin(axis=1)
    np.testing.assert_array_equal(assign_rows(REGIONS, Table(rows)), REGIONS.group_of_cell[cells])


def test_a_query_names_the_columns_that_its_cuts_read():
    study = load_study({"features": {name: {} for name in "abc"}})
    beyond = REGIONS.replace(tree=TREE.replace(columns=[0, 3]))
    assert not why_not_allowed(Query(grouping=REGIONS, statistic=MARGINS), study)
    assert "outside the study" in why_not_allowed(Query(grouping=beyond, statistic=MARGINS), study)


@pytest.mark.parametrize(
    ("document", "changes"),
    [
        (MARGINS, {"centers": CENTERS[:, :2]}),
        (MARGINS, {"inflation": [1]}),
        (MARGINS, {"inflation": np.full(10, -1)}),
        (MARGINS, {"parts": [0, 0, 0, 0, 2, 2, 2, 2, 3, 3]}),
        (MARGINS, {"parts": [1, 1, 1, 1, 1, 2, 2, 2, 3, 3]}),
        (MARGINS, {"pairs": [1, 1, 3, 6, 11]}),
        (MARGINS, {"pairs": [1, 2, 3, 5, 11]}),
        (MARGINS, {"pairs": [-1, 2, 3, 6, 11]}),
        (MARGINS, {"pairs": [1, 2, 3, 6, 19]}),
        (MARGINS, {"units": [1]}),
        (MARGINS, {"units": [1, 1, 0, 1, 1]}),
        (MARGINS, {"edges": [1, np.nan]}),
        (TREE, {"branches": [1, 2, 1, 4]}),
        (TREE, {"branches": [1, 2, 3, 5]}),
        (TREE, {"branches": [1, 2, 2]}),
        (TREE, {"thresholds": [0]}),
        (REGIONS, {"centers": CENTERS[:, :2]}),
        (REGIONS, {"leaf_of_cell": np.arange(10) % 2}),
        (REGIONS, {"group_of_cell": np.arange(10) - 2}),
        (REGIONS, {"group_of_cell": [0]}),
    ],
)
def test_inconsistent_arrays_are_refused(document, changes):
    with pytest.raises(ValidationError):
        document.replace(**changes)
