"""What a histogram holds apart from clusters: chance, and a background of rows that are spread evenly.

The paper calls those rows noise. They are the background here, to keep them apart from the privacy noise.
"""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats

from . import tuning


@dataclass(frozen=True)
class Chance:
    """How far a count must stand out to be believed."""

    noise: float  # The standard deviation of the privacy noise in each count.
    z: float  # The standard deviations by which it must stand out.

    @property
    def noise_floor(self) -> float:
        """The most that an empty bin is likely to show."""
        return self.z * self.noise


@dataclass(frozen=True)
class Background:
    """The background in one column."""

    per_bin: float  # Rows. It is 0 if the column shows no background.
    n_bins: float  # From the column's first filled bin to its last.
    min_density: float  # A bin with more rows than this is dense.


def find_backgrounds(counts: Floats, chance: Chance) -> list[Background]:
    """Each column's background. `counts` is (columns, bins)."""
    lowest, spans = np.array([_lowest_density(column, chance.noise_floor) for column in counts]).T
    # Background rows lie under every column alike, so one that seems to have more of them has a wide cluster.
    most_rows = tuning.BACKGROUND_SLACK * np.quantile(lowest * spans, tuning.BACKGROUND_QUANTILE)
    per_bin = np.minimum(lowest, most_rows / spans)
    deviations = np.sqrt(per_bin + chance.noise**2)  # Of a Poisson count with privacy noise.
    min_densities = tuning.DENSE_OVER_BACKGROUND * per_bin + chance.z * deviations
    return [Background(*column) for column in zip(per_bin, spans, min_densities, strict=True)]


def _lowest_density(counts: Floats, noise_floor: float) -> tuple[float, int]:
    """The rows per bin where a column is emptiest, or 0 if those cannot be background, and its span in bins."""
    filled = np.flatnonzero(counts > noise_floor)
    # The span's two end bins are left out, since the values may reach only part of the way across them.
    inside = counts[filled[0] + 1 : filled[-1]] if len(filled) else counts[:0]
    span = len(inside) + 2
    if len(inside) < tuning.BACKGROUND_MIN_BINS:
        return 0.0, span
    width = max(2, len(inside) // tuning.BACKGROUND_WINDOWS)
    density = max(0.0, np.convolve(inside, np.ones(width), "valid").min() / width)
    # A tail that sinks into the privacy noise also ends at about the noise floor.
    stands_out = density > tuning.BACKGROUND_OVER_NOISE_FLOOR * noise_floor
    is_thin = density * len(inside) <= tuning.BACKGROUND_MAX_SHARE * counts.sum()
    return (density if stands_out and is_thin else 0.0), span
