"""The most time and memory that a query can take at a site, worked out from the query alone.

Kernels work on tiles of up to 64 rows, so one row can add a whole tile's time. `benchmarks/side_channels.py` checks
the bounds below against the clock.
"""

from dataclasses import dataclass

# With these, each kind of query took at most about a third of its bound on a server core with AVX2.
_VECTOR_STEP_SECONDS = 4e-9  # One multiplication and addition over a whole tile.
_LANE_STEP_SECONDS = 100e-9  # One value of each row of a tile in turn, or one miss of the cache.


@dataclass(frozen=True)
class Work:
    """A bound on the steps that one more row adds to a query, and on the memory that the query sets up."""

    vector_steps: int = 0
    lane_steps: int = 0
    set_up_bytes: int = 0  # Tables that are built once, whatever the rows.

    def __add__(self, other: "Work") -> "Work":
        return Work(
            vector_steps=self.vector_steps + other.vector_steps,
            lane_steps=self.lane_steps + other.lane_steps,
            set_up_bytes=self.set_up_bytes + other.set_up_bytes,
        )

    @property
    def row_seconds(self) -> float:
        """The most time that one more row can add."""
        return self.vector_steps * _VECTOR_STEP_SECONDS + self.lane_steps * _LANE_STEP_SECONDS


def distances_work(n_centers: int, n_dims: int) -> Work:
    """The work of finding the distances from a tile's rows to some centres.

    Each centre also has a line of scratch memory to touch, which costs as much as 16 more coordinates.
    """
    return Work(vector_steps=n_centers * (n_dims + 16), set_up_bytes=4 * n_centers * (n_dims + 64))
