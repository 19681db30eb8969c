"""A column's distribution, fitted to all of its noisy counts, and the bounds that its rows surely reach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import OUTLYING_SHARE, RANKS

from .support import Support
from .tallies import Tally, moments_of

_BELL_CUTS = np.sinh(np.linspace(-2.6, 2.6, 41))  # Arbitrary: in deviations. Between two the density is even.
_LOGISTIC_SLOPE = np.pi / 3**0.5  # Derived: it gives a logistic distribution a deviation of 1.
# How closely the fit keeps to its start, in rows of a sample that would be as convincing.
_START_ROWS = 16.0  # Fitted: on benchmarks/studies.py. More smooths away noise, and true features too.
_STANDS_OUT = 3.0  # Arbitrary: a band with so many standard deviations more rows than the bell has is a peak.
_SWEEPS = 4  # Arbitrary: more hardly move a quantile.
_SURE = 3.5  # Arbitrary: in standard deviations. With the one that it loses, noise gives a band as many in 300,000.


@dataclass(frozen=True)
class Distribution:
    """Rows that are spread evenly within each of some cells."""

    edges: Floats
    masses: Floats

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        return moments_of(self.edges, self.masses)

    def at(self, ranks: Floats | Sequence[float]) -> Floats:
        """The quantiles."""
        filled = np.flatnonzero(self.masses > 0)
        running = np.append(0, self.masses[filled].cumsum())
        rows = np.asarray(ranks) * running[-1]
        at = np.searchsorted(running[1:-1], rows)
        within = ((rows - running[at]) / self.masses[filled[at]]).clip(0, 1)
        quantiles: Floats = self.edges[filled[at]] + within * np.diff(self.edges)[filled[at]]
        return quantiles

    def quantiles(self, support: Support, floor: float, ceiling: float) -> Floats:
        """The possible values at RANKS, within the clipping bounds."""
        quantiles = support.rounded(self.at(RANKS.clip(OUTLYING_SHARE, 1 - OUTLYING_SHARE)))
        return np.maximum.accumulate(quantiles.clip(floor, ceiling))


def bell(values: Floats, mean: float, deviation: float) -> Floats:
    """The share of a logistic distribution that lies below each value."""
    shares: Floats = (1 + np.tanh(_LOGISTIC_SLOPE / 2 * (values - mean) / deviation)) / 2
    return shares


def bell_with_peaks(
    mean: float, deviation: float, n_values: float, support: Support, cuts: Floats, tallies: Sequence[Tally]
) -> Distribution:
    """A bell with cells at these cuts, raised wherever the tallies have clearly more rows."""
    bell_cuts = support.aligned(mean + deviation * _BELL_CUTS).clip(*support.outer_edges)
    ends = np.concatenate([bell_cuts[[0, -1]], *(tally.span() for tally in tallies if tally.n_seen)])
    edges = np.unique(np.append(bell_cuts, cuts).clip(ends.min(), ends.max()))
    if len(edges) < 2:  # The bell lies within one step, or beyond the declared range.
        return Distribution(edges.repeat(2), np.array([n_values]))
    # The tiny share keeps a cell alive in which the bell has no mass to speak of.
    masses = np.diff(bell(edges, mean, deviation)) + 1e-12
    masses *= n_values / masses.sum()
    for tally in tallies:
        band = tally.bands_of(edges[:-1])
        held = np.bincount(band, masses, len(tally.counts))
        is_peak = tally.occupied & (tally.counts > held + _STANDS_OUT * tally.noises)
        masses *= np.where(is_peak, tally.counts, held)[band] / held[band]
    return Distribution(edges, masses)


def fit_distribution(tallies: Sequence[Tally], start: Distribution, n_values: float) -> Distribution:
    """The distribution that best fits the counts, given their noise, while it stays near `start`.

    It minimises the counts' squared errors plus the relative entropy from the start, one tally at a time.
    """
    masses = start.masses.copy()
    bands = [tally.bands_of(start.edges[:-1]) for tally in tallies]
    slacks = [_START_ROWS * tally.noises**2 / n_values for tally in tallies]
    tilts = [np.zeros(len(tally.counts)) for tally in tallies]
    for _ in range(_SWEEPS):
        for tally, band, slack, tilt in zip(tallies, bands, slacks, tilts, strict=True):
            masses *= n_values / masses.sum()
            held = np.bincount(band, masses, len(tilt))
            # A step of Newton's method, short enough not to overshoot.
            move = np.minimum(np.maximum((tally.counts - held - slack * tilt) / (held + slack), -2), 1)
            tilt += move
            masses *= np.exp(move)[band]
    return Distribution(start.edges, masses)


def reached_bounds(tallies: Sequence[Tally], fewest: float) -> tuple[float, float]:
    """The lowest cut below which at least `fewest` rows stand out from the noise, and the highest above which they do.

    One is infinite, on the wrong side, if there is no such cut.
    """
    below = min((_first_reached(tally, 1, fewest) for tally in tallies), default=np.inf)
    return below, -min((_first_reached(tally, -1, fewest) for tally in tallies), default=np.inf)


def _first_reached(tally: Tally, side: int, fewest: float) -> float:
    """The first cut, times `side`, that rows surely precede."""
    # Bands count as occupied because their counts are high, so each loses a standard deviation.
    rows = (tally.seen - tally.occupied * tally.noises)[::side].cumsum()
    noise = np.sqrt((tally.occupied * tally.noises**2)[::side].cumsum())
    sure = (rows > _SURE * noise) & (rows >= fewest)
    return float((side * tally.edges[::side][1:-1])[sure[:-1]].min(initial=np.inf))
