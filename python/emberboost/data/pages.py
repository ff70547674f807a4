"""Arrays that live in memory while a budget lasts, and are paged from disk after that."""

import errno
import math
import mmap
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from emberboost.errors import ResourceError

_ZEROS = bytes(2**16)


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike = np.int64, make: Callable[..., Any] = np.zeros, to: int = 64
) -> np.ndarray:
    """An array whose address is a multiple of `to`: unless told, it starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    block = make(size + to, np.uint8)
    skip = -block.ctypes.data % to
    return block[skip : skip + size].view(dtype).reshape(shape)


@contextmanager
def spilling(folder: str | None) -> Iterator[None]:
    """Explain a failure to write to the spill folder."""
    try:
        yield
    except OSError as error:
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror
        raise ResourceError(
            f"Rows past the memory budget could not be spilled to {folder or tempfile.gettempdir()}, as {cause}: "
            "make room there, raise the memory budget or use more workers."
        ) from error


class Pages:
    """A paged array's file is private and has no name; it goes when the array does, however the process ends."""

    def __init__(self, room: int, folder: str | None) -> None:
        self._room, self._folder = room, folder
        self.n_paged = 0  # Bytes.

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size <= max(self._room, 0):
            self._room -= size
            return aligned(shape, dtype)
        with spilling(self._folder), tempfile.TemporaryFile(dir=self._folder, buffering=0) as file:
            # Written out now, because a full disk would kill the process if a mapped page met it later.
            while file.tell() < size:
                file.write(_ZEROS)
            self.n_paged += size
            return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)
