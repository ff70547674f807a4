"""A worker's training, with kernels compiled while rows arrive and an account of where the time went."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from emberboost.booster import Booster
from emberboost.collective import Circle, Solo
from emberboost.data import Batch
from emberboost.jit import compile_seconds
from emberboost.training import Monitor, Plan, Resources, train_many, warm_up


class _Reader:
    """Passes batches on, timing the waits for them."""

    def __init__(self, batches: Iterable[Batch], on_batch: Callable[[Batch], None]) -> None:
        self._batches, self._on_batch = batches, on_batch
        self.seconds = 0.0
        self.compiled_by_the_end = compile_seconds()

    def __iter__(self) -> Iterator[Batch]:
        asked_at = time.perf_counter()
        for batch in self._batches:
            self.seconds += time.perf_counter() - asked_at
            self._on_batch(batch)
            yield batch
            asked_at = time.perf_counter()
        self.seconds += time.perf_counter() - asked_at
        self.compiled_by_the_end = compile_seconds()


def train_timed(
    batches: Iterable[Batch],
    fits: Sequence[tuple[Plan, Monitor]],
    resources: Resources,
    comm: Circle | Solo,
    on_batch: Callable[[], None],
) -> list[Booster]:
    """Plans that share a load of the rows share their timings too."""
    started, compiled_before = time.perf_counter(), compile_seconds()
    settings, compiler = fits[0][0].settings, ThreadPoolExecutor(1, "emberboost-compile")
    warming: list[Future[None]] = []

    def arrived(batch: Batch) -> None:
        if not warming and not settings.on_gpu:  # If it fails, so does training, which then says why.
            warming.append(compiler.submit(warm_up, settings, batch.features))
        on_batch()

    reader = _Reader(batches, arrived)
    try:
        models = train_many(reader, fits, resources, comm)
    finally:
        compiler.shutdown(wait=False)
    network = comm.traffic.seconds if isinstance(comm, Circle) else 0.0
    waited = reader.seconds + network + compile_seconds() - reader.compiled_by_the_end
    timings = {
        "reading": reader.seconds,
        "compiling": compile_seconds() - compiled_before,
        "computing": max(0.0, time.perf_counter() - started - waited),
        "network": network,
    }
    boosters = [Booster(model) for model in models]
    for booster in boosters:
        booster.timings = dict(timings)
    return boosters
