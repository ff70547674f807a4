"""Waiting for partitions, and deciding which worker trains on which."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from distributed import Client, Future, get_worker, wait
from distributed import TimeoutError as StillPending

from emberboost.dask.clients import abandoned, is_in_task
from emberboost.dask.dataset import Partition
from emberboost.errors import ClusterError, DataError, EmberboostError, ParameterError
from emberboost.params import Settings, parameters_of

_GONE = (
    "A partition was cancelled, or scattered to a worker that has left, and Dask cannot compute it again: load the "
    "rows again."
)


def place(client: Client, partitions: Sequence[Partition], settings: Settings) -> dict[str, list[int]]:
    """The indices of each worker's partitions, by its address. They stay where they lie, unless `n_workers` is set."""
    if failed := await_futures(client, [part for one in partitions for part in one.values()], settings.timeout):
        raise _explain(failed)
    workers, who_has = list(client.nthreads()), client.who_has([partition["X"] for partition in partitions])
    if len(workers) < (settings.n_workers or 1):
        remedy = f"lower n_workers from {settings.n_workers}" if workers else "see their logs"
        raise ClusterError(f"The Dask cluster has {len(workers)} workers: scale it up, or {remedy}.")
    return share_out([who_has.get(partition["X"].key, ()) for partition in partitions], workers, settings.n_workers)


def share_out(holders: Sequence[Collection[str]], workers: list[str], n_workers: int | None) -> dict[str, list[int]]:
    """`holders` are the workers that have each partition. With `n_workers`, as few move as even shares allow."""
    n_held = Counter(worker for own in holders for worker in own)
    shares: dict[str, list[int]] = {worker: [] for worker in sorted(workers, key=lambda w: -n_held[w])[:n_workers]}
    most = math.ceil(len(holders) / n_workers) if n_workers else math.inf
    to_move: list[int] = []
    for index, own in enumerate(holders):
        with_room = [shares[worker] for worker in own if worker in shares and len(shares[worker]) < most]
        min(with_room, key=len, default=to_move).append(index)
    for index in to_move:
        min(shares.values(), key=len).append(index)
    return {worker: share for worker, share in shares.items() if share or n_workers}


def check_device(device: str | None) -> None:
    if parameters_of(Settings)["device"].check(device) not in ("cpu", "cuda"):
        raise ParameterError(
            f"device is {device!r}, but each Dask worker uses the first GPU that it sees: set device to 'cuda', and "
            "start the workers with dask-cuda or with their own CUDA_VISIBLE_DEVICES."
        )


def check_wanted(client: Client) -> None:
    if client.status != "running":
        raise ClusterError("The Dask client was closed or lost its scheduler: connect again, and repeat the fit.")
    if (signal := abandoned.get()) and signal.done():
        raise ClusterError("The fit was cancelled.")


def await_futures(client: Client, futures: Sequence[Future], timeout: float) -> Future | None:
    """Wait until all have finished, or return one that never will. Dask itself may wait forever for a worker."""
    own_key = get_worker().get_current_task() if is_in_task() else None
    seen_at = time.monotonic()
    while pending := [future for future in futures if future.status != "finished"]:
        check_wanted(client)
        if failed := next((future for future in pending if future.status in ("error", "cancelled")), None):
            return failed
        with suppress(StillPending, CancelledError), client.as_current():
            wait(pending, timeout=min(1.0, timeout))
            continue
        check_wanted(client)
        if any(key != own_key for keys in client.processing().values() for key in keys):
            seen_at = time.monotonic()
        elif time.monotonic() - seen_at > timeout:
            raise ClusterError(
                f"Dask has run no task for {timeout:g} s, and the rows are not ready: start workers, look for paused "
                "ones and for partitions pinned to one that has left, or raise timeout."
            )
    return None


@contextmanager
def keeping_partitions() -> Iterator[None]:
    """Dask may cancel a partition at any moment, and then raises from whichever call is next given it."""
    try:
        yield
    except CancelledError as error:
        raise ClusterError(_GONE) from error


def _explain(failed: Future) -> EmberboostError:
    if failed.cancelled():
        return ClusterError(_GONE)
    cause = failed.exception()
    text = f"{type(cause).__name__}: {cause}".partition("\n")[0]
    error = DataError(f"Dask failed before the rows reached the fit ({text}): fix the step that makes them.")
    error.__cause__ = cause
    return error
