"""The names of data sets and columns that a site lists for analysts, if its operator agrees.

A file's titles can be patients' values, and no rule can always tell. So a name is listed only if the operator has typed
it into `site.toml` or has confirmed it. The coordinator refuses a study whose column is not in a complete listing, so a
listing from which any usable name was left out says that it is not complete.
"""

import re
from collections.abc import Iterator, Mapping

from covey.tables.columns import MISSING, ColumnFinder
from covey.tables.dataset import Dataset
from covey.tables.matching import problem_with
from covey_core.columns.names import plain
from covey_core.wire.reports import MAX_LISTED_DATASETS, ColumnListing, fits_a_report

from .config import Policy, SiteConfig
from .datasets import identifies_people

_LONGEST_NAME = 100  # Letters. Anything longer is likelier to be free text than a name.
# These apply to a name's plain spelling. No quantifier gives anything back, so the time is linear.
_LIKE_A_VALUE = re.compile(
    r"""
      [\W\d_]++ (?: [et] [\W\d]++ )? (?: z | [ap]m )?   # A number, a date or a time.
    | \d++ \W*+ [a-z]{3,9}+ \W*+ \d++                   # A date such as 3-mar-1954.
    | [^\s@]++ @ [^\s@.]++ \. \S++                      # An email address.
    | (?: [a-z]: | ~ | \.{1,2} )? [/\\] .*+             # A file's path.
    """,
    re.VERBOSE,
)


def listed_datasets(config: SiteConfig) -> dict[str, ColumnListing] | None:
    """Each data set's listing. None without consent, or if there are so many that some would seem to be absent."""
    if not config.policy.list_columns or len(config.datasets) > MAX_LISTED_DATASETS:
        return None
    listings: dict[str, ColumnListing] = {}
    for name, dataset in config.datasets.items():
        listing = listing_of(dataset, config.policy)
        listings[name] = listing if fits_a_report([*listings.values(), listing]) else ColumnListing()
    return listings


def listing_of(dataset: Dataset, policy: Policy) -> ColumnListing:
    """The names by which a study may ask for this data set's columns."""
    if not dataset.settled:
        return ColumnListing()
    usable = _usable_names(dataset, policy)
    agreed = _agreed_names(dataset, policy)
    safe = [name for name in usable if plain(name) in agreed and _is_a_name(name)]
    renamed = {plain(own.source) for own in dataset.columns.values() if own.source} - set(map(plain, dataset.columns))
    not_offered = {name for name in safe if dataset.map_of(name).absent or plain(name) in renamed}
    return ColumnListing(
        columns=[name for name in safe if name not in not_offered],
        also_accepted=[name for name in safe if name in not_offered],
        complete=len(safe) == len(usable),
    )


def names_to_confirm(dataset: Dataset, policy: Policy) -> list[str]:
    """The file's titles that could be listed if the operator agrees. Those that look like values are not offered."""
    if not dataset.settled or not _header_is_sure(dataset):
        return []
    agreed = _agreed_names(dataset, policy)
    unseen = [name for name in _usable_names(dataset, policy) if plain(name) not in agreed]
    return [name for name in unseen if _is_a_name(name) and not _is_like_a_value(name)]


def _is_a_name(text: str) -> bool:
    return len(text) <= _LONGEST_NAME and text.isprintable()


def _usable_names(dataset: Dataset, policy: Policy) -> list[str]:
    """A spelling of every name that the site would accept in a study."""
    form = dataset.settled_form
    finder = ColumnFinder(form.columns)

    def is_accepted(name: str) -> bool:
        if not name.strip() or identifies_people(dataset, name):
            return False
        own = dataset.map_of(name)
        if own.absent:
            return True
        title = own.source or name
        found = finder.matches(title)
        return not problem_with(title, found) and form.types[found[0]] != "unusable"

    if policy.columns is not None:
        return list(filter(is_accepted, dict.fromkeys(policy.columns)))
    mapped = list(filter(is_accepted, dataset.columns))
    mapped_spellings = set(map(plain, mapped))
    # A study cannot spell a line break in a title, but matches it with a space.
    titles = dict.fromkeys(title if title.isprintable() else " ".join(title.split()) for title in form.columns)
    return mapped + [title for title in titles if plain(title) not in mapped_spellings and is_accepted(title)]


def _agreed_names(dataset: Dataset, policy: Policy) -> set[str]:
    """The plain spellings of the names that the operator has typed or confirmed."""
    sources = [own.source for own in dataset.columns.values() if own.source]
    typed = [*dataset.columns, *sources, *(dataset.header or ()), *(policy.columns or ())]
    return set(map(plain, [*typed, *dataset.listed]))


def _header_is_sure(dataset: Dataset) -> bool:
    """Whether the form's columns cannot be a patient's row that was taken for the header of a file without one."""
    form = dataset.settled_form
    if form.kind not in ("text", "workbook") or form.named_by_operator:
        return True
    if dataset.person or dataset.id:  # The operator named that column, and it was found in this row.
        return True
    if any(map(_is_like_a_value, form.columns)):
        return False
    # A patient would have a number or a gap there.
    above_numbers = [title for title, kind in zip(form.columns, form.types, strict=True) if kind == "number"]
    return any(plain(title) not in MISSING and title.strip()[0].isalpha() for title in above_numbers)


def _is_like_a_value(name: str) -> bool:
    return bool(_LIKE_A_VALUE.fullmatch(plain(name)))


def describe(config: SiteConfig, listings: Mapping[str, ColumnListing] | None) -> Iterator[str]:
    """What is listed, or how to list, in lines for the operator."""
    if not config.policy.list_columns:
        yield "Analysts see no names of data sets or columns. To list them, set list_columns = true under [policy]."
        return
    if listings is None:
        yield f"Analysts see no names, since the site has more than {MAX_LISTED_DATASETS} data sets."
        return
    if not listings:
        yield "Analysts see that the site has no data set."
    for name, listing in listings.items():
        yield f"Analysts see data set {name!r} and {len(listing.columns):,} of its column names."
        if listing.also_accepted:
            others = ", ".join(map(repr, listing.also_accepted))
            yield f"  The coordinator also gets the names of absent and renamed columns, to check studies: {others}."
        if not listing.complete:
            yield (
                "  Some names are not listed: they are not confirmed, look like a patient's values, or are too long or "
                "too many. `covey site check` asks about new ones, or add them to the data set's `listed`."
            )
