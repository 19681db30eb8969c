"""How every kernel is compiled, and how its machine code is kept between runs.

numba checks a cached kernel against the kernel's own file only. But the machine code also holds the constants and
the kernels of other files, and LANES. Stale code could add more per row than the noise allows for, so the name of
every cache file holds a digest of all the sources that kernels draw on, and LANES.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache

from covey_core.base import arrays

from .simd import LANES

P = ParamSpec("P")
R = TypeVar("R")


def keyed_sources() -> list[Path]:
    """The files whose code or constants can end up in a kernel's machine code.

    A kernel in another package may use these and its own file, which numba checks, but nothing else of Covey's.
    """
    return [*sorted(Path(__file__).parent.rglob("*.py")), Path(arrays.__file__)]


def _digest_of_sources() -> str | None:
    """A digest of the keyed sources, or None if Covey is not installed as source files."""
    sources = keyed_sources()
    if Path(__file__) not in sources:
        return None
    digest = hashlib.sha256()
    for source in sources:
        digest.update(source.name.encode())
        digest.update(hashlib.sha256(source.read_bytes()).digest())
    return digest.hexdigest()[:16]  # Short, since Windows limits the length of a path.


_SOURCES = _digest_of_sources()


class _KeyedFiles(CompileResultCacheImpl):  # type: ignore[misc]
    """Names a kernel's cache files after all that its machine code depends on."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_SOURCES}.lanes{LANES}"


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, which also clears away what other versions of the sources left in its folder."""

    _impl_class = _KeyedFiles

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The files for other LANES stay, since machines of two kinds may share one install.
        for path in Path(self.cache_path).glob("*.nb[ci]"):
            if f".{_SOURCES}." not in path.name:
                with suppress(OSError):  # Another process may have been quicker.
                    path.unlink()
        super().save_overload(signature, compiled)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, without the GIL, and keep the machine code between runs."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", forceinline=True)
    if _SOURCES:
        with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
            compiled._cache = _KernelCache(function)  # What `enable_caching` does, with another class.
    return cast("Callable[P, R]", compiled)
