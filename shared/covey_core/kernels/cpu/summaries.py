"""The sums that describe columns: their decimals, and counts and moments that are clipped row by row."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers

from .jit import kernel
from .offsets import UNIT

PLAIN, LOG, LOG1P = range(3)  # How a column was transformed.
MAX_DECIMALS = 3
DECIMAL_CLASSES = MAX_DECIMALS + 4  # From no decimals to the most, then more than that, then 0, then missing.

_ROUNDING = 1e-6  # Derived: relative. It covers a float32 that has been through a logarithm.
_MOST_ROUNDING = 0.004  # Arbitrary: of a step. With more, large continuous values would pass for round ones.


@kernel
def _n_decimals(value: float) -> int:
    """A value's number of decimals, or MAX_DECIMALS + 1 if it has more."""
    n_decimals = MAX_DECIMALS + 1
    for tried in range(MAX_DECIMALS, -1, -1):
        scaled = abs(value) * (1.0, 10.0, 100.0, 1000.0)[tried]
        is_round = abs(scaled - np.rint(scaled)) <= min(_ROUNDING * scaled, _MOST_ROUNDING)
        n_decimals = tried if is_round else n_decimals
    return n_decimals


@kernel
def add_decimals(values: Array, groups: Groups, transforms: Integers, counts: Integers) -> None:
    """Count each group's values by their decimals in the data's units. Adds to (groups, columns × DECIMAL_CLASSES)."""
    n_columns = values.shape[1]
    row = np.empty(n_columns)
    classes = np.empty(n_columns, np.int64)
    transformed = np.flatnonzero(transforms != PLAIN)
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        for j in range(n_columns):
            row[j] = values[r, j]
        for at in transformed:
            row[at] = np.exp(row[at]) if transforms[at] == LOG else np.expm1(row[at])
        for j in range(n_columns):  # Apart from the counting, so that it runs on vectors.
            found = DECIMAL_CLASSES - 2 if row[j] == 0 else _n_decimals(row[j])
            classes[j] = DECIMAL_CLASSES - 1 if np.isnan(row[j]) else found
        group_counts = counts[groups[r]]
        for j in range(n_columns):
            group_counts[np.uint64(j * DECIMAL_CLASSES + classes[j])] += 1


@kernel
def _clip_length(entries: Integers) -> None:
    """Shorten a row's entries, each within ±UNIT, so that their length is at most UNIT in exact integers."""
    squared = np.int64(0)
    for j in range(len(entries)):
        squared += entries[j] * entries[j]
    if squared > UNIT * UNIT:
        length = np.int64(np.sqrt(np.float64(squared))) + 1  # Rounded up, and each entry toward zero.
        factor = UNIT * UNIT // length
        for j in range(len(entries)):
            entries[j] = np.sign(entries[j]) * (abs(entries[j]) * factor // UNIT)


@kernel
def add_weighted_bands(values: Array, groups: Groups, cuts: Floats, weights: Integers, sums: Integers) -> None:
    """Add each value's weight to its band, with a row's weights clipped together to a length of UNIT.

    `cuts` is (columns, cuts), and `weights` (columns, cuts + 2), whose last band is for missing values.
    Adds to `sums`, (groups, columns × (cuts + 2)).
    """
    n_columns, n_cuts = cuts.shape
    bands = np.empty(n_columns, np.int64)
    entries = np.empty(n_columns, np.int64)
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        for j in range(n_columns):
            value = np.float64(values[r, j])
            band = 0
            for cut in range(n_cuts):  # No search, whose time would tell of the value.
                band += value >= cuts[j, cut]
            bands[j] = n_cuts + 1 if np.isnan(value) else band
            entries[j] = weights[j, np.uint64(bands[j])]
        _clip_length(entries)
        group_sums = sums[groups[r]]
        for j in range(n_columns):
            group_sums[np.uint64(j * (n_cuts + 2) + bands[j])] += entries[j]


@kernel
def _entry(share: float) -> int:
    """A share of UNIT as an integer within ±UNIT. NaN is 0."""
    share = 0.0 if np.isnan(share) else share
    return int(min(max(share, -1.0), 1.0) * UNIT)


@kernel
def add_joint_moments(
    values: Array, groups: Groups, middle: Floats, scale: Floats, layers: Floats, sums: Integers
) -> None:
    """Sum weighted z and z² − 1, with a row's terms clipped together to a length of UNIT. A missing value adds 0.

    `layers` is (4, layers, columns): the two bounds that a value is clipped to, and the two terms' weights.
    Adds to `sums`, (groups, 2 terms × layers × columns).
    """
    _, n_layers, n_columns = layers.shape
    entries = np.empty((2, n_layers, n_columns), np.int64)
    flat_entries = entries.reshape(-1)
    for r in range(len(values)):
        if groups[r] < 0:
            continue
        for layer in range(n_layers):
            for j in range(n_columns):
                value = np.float64(values[r, j])
                value = layers[0, layer, j] if value < layers[0, layer, j] else value
                value = layers[1, layer, j] if value > layers[1, layer, j] else value
                z = (value - middle[j]) * scale[j]
                entries[0, layer, j] = _entry(z * layers[2, layer, j])
                entries[1, layer, j] = _entry((z * z - 1) * layers[3, layer, j])
        _clip_length(flat_entries)
        group_sums = sums[groups[r]]
        for at in range(len(flat_entries)):
            group_sums[at] += flat_entries[at]
