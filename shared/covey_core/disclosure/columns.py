"""One column's distribution in each cluster, as Table 1 and the histograms show it."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study

from . import summaries
from .description import Column, Estimate
from .digits import power_of_ten_below, significant
from .dominance import is_screened
from .figures import SURE_DIGITS, round_values
from .means import Profiles
from .raw import Raw
from .significance import Z

_QUARTILES = 0.25, 0.5, 0.75


@dataclass(frozen=True, repr=False)
class RawColumn(Raw):
    """A feature's histogram in each cluster and, for a numeric outcome, its means."""

    encoding: FeatureEncoding
    feature: int
    counts: Floats  # (clusters, bins)
    missing: Floats  # Per cluster.
    edges: Floats
    noise: float
    means: tuple[Profiles, Integers] | None = None  # The groups' profiles, and each cluster's group.

    @property
    def name(self) -> str:
        return self.encoding.names[self.feature]

    def publish(self, study: Study, notes: list[str]) -> Column:
        column = self._distributions(study.privacy)
        if self.means is None:
            return column
        means = self._estimates(*self.means, study.privacy, notes)
        pairs = zip(column.clusters, means, strict=True)
        return column.replace(clusters=[summary.replace(mean=mean) for summary, mean in pairs])

    def _distributions(self, privacy: Privacy) -> Column:
        noise = self.noise
        min_count = privacy.min_rows
        missing = self.missing
        if missing.sum() <= 3 * noise * math.sqrt(len(missing)):  # Noise alone is no sign of gaps.
            missing = np.zeros(len(missing))
        if n_levels := self.encoding.n_levels[self.feature]:
            by_level = zip(self.counts[:, :n_levels], missing, strict=True)
            return Column(
                name=self.name, clusters=[summaries.level_summary(*one, noise, min_count) for one in by_level]
            )
        quartiles = [self._quartiles(counts, privacy) for counts in self.counts]
        shown, shown_edges = summaries.shown_histograms(self.counts, self.edges, noise, min_count)
        by_cluster = zip(self.counts, missing, quartiles, shown, strict=True)
        return Column(
            name=self.name,
            edges=self._in_data_units(shown_edges).tolist(),
            clusters=[summaries.number_summary(*one, noise, min_count) for one in by_cluster],
        )

    def _in_data_units(self, values: Floats) -> Floats:
        return self.encoding.value_in_data_units(self.feature, values)

    def _quartiles(self, counts: Floats, privacy: Privacy) -> Floats:
        """One cluster's quartiles, rounded in the data's units; NaN is hidden."""
        found = [summaries.quantile_of(counts, self.edges, one, self.noise, privacy.min_rows) for one in _QUARTILES]
        quartiles = np.array(found, np.float64)
        if not is_screened(privacy):
            return np.array([significant(value) for value in self._in_data_units(quartiles)])
        errors = np.array([summaries.quantile_error(counts, self.edges, one) for one in _QUARTILES])
        if not self.encoding.features[self.feature].transform:
            # Whole numbers stay whole, and give up digits only to a wide error.
            errors = np.where(quartiles == quartiles.round(), power_of_ten_below(errors), errors)
        rounded = round_values(self.encoding, self.feature, quartiles, errors)
        # Two quartiles with different steps could otherwise change places.
        rising = np.where(np.isnan(quartiles), np.nan, np.fmax.accumulate(rounded))
        return np.array([significant(value, SURE_DIGITS) for value in self._in_data_units(rising)])

    def _varies(self, privacy: Privacy) -> Array:
        """Per cluster, whether enough rows lie outside its fullest bin."""
        others = self.counts.sum(axis=1) - self.counts.max(axis=1)
        varies: Array = others >= max(privacy.min_rows, 3 * self.noise * math.sqrt(self.counts.shape[1]))
        return varies

    def _estimates(
        self, groups: Profiles, order: Integers, privacy: Privacy, notes: list[str]
    ) -> list[Estimate | None]:
        """Each cluster's mean with its interval, unless it would show a few rows."""
        at = order, self.encoding.starts[self.feature]
        observed = groups.observed[at]
        margins = Z * np.sqrt(groups.errors[at] ** 2 + groups.variances[at] / observed.clip(1))
        means = np.where(observed < max(privacy.min_rows, 10 * groups.sizes.noise), np.nan, groups.means[at])
        spans = self._in_data_units(np.column_stack([means, means - margins, means + margins]))

        # Where nearly all rows share a value, an exact mean counts the others, and estimated bounds clip them.
        safe_when_flat = privacy.level == "private" and self.encoding.features[self.feature].range
        varies = self._varies(privacy)
        if not safe_when_flat and not varies.all():
            spans[~varies] = np.nan
            notes.append(f"{self.name!r} hardly varies within a cluster, so a mean is hidden; give it levels.")
        dominated = (groups.dominated | groups.flat)[at] & ~np.isnan(spans[:, 0])
        if dominated.any():
            spans[dominated] = np.nan
            notes.append(f"A few rows would dominate a cluster's mean of {self.name!r}, so it is hidden.")
        return [_estimate(span, is_screened(privacy)) for span in spans]


def _estimate(span: Floats, screened: bool) -> Estimate | None:
    """A mean and its interval. A screened mean is rounded already, and its interval gets as few digits."""
    value, low, high = span
    if math.isnan(value):
        return None
    if screened and (step := float(power_of_ten_below((value - low) / Z))):
        return summaries.estimate_of(value, low, high, step)
    return Estimate(value=significant(value), low=significant(low), high=significant(high))
