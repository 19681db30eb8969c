"""A uniform sample of a stream of rows, in bounded memory."""

import numpy as np

from covey_core.base.arrays import Array


class Reservoir:
    """Keeps at most `capacity` rows, of the `n_seen` that it has been given."""

    def __init__(self, capacity: int, first_rows: Array) -> None:
        if capacity < 1:
            raise ValueError("stream_values must leave room for at least one row")
        self._capacity = capacity
        self._rng = np.random.default_rng(0)
        self.n_seen = len(first_rows)
        if len(first_rows) <= capacity:
            self._buffer = first_rows.copy()
        else:  # One row from each of `capacity` equal stretches: as fair as a free draw, and far quicker.
            stretch = len(first_rows) / capacity
            chosen = (np.arange(capacity) + self._rng.random(capacity)) * stretch
            self._buffer = first_rows.take(chosen.astype(np.int64), axis=0, mode="clip")

    @property
    def rows(self) -> Array:
        """The sample. Until the capacity is reached, it is the whole stream in order."""
        return self._buffer[: self.n_seen]

    def add(self, rows: Array) -> None:
        """Take in more rows. Row number i of the stream draws one of i + 1 places, and stays if that place exists."""
        end = self.n_seen + len(rows)
        if len(self._buffer) < min(end, self._capacity):  # Doubling keeps the copies few.
            self._buffer = np.resize(self._buffer, (min(2 * end, self._capacity), rows.shape[1]))
        self._buffer = self._buffer.astype(np.promote_types(self._buffer.dtype, rows.dtype), copy=False)
        numbers = np.arange(self.n_seen, end)
        places = np.where(numbers < self._capacity, numbers, self._rng.integers(numbers + 1))
        kept = places < self._capacity
        self._buffer[places[kept]] = rows[kept]
        self.n_seen = end
