"""Compiling and launching kernels. CuPy keeps what it compiles in its own disk cache."""

import functools
from importlib import resources
from typing import Any, NamedTuple

import cupy
import numpy as np

from emberboost.backends.cuda.memory import copy_out, upload
from emberboost.backends.cuda.translation import Translation, struct, type_name

OPTIONS = ("--std=c++17", "--fmad=false")  # A fused multiply-add rounds once where the CPU rounds twice.
THREADS = 256


class Card(NamedTuple):
    n_processors: int
    shared_bytes: int  # The most that a block can have.


def card() -> Card:
    return _card(cupy.cuda.runtime.getDevice())


@functools.cache
def _card(number: int) -> Card:
    attributes = cupy.cuda.Device(number).attributes
    return Card(attributes["MultiProcessorCount"], attributes["MaxSharedMemoryPerBlockOptin"] - 1024)


def module(*files: str, **names: Any) -> "Module":
    """The kernels of some files, for the current card. `names` are what the files take for granted: ints, the dtypes
    of numbers and records, and Python functions."""
    return _module(cupy.cuda.runtime.getDevice(), files, **names)


@functools.cache
def _module(_: int, files: tuple[str, ...], **names: Any) -> "Module":
    translation, declarations = Translation(), []
    for name, value in names.items():
        if isinstance(value, np.dtype):
            declarations.append(struct(name, value) if value.names else f"using {name} = {type_name(value)};")
        else:
            declarations.append(f"#define {name} {translation.name_of(value) if callable(value) else int(value)}")
    prelude, *texts = (resources.files(__package__).joinpath(file).read_text() for file in ("prelude.cuh", *files))
    return Module("\n".join([prelude, *translation.definitions.values(), *declarations, *texts]))


class Module:
    def __init__(self, source: str) -> None:
        self._compiled = cupy.RawModule(code=source, options=OPTIONS)
        self._kernels: dict[str, Any] = {}
        self._card = card()

    def launch(
        self, name: str, grid: tuple[int, ...], n_threads: int, *arguments: Any, shared: int = 0, n_changed: int = 0
    ) -> None:
        """NumPy arrays among the arguments are copied in, and the last `n_changed` arguments are copied back.

        None is a null pointer. `shared` is the bytes of the kernel's `extern __shared__` array.
        """
        if (kernel := self._kernels.get(name)) is None:
            kernel = self._compiled.get_function(name)
            kernel.max_dynamic_shared_size_bytes = self._card.shared_bytes - kernel.shared_size_bytes
            self._kernels[name] = kernel
        passed = [0 if own is None else own for own in arguments]
        if places := [place for place, own in enumerate(arguments) if isinstance(own, np.ndarray)]:
            for place, copy in zip(places, upload(*(arguments[place] for place in places)), strict=True):
                passed[place] = copy
        kernel(grid, (n_threads,), tuple(passed), shared_mem=shared)
        for place in range(len(arguments) - n_changed, len(arguments)):
            copy_out(passed[place], arguments[place])

    def for_each(self, name: str, n: int, *arguments: Any, n_changed: int = 0) -> None:
        """Launch a kernel whose first parameter is `n`, and whose threads share out that many items."""
        n_blocks = max(1, min(-(-n // THREADS), 8 * self._card.n_processors))
        self.launch(name, (n_blocks,), THREADS, n, *arguments, n_changed=n_changed)
