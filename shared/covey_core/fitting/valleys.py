"""Judge histograms that run across a boundary: is there a valley with a peak on both sides?"""

import numpy as np

from covey_core.base.arrays import Array, Floats

# evidence: for the best valley, in standard errors. ratio: its density over the lower peak's.
# contact: the density at the boundary. peak: the lower of the highest densities on its two sides.
VERDICT = np.dtype([("evidence", float), ("ratio", float), ("contact", float), ("peak", float)])

# Lengths are in gaps between the two closest cell centres.
_VALLEY_REACH = 1.2
_CONTACT_REACH = 0.3
# Cells make ripples of their own near a boundary, and far from it a part's width changes. So by its distance from
# the boundary, a peak counts for this share of its height.
_PEAK_DISTANCES, _PEAK_DISCOUNTS = (0.4, 1.2, 3), (0.92, 1, 0.83)
_PEAK_CAUTION = 1.5  # Standard errors taken off a window before it competes to be the peak.
_RIPPLE = 0.025  # The relative error that no number of rows removes.
_SEARCH_PENALTY = 2.13  # Times √log(places); √2 would be the expected maximum of that many normal scores.


class Windows:
    """Runs of bins, of many widths, that are tried as the valley and as the peaks. `side` is one side's far edges."""

    def __init__(self, side: Floats) -> None:
        self.side = side
        self._edges = edges = np.concatenate([-side[::-1], [0], side])
        lengths = (2, 3, 4, 6, 8, 11) if len(side) > 8 else (1, 2, 3, 4)
        runs = [(start, start + length) for length in lengths for start in range(len(edges) - length)]
        self._starts, self._ends = starts, ends = np.array(runs).T
        self._widths = edges[ends] - edges[starts]
        inner = (starts >= lengths[0]) & (ends < len(edges) - lengths[0])
        self._valleys = np.flatnonzero(inner & (edges[starts] <= _VALLEY_REACH) & (edges[ends] >= -_VALLEY_REACH))
        self._contact_bins = int(abs(side - _CONTACT_REACH).argmin()) + 1
        self._discounts = np.interp(abs(edges[starts] + edges[ends]) / 2, _PEAK_DISTANCES, _PEAK_DISCOUNTS)
        cuts = np.arange(len(edges))[:, None]
        self._left_of, self._right_of = ends <= cuts, starts >= cuts

    def blur(self, counts: Floats, spreads: Floats) -> Floats:
        """Spread each histogram's rows out, with about these standard deviations."""
        middles, blurred = (self._edges[:-1] + self._edges[1:]) / 2, counts.copy()
        for row in np.flatnonzero(spreads > 0.02):
            below = np.tanh(0.85 * (self._edges - middles[:, None]) / spreads[row]) / 2
            blurred[row] = (counts[row, :, None] * np.diff(below)).sum(axis=0)
        return blurred

    def judge(self, counts: Floats, variances: Floats, n_rows: Floats) -> Array:
        """A VERDICT per histogram, given the noise's variance per bin and the rows in the two parts."""
        running = np.hstack([np.zeros((len(counts), 1)), counts.cumsum(axis=1)])
        sums = (running[:, self._ends] - running[:, self._starts]).clip(0)
        noise = variances[:, None] * (self._ends - self._starts)
        floors = (sums - _PEAK_CAUTION * np.sqrt(sums + noise)).clip(0) / self._widths + 1e-9 * sums
        left, right = (np.where(side, floors[:, None], -1).argmax(axis=2) for side in (self._left_of, self._right_of))

        valleys, rows = self._valleys, np.arange(len(counts))[:, None]
        low, low_width = sums[:, valleys], self._widths[valleys]
        scores, peaks = [], []
        for peak in left[:, self._starts[valleys]], right[:, self._ends[valleys]]:
            high, high_width = sums[rows, peak], self._widths[peak] / self._discounts[peak]
            level = (low + high) / (low_width + high_width)
            # With these Poisson variances the score is close to the root of the likelihood ratio.
            variance = ((low + 2 * level * low_width) / 3 + noise[:, valleys]) / low_width**2
            variance += ((high + 2 * level * high_width) / 3 + noise[rows, peak]) / high_width**2
            variance += (_RIPPLE * level) ** 2
            scores.append((high / high_width - low / low_width) / np.sqrt(variance + 1e-9))
            peaks.append(high / self._widths[peak])
        lower_peak = np.minimum(*peaks)
        # The smaller a share of the rows a valley would hold, the more places chance had to make it.
        places = np.maximum(n_rows[:, None] / (lower_peak * low_width + 1), 1)
        evidence = np.minimum(*scores) - _SEARCH_PENALTY * np.sqrt(np.log(places))

        verdicts, boundary, reach = np.empty(len(counts), VERDICT), len(self.side), self._contact_bins
        verdicts["evidence"] = evidence.max(axis=1)
        ratios = (low / low_width + 1e-9) / (lower_peak + 1e-9)
        verdicts["ratio"] = ratios[rows[:, 0], evidence.argmax(axis=1)]
        sides = np.diff(running[:, [boundary - reach, boundary, boundary + reach]]) / self.side[reach - 1]
        verdicts["contact"] = ((sides.min(axis=1) + sides.mean(axis=1)) / 2).clip(0)
        verdicts["peak"] = np.minimum(floors[rows[:, 0], left[:, boundary]], floors[rows[:, 0], right[:, boundary]])
        return verdicts
