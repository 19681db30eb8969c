"""Progress bars and summaries. Users' text is never taken for markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from covey_core.privacy.accounting import sharing_gain
from covey_core.privacy.roster import MIN_SITES_TO_SHARE_NOISE
from covey_core.report.guarantee import unit_statement
from covey_core.sections import parts
from covey_core.study.results import contents_of
from covey_core.tasks.result import ResultFile

if TYPE_CHECKING:
    from covey.planning import Trial


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and the function that gives it a stage and a share done."""
    console = Console(stderr=True)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=1)
        yield lambda stage, share: progress.update(task, description=stage, completed=share)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: bool = False) -> None:
    """Print aligned columns; with `numbers`, all but the first are aligned to the right."""
    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(Text(title), justify="right" if numbers and position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)


def print_trials(trials: Sequence["Trial"]) -> None:
    """Print a comparison of values of epsilon, with a column for each value and kind of noise."""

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
    shows_both = any(trial.noise == "shared" for trial in trials)
    if shows_both:
        rows.insert(0, ("noise", *(trial.noise for trial in trials)))
    print_table(header, rows, numbers=True)
    print()
    for trial, column in zip(trials, columns, strict=True):
        label = f"{column[0]}, {trial.noise}" if shows_both and trial.epsilon else column[0]
        for remark in trial.failures[:1] or trial.models[0].notes:
            print(f"{label}: {remark}")


def noise_assumed(n_sites: int, kind: str | None = None) -> str:
    """Which noise a stand-in run had, or both if `kind` is None, and when a real study gets the other."""
    if n_sites < MIN_SITES_TO_SHARE_NOISE:
        return f"Each file was a site that added its own noise. Sharing it takes {MIN_SITES_TO_SHARE_NOISE} sites."
    factor = f"{sharing_gain(n_sites):.2g} times"
    confirmed = "every operator has confirmed the roster (`covey study sites` shows who has)"
    if kind == "shared":
        return f"This run assumed shared noise. Until {confirmed}, a real study has own noise, {factor} larger."
    if kind == "own":
        return f"This run assumed own noise. Once {confirmed}, a real study has shared noise, {factor} smaller."
    return f"A real study of {n_sites} sites has own noise until {confirmed}, and then shared noise."


def print_result(result: ResultFile) -> None:
    """Print a result's summary, its notes and its guarantee."""
    study = result.study
    contents = contents_of(result)
    print(f"{study.name}: {contents.headline} from {len(result.sites)} site(s), by {study.method.name}\n")
    for part in contents.parts if contents.summary is None else contents.summary:
        match part:
            case parts.Table():
                print_table(part.header, part.rows, numbers=True)
                print()
            case parts.Bullets():
                print(*part.items, "", sep="\n")
            case str():
                print(part)
    for note in result.notes:
        print(note)
    if study.private:
        guarantee = f"epsilon {study.privacy.epsilon:g}, delta {study.privacy.delta:g}"
        print(f"Private: {guarantee}, with {result.noise} noise. ± is that noise's 95% margin.")
    else:
        print("Exact: no noise was added, so there is no privacy guarantee.")
    print(unit_statement(result))
