"""Commands that work on files on this machine."""

import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey_core.errors import ConfigError

if TYPE_CHECKING:
    from covey_core.study import Study

    from ..model import Model
    from ..tables.reading import Reading

Out = Annotated[Path | None, typer.Option(help="A folder for model.json and labels/<file stem>.csv.")]
Person = Annotated[str | None, typer.Option(help="The column that says whose row it is, if people have several.")]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL.json")]

_STAND_IN = "This run stood in for the sites' operators (approval, level, pinned keys) and charged no real ledger."


def demo(
    study_file: Annotated[Path | None, typer.Argument(metavar="[STUDY.toml]")] = None,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[DATA]...")] = None,
    out: Out = None,
    person: Person = None,
) -> None:
    """Run a coordinator and an agent per file as real processes. Without files, use a synthetic cohort."""
    from covey_core.study import load_study

    from ..cohort import write_cohort
    from ..demo import run_demo
    from ..simulation import name_sites
    from ..tables.reading import read_own
    from .display import progress_bar

    with tempfile.TemporaryDirectory(prefix="covey-cohort-") as scratch:
        if study_file is None:
            print("The data is synthetic: three made-up hospitals, and no real patient.\n")
            study, files = write_cohort(Path(scratch))
        else:
            study = load_study(study_file)
        sites = name_sites(files or [])
        _prepare(out, sites)
        for path in sites.values():  # An agent tells only a code, but this user may see the whole cause.
            read_own(path, study, person)
        with progress_bar() as on_progress:
            model, labels = run_demo(study, sites, person, on_progress)
    _deliver(model, labels.items(), out)


def simulate(
    study_file: Annotated[Path, typer.Argument(metavar="STUDY.toml")],
    files: Annotated[list[Path], typer.Argument(metavar="DATA...")],
    out: Out = None,
    person: Person = None,
    epsilon: Annotated[
        list[str] | None, typer.Option(metavar="E,E,...", help="Compare these values of epsilon.")
    ] = None,
    pinned: Annotated[
        bool, typer.Option(help="Whether the sites pin each other's keys, and so share the noise.")
    ] = True,
) -> None:
    """Run a study in one process, with a file per site."""
    from covey_core.queries.table import Table
    from covey_core.study import load_study

    from ..files import labels_as_csv
    from ..model import Model
    from ..simulation import name_sites, run_in_process
    from ..tables.reading import read_own
    from .display import progress_bar

    study, sites = load_study(study_file), name_sites(files)
    _prepare(out, sites)
    readings = {name: read_own(path, study, person) for name, path in sites.items()}
    if epsilon:
        _compare(study, readings, ",".join(epsilon), pinned, out)
        return
    with progress_bar() as on_progress:
        model = run_in_process(study, readings, on_progress, pinned=pinned)
    labels = ((name, labels_as_csv(model.label(Table(reading.values)))) for name, reading in readings.items())
    _deliver(Model(model), labels, out)


def _compare(study: "Study", readings: Mapping[str, "Reading"], listed: str, pinned: bool, out: Path | None) -> None:
    from ..model import Model
    from ..planning import compare_epsilons
    from .display import print_trials, progress_bar

    try:
        epsilons = [float(text) for text in listed.split(",")]
    except ValueError:
        raise ConfigError(f"--epsilon takes numbers with commas between them, not {listed!r}") from None
    with progress_bar() as on_progress:
        trials = list(compare_epsilons(study, readings, epsilons, pinned, on_progress))
    print_trials(trials)
    print(_STAND_IN)
    for trial in trials:
        if out and trial.epsilon and trial.models:
            Model(trial.models[0]).save(out / f"epsilon-{trial.epsilon:g}" / "model.json")


def predict(model_file: ModelPath, data: Path) -> None:
    """Print each row's cluster as CSV; -1 is noise."""
    from ..files import labels_as_csv
    from ..model import load_model

    sys.stdout.write(labels_as_csv(load_model(model_file).predict(data)))


def collapse(
    model_file: ModelPath, features: list[str], out: Annotated[Path, typer.Option(help="The new model file.")]
) -> None:
    """Merge an index model's clusters that differ only in the given features."""
    from ..model import load_model
    from .display import print_model

    model = load_model(model_file).collapse(*features)
    model.save(out)
    print_model(model.file)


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


def _deliver(model: "Model", labels: Iterable[tuple[str, str]], out: Path | None) -> None:
    from ..files import write_text
    from .display import print_model

    if out:
        model.save(out / "model.json")
        for site, text in labels:
            write_text(_labels_path(out, site), text)
    print_model(model.file)
    print(_STAND_IN)
    if out:
        print(f"Wrote {out / 'model.json'}, and each site's labels in {out / 'labels'}.")
