"""A numeric outcome's mean in each cluster, and in all of them."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.design.privacy import Privacy

from .description import Estimate, Summary
from .digits import power_of_ten_below
from .dominance import is_screened
from .significance import Z
from .summaries import MAX_SHARE_ERROR, estimate_of, hidden_by_noise
from .values import PossibleValues

_EXCESS_ALLOWED = 2.0  # Fitted: benchmarks/study_intervals.py. A heavy tail's excess, so many times.


@dataclass(frozen=True, repr=False)
class Clipping:
    """What clipping did to a noisy column. Arrays have the lower end, and then the upper."""

    ends: Floats
    # How far a value lies beyond an end, on average over all values: the best guess, and one for a heavy tail.
    likely_excesses: Floats
    heavy_excesses: Floats
    blindness: float = 0.0  # Above 1, the noise is so many times too large to tell anything of the tail.

    @property
    def middle(self) -> float:
        return float(self.ends.mean())

    @property
    def reach(self) -> float:
        return max(float(np.ptp(self.ends)) / 2, 1e-90)

    def undone(self, mean: float, margin: float, share_of_values: float) -> Floats:
        """A group's mean and interval without the clipping. A small group may hold more than its share of a tail."""
        lower, upper = _EXCESS_ALLOWED * self.heavy_excesses / math.sqrt(share_of_values)
        span = np.array([mean + np.diff(self.likely_excesses)[0], mean - margin - lower, mean + margin + upper])
        return span.clip(self.ends[0] - lower, self.ends[1] + upper)


@dataclass(frozen=True, repr=False)
class OutcomeMeans:
    """Arrays have an entry per cluster, after the outcome's transform. Exact figures have been screened."""

    means: Floats
    errors: Floats  # For noise and sampling.
    n_values: Floats
    flat: Array  # Nearly all rows share a value, so an exact mean counts the others, and a noisy one clips them.
    dominated: Array
    count_noise: float = 0.0  # The noise in a sum, as the number of rows by which it would move a median as far.
    clipping: Clipping | None = None  # Without noise the bounds are so wide that they do not matter.

    def added_to(
        self, summaries: list[Summary], possible: PossibleValues, privacy: Privacy, notes: list[str]
    ) -> list[Summary]:
        """The clusters' summaries, and last the overall one, with their means."""
        name = possible.encoding.names[possible.feature]
        enough = self.n_values >= privacy.min_rows
        if (self.flat & enough).any():
            notes.append(
                f"A cluster's mean of {name!r} is hidden: all but a few of its values lie close together, and it would "
                "show those few. If the column has only a few values, give it levels."
            )
        if (self.dominated & ~self.flat & enough).any():
            notes.append(f"A few rows would dominate a cluster's mean of {name!r}, so it is hidden.")
        safe = ~self.flat & ~self.dominated & np.isfinite(self.means)

        *by_cluster, overall = summaries
        for cluster in np.flatnonzero(safe & enough):
            alone = np.arange(len(safe)) == cluster
            by_cluster[cluster] = self._with_mean(by_cluster[cluster], alone, possible, privacy)
        # Beside the others, an exact overall mean would give a hidden one back.
        if enough.any() and safe[enough].all():
            overall = self._with_mean(overall, enough, possible, privacy)
        return [*by_cluster, overall]

    def _with_mean(self, summary: Summary, clusters: Array, possible: PossibleValues, privacy: Privacy) -> Summary:
        """The summary with the mean of these clusters' rows."""
        n_values = self.n_values[clusters].sum()
        noise = self.count_noise * math.sqrt(clusters.sum())
        if self.clipping:
            noise = max(noise, self.clipping.blindness * MAX_SHARE_ERROR * n_values)
        if hidden := hidden_by_noise(summary, "mean", noise, n_values, privacy):
            return hidden
        weights = self.n_values[clusters] / n_values
        mean = (weights * self.means[clusters]).sum()
        margin = Z * math.hypot(*weights * self.errors[clusters])
        span = np.array([mean, mean - margin, mean + margin])
        if self.clipping:
            span = self.clipping.undone(mean, margin, n_values / self.n_values.sum())
        value, low, high = possible.within_declared_range(possible.in_data_units(span))
        error = (high - low) / 2 / Z
        if not (step := float(power_of_ten_below(error if is_screened(privacy) else error / 3))):
            return summary.replace(mean=Estimate(value=value, low=value, high=value))
        return summary.replace(mean=estimate_of(value, min(low, value), max(high, value), step))
