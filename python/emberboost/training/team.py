"""The workers and threads of a fit, and sums over them that owe nothing to the order or placement of the rows."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from emberboost.backends.device import Device
from emberboost.collective import Communicator
from emberboost.data.arrays import beside, module_of, to_host
from emberboost.jit import Pool, from_bits

T = TypeVar("T")

_ONE_THREAD = Pool(1)


class joint_property(Generic[T]):
    """A cached property that all workers work out together.

    Before Python 3.12, `functools.cached_property` has one lock for all instances, on which workers that share a
    process would wait for each other for ever.
    """

    def __init__(self, function: Callable[[Any], T]) -> None:
        self._function = function

    def __get__(self, instance: Any, _: type) -> T:
        value = vars(instance)[self._function.__name__] = self._function(instance)
        return value


@dataclass(frozen=True)
class Team:
    comm: Communicator
    threads: Pool
    device: Device

    @property
    def row_threads(self) -> Pool:
        """Those that share out a pass over rows. A GPU takes the pass whole."""
        return _ONE_THREAD if self.device.is_gpu else self.threads

    def alltoall(self, parts: list[np.ndarray]) -> list[np.ndarray]:
        """As the communicator's, for arrays that may be on the device."""
        if self.comm.n_workers == 1:
            return parts
        return [beside(part, parts[0]) for part in self.comm.alltoall([to_host(part) for part in parts])]

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, which must be one that JSON can hold."""
        parts = self.comm.allgather(np.frombuffer(json.dumps(value).encode(), np.uint8))
        return [json.loads(part.tobytes()) for part in parts]

    def count(self, n: int) -> int:
        return int(self.comm.allreduce(np.array([n], np.int64))[0])

    def sum(self, values: np.ndarray) -> float:
        """Every worker's values, summed in fixed point: n values lose less than n * n * 2**-61 of the largest."""
        losses, spans = self.device.losses, self.row_threads.spans
        values = losses.as_doubles(values)
        own = np.array([[max(spans(lambda span: losses.peak(values[span]), len(values), 2**18)), len(values)]])
        peaks, lengths = zip(*(part[0].tolist() for part in self.comm.allgather(own)), strict=True)
        peak = from_bits(max(peaks))
        if peak == 0 or not math.isfinite(peak):
            return peak
        scale = 2.0 ** min(62 - sum(lengths).bit_length() - math.frexp(peak)[1], 1000)
        return self.count(sum(spans(lambda span: losses.scaled_sum(values[span], scale), len(values), 2**18))) / scale

    def as_integers(self, weights: np.ndarray) -> np.ndarray:
        """Positive weights as int64 in proportion, each at least 1, whose sum over all workers is below 2**53."""
        scale = 2.0 ** min(51 - math.frexp(self.sum(weights))[1], 1000)
        return np.maximum(np.rint(weights * scale).astype(np.int64), 1)

    def owners(self, keys: np.ndarray) -> np.ndarray:
        """The rank that answers for each uint64 key. Ranks own equal ranges, in order."""
        if self.comm.n_workers == 1:
            return module_of(keys).zeros(len(keys), np.int64)
        return ((keys >> np.uint64(32)) * np.uint64(self.comm.n_workers) >> np.uint64(32)).astype(np.int64)


class Route:
    """Sends each of a worker's items to a chosen rank, and brings answers back in the items' order."""

    def __init__(self, team: Team, ranks: np.ndarray) -> None:
        self._team, n_workers = team, team.comm.n_workers
        self.sizes: list[int] = []  # Of what each rank sent here.
        if n_workers > 1:
            is_sorted = bool((ranks[1:] >= ranks[:-1]).all())  # As they are when no item leaves.
            self._order: Any = slice(None) if is_sorted else np.argsort(ranks.astype(np.uint16), kind="stable")
            self._edges = np.searchsorted(ranks[self._order], beside(np.arange(1, n_workers), ranks)).tolist()

    def send(self, values: np.ndarray) -> np.ndarray:
        """What every rank sent here, in the order of the ranks."""
        if self._team.comm.n_workers == 1:
            return values
        parts = self._team.alltoall(np.split(values[self._order], self._edges))
        self.sizes = [len(part) for part in parts]
        return np.concatenate(parts)

    def answer(self, values: np.ndarray) -> np.ndarray:
        """Given a value for each item that `send` returned, the value for each of this worker's own items."""
        if self._team.comm.n_workers == 1:
            return values
        received = np.concatenate(self._team.alltoall(np.split(values, np.cumsum(self.sizes)[:-1].tolist())))
        out = np.empty_like(received)
        out[self._order] = received
        return out
