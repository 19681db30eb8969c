"""Judge histograms that run across a boundary: is there a valley with a peak on both sides?

A window is a run of neighbouring bins. A valley is a window near the boundary whose density is below that of its two
peaks, the densest windows to its left and to its right. Lengths are in the histogram's unit, which is usually the gap
between the two closest cell centres, and densities are in rows per unit. docs/modes.md gives the formulas.

A fitted number was set by trial on the `shapes` benchmark (docs/benchmarks.md).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers

# A valley must come this near the boundary. Arbitrary: one farther in belongs to another boundary.
_VALLEY_REACH = 1.2
# The contact is measured out to the bin edge that is nearest to this. Arbitrary: wider is steadier, and sees less of a
# narrow valley.
_CONTACT_REACH = 0.3
# At these distances from the boundary, a peak counts for these shares of its height. Cells make ripples of their own
# near a boundary, and far from it a part's width changes. Fitted: on `shapes`.
_PEAK_DISTANCES = (0.4, 1.2, 3)
_PEAK_DISCOUNTS = (0.92, 1, 0.83)
# Standard errors taken off a window before it competes to be a peak. Arbitrary: more favours wide windows.
_PEAK_CAUTION = 1.5
# The relative error of a density that no number of rows removes. Arbitrary: it sets the shallowest valley that a very
# large study can find.
_RIPPLE = 0.025
# Times √log(places), the evidence that chance alone gives. Fitted: on `shapes`; √2 would be the expected maximum of so
# many independent normal scores.
_SEARCH_PENALTY = 2.13
# Derived: (1 + tanh(0.85 z)) / 2 is the logistic curve that is closest to the normal distribution function.
_NORMAL_SLOPE = 0.85
# A smaller blur is skipped. Arbitrary: it would move almost no rows, even out of the narrowest bin.
_LEAST_BLUR = 0.02
# The error in a window's width, in lattice steps, since it holds a whole number of the lattice's values. Derived: each
# end is rounded by up to half a step, evenly, with variance 1 / 12.
_ALIASING = 6**-0.5

_TINY = 1e-9


@dataclass(frozen=True)
class Verdicts:
    """What histograms say about their boundaries. Each array has an entry per histogram."""

    evidence: Floats  # For the best valley, in standard errors beyond what chance gives.
    ratio: Floats  # That valley's density over its lower peak's.
    contact: Floats  # The density at the boundary itself.
    peak: Floats  # The lower of the highest densities on the boundary's two sides.

    @classmethod
    def of_empty(cls, n_histograms: int) -> Self:
        """The verdicts on histograms that hold no rows."""
        return cls(
            evidence=np.zeros(n_histograms),
            ratio=np.ones(n_histograms),
            contact=np.zeros(n_histograms),
            peak=np.zeros(n_histograms),
        )

    def __getitem__(self, which: Array) -> "Verdicts":
        return Verdicts(self.evidence[which], self.ratio[which], self.contact[which], self.peak[which])

    def __setitem__(self, which: Array, new: "Verdicts") -> None:
        self.evidence[which] = new.evidence
        self.ratio[which] = new.ratio
        self.contact[which] = new.contact
        self.peak[which] = new.peak


@dataclass(frozen=True)
class _Tally:
    """The contents of some windows. The arrays broadcast to (histograms, windows)."""

    counts: Floats
    noise_variances: Floats
    widths: Floats
    steps: Floats  # Of the lattice that the rows may lie on.

    @property
    def densities(self) -> Floats:
        return self.counts / self.widths

    @property
    def cautious_densities(self) -> Floats:
        """Densities less some standard errors. Of windows that this leaves at 0, the fullest is slightly ahead."""
        errors = np.sqrt(self.counts + self.noise_variances + self._aliasing_variances(self.densities))
        densities: Floats = (self.counts - _PEAK_CAUTION * errors).clip(0) / self.widths + _TINY * self.counts
        return densities

    def density_variances(self, common_densities: Floats) -> Floats:
        """The densities' variances, from sampling, noise and lattices, in a test of their being the common ones."""
        # With this blend of the counted and the expected rows, a score is close to the root of the likelihood ratio.
        poisson_variances = (self.counts + 2 * common_densities * self.widths) / 3
        return (poisson_variances + self.noise_variances + self._aliasing_variances(common_densities)) / self.widths**2

    def _aliasing_variances(self, densities: Floats) -> Floats:
        """The counts' variances from where a lattice's values happen to fall, at these densities."""
        return (_ALIASING * self.steps * densities) ** 2


