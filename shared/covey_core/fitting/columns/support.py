"""The values that a numeric column can take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.columns.encoding import FORWARD, LARGEST_LOGARITHM
from covey_core.columns.features import Feature

AROUND_ZERO = 2.0**-64  # Derived: the histogram of magnitudes counts anything nearer to 0 as 0.
_AROUND_ENDS = 1e-6  # Derived: of a declared end's size. It covers the end's rounding to float32.
_SLACK = 1e-14  # Relative. It keeps an edge that is a possible value from being taken for its neighbour.


def is_only_zero(low: float, high: float) -> bool:
    """Whether a central range is that of a column which is 0 in nearly all rows."""
    return high - low <= 4 * AROUND_ZERO


@dataclass(frozen=True)
class Support:
    """A feature's declared range and the step of its values. All methods take and give transformed values."""

    feature: Feature
    step: float = 0.0  # In the data's units. 0 is continuous.

    @cached_property
    def bounds(self) -> tuple[float, float]:
        return self.feature.bounds or (-np.inf, np.inf)

    @cached_property
    def spike_cuts(self) -> Floats:
        """Cuts that give a band of its own to each value that many rows are apt to share: 0, and the declared ends."""
        return np.array([spike + side * margin for spike, margin in self._spikes for side in (-1, 1)])

    @cached_property
    def outer_edges(self) -> Floats:
        """Edges just outside the declared range."""
        if not self.feature.bounds:
            return np.array(self.bounds)
        return self.aligned(np.array([self.spike_cuts.min(), self.spike_cuts.max()]))

    def aligned(self, edges: Floats) -> Floats:
        """Edges that part the possible values just as these do, and lie halfway between two of them."""
        if not self.step:
            return edges
        steps = self._in_steps(edges)
        return self._from_steps(np.ceil(steps - _SLACK * abs(steps)) - 0.5)

    def cuts_between_steps(self, low: float, high: float, most: int) -> Floats:
        """An edge beside each possible value between these aligned edges, or none if there are more than `most`."""
        if not self.step:
            return np.empty(0)
        first, end = np.rint(self._in_steps(np.array([low, high])) + 0.5)
        return self._from_steps(np.arange(first, end + 1) - 0.5) if end - first <= most else np.empty(0)

    def rounded(self, values: Floats, nudge: float = 0.0) -> Floats:
        """The nearest possible values. A `nudge` of ∓0.5 steps gives the value below or above an aligned edge."""
        if self.step:
            values = self._from_steps(np.rint(self._in_steps(values) + nudge))
        for spike, margin in self._spikes:
            values = np.where(abs(values - spike) <= 2 * margin, spike, values)
        return values.clip(*self.bounds)

    def values_at(self, below: float, above: float) -> tuple[float, float]:
        """The highest possible value under the aligned edge `below`, and the lowest over `above`. Infinity stays."""
        lowest = float(self.rounded(np.array(below), -0.5)) if np.isfinite(below) else below
        highest = float(self.rounded(np.array(above), 0.5)) if np.isfinite(above) else above
        return lowest, highest

    def widened(self, low: float, high: float) -> tuple[float, float]:
        """A range that has some width, and holds the possible values nearest to these ends."""
        nearest = self.rounded(np.array([low, high]))
        margin = max(abs(low), abs(high)) * 2.0**-44 + 1e-90
        low, high = np.clip([min(low, nearest[0]) - margin, max(high, nearest[1]) + margin], *self.bounds)
        return float(low), float(high)

    def holds_one_value(self, low: float, high: float) -> bool:
        """Whether at most one possible value lies between these aligned edges."""
        last, first = self.values_at(high, low)
        return first >= last

    def zero_band(self, edges: Floats) -> int | None:
        """The band between these aligned edges that holds the value 0 and no other, if there is one."""
        band = int(np.searchsorted(edges, AROUND_ZERO / 2)) - 1
        holds_zero = 0 <= band < len(edges) - 1 and self.feature.transform != "log"
        return band if holds_zero and self.holds_one_value(*edges[band : band + 2]) else None

    @cached_property
    def _spikes(self) -> list[tuple[float, float]]:
        """Each likely spike, and how near to it a value counts as the same."""
        low, high = self.bounds
        ends = [(end, min(_AROUND_ENDS * abs(end), (high - low) / 1000)) for end in self.feature.bounds or () if end]
        has_zero = self.feature.transform != "log" and low <= 0 <= high
        return [*ends, (0.0, AROUND_ZERO)] if has_zero else ends

    def _in_steps(self, values: Floats) -> Floats:
        if transform := self.feature.transform:
            undo = np.exp if transform == "log" else np.expm1
            values = undo(np.minimum(values, LARGEST_LOGARITHM))
        return values * round(1 / self.step)

    def _from_steps(self, steps: Floats) -> Floats:
        per_unit = round(1 / self.step)
        if not (transform := self.feature.transform):
            return steps / per_unit
        lowest = 0.5 if transform == "log" else 0.5 - per_unit  # Halfway to where there is no logarithm.
        values: Floats = FORWARD[transform](np.maximum(steps, lowest) / per_unit)
        return values
