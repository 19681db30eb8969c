"""What a validation may know of the new rows: means, spreads, shares, and how two groupings agree."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.design.study import Study

from .description import Estimate
from .dominance import is_screened
from .means import Profiles, safe_centers
from .ranges import ColumnRanges
from .raw import Raw
from .significance import Z
from .summaries import safe_counts, shares_of

# A group's size is known to be more than noise at so many standard deviations. Arbitrary: its means are divided by it.
_LEAST_ROWS_PER_NOISE = 3


@dataclass(frozen=True)
class GroupMeans:
    """Groups' means as they may be published. Arrays are (groups, study columns), after the features' transforms."""

    sizes: Floats  # Per group.
    observed: Floats  # The rows that have a value.
    means: Floats  # NaN is hidden, or was not measured.
    errors: Floats  # The standard deviation of what noise and blurring add to each mean.
    variances: Floats  # Of the values. NaN if they were not measured.


@dataclass(frozen=True, repr=False)
class RawMeans(Raw):
    """The new rows' means in some of the groups of `profiles`."""

    profiles: Profiles
    groups: list[int]

    def publish(self, study: Study, notes: list[str]) -> GroupMeans:
        profiles = self.profiles
        min_rows = study.privacy.min_rows
        sizes = profiles.sizes.values[:, 0]
        observed = profiles.observed
        means = profiles.centers
        errors = profiles.errors
        if study.private:
            means = np.where(observed < max(min_rows, _LEAST_ROWS_PER_NOISE * profiles.sizes.noise), np.nan, means)
        else:
            means = safe_centers(study.encoding, means, observed, study.privacy, screened=profiles.screened)
        if profiles.screened:  # A margin would give back the exact counts, and so how few values are missing.
            sizes = (sizes / min_rows).round() * min_rows
            observed = (observed / min_rows).round() * min_rows
            errors = np.where(study.encoding.level_of >= 0, min_rows / 3 / observed.clip(1), errors)
        figures = sizes.clip(0), observed, means, errors, np.where(np.isnan(means), np.nan, profiles.variances)
        return GroupMeans(*(by_group[self.groups] for by_group in figures))


@dataclass(frozen=True, repr=False)
class RawDeviations(Raw):
    """Each numeric study column's standard deviation over all rows."""

    ranges: ColumnRanges
    screened: Profiles | None  # Of all rows as one group, if the ranges' own figures may not be published.

    def publish(self, study: Study, notes: list[str]) -> Floats:
        """NaN for a column that has too few values, or in which nearly all rows share one."""
        if not self.ranges.screened:
            return self.ranges.shapes.deviations[study.encoding.feature_of]
        assert self.screened
        return np.where(self.screened.flat[0], np.nan, np.sqrt(self.screened.variances[0]))


@dataclass(frozen=True, repr=False)
class RawShare(Raw):
    """The share of the rows for which something holds."""

    holds: float
    fails: float
    noise: float  # In each of the two counts.

    def publish(self, study: Study, notes: list[str]) -> Estimate | None:
        min_rows = study.privacy.min_rows
        counts = np.array([self.holds, self.fails])
        error = self.noise
        if is_screened(study.privacy):  # Or it could be taken from the clusters' counts, and leave a small one.
            counts = (counts / min_rows).round() * min_rows
            error = min_rows / 3
        return shares_of(counts, 0, error, min_rows)[0]


@dataclass(frozen=True, repr=False)
class RawAgreement(Raw):
    """Rows counted by the group that each of two rules gives them."""

    counts: Floats  # (groups, groups)
    noise: float

    def publish(self, study: Study, notes: list[str]) -> Estimate | None:
        """Cohen's κ: 1 if the rules always agree, and 0 if they agree as often as chance has it."""
        min_rows = study.privacy.min_rows
        n_rows = self.counts.sum()
        if n_rows < max(2 * min_rows, _LEAST_ROWS_PER_NOISE * self.noise * len(self.counts)):
            return None
        n_agreed = self.counts.trace()
        parts = [np.array([n_agreed, n_rows - n_agreed]), self.counts.sum(axis=1), self.counts.sum(axis=0)]
        rounding = 0.0
        if not self.noise:
            parts, roundings = map(list, zip(*(safe_counts(counts, min_rows) for counts in parts), strict=True))
            rounding = max(roundings)
        (agreed, _), first, second = (counts / max(counts.sum(), 1) for counts in parts)
        chance = float((first * second).sum())
        if not 0 < chance < 1:
            return None
        kappa = min((agreed - chance) / (1 - chance), 1)

        # The delta method: what one more row in each cell does to κ, times the number of rows.
        same = np.eye(len(first))
        effects = (same - agreed - (1 - kappa) * (second[:, None] + first - 2 * chance)) / (1 - chance)
        cells = self.counts.clip(0)
        if not self.noise:  # Its width would count the few rows in a cell, so take the table that κ itself implies.
            n_rows = parts[0].sum()
            implied = max(kappa, 0) * same * (first + second) / 2 + (1 - max(kappa, 0)) * np.outer(first, second)
            cells = n_rows * implied
        cells = cells + Z**2 / cells.size  # As in Wilson's interval, no cell is surely empty.
        variance = (effects**2 * (cells + self.noise**2)).sum() + (rounding / (1 - chance)) ** 2
        margin = Z * math.sqrt(variance) / n_rows
        return Estimate(value=kappa, low=kappa - margin, high=min(kappa + margin, 1))
