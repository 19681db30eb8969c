"""Read the boundaries: how strongly two parts are tied, and whether anything keeps them apart.

Every function returns an entry per pair of neighbouring parts.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.fitting.boundaries import Boundaries

from . import tuning
from .tuning import LevelTuning


def tie_strengths(boundaries: Boundaries) -> Floats:
    """The contact, relative to the parts' sizes, and higher for parts that lie close together."""
    smaller, larger = np.sort(boundaries.sizes[boundaries.pairs], axis=1).T
    noise = np.sqrt(boundaries.noise_variances)
    contact = boundaries.verdicts.contact + np.hypot(tuning.PRIOR_CONTACT, tuning.PRIOR_CONTACT_PER_NOISE * noise)
    power = tuning.SMALLER_PART_POWER
    ties: Floats = contact / boundaries.gaps**2 / smaller**power / larger ** (1 - power)
    return ties


def valley_evidence(boundaries: Boundaries) -> Floats:
    """The evidence for a valley, in standard errors, from the histogram and from the width of the gap."""
    evidence: Floats = boundaries.verdicts.evidence + tuning.STRETCH_WEIGHT * np.log(boundaries.stretch)
    return evidence


def is_open(boundaries: Boundaries, tuned: LevelTuning) -> Array:
    """Whether the parts touch, with too little evidence of a valley to keep them apart. Other boundaries are closed."""
    rows_per_cell = boundaries.sizes / boundaries.cells_per_part
    evidence = valley_evidence(boundaries)
    evidence += tuning.CELL_SCARCITY_WEIGHT * _scarcity(boundaries, rows_per_cell)
    evidence += tuned.part_scarcity_weight * _scarcity(boundaries, boundaries.sizes)
    no_valley = evidence < tuned.evidence_apart
    opened: Array = no_valley & _touches(boundaries, tuned, tuning.LEAST_CONTACT)
    return opened


def is_flat(boundaries: Boundaries, tuned: LevelTuning) -> Array:
    """Whether the density is plainly the same across the boundary. A thin shape's pieces can be flat yet closed."""
    no_valley = boundaries.verdicts.evidence < tuning.FLAT_EVIDENCE
    close = boundaries.stretch < tuning.FLAT_STRETCH
    looks_flat = close & _touches(boundaries, tuned, tuning.FLAT_CONTACT)
    flat: Array = no_valley & (looks_flat | _is_surely_full(boundaries))
    return flat


def _is_surely_full(boundaries: Boundaries) -> Array:
    """Whether so many rows lie on the boundary that the histogram outweighs how the cells happen to be spaced."""
    verdicts = boundaries.verdicts
    error = np.sqrt(verdicts.contact + boundaries.contact_noise_variances)
    dense = verdicts.contact - tuning.SURELY_FLAT_ERRORS * error > tuning.FLAT_CONTACT * verdicts.peak
    shallow = (verdicts.ratio > tuning.FLAT_CONTACT) & (verdicts.peak > 0)
    full: Array = dense & shallow & (boundaries.stretch < tuning.SURELY_FLAT_STRETCH)
    return full


def closed_discounts(boundaries: Boundaries) -> Floats:
    """The share of its tie that a boundary keeps if it is closed: more for a shallow valley with many rows near."""
    fullness = boundaries.verdicts.ratio.clip(0, 1) * boundaries.prominence
    discounts: Floats = (fullness + tuning.CLOSED_FULLNESS) * tuning.CLOSED_TIE
    return discounts


def _scarcity(boundaries: Boundaries, rows_per_part: Floats) -> Floats:
    """How far the contact falls short of the lesser of the two parts' `rows_per_part`, as a logarithm."""
    rows = rows_per_part[boundaries.pairs].min(axis=1)
    contact = boundaries.verdicts.contact + tuning.PRIOR_CONTACT
    scarcity: Floats = np.log(rows / contact).clip(0, tuning.MAX_SCARCITY)
    return scarcity


def _touches(boundaries: Boundaries, tuned: LevelTuning, share_of_peak: float) -> Array:
    """Whether the contact is clearly above this share of the lower peak, and is a fair one for one of the parts."""
    verdicts = boundaries.verdicts
    error = np.sqrt(boundaries.contact_noise_variances)
    dense = verdicts.contact > share_of_peak * verdicts.peak + tuned.contact_errors * error
    fair = boundaries.prominence == 1
    # Rows count only toward their nearest parts, so a far part can have a histogram with one side empty.
    far = boundaries.gaps > tuning.FAR_SPACINGS * boundaries.finer_spacing
    unmeasured = far & (verdicts.peak == 0)
    touches: Array = dense & fair & ~unmeasured
    return touches
