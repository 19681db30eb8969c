"""Each cluster's stability: 1 − valley / peak, for the density across its weakest boundary.

At 0 the boundary runs through a crowd, and other rows would put it elsewhere. At 1 it runs through empty space.
"""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.significance import significance

from .boundaries import Boundaries

LEAST_ROWS_PER_NOISE = 25
_FILLED = 0.7  # A valley that is at least this full parts nothing.


def _fills(boundaries: Boundaries) -> Floats:
    verdicts = boundaries.verdicts
    touching = verdicts["contact"] > max(2, significance(len(verdicts) + 1, 0.05)) * np.sqrt(8 * boundaries.variances)
    # The best of many windows dips by chance alone, so a valley counts in full only once it stands out.
    certainty = (1 + verdicts["evidence"] / 3).clip(0, 1)
    fills: Floats = touching * boundaries.prominence * (1 - certainty * (1 - verdicts["ratio"].clip(0, 1)))
    return fills


def part_stabilities(boundaries: Boundaries) -> Floats:
    """NaN where the noise hides a part's boundaries, or where it has none."""
    noise = boundaries.highest(np.sqrt(boundaries.variances))
    measured = (boundaries.sizes > LEAST_ROWS_PER_NOISE * noise) & (boundaries.n_parts > 1)
    stabilities: Floats = np.where(measured, 1 - boundaries.highest(_fills(boundaries)), np.nan)[boundaries.sizes > 0]
    return stabilities


def has_valley(boundaries: Boundaries) -> bool | None:
    """Whether valleys cut some parts off from all the others. None if the noise hides the answer."""
    islands = np.arange(len(boundaries.sizes))
    for one, other in boundaries.pairs[_fills(boundaries) >= _FILLED]:
        islands[islands == islands[other]] = islands[one]
    islands, measured = islands[boundaries.sizes > 0], ~np.isnan(part_stabilities(boundaries))
    if len(set(islands)) == 1:
        return False
    return True if measured.mean() > 0.5 and len(set(islands[measured])) > 1 else None
