"""A limit on requests per second, as token buckets."""

import time

_BURST_SECONDS = 4
_MAX_BUCKETS = 10_000


class Rates:
    """For the event loop's thread only."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._busy_until: dict[str, float] = {}

    def exceeded(self, key: str) -> bool:
        return self._busy_until.get(key, 0) > time.monotonic() + _BURST_SECONDS

    def count(self, key: str) -> None:
        now = time.monotonic()
        self._busy_until[key] = max(self._busy_until.pop(key, now), now) + 1 / self.per_second
        if len(self._busy_until) > _MAX_BUCKETS:
            del self._busy_until[next(iter(self._busy_until))]
