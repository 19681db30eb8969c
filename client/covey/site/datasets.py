"""Whether a site's data sets are ready for studies, and how their operator makes them so. No study has a say."""

from collections.abc import Iterator

from covey.tables import forms
from covey.tables.dataset import Dataset
from covey_core.base.errors import ConfigError, DataError
from covey_core.design.privacy import Unit

from . import dask_engine
from .home import Home


class NotReady(ConfigError):
    """A data set waits for its operator. The coordinator is told nothing."""


def stated_unit(dataset: Dataset) -> Unit | None:
    if dataset.person:
        return "person"
    return "row" if dataset.one_row_per_person else None


def require_unit(name: str, dataset: Dataset) -> Unit:
    if unit := stated_unit(dataset):
        return unit
    raise NotReady(
        f"data set {name!r} does not say whose rows it holds; under its [datasets] heading in site.toml, "
        'add person = "COLUMN", or one_row_per_person = true if nobody has two rows'
    )


def require_ready(home: Home, name: str, dataset: Dataset) -> None:
    """This reads no data."""
    require_unit(name, dataset)
    if not dataset.settled:
        raise NotReady(f"the form of data set {name!r} is not settled; run `covey site check`")
    if name in home.ledger.faulty_datasets():
        raise NotReady(f"data set {name!r} could not be read; `covey site check` shows why, and lets it go on")


def with_form(dataset: Dataset) -> Dataset:
    return dask_engine.settle(dataset) if dataset.engine == "dask" else forms.settle(dataset)


def settle(home: Home, name: str) -> Dataset:
    """Find the data set's form afresh, check the whole source against it, and store it in site.toml."""
    dataset = home.config().datasets[name]
    require_unit(name, dataset)
    try:
        settled = with_form(dataset)
    except DataError:
        home.ledger.set_faulty(name, True)
        raise
    if settled.form != dataset.form:
        home.store_form(name, settled)
    home.ledger.set_faulty(name, False)
    return settled


def describe(name: str, dataset: Dataset) -> Iterator[str]:
    yield f"Data set {name!r}: {dataset.origin}"
    yield f"  Column {dataset.person!r} says whose row it is." if dataset.person else "  Each person has one row."
    for line in forms.describe_form(dataset):
        yield f"  {line}"
