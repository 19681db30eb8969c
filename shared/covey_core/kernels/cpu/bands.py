"""Counts of values between cut points."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers

from .jit import kernel


@kernel
def count_bands(values: Array, groups: Groups, cuts: Floats, counts: Integers) -> None:
    """Count each group's values by how many of its cuts they reach.

    `cuts` is (groups, columns, cuts), and groups past its end share the last.
    Adds to `counts`, (groups, columns, cuts + 2), whose last band is for missing values.
    """
    n_cuts = cuts.shape[2]
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        group_cuts = cuts[min(groups[r], len(cuts) - 1)]
        group_counts = counts[groups[r]]
        for j in range(values.shape[1]):
            value = np.float64(values[r, j])
            band = 0
            for cut in range(n_cuts):  # No search: its branches would be mispredicted, and its time tell of the value.
                band += value >= group_cuts[j, cut]
            band = n_cuts + 1 if np.isnan(value) else band
            group_counts[j, np.uint64(band)] += 1
