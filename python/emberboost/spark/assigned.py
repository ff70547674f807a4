"""The GPU that Spark assigned to a task, as CUDA numbers it in the task's process."""

import os
from collections.abc import Mapping

from pyspark import TaskContext

from emberboost.errors import ClusterError


def assigned_gpu(task: TaskContext) -> int | None:
    """None if the task has none, as in local mode."""
    gpus = task.resources().get("gpu")
    return ordinal_of(gpus.addresses[0].strip()) if gpus and gpus.addresses else None


def ordinal_of(address: str, environ: Mapping[str, str] = os.environ) -> int:
    """An address is what the discovery script printed: usually an index among the GPUs of the host or container.

    CUDA counts only the entries of CUDA_VISIBLE_DEVICES. Some platforms narrow that to the task's own GPU, under any
    name, and others give addresses that already count within it.
    """
    listed = environ.get("CUDA_VISIBLE_DEVICES")
    visible = [entry.strip() for entry in (listed or "").split(",") if entry.strip()]
    if address in visible:
        return visible.index(address)
    if len(visible) == 1:
        return 0
    if address.isdecimal() and (listed is None or int(address) < len(visible)):
        return int(address)
    raise ClusterError(
        f"Spark assigned the GPU {address!r} to a task whose CUDA_VISIBLE_DEVICES is "
        f"{'unset' if listed is None else repr(listed)}: list that GPU there, or discover GPUs by their indices."
    )
