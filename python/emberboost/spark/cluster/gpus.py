"""How the driver gets Spark to give each task a GPU. It reads only the configuration, and imports no GPU library."""

import logging
import re

from pyspark.resource import ResourceProfile, ResourceProfileBuilder, TaskResourceRequests

from emberboost.errors import ClusterError, ParameterError
from emberboost.spark.cluster.setup import EXECUTOR_GPUS, TASK_GPUS, Setup

_log = logging.getLogger(__name__)


def check_gpus(setup: Setup, device: str, *, can_ask: bool = False) -> None:
    """Refuse a cluster whose tasks would get no GPU. With `can_ask`, the stage may ask for its own."""
    if setup.is_local:
        return
    if device != "cuda":
        raise ParameterError(f"device is {device!r}, but on a cluster Spark assigns the GPUs: set device to 'cuda'.")
    if not setup.executor_gpus:
        raise ClusterError(
            f"device is 'cuda', but the executors have no GPUs: pass --conf {EXECUTOR_GPUS}=1, --conf {TASK_GPUS}=1 "
            "and --conf spark.executor.resource.gpu.discoveryScript=SCRIPT, or set device to 'cpu'."
        )
    if not setup.task_gpus and not can_ask:
        raise ClusterError(
            f"device is 'cuda', but Spark would assign these tasks no GPU: pass --conf {TASK_GPUS}=1, or set device "
            "to 'cpu'."
        )


def on_gpus(setup: Setup, device: str, spark_version: str) -> Setup:
    """The cluster as the stage of a GPU fit has it: a whole GPU for each worker, where that can be had."""
    can_ask = _can_ask(setup, tuple(map(int, re.findall(r"\d+", spark_version)[:3])))
    check_gpus(setup, device, can_ask=can_ask)
    if can_ask and setup.task_gpus < 1:
        return setup.for_gpu_stage(whole=True)
    if not setup.is_local and setup.task_gpus < 1:
        _log.warning(
            "Workers may share a GPU, as this cluster cannot give one stage whole ones: pass --conf %s=1.", TASK_GPUS
        )
    return setup.for_gpu_stage(whole=False)


def profile_of(setup: Setup) -> ResourceProfile | None:
    """What the stage asks for, if not what all tasks get."""
    if not setup.asks_for_gpus:
        return None
    return ResourceProfileBuilder().require(TaskResourceRequests().cpus(int(setup.task_cpus)).resource("gpu", 1)).build


def _can_ask(setup: Setup, version: tuple[int, ...]) -> bool:
    """Whether stage-level scheduling would place one worker on each GPU of the executors that are up.

    Under dynamic allocation it would wait for new executors, while idle ones hold the GPUs.
    """
    if setup.is_local or setup.is_dynamic or (setup.in_containers and version < (3, 5, 1)):
        return False
    # Spark 3 hands out one of the application's fractions for a whole GPU, so only cores can keep workers apart.
    return version >= (4,) or not setup.task_gpus or (setup.executor_gpus == 1 and setup.executor_cores is not None)
