"""Counts of people, as they may be published."""

import math
from collections.abc import Sequence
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


def is_sharp(noise: float, min_count: int) -> bool:
    """Whether counts have so little noise, or none, that a small group could be read from their differences."""
    return Z * noise < min_count


def published_count(count: float, noise: float, min_count: int, *, rounded: bool = False) -> PublishedCount:
    """One count. `rounded` gives a sharp one as a multiple of `min_count`.

    An empty group is hidden like a small one, or a hidden count would tell that there is someone.
    """
    margin = math.ceil(Z * noise)
    value = round(count)
    if not is_sharp(noise, min_count):
        if value < margin:
            return PublishedCount(value=None, low=0, high=max(value, 0) + margin)
        return PublishedCount(value=value, low=value - margin, high=value + margin)
    if value < min_count and (noise or min_count > 1):
        return PublishedCount(value=None, low=0, high=min_count - 1 + margin)
    step = min_count if rounded else 1
    value = (value + step // 2) // step * step
    lowest = value - step // 2
    return PublishedCount(value=value, low=max(lowest - margin, 0), high=lowest + step - 1 + margin)


def total_of(parts: Sequence[PublishedCount]) -> PublishedCount:
    """The sum of published counts. It tells nothing new, since a hidden part only widens its range."""
    shown = [part.value for part in parts if part.value is not None]
    return PublishedCount(
        value=sum(shown) if shown else None, low=sum(part.low for part in parts), high=sum(part.high for part in parts)
    )


@dataclass(frozen=True, repr=False)
class RawCounts(Raw):
    """Counts of groups that do not overlap. If one is hidden the others are rounded, in case their total is known."""

    counts: Floats
    noise: float

    def publish(self, study: Study, notes: list[str]) -> list[PublishedCount]:
        min_count = study.privacy.min_rows
        rounded = any(published_count(count, self.noise, min_count).value is None for count in self.counts)
        if rounded and min_count > 1 and is_sharp(self.noise, min_count):
            notes.append(f"A small group is hidden, so the counts beside it are rounded to multiples of {min_count}.")
        return [published_count(count, self.noise, min_count, rounded=rounded) for count in self.counts]
