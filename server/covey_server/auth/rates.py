"""A limit on requests per second, as token buckets."""

import time

_BURST_SECONDS = 4
_MAX_BUCKETS = 10_000


class Rates:
    """Each key's recent requests. It is for the event loop's thread only."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._busy_until: dict[str, float] = {}

    def exceeded(self, key: str) -> bool:
        """Whether the key has used up its burst."""
        return self._busy_until.get(key, 0) > time.monotonic() + _BURST_SECONDS

    def count(self, key: str) -> None:
        """Count one request. With too many keys, the one that has been quiet longest is forgotten."""
        now = time.monotonic()
        self._busy_until[key] = max(self._busy_until.pop(key, now), now) + 1 / self.per_second
        if len(self._busy_until) > _MAX_BUCKETS:
            del self._busy_until[next(iter(self._busy_until))]
