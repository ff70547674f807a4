"""The raw features of a worker's rows, kept until they are binned."""

import os
import shutil
import tempfile
import threading
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pyarrow as pa

from emberboost.data.arrays import on_gpu
from emberboost.data.features import Features
from emberboost.data.heap import release_unused
from emberboost.data.pages import spilling

_PLENTY = 2**33  # Free bytes.


@dataclass(frozen=True)
class _Spilled:
    shell: Features  # With its arrays left out.
    position: int
    arrays: dict[str, tuple[np.dtype, tuple[int, ...]]]
    level_bytes: dict[int, int]


class FeatureStore:
    """A list of `Features` that moves those past `budget` bytes to disk. Threads may share it.

    The file is private and has no name, so nothing is left behind however the process ends. Once memory holds
    more than `spills_past` bytes, all go there, for as long as the disk has plenty of room.
    """

    def __init__(self, budget: int, folder: str | None, spills_past: int | None = None) -> None:
        self.room = budget  # Bytes of the budget that are left.
        self._least_room, self._spills_all = -1 if spills_past is None else budget - spills_past, False
        self._folder = folder
        self._items: dict[int, Features | _Spilled] = {}
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> "FeatureStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def n_bytes(self) -> int:
        """Of the features that are in memory."""
        return sum(item.n_bytes for item in self._items.values() if isinstance(item, Features))

    def close(self) -> None:
        n_bytes = self.n_bytes
        self._items.clear()
        release_unused(n_bytes)
        if self._file:
            self._file.raw.close()  # type: ignore[attr-defined]  # Unlike `close`, it cannot fail on a full disk.

    def append(self, features: Features) -> int:
        """Keep the features, and return their index."""
        with self._lock:
            self._put(len(self._items), features)
            return len(self._items) - 1

    def __setitem__(self, index: int, features: Features) -> None:
        with self._lock:
            self._put(index, features)

    def __getitem__(self, index: int) -> Features:
        item = self._items[index]
        if isinstance(item, Features):
            return item
        assert self._file is not None
        with self._lock:
            self._file.seek(item.position)
            arrays = {
                name: np.frombuffer(self._file.read(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape)
                for name, (dtype, shape) in item.arrays.items()
            }
            levels = {feature: names_from_bytes(self._file.read(size)) for feature, size in item.level_bytes.items()}
        return replace(item.shell, levels=levels, **arrays)  # type: ignore[arg-type]

    def _put(self, index: int, features: Features) -> None:
        if isinstance(old := self._items.get(index), Features) and not on_gpu(old.values):
            self.room += old.n_bytes
        self._items[index] = self._place(features)
        if self.room < self._least_room and not self._spills_all:
            self._spills_all = True
            for earlier, item in list(self._items.items()):
                if isinstance(item, Features):
                    self._put(earlier, item)

    def _has_plenty_of_disk(self) -> bool:
        folder = self._folder or tempfile.gettempdir()
        return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free >= _PLENTY

    def _place(self, features: Features) -> Features | _Spilled:
        if on_gpu(features.values):
            return features
        if features.n_bytes <= self.room and not (self._spills_all and self._has_plenty_of_disk()):
            self.room -= features.n_bytes
            return features
        named = {name: getattr(features, name) for name in ("values", "indices", "indptr")}
        arrays = {name: array for name, array in named.items() if array is not None}
        with spilling(self._folder):
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            position = self._file.seek(0, 2)
            self._file.writelines(array.reshape(-1).data for array in arrays.values())
            sizes = {feature: self._file.write(names_to_bytes(names)) for feature, names in features.levels.items()}
            self._file.flush()
        shell = replace(features, values=np.empty(0), indices=None, indptr=None, levels={})
        return _Spilled(shell, position, {name: (array.dtype, array.shape) for name, array in arrays.items()}, sizes)


_NAMES = pa.schema([("name", pa.large_string())])


def names_to_bytes(names: pa.Array) -> bytes:
    return pa.record_batch([names.cast(pa.large_string())], schema=_NAMES).serialize().to_pybytes()


def names_from_bytes(data: bytes) -> pa.Array:
    names = pa.ipc.read_record_batch(pa.py_buffer(data), _NAMES).column(0)
    names.validate(full=True)
    return names
