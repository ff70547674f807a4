"""Which device to compute on. CuPy is imported only when a GPU is chosen."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from emberboost.backends.cpu.device import CPU
from emberboost.backends.device import Device
from emberboost.data.arrays import on_gpu
from emberboost.errors import ResourceError


@contextmanager
def working_on(name: str, card: int | None = None) -> Iterator[Device]:
    """`name` is a value of the parameter `device`. A `card` in it outranks the one given beside it."""
    kind, _, number = name.partition(":")
    device = CPU if kind == "cpu" else _cuda()
    with device.working(int(number) if number else card):
        yield device


def device_of(array: Any) -> Device:
    return _cuda() if on_gpu(array) else CPU


def _cuda() -> Device:
    try:
        import_module("cupy")
    except ImportError as error:
        raise ResourceError(
            "device='cuda' needs CuPy, which could not be imported: install emberboost[cuda12] or emberboost[cuda13], "
            f"whichever matches the driver, or set device='cpu'.\n{error}"
        ) from error
    return import_module("emberboost.backends.cuda.device").CUDA
