"""Launched workers as threads, each told its place."""

import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from emberboost.errors import ClusterError, EmberboostError
from emberboost.job import gpu_in_turn
from emberboost.launch import fit, train
from emberboost.launch.place import Place, find_place

TRAINER = {"DMLC_TRACKER_URI": "job-node-0-0.job", "DMLC_TRACKER_PORT": "29500", "DMLC_TASK_ID": "1"}
MPI = {
    f"OMPI_COMM_WORLD_{key}": value
    for key, value in zip(("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"), "2404", strict=True)
}
JOB = {"label": "amount", "ignore": ["paid", "id"], "max_iter": 4, "subsample": 0.8}


@pytest.fixture
def launch(data, monkeypatch):
    """Runs a worker for each dict of arguments, and gives their futures."""
    own = threading.local()
    monkeypatch.setattr(fit, "find_place", lambda _: getattr(own, "place", Place()))
    monkeypatch.setenv("EMBERBOOST_SECRET", "for this test")

    def start(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]

        def worker(rank):
            own.place = Place(rank, len(arguments), len(arguments), "localhost", port)
            return train(**{"data": data, "output": f"model-{rank}", **JOB, **arguments[rank]})

        with ThreadPoolExecutor(len(arguments)) as pool:
            return [pool.submit(worker, rank) for rank in reversed(range(len(arguments)))][::-1]

    return start


@pytest.mark.parametrize("n_workers", [2, 9])
def test_rank_0_writes_the_model_of_one_machine_even_if_some_have_no_row_group(launch, data, n_workers):
    first, *others = (worker.result() for worker in launch(*[{}] * n_workers))
    assert first.to_bytes() == Path("model-0").read_bytes() == train(data, **JOB).to_bytes()
    assert others == [None] * (n_workers - 1)
    assert list(Path().glob("model-*")) == [Path("model-0")]


def test_every_rank_fails_with_the_first_cause(launch):
    for worker in launch(*[{"objective": "poisson"}] * 3):
        with pytest.raises(EmberboostError, match="Label column 'amount' holds -"):
            worker.result()


@pytest.mark.parametrize("difference", [{"data": "rows/part-0.parquet"}, {"max_depth": 2}])
def test_workers_with_other_files_or_parameters_never_train_together(launch, difference, monkeypatch):
    monkeypatch.setattr("emberboost.collective.access.LEAST_PATIENCE", 0)
    for worker in launch({"timeout": 1}, {"timeout": 1, **difference}):
        assert isinstance(worker.exception(), ClusterError)
    assert "same Parquet files" in str(worker.exception())


def test_several_workers_need_a_secret(launch, monkeypatch):
    monkeypatch.setenv("EMBERBOOST_SECRET", "")
    assert all("set EMBERBOOST_SECRET" in str(worker.exception()) for worker in launch({}, {}))


@pytest.mark.parametrize(
    ("environ", "stated", "expected"),
    [
        ({}, None, (0, 1, None)),
        (TRAINER | {"DMLC_NUM_WORKER": "3"}, None, (1, 3, "job-node-0-0.job")),
        (TRAINER | {"DMLC_NUM_WORKER": "6", "NVIDIA_VISIBLE_DEVICES": "GPU-a,GPU-b"}, None, (1, 3, "job-node-0-0.job")),
        (TRAINER | {"DMLC_NUM_WORKER": "12", "NVIDIA_VISIBLE_DEVICES": "all"}, 3, (1, 3, "job-node-0-0.job")),
        (MPI, None, (2, 4, "127.0.0.1")),
        (MPI | {"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, None, (2, 4, None)),
    ],
)
def test_a_place_from_the_environment(environ, stated, expected):
    place = find_place(stated, environ)
    assert (place.rank, place.n_workers, place.host) == expected


def test_the_processes_of_a_host_take_its_gpus_in_turn(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", mock.Mock(**{"cuda.runtime.getDeviceCount.return_value": 2}))
    places = [find_place(None, MPI | {"OMPI_COMM_WORLD_LOCAL_RANK": rank}) for rank in "123"]
    assert [gpu_in_turn("cuda", place.rank_on_host) for place in places] == [1, 0, 1]
    assert gpu_in_turn("cuda:0", 1) is gpu_in_turn("cpu", 1) is None


@pytest.mark.parametrize(
    ("environ", "message"),
    [
        (TRAINER, "DMLC_NUM_WORKER is not set"),
        (TRAINER | {"DMLC_NUM_WORKER": "two"}, "DMLC_NUM_WORKER is 'two'"),
        (TRAINER | {"DMLC_NUM_WORKER": "1"}, "rank 1 of 1"),
        (TRAINER | {"DMLC_NUM_WORKER": "2", "DMLC_TRACKER_PORT": "70000"}, "1 to 65535"),
    ],
)
def test_a_broken_environment_is_named(environ, message):
    with pytest.raises(ClusterError, match=message):
        find_place(None, environ)
