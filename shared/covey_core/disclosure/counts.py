"""Counts of people, as they may be published."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

from covey_core.base.arrays import Floats
from covey_core.base.documents import Document
from covey_core.design.study import Study

from .raw import Raw
from .significance import Z


class PublishedCount(Document):
    """A count, and the range in which the true one lies: for certain at the exact level, and at 95% under noise."""

    value: int | None  # null is hidden: it is under `min_count`, or within the noise of 0.
    low: int
    high: int


def published_count(count: float, noise: float, min_count: int, *, rounded: bool = False) -> PublishedCount:
    """One count. `rounded` gives an exact one as a multiple of `min_count`, where a hidden one could follow from it."""
    if noise:
        margin = Z * noise
        high = math.ceil(count + margin)
        if count < max(min_count, margin):
            return PublishedCount(value=None, low=0, high=max(high, math.ceil(margin), min_count - 1))
        return PublishedCount(value=round(count), low=math.floor(count - margin), high=high)
    count = round(count)
    if is_small(count, min_count):
        return PublishedCount(value=None, low=0, high=min_count - 1)
    if not rounded:
        return PublishedCount(value=count, low=count, high=count)
    value = _nearest_multiple(count, min_count)
    low = value - min_count // 2
    return PublishedCount(value=value, low=low, high=low + min_count - 1)


def is_small(count: float, min_count: int) -> bool:
    """Whether an exact count is hidden. So is 0, or a hidden count would tell that there is someone."""
    return min_count > 1 and count < min_count


def published_parts(counts: Floats, noise: float, min_count: int, *, rounded: bool) -> list[PublishedCount]:
    """Counts that add up to a whole.

    `rounded` gives exact ones as the steps between rounded running totals. Parts that were each rounded alone could,
    together with their whole, leave only one possible value for a small part.
    """
    if noise or not rounded:
        return [published_count(count, noise, min_count) for count in counts]
    running = [_nearest_multiple(round(total), min_count) for total in accumulate(counts, initial=0)]
    steps = [after - before for before, after in pairwise(running)]
    error = min_count - 1
    return [PublishedCount(value=step or None, low=max(step - error, 0), high=step + error) for step in steps]


def _nearest_multiple(count: int, step: int) -> int:
    return (count + step // 2) // step * step


@dataclass(frozen=True, repr=False)
class RawCounts(Raw):
    """Counts of groups that do not overlap. If one is small, all are rounded, so that it follows from no total."""

    counts: Floats
    noise: float

    def publish(self, study: Study, notes: list[str]) -> list[PublishedCount]:
        min_count = study.privacy.min_rows
        rounded = any(is_small(count, min_count) for count in self.counts)
        return published_parts(self.counts, self.noise, min_count, rounded=rounded)
