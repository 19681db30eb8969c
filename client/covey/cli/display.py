"""Progress bars and summaries. Users' text is never taken for markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from covey_core.report.guarantee import unit_statement
from covey_core.tasks.cluster.result import ModelFile
from covey_core.tasks.cluster.tables import tables_of

if TYPE_CHECKING:
    from covey.planning import Trial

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


def print_trials(trials: Sequence["Trial"]) -> None:
    def span(values: Sequence[float], form: str) -> str:
        return " to ".join(dict.fromkeys(format(end(values), form) for end in (min, max))) if values else ""

    columns = [
        [
            f"{trial.epsilon:g}" if trial.epsilon else "no noise",
            f"{len(trial.models)} of {len(trial.models) + len(trial.failures)}",
            span([len(model.clusters) for model in trial.models], "d"),
            span(trial.agreements, ".2f"),
            span([model.clusters[0].size_margin for model in trial.models], ",.0f"),
        ]
        for trial in trials
    ]
    titles = ["epsilon", "runs with a model", "clusters", "agreement with no noise (ARI)", "margin of a size"]
    header, *rows = zip(titles, *columns, strict=True)
    print_table(header, rows, numbers=True)
    print()
    for trial, column in zip(trials, columns, strict=True):
        for remark in trial.failures[:1] or trial.models[0].notes:
            print(f"{column[0]}: {remark}")


def print_model(model: ModelFile) -> None:
    study, clusters = model.study, model.clusters[:_MAX_CLUSTERS_SHOWN]
    columns = study.columns[:_MAX_COLUMNS_SHOWN]
    print(f"{study.name}: {len(model.clusters)} cluster(s) from {len(model.sites)} site(s), by {study.method.name}\n")
    tables = tables_of(model)
    listed = [*tables["clusters"].rows, *tables["drift" if model.validation else "centres"].rows[:_MAX_COLUMNS_SHOWN]]
    listed += tables["outcomes"].rows[:_MAX_COLUMNS_SHOWN] if "outcomes" in tables else []
    rows = [
        row[: len(clusters) + 1] for row in listed if model.validation or not row[0].startswith(("Share (", "Median d"))
    ]
    print_table(["cluster", *map(str, range(len(clusters)))], rows, numbers=True)
    if model.rule.kind == "modes" and model.rule.cuts:
        print()
        for number, words in enumerate(model.rule.describe(study)[: len(clusters)]):
            print(f"cluster {number}: {words}")
    if model.curve:
        print()
        ks, shares, scores = zip(
            *((one.k, f"{one.unexplained:.1%}", f"{one.score:.3g}") for one in model.curve), strict=True
        )
        print_table(["k", *map(str, ks)], [["variance left", *shares], ["score", *scores]], numbers=True)
    print()
    if len(clusters) < len(model.clusters) or len(columns) < len(study.columns):
        print(f"Shown: {len(clusters)} clusters and {len(columns)} columns. The model file has them all.")
    if model.unclustered:
        print(f"{model.unclustered:,} rows are noise (cluster -1).")
    for note in model.notes:
        print(note)
    if study.private:
        guarantee = f"epsilon {study.privacy.epsilon:g}, delta {study.privacy.delta:g}"
        print(f"Private: {guarantee}, with {model.noise} noise. ± is that noise's 95% margin.")
    else:
        print("Exact: no noise was added, so there is no privacy guarantee.")
    print(unit_statement(model))
