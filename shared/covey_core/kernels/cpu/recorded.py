"""Which values are there, whatever they are."""

from covey_core.base.arrays import Array, Groups, Integers

from .jit import kernel


@kernel
def add_recorded(values: Array, groups: Groups, sums: Integers) -> None:
    """Add 1 to `sums` (groups, columns) for each of `values` (rows, columns), and −1 for each NaN."""
    for r in range(len(values)):
        if groups[r] >= 0:
            line = sums[groups[r]]
            for j in range(values.shape[1]):
                line[j] += 1 if values[r, j] == values[r, j] else -1
