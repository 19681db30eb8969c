"""The choices that a table makes in secret at the private level.

Whoever knew which rows are in a sample, or at which row another block is needed or the cache is full, could aim a
query at one person and read that person's presence from the time that it takes.
"""

import hashlib
import hmac
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from covey_core.base.arrays import Array
from covey_core.kernels.cpu.rows import MAX_SAMPLE

_ROWS_PER_DRAW = 1 << 20  # Keeps the random bytes of a large table from being held at once.


@dataclass(frozen=True)
class Blinding:
    """A site's secret key, and the random choices that follow from it. The same key gives the same choices."""

    key: bytes
    row_width: int  # The most values that a query can make of one row.
    count_sigma: float  # The noise in the count of rows from which the number of blocks follows.

    def for_part(self, number: int) -> "Blinding":
        """Independent choices for one part of a table."""
        return replace(self, key=hmac.digest(self.key, f"part {number}".encode(), "sha256"))

    def _words(self, purpose: str, count: int) -> Array:
        """So many random 32-bit integers, independent of those for any other purpose."""
        return np.frombuffer(hashlib.shake_128(self.key + purpose.encode()).digest(4 * count), "<u4")

    def uniform(self, purpose: str) -> float:
        """A number between 0 and 1, the same for each call with this purpose."""
        return (int(self._words(purpose, 1)[0]) + 0.5) / 2**32

    def noisy_count(self, n_rows: int, purpose: str) -> float:
        """The count plus Gaussian noise, which is the same for each call with this purpose."""
        return n_rows + NormalDist(0, self.count_sigma).inv_cdf(self.uniform(purpose))

    def sample_ranks(self, n_rows: int) -> Array:
        """Which samples each row is in: rank 1 + s is in those of one row in 2, 4, ..., 2^s.

        A row draws a random ticket, and s is the ticket's number of leading zero bits. No value of a row has a say.
        """
        ranks = np.empty(n_rows, np.uint8)
        for start in range(0, n_rows, _ROWS_PER_DRAW):
            batch = ranks[start : start + _ROWS_PER_DRAW]
            tickets = self._words(f"ranks from {start}", len(batch)) >> (32 - MAX_SAMPLE)
            _, bit_lengths = np.frexp(tickets.astype(np.float32))
            batch[:] = 1 + MAX_SAMPLE - bit_lengths
        return ranks
