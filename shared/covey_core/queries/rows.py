"""What a query may ask of the rows that it is summed over. `engine.table.Block` provides it."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from covey_core.base.arrays import Array, Tiles

from .grid import PrimaryClusters
from .space import Space

Derived = TypeVar("Derived")


class Rows(Protocol):
    """A block of a site's rows. Values are reached only by naming their columns, which must exist."""

    first_row: int  # Its position among the site's counted rows.

    def __len__(self) -> int: ...

    def take(self, columns: Array) -> Array:
        """These columns, as (rows, columns): a transformed value, a level's number, or NaN if it is missing."""

    def values_holding(self, columns: Array) -> Array:
        """All values without a copy, for a kernel that picks out `columns` itself."""

    def cohort_stages(self) -> Array:
        """Each row's stage in the cohort's flow. It needs the permission `cohort_flow`."""

    def points(self, space: Space) -> Tiles:
        """The rows as points in the space."""

    def fingerprints(self, primaries: PrimaryClusters) -> Array:
        """Each value's primary cluster, as (columns, rows)."""

    def remember(self, kind: str, digest: str, derive: Callable[[], Derived]) -> Derived:
        """The array that `derive` makes. The latest of each kind is kept for later rounds while there is room."""
