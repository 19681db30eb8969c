"""What the operator's commands do with data sets: add them, check them, and show how they are read."""

import re
from pathlib import Path

from covey.site import approval, dask_engine, datasets
from covey.site.home import Home
from covey.tables.dataset import Dataset
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.base.documents import check_name
from covey_core.base.errors import ConfigError, DataError
from covey_core.design.study import Study
from covey_core.privacy.accounting import epsilon_for
from covey_core.study.file import load_study


def named_datasets(arguments: list[str], stated: dict[str, object]) -> dict[str, Dataset]:
    """Each with its form. A fault shows here, before the invitation is used up."""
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


def study_to_check(home: Home, source: Path) -> Study:
    is_id = re.fullmatch(r"[0-9a-f]{16}", str(source)) and not source.exists()
    return approval.fetch_proposal(home, str(source)).study if is_id else load_study(source)


def check_dataset(home: Home, name: str) -> str | None:
    """Returns why the data set waits, if it does."""
    earlier_form = home.config().datasets[name].form
    try:
        dataset = datasets.settle(home, name)
    except (DataError, ConfigError) as error:
        return str(error)
    print(*datasets.describe(name, dataset), sep="\n")
    if earlier_form not in (None, dataset.form):
        print("  This form DIFFERS from the one that was stored, and replaces it.")
    config = home.config()
    account, policy = config.account(name), config.policy
    used = epsilon_for(home.ledger.committed(account), policy.max_delta)
    whose = f"population {account.population!r}" if account.population else "the site"
    print(f"  Budget of {whose}: epsilon {used:.3g} of {policy.lifetime_epsilon:g} spent or reserved.")
    return None


def check_study(home: Home, study: Study) -> None:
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
