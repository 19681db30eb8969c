"""A cohort's flow and its columns' completeness, as they may be published.

The figures are nested, so a hidden one could follow from the others. Where the noise does not prevent that, only groups
that do not overlap are counted, and every total is the sum of what is published of those.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.base.documents import Document
from covey_core.design.study import Study
from covey_core.queries.statistics import Total

from .counts import PublishedCount, is_sharp, published_count, total_of
from .raw import Raw
from .significance import Z, significance

_FALSE_GAPS = 0.025  # The chance that a table of complete columns shows gaps in one.
_SHARE_STEPS = 1_000  # A share has three decimals.
_MAX_SHARE_MARGIN = 0.35  # A share with a wider margin is not worth showing.


class PublishedShare(Document):
    """A share of the cohort, and the range in which the true one lies."""

    value: float | None  # null is hidden.
    low: float
    high: float


class Completeness(Document):
    """How many of the cohort's rows lack something, and the share that has it."""

    missing: PublishedCount
    recorded: PublishedShare


_UNKNOWN = PublishedShare(value=None, low=0, high=1)


@dataclass(frozen=True, repr=False)
class RawCohort(Raw):
    """The totals of a cohort's flow. Each has one line of entries."""

    n_conditions: int
    by_stage: Total  # The rows that each condition excludes, then the cohort's unusable rows if asked, then the rest.
    recorded: Total | None  # Per column, the cohort's rows with a value less those without.
    by_site: Total | None  # The cohort's rows.

    @property
    def _stages(self) -> Floats:
        return self.by_stage.values.ravel()

    @property
    def _n_cohort(self) -> float:
        return float(self._stages[self.n_conditions :].sum())

    @property
    def _cohort_noise(self) -> float:
        return self.by_stage.noise * math.sqrt(len(self._stages) - self.n_conditions)

    def publish(self, study: Study, notes: list[str]) -> dict[str, Any]:
        """`remaining` has a count before each condition and one after the last; `excluded` has one for each."""
        min_count = study.privacy.min_rows
        excluded = _published(self._stages[: self.n_conditions], self.by_stage.noise, min_count)
        by_site = _published(self.by_site.values.ravel(), self.by_site.noise, min_count) if self.by_site else []
        cohort = published_count(self._n_cohort, self._cohort_noise, min_count)
        if self.by_site and is_sharp(self.by_site.noise, min_count) and any(one.value is None for one in by_site):
            cohort = total_of(by_site)
        if cohort.value is None:
            cause = "the privacy noise; a larger epsilon may show it" if study.private else "nobody (privacy.min_count)"
            notes.append(f"The cohort is too small to be told from {cause}.")
        columns = self._columns(cohort, min_count)
        return {
            "remaining": [*self._before_each_condition(excluded, cohort, min_count), cohort],
            "excluded": excluded,
            "columns": columns,
            "usable": self._usable(cohort, columns[: len(study.features)], study),
            "by_site": by_site,
        }

    def _before_each_condition(
        self, excluded: list[PublishedCount], cohort: PublishedCount, min_count: int
    ) -> list[PublishedCount]:
        if is_sharp(self.by_stage.noise, min_count):
            return [total_of([*excluded[number:], cohort]) for number in range(self.n_conditions)]
        reaching = self._stages[::-1].cumsum()[::-1][: self.n_conditions + 1]
        # Noise can be negative, but no condition lets more rows through than reached it.
        counts = np.maximum.accumulate(reaching[::-1])[::-1][:-1]
        noises = self.by_stage.noise * np.sqrt(len(self._stages) - np.arange(self.n_conditions))
        return [published_count(count, noise, min_count) for count, noise in zip(counts, noises, strict=True)]

    def _columns(self, cohort: PublishedCount, min_count: int) -> list[Completeness]:
        if self.recorded is None:
            return []
        n_missing = (self._n_cohort - self.recorded.values.ravel()) / 2
        return [self._completeness(one, self.recorded.noise / 2, cohort, min_count) for one in n_missing]

    def _usable(self, cohort: PublishedCount, features: list[Completeness], study: Study) -> Completeness | None:
        if len(self._stages) == self.n_conditions + 1:
            return None
        min_count = study.privacy.min_rows
        # With u unusable and v usable rows, u = (u + v) / 2 + (u − v) / 2, whose two terms have independent noise.
        own_noise = self.by_stage.noise / math.sqrt(2)
        usable = self._completeness(self._stages[self.n_conditions], own_noise, cohort, min_count)
        gaps = [feature.missing for feature in features]
        if (
            not cohort.value
            or not is_sharp(self._cohort_noise, min_count)
            or all(one.value is not None for one in gaps)
        ):
            return usable
        missing = _apart_from_hidden_gaps(usable.missing, gaps, cohort, needs_all=study.missing_values == "drop")
        return usable if missing is usable.missing else _from_published_counts(missing, cohort, min_count)

    def _completeness(self, n_missing: float, own_noise: float, cohort: PublishedCount, min_count: int) -> Completeness:
        """`n_missing` is half of the cohort's measured size, plus a term that has `own_noise`."""
        if not cohort.value or not cohort.low:
            return Completeness(missing=PublishedCount(value=None, low=0, high=cohort.high), recorded=_UNKNOWN)
        n_missing = min(max(n_missing, 0), self._n_cohort)
        noise = math.hypot(own_noise, self._cohort_noise / 2)
        # One column's gaps often hold another's, as those of BMI hold those of height, so the difference is a group.
        missing = published_count(n_missing, noise, min_count, rounded=True)
        # Among many complete columns, noise alone would make some seem to have gaps.
        n_columns = self.recorded.values.size if self.recorded else 1
        if n_missing < significance(n_columns, _FALSE_GAPS) * noise:
            missing = missing.replace(value=None, low=0)
        if is_sharp(min(noise, self._cohort_noise), min_count):
            return _from_published_counts(missing, cohort, min_count)

        share = 1 - n_missing / self._n_cohort
        margin = Z * math.hypot(own_noise, (share - 0.5) * self._cohort_noise) / self._n_cohort
        if missing.value is None:
            return Completeness(missing=missing, recorded=_share(None, share - margin, 1))
        if share < margin:  # Those who have a value are within the noise of nobody.
            return Completeness(missing=missing.replace(value=None), recorded=_share(None, 0, share + margin))
        shown = share if margin <= _MAX_SHARE_MARGIN else None
        return Completeness(missing=missing, recorded=_share(shown, share - margin, share + margin))


