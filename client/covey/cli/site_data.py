"""What the operator's commands do with data sets: add them, check them, and show how they are read."""

import re
from http import HTTPStatus
from pathlib import Path

import typer

from covey.site import approval, dask_engine, datasets, listing, reporting
from covey.site.home import Home
from covey.tables.dataset import Dataset
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.base.documents import check_name
from covey_core.base.errors import ConfigError, CoordinatorError, DataError
from covey_core.design.study import Study
from covey_core.privacy.accounting import epsilon_for
from covey_core.study.file import load_study


def named_datasets(arguments: list[str], stated: dict[str, object]) -> dict[str, Dataset]:
    """The data sets of NAME=PATH arguments, with their forms. A fault shows before the invitation is used up."""
    named = {}
    for name, _, text in (argument.partition("=") for argument in arguments):
        path = Path(text).absolute()
        if not (text and path.exists()):
            raise ConfigError(f"--dataset takes NAME=PATH, and {text!r} is not a file")
        check_name(name)
        if name in named:
            raise ConfigError(f"two data sets are called {name!r}")
        described = Dataset.from_file(path) if path.suffix.lower() == ".toml" else Dataset(path=path)
        dataset = Dataset.parse(dict(described) | stated, f"data set {name!r}", ConfigError)
        if datasets.stated_unit(dataset) is None:
            raise ConfigError(
                f"say whose rows data set {name!r} holds: give --person COLUMN, "
                "or --one-row-per-person if nobody has two rows"
            )
        named[name] = datasets.with_form(dataset)
    return named


def report(home: Home) -> None:
    """Confirm and show what the site lists, and tell the coordinator. If that fails, the agent will tell it."""
    _confirm_new_names(home)
    config = home.config()
    own = reporting.report_of(config, home.ledger.pins())
    print(*listing.describe(config, own.datasets), sep="\n")
    try:
        reporting.send(home, own)
    except CoordinatorError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            print("The coordinator is older than this site. It shows no version and no names until it is upgraded.")
        else:
            print(f"The site's version and names will be sent when its agent runs, since {error}")


def _confirm_new_names(home: Home) -> None:
    """Show the operator every title that would be listed for the first time, and store those that they agree to."""
    config = home.config()
    if not config.policy.list_columns:
        return
    for name, dataset in config.datasets.items():
        new_names = listing.names_to_confirm(dataset, config.policy)
        if not new_names:
            continue
        print(f"Data set {name!r} has these column names: {', '.join(map(repr, new_names))}")
        try:
            agreed = typer.confirm("Show them to analysts? Answer no if any is about a patient.")
        except typer.Abort:  # There is nobody to ask.
            print()
            return
        if agreed:
            home.store_setting(name, "listed", [*dataset.listed, *new_names])


def study_to_check(home: Home, source: Path) -> Study:
    """The study in a file, or the waiting one with this id."""
    is_id = re.fullmatch(r"[0-9a-f]{16}", str(source)) and not source.exists()
    return approval.fetch_proposal(home, str(source)).study if is_id else load_study(source)


def check_dataset(home: Home, name: str) -> str | None:
    """Settle a data set, and show its form and budget. Returns why it waits, if it does."""
    earlier_form = home.config().datasets[name].form
    try:
        dataset = datasets.settle(home, name)
    except (DataError, ConfigError) as error:
        return str(error)
    print(*datasets.describe(name, dataset), sep="\n")
    if earlier_form not in (None, dataset.form):
        print("  This form DIFFERS from the one that was stored, and replaces it.")
    config = home.config()
    account = config.account(name)
    policy = config.policy
    used = epsilon_for(home.ledger.committed(account), policy.max_delta)
    whose = f"population {account.population!r}" if account.population else "the site"
    print(f"  Budget of {whose}: epsilon {used:.3g} of {policy.lifetime_epsilon:g} spent or reserved.")
    return None


def check_study(home: Home, study: Study) -> None:
    """Show the operator what the study would read. Raises ConfigError if it would misread most of a column."""
    dataset = settled_dataset(home, study)
    datasets.require_unit(study.dataset, dataset)
    reading = dask_engine.survey(dataset, study) if dataset.engine == "dask" else read(open_source(dataset), study)
    n_rows = len(reading.counted)
    print(f"{reading.source}: {n_rows:,} rows, of which {reading.counted.sum():,} count")
    for name, n_missing in reading.missing.items():
        if n_missing:
            print(f"  column {name!r} is missing in {n_missing:,} rows ({n_missing / n_rows:.0%})")
    for remark in (*reading.misreadings, *reading.remarks):
        print(f"  {remark}")
    print("This is about patients. If you decline a study because of it, the analyst learns something of them.")
    if reading.misreadings:
        raise ConfigError("the study would misread most of a column")


def settled_dataset(home: Home, study: Study) -> Dataset:
    """The study's data set. If its form was not settled, it is now, and is shown."""
    dataset = approval.dataset_of(home.config(), study)
    if not dataset.settled:
        dataset = datasets.settle(home, study.dataset)
        print(*datasets.describe(study.dataset, dataset), sep="\n")
    return dataset
