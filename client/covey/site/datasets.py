"""Whether a site's data sets are ready for studies, and how their operator makes them so. No study has a say."""

from collections.abc import Iterator

from covey.tables import forms
from covey.tables.dataset import Dataset
from covey_core.base.errors import ConfigError, DataError
from covey_core.columns.names import plain
from covey_core.design.privacy import Unit

from . import dask_engine
from .home import Home


class NotReady(ConfigError):
    """A data set waits for its operator. The coordinator is told nothing."""


def stated_unit(dataset: Dataset) -> Unit | None:
    """What the operator says a person is, if anything."""
    if dataset.person:
        return "person"
    return "row" if dataset.one_row_per_person else None


def require_unit(name: str, dataset: Dataset) -> Unit:
    """The stated unit. Raises NotReady without one."""
    if unit := stated_unit(dataset):
        return unit
    raise NotReady(
        f"data set {name!r} does not say whose rows it holds; under its [datasets] heading in site.toml, "
        'add person = "COLUMN", or one_row_per_person = true if nobody has two rows'
    )


def identifies_people(dataset: Dataset, name: str) -> bool:
    """Whether a study's name for a column leads to the data set's `person` or `id`."""
    identifiers = {plain(title) for title in (dataset.person, dataset.id) if title}
    return plain(dataset.map_of(name).source or name) in identifiers


def require_ready(home: Home, name: str, dataset: Dataset) -> None:
    """Raise NotReady unless studies can use the data set. This reads no data."""
    require_unit(name, dataset)
    if not dataset.settled:
        raise NotReady(f"the form of data set {name!r} is not settled; run `covey site check`")
    if name in home.ledger.faulty_datasets():
        raise NotReady(f"data set {name!r} could not be read; `covey site check` shows why, and lets it go on")


def with_form(dataset: Dataset) -> Dataset:
    """The data set with its form, found afresh by its own engine."""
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
    """How the data set is read, in lines for its operator."""
    yield f"Data set {name!r}: {dataset.origin}"
    yield f"  Column {dataset.person!r} says whose row it is." if dataset.person else "  Each person has one row."
    for line in forms.describe_form(dataset):
        yield f"  {line}"
