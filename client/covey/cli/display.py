"""Progress bars and summaries. Users' text is never taken for markup."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from covey_core.model import ModelFile

_MAX_CLUSTERS_SHOWN, _MAX_COLUMNS_SHOWN = 8, 40


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    console = Console(stderr=True)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=1)
        yield lambda stage, share: progress.update(task, description=stage, completed=share)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: bool = False) -> None:
    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(Text(title), justify="right" if numbers and position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)


def _number(value: float | None) -> str:
    if value is None:
        return "hidden"
    return f"{value:,.0f}" if 1000 <= math.fabs(value) < 1e12 else f"{value:.3g}"


def print_model(model: ModelFile) -> None:
    study, clusters = model.study, model.clusters[:_MAX_CLUSTERS_SHOWN]
    columns = study.columns[:_MAX_COLUMNS_SHOWN]
    print(f"{study.name}: {len(model.clusters)} cluster(s) from {len(model.sites)} site(s), by {study.method.name}\n")
    rows = [[name, *(_number(cluster.center[i]) for cluster in clusters)] for i, name in enumerate(columns)]
    sizes = ["rows", *(f"{cluster.size:,}" for cluster in clusters)]
    print_table(["cluster", *map(str, range(len(clusters)))], [sizes, *rows], numbers=True)
    print()
    if len(clusters) < len(model.clusters) or len(columns) < len(study.columns):
        print(f"Shown: {len(clusters)} clusters and {len(columns)} columns. The model file has them all.")
    if model.unclustered:
        print(f"{model.unclustered:,} rows are noise (cluster -1).")
    for note in model.notes:
        print(note)
    if study.private:
        guarantee = f"epsilon {study.privacy.epsilon:g}, delta {study.privacy.delta:g}"
        print(f"Private: {guarantee}, with {model.noise} noise. Sizes and centres include that noise.")
    else:
        print("Exact: no noise was added, so there is no privacy guarantee.")
