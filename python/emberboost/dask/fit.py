"""A fit on a Dask cluster. The process that asks for it hosts the tracker, if the workers can reach it."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakSet

import cloudpickle
from distributed import Client, KilledWorker, worker_client
from distributed.utils import get_ip, get_ipv6

from emberboost.booster import Booster
from emberboost.collective import WorkerLost
from emberboost.dask.clients import is_in_task, require_client, run
from emberboost.dask.crew import DaskCrew, Unreachable
from emberboost.dask.dataset import DaskDataset
from emberboost.dask.partitions import without_rows
from emberboost.dask.placement import await_futures, check_device, keeping_partitions, place
from emberboost.dask.scoring import booster_of
from emberboost.dask.task import Reader, WorkerTask, host_of
from emberboost.errors import DataError, ParameterError
from emberboost.job import Assignment, drive
from emberboost.model import History, Model
from emberboost.params import Settings, Task, task_of
from emberboost.training import Plan

_log = logging.getLogger(__name__)
_OUT_OF_REACH: WeakSet[Client] = WeakSet()


class Trained(NamedTuple):
    booster: Booster
    history: History


def train(
    data: DaskDataset,
    *,
    task: Task | None = None,
    eval_sets: Mapping[str, DaskDataset] | None = None,
    start: Any = None,
    client: Client | None = None,
    **params: Any,
) -> Any:
    """Train boosted trees with the parameters `params`, and return `Trained(booster, history)`.

    `task` is "classification", "regression" or "ranking"; a named objective or a `group` implies it. The history has
    an entry for each of `eval_sets`, of which the last decides early stopping. `start` is a fitted model to add
    `max_iter` rounds to. With an asynchronous client, await the result.
    """
    named = eval_sets or {}
    if not isinstance(named, Mapping) or not all(isinstance(one, DaskDataset) for one in (data, *named.values())):
        raise DataError("train takes a DaskDataset, and as eval_sets a dict of them by name: wrap the rows in one.")
    if "train" in named or not all(isinstance(name, str) for name in named):
        raise ParameterError("Name each of eval_sets with a string other than 'train', which is always recorded.")
    if named and any("validation" in one.rows for one in (data, *named.values())):
        raise DataError("Both validation and eval_sets are given: pass the validation rows in one of the two ways.")
    task = task_of(task, params.get("objective"), "ranking" if "group" in data.rows else None)
    settings = Settings.check(task, {"feature_weights": data.feature_weights, **params})
    model, found = None if start is None else booster_of(start).model, require_client(client)

    def fit() -> Trained:
        booster = fit_on_cluster(found, settings, data, named, model)
        return Trained(booster, booster.history)

    return run(found, fit)


def fit_on_cluster(
    client: Client, settings: Settings, data: DaskDataset, eval_sets: Mapping[str, DaskDataset], start: Model | None
) -> Booster:
    """Blocks: call it through `run`."""
    if settings.execution_mode != "auto":
        raise ParameterError("execution_mode is for Spark only: leave it at 'auto' on Dask.")
    check_device(settings.device)
    if client not in _OUT_OF_REACH or settings.tracker_host:
        try:
            return _drive(client, settings, data, eval_sets, start)
        except Unreachable:
            if settings.tracker_host or is_in_task():
                raise
        _log.warning("The workers cannot reach this client, so one of them hosts its fits and runs their callbacks.")
        _OUT_OF_REACH.add(client)
    # Pickled, so that Dask hands over the collections and does not compute them for the task.
    hosted = client.submit(_drive_in_task, cloudpickle.dumps((settings, data, eval_sets, start)), pure=False)
    await_futures(client, [hosted], settings.timeout)
    try:
        return hosted.result()
    except KilledWorker as error:
        raise WorkerLost("Every worker that hosted the fit died: see their logs, and give them more memory.") from error


def _drive_in_task(arguments: bytes) -> Booster:
    with worker_client() as client:
        return _drive(client, *cloudpickle.loads(arguments))


@keeping_partitions()
def _drive(
    client: Client, settings: Settings, data: DaskDataset, eval_sets: Mapping[str, DaskDataset], start: Model | None
) -> Booster:
    datasets = [data, *eval_sets.values()]
    blanks = [{name: without_rows(collection) for name, collection in one.rows.items()} for one in datasets]
    reader = Reader(blanks, list(eval_sets))
    _, columns = reader.read(0, blanks[0], settings, start)
    plans = [Plan(replace(settings, encrypt=settings.encrypt or client.security.require_encryption), columns, start)]
    task_for = partial(WorkerTask, assignment=Assignment.of(plans), reader=reader)
    parts = [(subset, partition) for subset, one in enumerate(datasets) for partition in one.partitions(client)]
    find_places = partial(place, client, [partition for _, partition in parts], settings)
    first = find_places()

    def hire(loss: WorkerLost | None) -> DaskCrew:
        places = find_places() if loss else first
        return DaskCrew(client, {worker: [parts[index] for index in own] for worker, own in places.items()}, task_for)

    # Of this host's addresses, the one that faces the workers.
    worker_host = host_of(next(iter(first)))
    return drive(plans, hire, (get_ipv6 if ":" in worker_host else get_ip)(worker_host))[0]
