"""One column's noisy histogram, and which of its bands hold rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers

from . import tuning
from .support import Support

# The counts that an occupied band may have, in standard deviations of its noise, all taken as equally likely.
_LIKELY_COUNTS = np.array([1.0, 2.0, 3.0, 4.0, 6.0, 9.0])  # Arbitrary: larger ones stand out anyway.
# The log odds against a run of occupied bands. Derived: a lone band needs 5 standard deviations where values are
# usual, and over 6 where they are not, which noise gives in about one column of 30,000 and one of ten million.
USUAL_ODDS = 11.0
FAR_ODDS = 18.0
LIKELY_ODDS = 6.0  # Arbitrary: in a range that holds the values somewhere.
EXPECTED_ODDS = 4.0  # Arbitrary: just where an earlier round has placed them.
_GOING_ON_ODDS = 0.7  # Derived: a run is taken to be as likely to end after any band as to go on.
_FIRM_MARGIN = 2.0  # Arbitrary: in standard deviations. Noise alone extends a run by a band of about this size.
_FAINT_WEIGHT = 0.01  # Arbitrary: it only matters where all bands are faint.


@dataclass(frozen=True)
class Tally:
    """A column's counts of values. The first and last bands also hold whatever lies beyond their outer edges."""

    edges: Floats
    counts: Floats
    noises: Floats  # The standard deviation in each count.
    occupied: Array  # Whether each band is taken to hold rows.
    zero_band: int | None = None  # The band that holds the value 0 and no other.

    @cached_property
    def seen(self) -> Floats:
        """The counts, with 0 in the bands that hold only noise."""
        return np.where(self.occupied, self.counts.clip(0), 0)

    @cached_property
    def n_seen(self) -> float:
        return float(self.seen.sum())

    @cached_property
    def firm(self) -> Floats:
        """The counts less a margin for the noise, so that the faint bands at the ends of a run hardly count."""
        firm: Floats = np.maximum(self.seen - _FIRM_MARGIN * self.noises, self.seen * _FAINT_WEIGHT)
        return firm

    @cached_property
    def n_zeros(self) -> float:
        return 0.0 if self.zero_band is None else float(self.seen[self.zero_band])

    @cached_property
    def n_others(self) -> float:
        """The rows seen whose value is not 0."""
        return self.n_seen - self.n_zeros

    @cached_property
    def firm_others(self) -> Floats:
        return np.where(np.arange(len(self.counts)) == self.zero_band, 0, self.firm)

    def bands_of(self, values: Floats) -> Integers:
        """The band that each value lies in."""
        return np.searchsorted(self.edges[1:-1], values, "right")

    @staticmethod
    def crowded_bands(counts: Floats) -> Integers:
        """The one or two neighbouring bands that have nearly all of these counts, or else none."""
        seen = np.append(counts, 0)
        pair = int((seen[:-1] + seen[1:]).argmax())
        full = pair + np.flatnonzero(seen[pair : pair + 2])
        return full if seen[full].sum() >= tuning.CROWDED_SHARE * seen.sum() else full[:0]

    def aligned(self, support: Support) -> "Tally":
        """The tally with its edges between the possible values, and without the bands that hold none of them."""
        edges = support.aligned(self.edges).clip(*support.outer_edges)
        kept = np.diff(edges) > 0
        edges = np.append(edges[:-1][kept], edges[-1])
        return Tally(edges, self.counts[kept], self.noises[kept], self.occupied[kept], support.zero_band(edges))

    def span(self, left_out: float = 0.0) -> tuple[float, float]:
        """The outer edges of the occupied bands, less those that hold only so many rows at each end."""
        seen = self.seen
        first = (seen.cumsum() > left_out).argmax()
        end = len(seen) - (seen[::-1].cumsum() > left_out).argmax()
        return float(self.edges[first]), float(self.edges[end])


def moments_of(edges: Floats, masses: Floats) -> tuple[float, float]:
    """The mean and standard deviation of masses that are spread evenly over their bands."""
    middles = (edges[:-1] + edges[1:]) / 2
    shares = masses / masses.sum()
    mean = (shares * middles).sum()
    variance = (shares * ((middles - mean) ** 2 + np.diff(edges) ** 2 / 12)).sum()
    return float(mean), float(np.sqrt(variance))


def occupied_bands(scores: Floats, odds: Floats) -> Array:
    """Which bands hold rows, from (columns, bands) of counts in standard deviations of their noise.

    Values come in runs of bands, so a run is weighed as a whole against the log `odds` where it starts and ends.
    Faint bands together then make a run, and extend one, while a lone false alarm does not. This is the likeliest
    path of a hidden Markov chain.
    """
    scores = scores.clip(-_LIKELY_COUNTS[-1], 2 * _LIKELY_COUNTS[-1])
    ratios = sum(np.exp(scores * count - count**2 / 2) for count in _LIKELY_COUNTS)
    evidence = np.log(ratios / len(_LIKELY_COUNTS)).T - _GOING_ON_ODDS
    switches = np.broadcast_to(odds / 2, scores.shape).T
    # A chain and its mirror image go through the loop together.
    both = np.hstack([evidence, evidence[::-1]])
    limits = np.hstack([switches, switches[::-1]])
    carried = np.full(both.shape[1], -np.inf)
    for band, limit in zip(both, limits, strict=True):
        band += np.minimum(np.maximum(carried, -limit), limit)
        carried = band
    forward, backward = np.hsplit(both, 2)
    occupied: Array = (forward + backward[::-1] - evidence).T > 0
    return occupied
