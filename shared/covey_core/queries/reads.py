"""What a part of a query reads from a row. The gate compares it with the approved study."""

from dataclasses import dataclass

from covey_core.base.arrays import Array


@dataclass(frozen=True)
class Reads:
    """Columns of the site's table, and how wide a row becomes on the way. `Reads()` is no value at all."""

    columns: tuple[int, ...] = ()
    n_copied: int = 0  # The most values that are copied out of a row at once.
    n_coordinates: int = 0  # The most coordinates of a point that is made from a row.

    @classmethod
    def of(cls, columns: Array) -> "Reads":
        """What `Rows.take(columns)` reads."""
        return cls(tuple(columns.tolist()), n_copied=len(columns))

    def __add__(self, other: "Reads") -> "Reads":
        return Reads(
            columns=self.columns + other.columns,
            n_copied=max(self.n_copied, other.n_copied),
            n_coordinates=max(self.n_coordinates, other.n_coordinates),
        )
