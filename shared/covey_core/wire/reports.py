"""What a site says about itself: its version, what it supports, whom it trusts, and the names that it lists."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from covey_core.base.documents import Name, TolerantDocument, added_later, require
from covey_core.columns.names import plain

from .outlook import Stance, Trust

MAX_LISTED_DATASETS = 100
MAX_LISTED_NAMES = 10_000  # Over all of a site's data sets.
MAX_LISTED_BYTES = 150_000  # Of those names in UTF-8, so that the lists of the most sites fit in one reply.
_MAX_CAPABILITIES = 5_000

Version = Annotated[str, Field(pattern=r"^[0-9A-Za-z.+!-]{1,40}$")]
_Capability = Annotated[str, Field(max_length=200)]


class ColumnListing(TolerantDocument):
    """The names by which a study can ask for one data set's columns."""

    columns: list[Name] = []
    # The site takes these too, but does not offer them: columns that it marks absent, and those that it renames.
    also_accepted: list[Name] = []
    complete: bool = False  # Whether the site refuses every other name.

    @property
    def names(self) -> list[str]:
        """All that it holds."""
        return self.columns + self.also_accepted

    def surely_absent(self, names: Iterable[str]) -> list[str]:
        """Those of the names that the site would refuse in any spelling."""
        if not self.complete:
            return []
        spelled_alike = set(self.names)
        others = [name for name in names if name not in spelled_alike]
        if not others:
            return []
        spellings = set(map(plain, spelled_alike))
        return [name for name in others if plain(name) not in spellings]


def fits_a_report(listings: Iterable[ColumnListing]) -> bool:
    """Whether the listings together are within the limits on names."""
    names = [name for listing in listings for name in listing.names]
    return len(names) <= MAX_LISTED_NAMES and len("".join(names).encode()) <= MAX_LISTED_BYTES


class SiteReport(TolerantDocument):
    """It follows from the release, `site.toml` and the pins. `datasets` is None unless the operator lists them."""

    version: Version
    supports: Annotated[list[_Capability], Field(max_length=_MAX_CAPABILITIES)]
    datasets: Annotated[dict[Name, ColumnListing], Field(max_length=MAX_LISTED_DATASETS)] | None = None
    trust: Trust | None = added_later(None)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        require(fits_a_report((self.datasets or {}).values()), "datasets: too many names, or too long")
        return self


class SiteDetails(TolerantDocument):
    """A site as analysts and admins see it."""

    name: Name
    online: bool
    last_seen: datetime | None
    version: Version | None  # None if it has stated none, as no site did before 0.2.0.
    datasets: dict[Name, ColumnListing] | None  # None if its operator lists none.
    shared_noise: Stance | Name | None = added_later(None)  # Where it stands on sharing among all sites.


def version_in_words(version: str | None) -> str:
    """A site's version, or what is known of it."""
    return version or "before 0.2.0"
