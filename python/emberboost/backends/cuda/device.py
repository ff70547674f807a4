"""A GPU as a device."""

from collections.abc import Iterator
from contextlib import contextmanager

import cupy
import numpy as np

from emberboost.backends.cuda import losses, ranking, selection, shap, survey
from emberboost.backends.cuda.bins import Bins
from emberboost.backends.cuda.histograms import Histograms
from emberboost.backends.cuda.memory import free_bytes, placed
from emberboost.backends.cuda.placement import Placement, choose_rows
from emberboost.backends.cuda.scoring import BLOCK_VALUES, Scorer
from emberboost.backends.device import Device
from emberboost.backends.records import Sharing
from emberboost.data.arrays import on_gpu
from emberboost.errors import ResourceError
from emberboost.jit import Pool


@contextmanager
def _working(number: int | None) -> Iterator[None]:
    try:
        n_cards = cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise ResourceError(
            f"device='cuda' needs a GPU, and none can be used here ({error}): check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES, or set device='cpu'."
        ) from error
    if number is not None and number >= n_cards:
        raise ResourceError(f"GPU {number} was asked for, and this process sees {n_cards}: give a number from 0.")
    try:
        with cupy.cuda.Device(number):
            yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise ResourceError(
            "The GPU has too little free memory for these rows: use more workers, each with a GPU of its own, or set "
            f"device='cpu'.\n{error}"
        ) from error


def _put(array: np.ndarray) -> cupy.ndarray:
    """Floats become float64, as CuPy's own operations on float32 take subnormal values for 0."""
    if on_gpu(array):
        return losses.as_doubles(array) if array.dtype.kind == "f" else array
    return placed(np.asarray(array, np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")))


def _growth(bins: Bins, _: Pool, sharing: Sharing) -> tuple[Placement, list]:
    placement = Placement(bins, sharing.n_trees)
    return placement, [Histograms(bins, placement, sharing)]


CUDA = Device(
    xp=cupy,
    working=_working,
    release=lambda: cupy.get_default_memory_pool().free_all_blocks(),
    put=_put,
    losses=losses,
    ranking=ranking,
    selection=selection,
    shap=shap,
    survey=survey,
    choose_rows=choose_rows,
    bins=Bins,
    growth=_growth,
    histogram_room=lambda _: min(free_bytes() // 4, 2**33),
    rows_at_once=2**26,
    scorer=Scorer,
    block_values=BLOCK_VALUES,
)
