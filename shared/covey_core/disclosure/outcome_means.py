"""A numeric outcome's mean in each cluster, and in all of them."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.design.privacy import Privacy

from .description import Estimate, Summary
from .digits import power_of_ten_below, significant
from .dominance import is_screened
from .significance import Z
from .summaries import epsilon_to_show, estimate_of
from .values import PossibleValues


@dataclass(frozen=True, repr=False)
class OutcomeMeans:
    """Arrays have an entry per cluster, after the outcome's transform. Exact figures have been screened."""

    means: Floats
    errors: Floats  # For noise and sampling.
    n_values: Floats
    flat: Array  # Nearly all rows share a value, so an exact mean counts the others, and a noisy one clips them.
    dominated: Array
    count_noise: float = 0.0  # The noise in a sum, with the values' whole range as the unit.
    # The most that clipping is taken to have raised, and lowered, the sum of all clusters' values.
    clipped: tuple[float, float] = (0.0, 0.0)

    def added_to(
        self, summaries: list[Summary], possible: PossibleValues, privacy: Privacy, notes: list[str]
    ) -> list[Summary]:
        """The clusters' summaries, and last the overall one, with their means."""
        name = possible.encoding.names[possible.feature]
        enough = self.n_values >= privacy.min_rows
        if (self.flat & enough).any():
            notes.append(f"{name!r} hardly varies within a cluster, so a mean is hidden; give it levels.")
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
        if needed := epsilon_to_show(self.count_noise * math.sqrt(clusters.sum()) / n_values, privacy):
            return summary.needing("mean", needed)
        weights = self.n_values[clusters] / n_values
        mean = (weights * self.means[clusters]).sum()
        margin = Z * math.hypot(*weights * self.errors[clusters])
        raised, lowered = np.array(self.clipped) / n_values
        span = np.array([mean, mean - margin - raised, mean + margin + lowered])
        if privacy.level == "private":
            span[0] = np.clip(mean, possible.lowest_sure, possible.highest_sure)
        value, low, high = possible.within_declared_range(possible.in_data_units(span))
        low = min(low, value)
        high = max(high, value)
        if is_screened(privacy) and (step := float(power_of_ten_below((value - low) / Z))):
            return summary.replace(mean=estimate_of(value, low, high, step))
        return summary.replace(mean=Estimate(value=significant(value), low=significant(low), high=significant(high)))
