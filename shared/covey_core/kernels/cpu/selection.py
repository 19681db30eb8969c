"""Pick out the rows that count."""

import numpy as np

from covey_core.base.arrays import Array

from .jit import kernel


@kernel
def positions_from_rank(ranks: Array, least: int) -> Array:
    """The positions of the rows whose rank is at least `least`, as uint32. `ranks` is (rows,).

    The time must not tell how many those are. So there is no branch: every position is written, and a comparison,
    added as 0 or 1, decides whether the next one overwrites it.
    """
    n_chosen = 0
    for r in range(len(ranks)):
        n_chosen += ranks[r] >= least
    positions = np.empty(n_chosen + 1, np.uint32)  # The spare entry takes the writes after the last chosen row.
    filled = 0
    for r in range(len(ranks)):
        positions[filled] = r
        filled += ranks[r] >= least
    return positions[:n_chosen]
