"""A job's own threads. Numba's `prange` would take every core of the host, and aborts if two fits enter it at once."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")


@functools.cache
def host_cores() -> int:
    """The host's cores, or the container's quota if that is less: a pod sees all of its node's, whatever its limit."""
    quota, period = _CPU_LIMIT.read_text().split() if os.access(_CPU_LIMIT, os.R_OK) else ("max", "")
    n_cores = os.cpu_count() or 1
    return n_cores if quota == "max" else max(1, min(n_cores, int(quota) // int(period)))


def usable_cores() -> int:
    return min(host_cores(), len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else host_cores()


class Pool:
    """The caller is one of the `n_threads`; the others start when first needed, and end with the `with` block.

    A hand-over here takes a fraction of the time of `concurrent.futures`, and a tree makes about twenty of them.
    """

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._threads: list[threading.Thread] = []
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        for _thread in self._threads:
            self._work.put(None)
        while self._threads:
            self._threads.pop().join()

    def n_parts(self, work: float, least: float) -> int:
        """Into how many parts to cut `work`, so that each is at least `least` and worth a hand-over."""
        return 1 if work < 2 * least else min(self.n_threads, int(work / least))

    def map(self, function: Callable[[T], R], items: Iterable[T], alone: bool = False) -> list[R]:
        """The results in order. After a failure no further item starts, and the earliest item's error is raised.

        Work that is too small to repay a hand-over is done `alone`.
        """
        tasks = list(items)
        if len(tasks) < 2 or self.n_threads < 2 or alone:
            return list(map(function, tasks))
        n_others = min(self.n_threads, len(tasks)) - 1
        while len(self._threads) < n_others:
            self._threads.append(threading.Thread(target=self._serve, name="emberboost-compute", daemon=True))
            self._threads[-1].start()
        results: list[Any] = [None] * len(tasks)
        failures: dict[int, BaseException] = {}
        indices = iter(range(len(tasks)))
        finished: SimpleQueue[None] = SimpleQueue()

        def drain() -> None:
            for index in indices:
                try:
                    results[index] = function(tasks[index])
                except BaseException as error:
                    failures[index] = error
                if failures:
                    break
            finished.put(None)

        for _ in range(n_others):
            self._work.put(drain)
        drain()
        for _ in range(n_others + 1):
            finished.get()
        if failures:
            raise failures[min(failures)]
        return results

    def spans(self, function: Callable[[slice], R], length: int, least: int = 2**16) -> list[R]:
        """Call `function` on equal slices of `range(length)`, one per thread, each at least `least` long."""
        if (n := self.n_parts(length, least)) == 1:
            return [function(slice(0, length))]
        return self.map(function, [slice(length * part // n, length * (part + 1) // n) for part in range(n)])

    def _serve(self) -> None:
        while (job := self._work.get()) is not None:
            job()
            del job  # It holds the caller's arrays.
