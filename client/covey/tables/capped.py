"""Run a file's loader in a process of its own, under a cap on memory and time.

The libraries for workbooks and statistics files allocate whatever a file claims to need, and abort the process if
they cannot. A file of 10 kB can claim hundreds of gigabytes.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from covey_core.base.errors import CoveyError, DataError

T = TypeVar("T")

# A real file takes up to about 50 times its size in memory, and under a second for each megabyte.
BASE_BYTES = 2 << 30
BYTES_PER_BYTE = 100
BASE_SECONDS = 60
SECONDS_PER_MEGABYTE = 5


def load_capped(loader: Callable[..., T], path: Path, *arguments: object, advice: str) -> T:
    """The result of `loader(path, *arguments)`. `advice` says what to do about a file that passes a cap."""
    size = path.stat().st_size
    n_bytes = BASE_BYTES + BYTES_PER_BYTE * size
    seconds = BASE_SECONDS + SECONDS_PER_MEGABYTE * size / 1e6
    # Each thread's stack and buffers count toward the cap.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(n_bytes)],
            input=pickle.dumps((loader, (path, *arguments))),
            capture_output=True,  # Its errors could quote cells.
            timeout=seconds,
            env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
    except subprocess.TimeoutExpired:
        raise DataError(f"{path} takes more than {seconds:.0f} s to load, the limit for its size; {advice}") from None
    if child.returncode != 0:
        raise DataError(
            f"{path} is damaged, or needs over {n_bytes / 2**30:.0f} GB of memory, the limit for its size; {advice}"
        )
    result = pickle.loads(child.stdout)
    if isinstance(result, CoveyError | OSError):
        raise result
    loaded: T = result
    return loaded


def _serve(n_bytes: int) -> None:
    """The child's side: cap its memory, run the loader from standard input, and write the result to standard output."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such caps, and a lower one may be in force.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would leave rows on the disk.
        resource.setrlimit(resource.RLIMIT_DATA, (n_bytes, n_bytes))
    # Whatever a library prints must not mix with the result.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    loader, arguments = pickle.load(sys.stdin.buffer)
    result: Any
    try:
        result = loader(*arguments)
    except (CoveyError, OSError) as error:
        result = error
    with results:
        pickle.dump(result, results)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
