"""Each cluster's stability: 1 − valley / peak, for the density across its weakest boundary.

At 0 the boundary runs through a crowd, and other rows would put it elsewhere. At 1 it runs through empty space.
"""

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.disclosure.significance import significance

from .boundaries import Boundaries

# A part with fewer rows per standard deviation of a bin's noise gets no stability. Arbitrary: its rows are spread over
# many bins, and a lower value publishes figures that are mostly noise.
LEAST_ROWS_PER_NOISE = 25
# The chance that noise makes some empty boundary seem to have rows on it. Arbitrary: the usual 5%.
_FALSE_CONTACTS = 0.05
# A valley counts for nothing at this many standard errors below no evidence, and in full from no evidence up.
# Arbitrary: the best of many windows dips by chance alone, and less would discount more of the real valleys too.
_DOUBT_RANGE = 3
# A valley that is at least this full separates nothing. Arbitrary: more lets shallower valleys count as structure.
_FULL = 0.7


def part_stabilities(boundaries: Boundaries) -> Floats:
    """Each part's stability, from 0 to 1. NaN where the noise hides its boundaries, or where it is the only part."""
    noise = boundaries.highest_per_part(np.sqrt(boundaries.noise_variances))
    measured = (boundaries.sizes > LEAST_ROWS_PER_NOISE * noise) & (boundaries.n_parts > 1)
    fullest = boundaries.highest_per_part(_fullness(boundaries))
    stabilities: Floats = np.where(measured, 1 - fullest, np.nan)[boundaries.sizes > 0]
    return stabilities


def has_valley(boundaries: Boundaries) -> bool | None:
    """Whether valleys separate some parts from all the others. None if the noise hides the answer."""
    islands = _islands(boundaries)
    if len(set(islands)) == 1:
        return False
    measured = ~np.isnan(part_stabilities(boundaries))
    most_are_measured = measured.mean() > 0.5
    if most_are_measured and len(set(islands[measured])) > 1:
        return True
    return None


def _fullness(boundaries: Boundaries) -> Floats:
    """Per pair, the valley's density over the lower peak's. A boundary that few rows are near counts as deeper."""
    verdicts = boundaries.verdicts
    n_errors = significance(len(boundaries.pairs) + 1, _FALSE_CONTACTS)
    touching = verdicts.contact > n_errors * np.sqrt(boundaries.contact_noise_variances)
    certainty = (1 + verdicts.evidence / _DOUBT_RANGE).clip(0, 1)
    depth = 1 - verdicts.ratio.clip(0, 1)
    return np.where(touching, boundaries.prominence * (1 - certainty * depth), 0)


def _islands(boundaries: Boundaries) -> Integers:
    """Per part, a label that it shares with all the parts that it can reach across full boundaries."""
    islands = np.arange(len(boundaries.sizes))
    for lower, higher in boundaries.pairs[_fullness(boundaries) >= _FULL]:
        islands[islands == islands[higher]] = islands[lower]
    return islands[boundaries.sizes > 0]
