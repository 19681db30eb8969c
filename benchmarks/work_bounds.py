"""How much of a query's stated work one row really takes."""

import tempfile
from pathlib import Path

import numpy as np

from common import print_header, print_row, seconds
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.engine.answering import answer_exactly
from covey_core.engine.blinding import Blinding
from covey_core.engine.table import Table
from covey_core.privacy.timing import reading_seconds
from covey_core.study.file import load_study
from harness import frame_of
from heavy_queries import N_COLUMNS, of_every_kind

_REPEATS = 200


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
        paths[1].write_text(frame.write_csv() + ",".join(f"about {j} or so" for j in range(N_COLUMNS)) + "\n")
        sources = [open_source(path) for path in paths]
        times = [[seconds(lambda s=one: read(s, study, explain=False)) for one in sources] for _ in range(_REPEATS)]
    return float(np.median(np.diff(times)))


def _measured_and_stated():
    for name, query in of_every_kind().items():
        yield name, _added_seconds(query), query.work.row_seconds
    for kind, feature in {"numbers": {}, "levels": {"levels": [0, 1]}}.items():
        study = load_study({"features": {f"x{j}": feature for j in range(N_COLUMNS)}})
        yield f"reading {kind}", _added_by_reading(study), reading_seconds(study)


def print_work_bounds():
    print_header(f"Microseconds that one row adds, {N_COLUMNS} columns", "Query", "Measured", "Stated bound", "Ratio")
    for name, measured, bound in _measured_and_stated():
        print_row(name, f"{1e6 * measured:.1f}", f"{1e6 * bound:.1f}", f"{measured / bound:.2f}")
