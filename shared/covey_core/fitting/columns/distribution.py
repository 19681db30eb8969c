"""A column's distribution, fitted to all of its noisy counts, and the bounds that its rows surely reach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.shapes import OUTLYING_SHARE, RANKS

from . import tuning
from .support import Support
from .tallies import Tally, moments_of

_PRIOR_CUTS = np.sinh(np.linspace(-2.6, 2.6, 41))  # In deviations. Within these cells the density is even.
_LOGISTIC_SLOPE = np.pi / 3**0.5  # Derived: it gives a logistic distribution a deviation of 1.
# How closely the fit keeps to the bell shape, in rows of a sample that would be as convincing.
_PRIOR_ROWS = 16.0  # Fitted: on benchmarks/studies.py. More smooths away noise, and true features too.
_STANDS_OUT = 3.0  # Arbitrary: a band with so many standard deviations more rows than the bell has is a peak.
_SWEEPS = 4  # Arbitrary: more hardly move a quantile.
_SURE = 4.0  # Arbitrary: in standard deviations. Noise gives as many rows beyond about one end in 3,000.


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


def fit_distribution(
    tallies: Sequence[Tally], peaks: Sequence[Tally], support: Support, n_values: float, mean: float, deviation: float
) -> Distribution:
    """The distribution that best fits the counts, given their noise, while it stays near a bell of this size.

    It minimises the counts' squared errors plus the relative entropy from the bell, one tally at a time.
    """
    bell_cuts = support.aligned(mean + deviation * _PRIOR_CUTS).clip(*support.outer_edges)
    spans = [tally.span() for tally in peaks if tally.seen.any()]
    ends = np.concatenate([bell_cuts[[0, -1]], *spans])
    edges = np.unique(np.concatenate([bell_cuts, *(tally.edges for tally in tallies)]).clip(ends.min(), ends.max()))
    if len(edges) < 2:  # The bell is too narrow for floats to tell its cuts apart.
        return Distribution(edges.repeat(2), np.array([n_values]))
    # The tiny share keeps a cell alive in which the bell has no mass to speak of.
    masses = np.diff(np.tanh(_LOGISTIC_SLOPE / 2 * (edges - mean) / deviation)) + 1e-12
    masses *= n_values / masses.sum()
    bands = [np.searchsorted(tally.edges[1:-1], edges[:-1], "right") for tally in tallies]
    for tally in peaks:
        band = np.searchsorted(tally.edges[1:-1], edges[:-1], "right")
        held = np.bincount(band, masses, len(tally.counts)) + 1e-300
        is_peak = tally.occupied & (tally.counts > held + _STANDS_OUT * tally.noises)
        masses *= np.where(is_peak, tally.counts, held)[band] / held[band]

    tilts = [np.zeros(len(tally.counts)) for tally in tallies]
    for _ in range(_SWEEPS):
        for tally, band, tilt in zip(tallies, bands, tilts, strict=True):
            masses *= n_values / masses.sum()
            held = np.bincount(band, masses, len(tilt))
            slack = tuning.PRIOR * tally.noises**2 / n_values
            move = ((tally.counts - held - slack * tilt) / (held + slack)).clip(-2, 1)  # A step of Newton's method.
            tilt += move
            masses *= np.exp(move)[band]
    return Distribution(edges, masses)


def sure_bounds(tallies: Sequence[Tally], support: Support, fewest: float, middle: float) -> tuple[float, float]:
    """The lowest value that at least `fewest` rows are sure to lie at or below, and likewise the highest.

    Neither lies on the wrong side of `middle`, which is all that is known where nothing is sure.
    """
    lowest = highest = middle
    for tally in tallies:
        if (band := _first_sure(tally, 1, fewest)) is not None:
            lowest = min(lowest, float(support.rounded(tally.edges[band + 1], -0.5)))
        if (band := _first_sure(tally, -1, fewest)) is not None:
            highest = max(highest, float(support.rounded(tally.edges[-2 - band], 0.5)))
    return lowest, highest


def _first_sure(tally: Tally, direction: int, fewest: float) -> int | None:
    """From one end, the first band up to which there surely are rows. The far end's band has no bound to give."""
    rows = tally.seen[::direction].cumsum()
    noise = np.sqrt((tally.occupied * tally.noises**2)[::direction].cumsum())
    sure = np.flatnonzero((rows > _SURE * noise) & (rows >= fewest))
    return int(sure[0]) if len(sure) and sure[0] < len(rows) - 1 else None
