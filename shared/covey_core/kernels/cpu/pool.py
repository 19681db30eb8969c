"""The threads that run kernels. numba's own pools survive neither a fork nor concurrent callers."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

from covey_core.base.arrays import Array

_FEW_VALUES = 1 << 17  # Not worth waking a thread for.

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _executor(process_id: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix=f"covey-{process_id}")


def map_shares(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """Call `work` on one consecutive slice of `items` per core, and return the results in order."""
    n_slices = max(1, min(thread_count(), len(items)))
    bounds = [len(items) * i // n_slices for i in range(n_slices + 1)]
    first, *others = (items[start:end] for start, end in pairwise(bounds))
    futures = [_executor(os.getpid()).submit(work, other) for other in others]
    own_result = work(first)  # The caller's thread would otherwise only wait.
    return [own_result, *(future.result() for future in futures)]


def map_rows(work: Callable[..., Result], *arrays: Array) -> list[Result]:
    """Call `work` on one slice of the arrays' rows per core, and return the results in order."""
    if arrays[0].size <= _FEW_VALUES:
        return [work(*arrays)]

    def work_on(rows: Sequence[int]) -> Result:
        span = slice(rows[0], rows[-1] + 1)
        return work(*(array[span] for array in arrays))

    return map_shares(work_on, range(len(arrays[0])))
