"""What is known of one column in the end."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import RANKS


class Flaw(Enum):
    """Why a column is described badly, or not at all."""

    TOO_FEW_VALUES = auto()
    HIDDEN_BY_NOISE = auto()
    ONLY_ZEROS_SEEN = auto()  # It may have many other values.
    ALL_ZEROS = auto()
    NO_USE_FOR_ZEROS = auto()  # The same, in a feature to cluster by.
    TOO_NARROW = auto()  # For its distance from 0, so that its deviation is that of a band.


@dataclass(frozen=True)
class Description:
    """One feature's part of `ColumnRanges` and `ColumnShapes`. Without `low`, the column cannot be used."""

    present: float
    low: float = np.nan
    high: float = np.nan
    floor: float = np.nan
    ceiling: float = np.nan
    mean: float = np.nan
    deviation: float = np.nan
    error: float = np.nan
    quantiles: Floats = field(default_factory=lambda: np.full(len(RANKS), np.nan))
    step: float = np.nan
    lowest_sure: float = np.nan
    highest_sure: float = np.nan
    shares: Floats | None = None  # Of its levels.
    flaw: Flaw | None = None


def of_levels(present: float, shares: Floats | None = None) -> Description:
    """A categorical feature, each of whose coordinates lies between 0 and 1."""
    return Description(present, low=0, high=1, floor=0, ceiling=1, shares=shares)