class Windows:
    """The bins of a histogram across a boundary, and the windows that are tried as its valley and its peaks.

    `side` holds the far edges of one side's bins, which the other side mirrors. `lengths` are the windows' numbers of
    bins, shortest first.
    """

    def __init__(self, side: Sequence[float], lengths: Sequence[int]) -> None:
        self.side = np.array(side)
        self.n_bins = 2 * len(side)
        self._edges = np.concatenate([-self.side[::-1], [0], self.side])
        self._n_contact_bins = int(abs(self.side - _CONTACT_REACH).argmin()) + 1

        # Per window, the numbers of the edges at which it starts and ends.
        runs = [(start, start + length) for length in lengths for start in range(self.n_bins + 1 - length)]
        self._starts, self._ends = np.array(runs).T
        lows = self._edges[self._starts]
        highs = self._edges[self._ends]
        self._widths = highs - lows
        self._discounts = np.interp(abs(lows + highs) / 2, _PEAK_DISTANCES, _PEAK_DISCOUNTS)

        has_room_for_peaks = (self._starts >= lengths[0]) & (self._ends <= self.n_bins - lengths[0])
        near_boundary = (lows <= _VALLEY_REACH) & (highs >= -_VALLEY_REACH)
        self._valleys = np.flatnonzero(has_room_for_peaks & near_boundary)

        # As (edges, windows): whether the window lies wholly on that side of the edge.
        edge_numbers = np.arange(self.n_bins + 1)[:, None]
        self._left_of = self._ends <= edge_numbers
        self._right_of = self._starts >= edge_numbers

    def blur(self, counts: Floats, deviations: Floats) -> Floats:
        """Histograms, as (histograms, bins), with their rows spread out by about these standard deviations."""
        middles = (self._edges[:-1] + self._edges[1:]) / 2
        blurred = counts.copy()
        for histogram in np.flatnonzero(deviations > _LEAST_BLUR):
            below_edge = np.tanh(_NORMAL_SLOPE * (self._edges - middles[:, None]) / deviations[histogram]) / 2
            moved_shares = np.diff(below_edge)  # (from bin, to bin)
            blurred[histogram] = (counts[histogram, :, None] * moved_shares).sum(axis=0)
        return blurred

    def judge(self, counts: Floats, noise_variances: Floats, n_rows: Floats, steps: Floats) -> Verdicts:
        """Find each histogram's best valley.

        `counts` is (histograms, bins). The others have an entry per histogram: the variance of the noise in one bin,
        the rows in its two parts, and the step of the lattice that they lie on along it, or 0.
        """
        below_edge = np.hstack([np.zeros((len(counts), 1)), counts.cumsum(axis=1)])
        windows = _Tally(
            counts=(below_edge[:, self._ends] - below_edge[:, self._starts]).clip(0),
            noise_variances=noise_variances[:, None] * (self._ends - self._starts),
            widths=self._widths,
            steps=steps[:, None],
        )
        heights = windows.cautious_densities
        left_peaks = _highest_window(heights, self._left_of)
        right_peaks = _highest_window(heights, self._right_of)
        evidence, ratios = self._weigh_valleys(windows, left_peaks, right_peaks, n_rows)

        histograms = np.arange(len(counts))
        best = evidence.argmax(axis=1)
        boundary = len(self.side)
        left_height = heights[histograms, left_peaks[:, boundary]]
        right_height = heights[histograms, right_peaks[:, boundary]]
        return Verdicts(
            evidence=evidence[histograms, best],
            ratio=ratios[histograms, best],
            contact=self._contact(below_edge),
            peak=np.minimum(left_height, right_height),
        )

    def _weigh_valleys(
        self, windows: _Tally, left_peaks: Integers, right_peaks: Integers, n_rows: Floats
    ) -> tuple[Floats, Floats]:
        """The evidence for each possible valley, and its density over its lower peak's, as (histograms, valleys)."""
        valleys = _Tally(
            counts=windows.counts[:, self._valleys],
            noise_variances=windows.noise_variances[:, self._valleys],
            widths=self._widths[self._valleys],
            steps=windows.steps,
        )
        left_scores, left_densities = self._rise(windows, valleys, left_peaks[:, self._starts[self._valleys]])
        right_scores, right_densities = self._rise(windows, valleys, right_peaks[:, self._ends[self._valleys]])
        lower_peaks = np.minimum(left_densities, right_densities)
        # The smaller a share of the rows a valley would hold, the more places chance had to make it.
        n_places = np.maximum(n_rows[:, None] / (lower_peaks * valleys.widths + 1), 1)
        evidence = np.minimum(left_scores, right_scores) - _SEARCH_PENALTY * np.sqrt(np.log(n_places))
        return evidence, (valleys.densities + _TINY) / (lower_peaks + _TINY)

    def _rise(self, windows: _Tally, valleys: _Tally, peak_windows: Integers) -> tuple[Floats, Floats]:
        """By how many standard errors each valley's peak on one side rises above it, and that peak's density."""
        histograms = np.arange(len(peak_windows))[:, None]
        true_widths = self._widths[peak_windows]
        peaks = _Tally(
            counts=windows.counts[histograms, peak_windows],
            noise_variances=windows.noise_variances[histograms, peak_windows],
            widths=true_widths / self._discounts[peak_windows],
            steps=windows.steps,
        )
        common = (valleys.counts + peaks.counts) / (valleys.widths + peaks.widths)
        variances = valleys.density_variances(common) + peaks.density_variances(common) + (_RIPPLE * common) ** 2
        scores = (peaks.densities - valleys.densities) / np.sqrt(variances + _TINY)
        return scores, peaks.counts / true_widths

    def _contact(self, below_edge: Floats) -> Floats:
        """The density next to the boundary, in which the emptier side counts three times as much as the other."""
        boundary = len(self.side)
        edges = [boundary - self._n_contact_bins, boundary, boundary + self._n_contact_bins]
        sides = np.diff(below_edge[:, edges]) / self.side[self._n_contact_bins - 1]
        contact: Floats = ((sides.min(axis=1) + sides.mean(axis=1)) / 2).clip(0)
        return contact


def _highest_window(heights: Floats, allowed: Array) -> Integers:
    """As (histograms, edges), the highest of the windows that are `allowed`, as (edges, windows), for that edge."""
    highest: Integers = np.where(allowed, heights[:, None], -1).argmax(axis=2)
    return highest
