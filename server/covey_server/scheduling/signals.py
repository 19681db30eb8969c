"""Wakes long polls when something that they watch has changed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

from starlette.concurrency import run_in_threadpool

Topic = tuple[Literal["end", "site"], str]
Seen = TypeVar("Seen")


class Signals:
    """The long polls that are waiting, by topic: a site's tasks, or a study's end."""

    def __init__(self) -> None:
        self._waiting: dict[Topic, set[asyncio.Event]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

    def notify(self, topics: list[Topic] | None) -> None:
        """Wake the polls on these topics, or every poll if None. It is safe to call from any thread."""
        if self._loop and not self._closed:
            self._loop.call_soon_threadsafe(self._wake, topics)

    def close(self) -> None:
        """End every poll now, so that shutting down need not wait for them."""
        self._closed = True
        self._wake(None)

    def _wake(self, topics: list[Topic] | None) -> None:
        for topic in self._waiting if topics is None else topics:
            for event in self._waiting.get(topic, ()):
                event.set()

    async def poll(self, topic: Topic, look: Callable[[], Seen], is_news: Callable[[Seen], bool], wait: float) -> Seen:
        """Call `look` now and at each signal, until it sees news or `wait` seconds have passed."""
        self._loop = asyncio.get_running_loop()
        event = asyncio.Event()
        deadline = self._loop.time() + wait
        self._waiting.setdefault(topic, set()).add(event)  # Before looking, so that no change slips between.
        try:
            while True:
                event.clear()
                seen = await run_in_threadpool(look)
                if is_news(seen) or self._closed or self._loop.time() >= deadline:
                    return seen
                with suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), deadline - self._loop.time())
        finally:
            self._waiting[topic].discard(event)
            if not self._waiting[topic]:
                del self._waiting[topic]
