"""Cards of two processors. EMULATED_GPUS gives their number, and EMULATED_BYTES the largest array that they hold."""

import os
import threading
from types import SimpleNamespace

_current = threading.local()


class CUDARuntimeError(RuntimeError):
    pass


class OutOfMemoryError(MemoryError):
    pass


def n_bytes():
    return int(os.environ.get("EMULATED_BYTES", 2**30))


def _n_cards():
    if not (n := int(os.environ.get("EMULATED_GPUS", 1))):
        raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return n


class Device:
    def __init__(self, number=None):
        self.id = runtime.getDevice() if number is None else number
        shared_bytes = int(os.environ.get("EMULATED_SHARED_BYTES", 227 * 1024))
        self.attributes = {"MultiProcessorCount": 2, "MaxSharedMemoryPerBlockOptin": shared_bytes}

    def __enter__(self):
        self._before, _current.id = runtime.getDevice(), self.id

    def __exit__(self, *_):
        _current.id = self._before


def get_current_stream():
    return SimpleNamespace(synchronize=lambda: None)


memory = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    getDevice=lambda: getattr(_current, "id", 0),
    getDeviceCount=_n_cards,
    memGetInfo=lambda: (n_bytes(), n_bytes()),
)
