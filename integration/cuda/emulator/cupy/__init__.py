"""A stand-in for CuPy that runs the real CUDA kernels on the CPU, so that a machine with no GPU can check them.

Put this package's parent folder on PYTHONPATH. It needs g++, and suits a few hundred rows.
"""

from types import SimpleNamespace

import numpy as np

from cupy import cuda
from cupy.arrays import ndarray, on_device, wrapped
from cupy.kernels import RawModule

__all__ = ["RawModule", "cuda", "ndarray"]

arange, ascontiguousarray, concatenate, full, ones, zeros = map(
    on_device, (np.arange, np.ascontiguousarray, np.concatenate, np.full, np.ones, np.zeros)
)
einsum, take, tensordot = map(on_device, (np.einsum, np.take, np.tensordot))  # Dask looks these up.


def asarray(values, dtype=None):
    return wrapped(np.asarray(values.held, dtype) if isinstance(values, ndarray) else np.array(values, dtype))


def empty(shape, dtype=np.float64):
    """Full of rubbish, so that a read of what nothing wrote shows."""
    array = np.empty(shape, dtype)
    if array.nbytes > cuda.n_bytes():
        raise cuda.OutOfMemoryError(f"Out of memory allocating {array.nbytes:,} bytes.")
    array.reshape(-1).view(np.uint8)[:] = 0x7B
    return wrapped(array)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)
