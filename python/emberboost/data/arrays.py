"""Arrays that may be on a GPU. NumPy's functions pass CuPy's arrays on to CuPy, but refuse a mix of the two kinds."""

from importlib import import_module
from typing import Any

import numpy as np


def on_gpu(array: Any) -> bool:
    return not isinstance(array, np.ndarray) and hasattr(array, "__cuda_array_interface__")


def module_of(array: Any) -> Any:
    """NumPy or CuPy, to make new arrays with."""
    return import_module("cupy") if on_gpu(array) else np


def card_of(array: Any) -> int | None:
    return module_of(array).asarray(array).device.id if on_gpu(array) else None


def to_host(array: Any) -> np.ndarray:
    return array.get() if on_gpu(array) else array


def beside(array: Any, other: Any) -> np.ndarray:
    """`array`, copied if it is not where `other` is."""
    return module_of(other).asarray(array) if on_gpu(other) else to_host(array)
