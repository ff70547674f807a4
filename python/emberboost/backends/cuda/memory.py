"""Moving arrays between the host and the device."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import cupy
import numpy as np

from emberboost.data import Features
from emberboost.data.arrays import on_gpu

RUN_BYTES = 2**28  # Of raw rows that go to the device together.


def free_bytes() -> int:
    return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()


def copy_in(source: np.ndarray, target: cupy.ndarray) -> cupy.ndarray:
    """Unlike `cupy.asarray`, this makes no pinned copy first, and does not wait for the kernels under way."""
    source = np.ascontiguousarray(source)
    target.data.copy_from_host_async(source.ctypes.data, source.nbytes)
    return target


def copy_out(source: cupy.ndarray, target: np.ndarray) -> np.ndarray:
    """Fill a contiguous array, of records if need be, with the first bytes of one on the device."""
    source.data.copy_to_host_async(target.ctypes.data, target.nbytes)
    cupy.cuda.get_current_stream().synchronize()
    return target


def placed(array: np.ndarray) -> cupy.ndarray:
    """An array from anywhere, on the current card."""
    return cupy.asarray(array) if on_gpu(array) else copy_in(array, cupy.empty(array.shape, array.dtype))


def upload(*arrays: np.ndarray) -> list[cupy.ndarray]:
    """Small arrays as bytes on the device, in one copy."""
    parts = [array.tobytes().ljust((array.nbytes | 15) + 1, b"\0") for array in arrays]
    packed = np.frombuffer(b"".join(parts), np.uint8)
    whole = copy_in(packed, cupy.empty(len(packed), np.uint8))
    return [whole[start:] for start in accumulate(map(len, parts[:-1]), initial=0)]


def joined(batches: Sequence[Features]) -> Features:
    """Host batches of one kind, or a lone batch that is on the device already, as one batch there."""
    first = batches[0]
    if on_gpu(first.values):
        return first
    whole = replace(first, n_rows=sum(own.n_rows for own in batches), values=_joined([own.values for own in batches]))
    if first.indices is None:
        return whole
    values, indices, indptrs = zip(*(own.entries() for own in batches), strict=True)
    shifted = [own[1:] + start for own, start in zip(indptrs, accumulate(map(len, values), initial=0), strict=False)]
    return replace(whole, indices=_joined(indices), indptr=_joined([np.zeros(1, np.int64), *shifted]))


def _joined(arrays: Sequence[np.ndarray]) -> cupy.ndarray:
    whole, start = cupy.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype), 0
    for array in arrays:
        copy_in(array, whole[start : (start := start + len(array))])
    return whole
