"""Counts of people, as they may be published."""

import math
from dataclasses import dataclass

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
    value = (count + min_count // 2) // min_count * min_count
    low = value - min_count // 2
    return PublishedCount(value=value, low=low, high=low + min_count - 1)


def is_small(count: float, min_count: int) -> bool:
    """Whether an exact count is hidden. So is 0, or a hidden count would tell that there is someone."""
    return min_count > 1 and count < min_count


@dataclass(frozen=True, repr=False)
class RawCounts(Raw):
    """Counts of groups that make up a whole. If one is hidden the others are rounded, so that it does not follow."""

    counts: Floats
    noise: float

    def publish(self, study: Study, notes: list[str]) -> list[PublishedCount]:
        min_count = study.privacy.min_rows
        rounded = any(is_small(count, min_count) for count in self.counts)
        return [published_count(count, self.noise, min_count, rounded=rounded) for count in self.counts]
