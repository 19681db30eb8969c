"""A heavy query of every kind, and how much of its stated work one row really takes."""

import tempfile
from pathlib import Path

import numpy as np

from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.engine.answering import answer_exactly
from covey_core.engine.blinding import Blinding
from covey_core.engine.table import Table
from covey_core.fitting.profiles import level_grid
from covey_core.privacy.timing import reading_seconds
from covey_core.queries import groupings, statistics
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.query import Query
from covey_core.queries.space import Projection, Space
from covey_core.study.file import load_study
from harness import frame_of, print_header, print_row, seconds

N_COLUMNS = 100
_COLUMNS = np.arange(N_COLUMNS)
_ONES = np.ones(N_COLUMNS)
# So small a scale makes squared differences subnormal, which is the slowest case on many processors.
SPACE = Space(columns=_COLUMNS, levels=-_ONES, low=-99 * _ONES, high=99 * _ONES, fill=0 * _ONES, scale=1e-30 * _ONES)
_POOLED = statistics.Distances(space=SPACE, anchors=[_ONES], first_bin=0, n_bins=1, pooled=True)
_PRIMARIES = PrimaryClusters(grid=level_grid(_COLUMNS, 8), ids=np.zeros((N_COLUMNS, 256)))
_REPEATS = 200


def _centers(count, seed=0):
    return 1e-18 * (1 + 0.01 * np.random.default_rng(seed).random((count, N_COLUMNS)))


def nearest(seed=0):
    return Query(grouping=groupings.Nearest(space=SPACE, centers=_centers(1_000, seed)), statistic=_POOLED)


def fingerprint_list(seed=0):
    """Of all kinds, this one comes closest to its bound."""
    listed = np.random.default_rng(seed).integers(9, size=(4_900, N_COLUMNS))
    grouping = groupings.FingerprintList(primaries=_PRIMARIES, fingerprints=listed, tolerance=0)
    return Query(grouping=grouping, statistic=_POOLED)


def margins(seed=0):
    cells = np.arange(groupings.MAX_CENTERS)
    statistic = statistics.BoundaryHistograms(
        space=SPACE,
        centers=_centers(len(cells), seed),
        inflation=np.ones(len(cells)),
        parts=cells,
        pairs=[1],
        units=[1],
        edges=np.arange(64),
        ranks=16,
    )
    return Query(grouping=groupings.AllRows(), statistic=statistic)


def of_every_kind():
    cells = np.arange(groupings.MAX_CENTERS)
    projected = SPACE.replace(projection=Projection(dims=N_COLUMNS, seed=0))
    by_grouping = {
        "buckets": groupings.Buckets(space=projected, seed=0, hashes=16, hash_dims=4, width=1, slots=9),
        "fingerprint slots": groupings.FingerprintSlots(primaries=_PRIMARIES, multipliers=_ONES, slots=9),
        "regions": groupings.Regions(
            space=SPACE, centers=_centers(len(cells)), leaf_of_cell=0 * cells, group_of_cell=cells
        ),
    }
    by_statistic = {
        "histograms": statistics.Histograms(grid=level_grid(_COLUMNS, 10)),
        "primary counts": statistics.PrimaryCounts(primaries=_PRIMARIES),
        "magnitudes": statistics.Magnitudes(columns=_COLUMNS),
        "moments": statistics.Moments(columns=_COLUMNS, middle=0 * _ONES, reach=_ONES),
        "offsets": statistics.ClippedSums(space=SPACE, anchors=_centers(1), radii=[1e-30], count_unit=1),
        "distances": _POOLED,
        "densities": statistics.Densities(space=SPACE, directions=_centers(2), origin=[-1, -1], n_bins=2),
    }
    return {
        "nearest": nearest(),
        "fingerprint list": fingerprint_list(),
        **{name: Query(grouping=one, statistic=statistics.Count()) for name, one in by_grouping.items()},
        "margins": margins(),
        **{name: Query(grouping=groupings.AllRows(), statistic=one) for name, one in by_statistic.items()},
    }


def _added_seconds(query):
    """The median time of a table in which one row counts, less that of one in which none does."""
    rows, blinding = np.ones((2, N_COLUMNS)), Blinding(b"", N_COLUMNS, count_sigma=1)
    tables = [Table(rows, np.array([False, counts]), room=0, blinding=blinding) for counts in (False, True)]
    times = [[seconds(lambda t=table: answer_exactly([query], t)) for table in tables] for _ in range(_REPEATS)]
    return float(np.median(np.diff(times)))


def _added_by_reading(study):
    """The same for reading a file in which one row is made of cells that are neither numbers nor levels."""
    frame = frame_of(np.random.default_rng(0).integers(2, size=(200, N_COLUMNS)))
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "clean.csv"), Path(folder, "odd.csv")
        paths[0].write_text(frame.write_csv())
        paths[1].write_text(frame.write_csv() + ",".join(f"about {j} or so" for j in _COLUMNS) + "\n")
        sources = [open_source(path) for path in paths]
        times = [[seconds(lambda s=one: read(s, study, explain=False)) for one in sources] for _ in range(_REPEATS)]
    return float(np.median(np.diff(times)))


def _measured_and_stated():
    for name, query in of_every_kind().items():
        yield name, _added_seconds(query), query.work.row_seconds
    for kind, feature in {"numbers": {}, "levels": {"levels": [0, 1]}}.items():
        study = load_study({"features": {f"x{j}": feature for j in _COLUMNS}})
        yield f"reading {kind}", _added_by_reading(study), reading_seconds(study)


def print_work_bounds():
    print_header(f"Microseconds that one row adds, {N_COLUMNS} columns", "Query", "Measured", "Stated bound", "Ratio")
    for name, measured, bound in _measured_and_stated():
        print_row(name, f"{1e6 * measured:.1f}", f"{1e6 * bound:.1f}", f"{measured / bound:.2f}")
