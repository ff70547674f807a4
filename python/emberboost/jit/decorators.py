"""The `kernel` and `inline` decorators, and the disk cache behind them.

All use of private Numba API is here and in `pipeline`.

Numba's own cache fails at import from a zipped wheel or with no writable folder, runs stale code after a callee in
another file changes, raises on a torn file, and can mix up signatures that two processes save at once. Ours keeps one
sealed file per signature, named by a hash of every kernel source and the CPU, in a folder private to the user.
"""

import functools
import gc
import hashlib
import os
import pickle
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from emberboost.jit.pipeline import HelperCompiler, KernelCompiler

F = TypeVar("F", bound=Callable[..., Any])

# No reference counting, so no allocation; no checks on division; and never fastmath, which would let results vary.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SEAL_SIZE = hashlib.sha256().digest_size
_seconds = [0.0]


def kernel(function: F, variant: str = "") -> F:
    """Compile on first call, without the GIL. A closure needs a `variant` that names what it closes over."""
    function.__qualname__ += f".{variant}" if variant else ""
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = _Cache(f"{function.__module__}.{function.__qualname__}")
    dispatcher.compile = functools.partial(_without_collections, dispatcher.compile)
    return dispatcher


@global_compiler_lock
def _without_collections(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """Compiling makes so many objects that a tenth of its time would go to Python's garbage collector."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return compile_for(signature)
    finally:
        if was_enabled:
            gc.enable()


def inline(function: F) -> F:
    """Let kernels call a function, which is compiled into them. Called from Python, it stays plain Python."""
    return register_jitable(forceinline=True, pipeline_class=HelperCompiler, **_OPTIONS)(function)


def compile_seconds() -> float:
    """The time that this process has spent on compiling kernels and on loading them from the cache."""
    return _seconds[0]


def _sources(folder: Any) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)
        elif entry.name.endswith(".py"):
            source = entry.read_bytes()
            if any(mark in source for mark in (b"@kernel", b"@inline", b"import numba", b"from numba", b"np.dtype(")):
                yield source


@functools.cache
def _build() -> bytes:
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__, numba.config.BOUNDSCHECK)
    return hashlib.sha256(repr(versions).encode() + b"".join(_sources(resources.files("emberboost")))).digest()


def _private_folder() -> Path:
    """Cached kernels are code, so the folder must be one that nobody else can have written to."""
    user = os.getuid() if sys.platform != "win32" else None
    folder = Path(os.environ.get("EMBERBOOST_CACHE_DIR") or tempfile.gettempdir(), f"emberboost-kernels-{user}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if user is not None and (status.st_uid != user or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077):
        raise PermissionError(folder)
    return folder


class _Cache(caching.NullCache):
    """Numba calls `load_overload`, and on a miss compiles and calls `save_overload`, all under its compiler lock."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._started = 0.0

    def _path(self, signature: Any, context: Any) -> Path:
        key = repr((self._name, str(signature), context.codegen().magic_tuple())).encode()
        return _private_folder() / hashlib.sha256(_build() + key).hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._started = time.perf_counter()
        rtsys.initialize(target_context)  # All that loaded code needs; the rest of Numba takes 0.2 s to import.
        with suppress(OSError):
            data = self._path(sig, target_context).read_bytes()
            if hashlib.sha256(data[_SEAL_SIZE:]).digest() == data[:_SEAL_SIZE]:
                result = compiler.CompileResult._rebuild(target_context, *pickle.loads(data[_SEAL_SIZE:]))
                _seconds[0] += time.perf_counter() - self._started
                return result
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            path = self._path(sig, data.target_context)
            payload = serialize.dumps(data._reduce())
            draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        _seconds[0] += time.perf_counter() - self._started
