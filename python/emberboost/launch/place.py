"""This process's place among those that a launcher started, as the environment tells it."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from emberboost.errors import ClusterError
from emberboost.jit import host_cores, usable_cores


@dataclass(frozen=True)
class Place:
    """`host` and `port` are rank 0's, as far as the launcher says. `job` tells this job from others."""

    rank: int = 0
    n_workers: int = 1
    n_on_host: int = 1
    host: str | None = None
    port: int | None = None
    job: str = ""
    rank_on_host: int = 0

    @property
    def cores(self) -> int:
        """This worker's share of the host."""
        return max(1, min(usable_cores(), host_cores() // self.n_on_host))


def find_place(n_workers: int | None = None, environ: Mapping[str, str] = os.environ) -> Place:
    """`n_workers` is the number of processes, if the user has stated it."""
    if "OMPI_COMM_WORLD_SIZE" in environ:
        place = _under_mpirun(environ)
    elif "DMLC_NUM_WORKER" in environ or "DMLC_TASK_ID" in environ:
        place = _under_trainer(environ, n_workers)
    else:
        place = Place()
    if n_workers and n_workers != place.n_workers:
        raise ClusterError(
            f"n_workers is {n_workers}, but {place.n_workers} started: leave it unset, and start the workers with "
            "mpirun or Kubeflow Trainer. For threads on one machine, set n_jobs."
        )
    if place.rank >= place.n_workers:
        raise ClusterError(
            f"This process has rank {place.rank} of {place.n_workers} workers: number them from 0, and set n_workers "
            "if that count is wrong."
        )
    return place


def _under_mpirun(environ: Mapping[str, str]) -> Place:
    rank, n_workers, n_on_host = (_whole(environ, f"OMPI_COMM_WORLD_{name}") for name in ("RANK", "SIZE", "LOCAL_SIZE"))
    job = environ.get("PMIX_NAMESPACE", "")
    port = 20000 + zlib.crc32(job.encode()) % 10000  # Jobs that share a host get different ports.
    host = "127.0.0.1" if n_on_host == n_workers else None
    return Place(rank, n_workers, n_on_host, host, port, job, _whole(environ, "OMPI_COMM_WORLD_LOCAL_RANK"))


def _under_trainer(environ: Mapping[str, str], n_pods: int | None) -> Place:
    """Trainer counts a worker for each GPU, but starts one process in each pod."""
    n_slots, n_gpus = _whole(environ, "DMLC_NUM_WORKER"), environ.get("NVIDIA_VISIBLE_DEVICES", "").count(",") + 1
    n_workers = n_pods or (n_slots if n_slots % n_gpus else n_slots // n_gpus)
    host = environ.get("DMLC_TRACKER_URI")
    port = _whole(environ, "DMLC_TRACKER_PORT") if n_workers > 1 else None
    if port is not None and not 0 < port < 2**16:
        raise ClusterError(f"DMLC_TRACKER_PORT is {port}: give a port from 1 to 65535.")
    return Place(_whole(environ, "DMLC_TASK_ID"), n_workers, 1, host, port, host or "")


def _whole(environ: Mapping[str, str], name: str) -> int:
    text = environ.get(name, "").strip()
    if not text.isdecimal():
        found = repr(text) if name in environ else "not set"
        raise ClusterError(f"The environment variable {name} is {found}: set it to a whole number on every worker.")
    return int(text)
