"""The values that a numeric column can hold: multiples of its step, and values that many rows share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.columns.encoding import FORWARD, FeatureEncoding

from .shapes import RANKS, ColumnShapes

_HAIR = 2.0**-20  # Derived: eight steps of float32, in which a site may hold its rows. It is a share of a value's size.
_MOST_HAIR = 1e-4  # Arbitrary: of a column's spread, for values that lie close together and far from 0.
_LEAST_LOGARITHM_OF = {"log": 1e-300, "log1p": 1e-15 - 1}


def transformed(transform: str | None, values: Floats) -> Floats:
    """Values in the data's units after a feature's transform, which stays finite where it is not defined."""
    if not transform:
        return values
    result: Floats = FORWARD[transform](np.maximum(values, _LEAST_LOGARITHM_OF[transform]))
    return result


@dataclass(frozen=True, repr=False)
class PossibleValues:
    """One feature's possible values. Arguments and results are after its transform, unless a name says otherwise."""

    encoding: FeatureEncoding
    feature: int
    step: float  # In the data's units; 0 is continuous.
    shared: Floats  # Values that many rows have, in order.
    hair: float  # Values that are this close are the same.
    lowest_sure: float
    highest_sure: float
    spread: float  # The distance between all rows' quartiles, or their deviation if those are equal.

    @classmethod
    def of(cls, encoding: FeatureEncoding, shapes: ColumnShapes, feature: int) -> Self:
        quantiles = shapes.quantiles[feature]
        shared = np.unique(quantiles[1:][quantiles[1:] == quantiles[:-1]])
        hair = _HAIR * max(abs(quantiles[1:-1]).max(), 1e-30)
        if spread := np.ptp(quantiles[abs(RANKS - 0.5) <= 0.4]):
            hair = min(hair, _MOST_HAIR * spread)
        sure = shapes.lowest_sure[feature], shapes.highest_sure[feature]
        usual = np.ptp(quantiles[abs(RANKS - 0.5) <= 0.25]) or shapes.deviations[feature]
        return cls(encoding, feature, float(shapes.steps[feature]), shared, hair, *sure, float(usual))

    def reaching(self, low_cut: float, high_cut: float) -> Self:
        """The same values, where rows are also sure to lie below the one cut and above the other."""
        lowest = self.lowest_sure
        highest = self.highest_sure
        if low_cut < lowest:
            lowest = float(self.nearest(np.array(low_cut - self.hair)))
        if high_cut > highest:
            highest = float(self.nearest(np.array(high_cut + self.hair)))
        return replace(self, lowest_sure=lowest, highest_sure=highest)

    def in_data_units(self, values: Floats) -> Floats:
        return self.encoding.value_in_data_units(self.feature, values)

    def from_data_units(self, values: Floats) -> Floats:
        return transformed(self.encoding.features[self.feature].transform, values)

    def within_declared_range(self, values_in_data_units: Floats) -> Floats:
        declared = self.encoding.features[self.feature].range
        return values_in_data_units.clip(*declared) if declared else values_in_data_units

    def nearest(self, values: Floats) -> Floats:
        """The possible values that these stand for."""
        if self.step:
            return self.from_data_units(self._multiples(values) * self.step)
        shared = self.nearest_shared(values)
        return np.where(abs(values - shared) <= self.hair, shared, values)

    def cuts_around(self, values: Floats) -> tuple[Floats, Floats]:
        """Cuts just below and just above the nearest possible values. No rounding moves a row across one."""
        if self.step:
            multiples = self._multiples(values)
            below = self.from_data_units((multiples - 0.5) * self.step)
            return below, self.from_data_units((multiples + 0.5) * self.step)
        shared = self.nearest_shared(values)
        at_shared = abs(values - shared) <= self.hair
        return np.where(at_shared, shared - self.hair, values), np.where(at_shared, shared + self.hair, values)

    def nearest_cuts(self, values: Floats) -> Floats:
        """The nearest cuts that lie between possible values."""
        below, above = self.cuts_around(values)
        return np.where(values - below <= above - values, below, above)

    def equivalent_cuts(self, cuts: Floats) -> Floats:
        """Cuts between possible values that part the rows as these do. A row at a cut counts as above it."""
        below, above = self.cuts_around(cuts)
        return np.where(self.nearest(cuts) >= cuts, below, above)

    def nearest_shared(self, values: Floats) -> Floats:
        """The nearest values that many rows have; infinite if there is none."""
        if not len(self.shared):
            return np.full(np.shape(values), np.inf)
        nearest: Floats = self.shared[np.searchsorted((self.shared[1:] + self.shared[:-1]) / 2, values)]
        return nearest

    def _multiples(self, values: Floats) -> Floats:
        multiples = np.round(self.in_data_units(values) / self.step)
        if self.encoding.features[self.feature].transform == "log":
            return multiples.clip(1)
        return multiples
