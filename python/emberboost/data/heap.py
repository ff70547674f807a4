"""When freed memory goes back to the system."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # Of `mallopt`.
_lock = threading.Lock()
_users: list[None] = []  # Fits may share a process.


def release_unused(n_bytes: int) -> None:
    """If this many bytes are worth the time, hand freed memory back to the system: Arrow and the C heap keep it."""
    if n_bytes > 2**24:
        pa.default_memory_pool().release_unused()
        if _GLIBC:
            _GLIBC.malloc_trim(ctypes.c_size_t(0))


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Dask has its workers give back at once whatever they free, so each round's temporaries would be fresh pages.

    Until the last such block ends, they keep as much as the C library would by itself.
    """
    eager = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not (_GLIBC and eager.isdecimal() and int(eager) < 2**26) or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        yield
        return
    with _lock:
        _users.append(None)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**26)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _GLIBC.mallopt(_TRIM_THRESHOLD, int(eager))
                _GLIBC.mallopt(_MMAP_THRESHOLD, 2**17)
                _GLIBC.malloc_trim(ctypes.c_size_t(0))