def _published(counts: Floats, noise: float, min_count: int) -> list[PublishedCount]:
    return [published_count(count, noise, min_count) for count in counts]


def _apart_from_hidden_gaps(
    unusable: PublishedCount, gaps: list[PublishedCount], cohort: PublishedCount, *, needs_all: bool
) -> PublishedCount:
    """The unusable rows, or a wider range if their number would show that a feature's hidden group is not empty."""
    if any(one.value is None and one.low for one in gaps) and not needs_all:
        # Few people have some feature, and they could be counted among the usable rows.
        return PublishedCount(value=None, low=0, high=min(one.high for one in gaps))
    # The rows that lack any feature are at most the sum of those that lack each.
    explained = sum(one.low for one in gaps)
    if needs_all and unusable.high >= explained:
        widest = max(one.high - one.low for one in gaps)
        lowest = max(explained - widest, *(one.low for one in gaps))
        return PublishedCount(value=None, low=lowest, high=min(total_of(gaps).high, cohort.high))
    return unusable


def _from_published_counts(missing: PublishedCount, cohort: PublishedCount, min_count: int) -> Completeness:
    """Completeness that follows from the two counts alone, and so tells nothing more than they do."""
    assert cohort.value
    if missing.value and min_count > 1 and cohort.low - missing.high < min_count:  # Too few may have a value.
        fewest = max(cohort.low - min_count + 1 - (missing.high - missing.low), 0)
        missing = PublishedCount(value=None, low=fewest, high=cohort.high)
    share = None if missing.value is None else max(1 - missing.value / cohort.value, 0)
    recorded = _share(share, 1 - missing.high / cohort.low, 1 - missing.low / cohort.high)
    return Completeness(missing=missing, recorded=recorded)


def _share(value: float | None, low: float, high: float) -> PublishedShare:
    """A share with three decimals. Its range is rounded outward."""
    return PublishedShare(
        value=None if value is None else round(value * _SHARE_STEPS) / _SHARE_STEPS,
        low=max(math.floor(low * _SHARE_STEPS) / _SHARE_STEPS, 0),
        high=min(math.ceil(high * _SHARE_STEPS) / _SHARE_STEPS, 1),
    )
