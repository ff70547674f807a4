"""Raw rows on their way to a GPU, where a kernel needs many more rows than a batch has."""

from collections.abc import Callable, Sequence

from emberboost.backends.cuda import memory
from emberboost.data import Features
from emberboost.data.arrays import on_gpu
from emberboost.training.loading import Part


class Staged:
    """`parts` joins neighbouring batches. They stay on the device for later passes as far as there is room."""

    def __init__(self, read: Callable[[Part], Features], parts: Sequence[Part]) -> None:
        self._read, self._room = read, memory.free_bytes() // 2
        self._runs: list[list[Part]] = []
        self._kept: dict[int, Features] = {}
        last, n_bytes = None, 0
        for part in parts:
            batch = read(part)
            kind = part.is_training, batch.values.dtype, batch.indices is None
            if kind != last or on_gpu(batch.values) or n_bytes + batch.n_bytes > memory.RUN_BYTES:
                self._runs.append([])
                n_bytes = 0
            self._runs[-1].append(part)
            last, n_bytes = None if on_gpu(batch.values) else kind, n_bytes + batch.n_bytes
        self.parts = [
            Part(index, slice(run[0].rows.start, run[-1].rows.stop), run[0].is_training)
            for index, run in enumerate(self._runs)
        ]

    def read(self, part: Part) -> Features:
        if part.index in self._kept:
            return self._kept[part.index]
        joined = memory.joined([self._read(own) for own in self._runs[part.index]])
        if joined.n_bytes <= self._room:
            self._kept[part.index], self._room = joined, self._room - joined.n_bytes
        return joined
