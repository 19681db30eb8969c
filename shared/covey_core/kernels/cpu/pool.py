"""The threads that run kernels. numba's own pools survive neither a fork nor concurrent callers."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from covey_core.base.arrays import Array

_FEW_VALUES = 1 << 17  # Not worth waking a thread for.

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _executor(process_id: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix=f"covey-{process_id}")


def map_shares(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """Give each core one consecutive share of `items`, and return the results in order."""
    n_shares = max(1, min(thread_count(), len(items)))
    shares = [items[len(items) * i // n_shares : len(items) * (i + 1) // n_shares] for i in range(n_shares)]
    others = [_executor(os.getpid()).submit(work, share) for share in shares[1:]]
    return [work(shares[0]), *(future.result() for future in others)]


def map_rows(work: Callable[..., Result], *arrays: Array) -> list[Result]:
    """Call `work` with each core's share of the arrays' rows."""
    if arrays[0].size <= _FEW_VALUES:
        return [work(*arrays)]
    return map_shares(lambda rows: work(*(one[rows[0] : rows[-1] + 1] for one in arrays)), range(len(arrays[0])))
