"""Groups' means and spreads, and what is hidden of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.statistics import Total

from .dominance import Screened, is_screened
from .exact_shares import rounded_parts
from .figures import blur_shares, round_shares, round_values, round_variances
from .ranges import ColumnRanges

_MAX_LEFT_OUT = 0.1  # With a larger share of a flat group left out, the value of the rest is not its centre.


@dataclass(frozen=True, repr=False)
class Profiles:
    """Each group's size, means and variances. Arrays are (groups, coordinates), after the features' transforms.

    A level's mean is its share. Unusable features are NaN.
    """

    sizes: Total
    observed: Floats  # The rows that have a value.
    means: Floats
    errors: Floats  # The noise's standard deviation in each mean.
    variances: Floats
    flat: Array  # Screening found that fewer than `min_count` rows differ from the value that the others share.
    dominated: Array  # Screening left rows out.
    untypical: Array  # It left so many out that the mean can place a rule's point, but is not shown as a centre.
    screened: bool = False  # The dominance rule has been applied.

    @property
    def centers(self) -> Floats:
        """The means that can stand for their groups."""
        return np.where(self.untypical, np.nan, self.means)

    @property
    def pooled_variances(self) -> Floats:
        """Each coordinate's variance over the groups whose mean is known; NaN if there is none."""
        weights = np.where(np.isnan(self.means), 0, self.observed.clip(1e-9))
        totals = weights.sum(axis=0)
        weights = weights / np.where(totals > 0, totals, np.nan)
        means = np.nan_to_num(self.means)
        squares = (means - (weights * means).sum(axis=0)) ** 2
        variances: Floats = (weights * (np.nan_to_num(self.variances) + squares)).sum(axis=0)
        return variances


def screen_profiles(
    encoding: FeatureEncoding, ranges: ColumnRanges, raw: Profiles, by_feature: Mapping[int, Screened]
) -> Profiles:
    """Exact profiles without dominant rows, small counts and spare digits. `by_feature` has the numeric features."""
    groups = replace(raw, means=raw.means.copy(), variances=raw.variances.copy(), screened=True)
    _blur_levels(encoding, ranges, groups)
    for feature, figures in by_feature.items():
        _round_numbers(encoding, ranges, groups, feature, figures)
    too_few = groups.observed < ranges.privacy.min_rows
    groups.means[too_few] = np.nan
    groups.variances[too_few] = np.nan
    return groups


def safe_centers(
    encoding: FeatureEncoding, means: Floats, observed: Floats, privacy: Privacy, *, screened: bool
) -> Floats:
    """Means as they may be published: NaN for fewer than `min_count` values, and with levels' shares blurred."""
    if is_screened(privacy) and not screened:
        raise TypeError("exact means must come from `fitting.profiles.profile`, which applies the dominance rule")
    centers = means.copy()
    if not screened:
        for feature in np.flatnonzero(~encoding.numeric):
            levels = encoding.levels_of(feature)
            centers[:, levels] = blur_shares(centers[:, levels], observed[:, levels.start], privacy.min_rows)
    centers[observed < privacy.min_rows] = np.nan
    return centers


def with_filled_rows(encoding: FeatureEncoding, groups: Profiles, fill: Floats, min_count: int) -> Floats:
    """Screened means once each missing value counts as `fill`. Those values are counted in multiples of `min_count`."""
    sizes = groups.sizes.values.clip(1)
    n_filled = ((sizes - groups.observed) / min_count).round() * min_count
    mixed = groups.means + (fill - groups.means) * (n_filled / sizes).clip(max=1)
    errors = np.sqrt(groups.variances / sizes)
    for feature, start in enumerate(encoding.starts):
        if encoding.numeric[feature]:
            mixed[:, start] = round_values(encoding, feature, mixed[:, start], errors[:, start])
        else:
            levels = encoding.levels_of(feature)
            mixed[:, levels] = round_shares(mixed[:, levels].clip(0, 1), sizes)
    return np.where(n_filled > 0, mixed, groups.means)


def _round_numbers(
    encoding: FeatureEncoding, ranges: ColumnRanges, groups: Profiles, feature: int, screened: Screened
) -> None:
    """Put one numeric feature's screened figures into `groups`, rounded."""
    column = encoding.starts[feature]
    floor = ranges.floor[feature]
    ceiling = ranges.ceiling[feature]
    quantisation = (ceiling - floor) / UNIT / 2  # Of the sums. It is rounded away too, or 37.3 would read 37.29999.
    means = round_values(encoding, feature, screened.means, screened.mean_errors, screened.traces + quantisation)
    groups.means[:, column] = means.clip(floor, ceiling)
    groups.variances[:, column] = round_variances(screened.variances, screened.relative_spread_errors)
    groups.flat[:, column] = screened.flat
    groups.dominated[:, column] = screened.n_left_out > 0
    groups.untypical[:, column] = screened.flat & (screened.n_left_out > _MAX_LEFT_OUT * screened.n_values)


def _blur_levels(encoding: FeatureEncoding, ranges: ColumnRanges, groups: Profiles) -> None:
    """Blur and round every categorical feature's shares, in place.

    The counts are rounded as in Table 1. Two ways of rounding them would together tell more than either.
    """
    min_count = ranges.privacy.min_rows
    for feature in np.flatnonzero(~encoding.numeric & ranges.usable):
        levels = encoding.levels_of(feature)
        observed = groups.observed[:, levels]
        missing = groups.sizes.values[:, 0] - observed[:, 0]
        parts = np.column_stack([groups.means[:, levels] * observed, missing]).round()
        counts = np.array([rounded_parts(own, min_count, size_is_known=False)[:-1] for own in np.nan_to_num(parts)])
        totals = counts.sum(axis=1, keepdims=True)
        shares = round_shares(counts / np.where(totals > 0, totals, np.nan), observed)
        groups.means[:, levels] = shares
        groups.variances[:, levels] = shares * (1 - shares)
