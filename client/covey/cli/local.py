"""Commands that work on files on this machine."""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey_core.base.errors import ConfigError

if TYPE_CHECKING:
    from covey.result import Result
    from covey.simulation import SiteRows
    from covey_core.design.study import Study

Out = Annotated[Path | None, typer.Option(help="A folder for the result's JSON, its report and any labels/<site>.csv.")]
Person = Annotated[str | None, typer.Option(help="The column that says whose row it is. Without it, each has one row.")]
Id = Annotated[str | None, typer.Option("--id", help="A column to keep beside each row's cluster.")]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL.json")]

_STAND_IN = "This run stood in for the sites' operators (approval, level, shared noise) and charged no real ledger."


def demo(
    study_file: Annotated[Path | None, typer.Argument(metavar="[STUDY.toml]")] = None,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[DATA]...")] = None,
    out: Out = None,
    person: Person = None,
    id_column: Id = None,
) -> None:
    """Run a coordinator and an agent per file as real processes. Without files, use a synthetic cohort."""
    from covey.demo.cohort import write_cohort
    from covey.demo.running import run_demo
    from covey.files import write_text
    from covey.simulation import name_sites
    from covey.tables.reading import read
    from covey.tables.sources import open_source
    from covey_core.study.file import load_study

    from .display import progress_bar

    with tempfile.TemporaryDirectory(prefix="covey-cohort-") as scratch:
        if study_file is None:
            print("The data is synthetic: three made-up hospitals, and no real patient.\n")
            study, files = write_cohort(Path(scratch))
        else:
            study = load_study(study_file)
        sites = name_sites(files or [])
        _prepare(out, sites)
        sources = {name: open_source(path, person=person, id_column=id_column) for name, path in sites.items()}
        for source in sources.values():  # An agent tells only a code, but this user may see the whole cause.
            read(source, study).warn_or_refuse()
        datasets = {
            name: source.dataset.within(Path.cwd(), name).replace(one_row_per_person=not source.dataset.person)
            for name, source in sources.items()
        }
        with progress_bar() as on_progress:
            result, labels = run_demo(study, datasets, on_progress)
    if out:
        for site, text in labels.items():
            write_text(_labels_path(out, site), text)
    _deliver(result, out, labelled=bool(labels))


def sample(folder: Path) -> None:
    """Write three synthetic hospitals' exports to try Covey on."""
    from covey.demo.cohort import write_exports

    print(*write_exports(folder), sep="\n")


def simulate(
    study_file: Annotated[Path, typer.Argument(metavar="STUDY.toml")],
    files: Annotated[list[Path], typer.Argument(metavar="DATA...")],
    out: Out = None,
    person: Person = None,
    id_column: Id = None,
    epsilon: Annotated[
        list[str] | None,
        typer.Option(metavar="E,E,...", help="Compare these values of epsilon, with own and shared noise."),
    ] = None,
    pinned: Annotated[
        bool, typer.Option(help="Whether the sites have confirmed the roster, and so share the noise.")
    ] = True,
) -> None:
    """Run a study in one process, with a file per site."""
    from covey.files import write_labels
    from covey.model import Model, as_result
    from covey.simulation import name_sites, read_sites, run_in_process
    from covey_core.engine.table import Table
    from covey_core.study.file import load_study

    from .display import progress_bar

    study = load_study(study_file)
    sites = name_sites(files)
    _prepare(out, sites)
    readings = read_sites(study, sites, person, id_column)
    if epsilon:
        _compare(study, readings, ",".join(epsilon), pinned, out)
        return
    with progress_bar() as on_progress:
        result = as_result(run_in_process(study, readings, on_progress, pinned=pinned))
    if out and isinstance(result, Model):
        for site, (values, reading, _) in readings.items():
            write_labels(_labels_path(out, site), result.file.label(Table(values, room=0)), reading.ids)
    _deliver(result, out, labelled=isinstance(result, Model))


def _compare(study: "Study", readings: "SiteRows", listed: str, pinned: bool, out: Path | None) -> None:
    """Show the trials, and save a model for each epsilon with the noise that a plain run would have."""
    from covey.model import Model
    from covey.planning import compare_epsilons

    from .display import noise_assumed, print_trials, progress_bar

    try:
        epsilons = [float(text) for text in listed.split(",")]
    except ValueError:
        raise ConfigError(f"--epsilon takes numbers with commas between them, not {listed!r}") from None
    with progress_bar() as on_progress:
        trials = list(compare_epsilons(study, readings, epsilons, on_progress))
    print_trials(trials)
    print(noise_assumed(len(readings)))
    print(_STAND_IN)
    saved = "shared" if pinned and any(trial.noise == "shared" for trial in trials) else "own"
    for trial in trials:
        if out and trial.noise == saved and trial.models:
            Model(trial.models[0]).save(out / f"epsilon-{trial.epsilon:g}" / "model.json")


def predict(model_file: ModelPath, data: Path, id_column: Id = None) -> None:
    """Print each row's cluster, distance and margin as CSV; -1 is noise."""
    from covey.files import write_csv
    from covey.model import load_model

    write_csv(load_model(model_file).assign(data, id_column), sys.stdout.buffer)


def report(model_file: ModelPath, out: Annotated[Path, typer.Option(help="A folder for the report.")]) -> None:
    """Write the report.html of a model or another result, with its tables as CSV and its figures as SVG."""
    from covey.model import load_result

    load_result(model_file).write_report(out)
    print(f"Wrote {out / 'report.html'}.")


def collapse(
    model_file: ModelPath, features: list[str], out: Annotated[Path, typer.Option(help="The new model file.")]
) -> None:
    """Merge an index model's clusters that differ only in the given features."""
    from covey.model import load_model

    from .display import print_result

    model = load_model(model_file).collapse(*features)
    model.save(out)
    print_result(model.file)


def with_k(model_file: ModelPath, k: int, out: Annotated[Path, typer.Option(help="The new model file.")]) -> None:
    """Take the model of another k from a study that compared a range. It costs no budget."""
    from covey.model import load_model

    from .display import print_result

    model = load_model(model_file).with_k(k)
    model.save(out)
    print_result(model.file)


def _labels_path(out: Path, site: str) -> Path:
    return out / "labels" / f"{site}.csv"


def _prepare(out: Path | None, sites: Mapping[str, Path]) -> None:
    """Find out before the study, not after it, that its results have no safe place."""
    if out is None:
        return
    inputs = {path.resolve() for path in sites.values()}
    for site in sites:
        if _labels_path(out, site).resolve() in inputs:
            raise ConfigError(f"the labels would overwrite {_labels_path(out, site)}; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()


def _deliver(result: "Result", out: Path | None, *, labelled: bool) -> None:
    from .display import noise_assumed, print_result

    if out:
        result.save(out / result.file.file_name)
        result.write_report(out)
    print_result(result.file)
    if result.file.study.private:
        print(noise_assumed(len(result.file.sites), result.file.noise))
    print(_STAND_IN)
    if out and labelled:
        print(
            f"Wrote {out / result.file.file_name}, {out / 'report.html'}, and each site's labels in {out / 'labels'}."
        )
    elif out:
        print(f"Wrote {out / result.file.file_name} and {out / 'report.html'}.")
