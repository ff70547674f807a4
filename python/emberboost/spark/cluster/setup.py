"""What Spark's configuration says about the cluster, and the checks that need nothing more."""

import copy
import math
import re
from collections.abc import Callable

from emberboost.errors import ClusterError
from emberboost.params import Settings

EXECUTOR_GPUS, TASK_GPUS = "spark.executor.resource.gpu.amount", "spark.task.resource.gpu.amount"
_DYNAMIC = "spark.dynamicAllocation"
_ENCRYPTION = (
    "spark.network.crypto.enabled",
    "spark.authenticate.enableSaslEncryption",
    "spark.ssl.rpc.enabled",
    "spark.databricks.encryption.enabled",
)
_MIB = 2**20


class Setup:
    """`get` gives the value of a key, or None if it is unset or may not be read."""

    def __init__(self, get: Callable[[str], str | None]) -> None:
        self._get = get
        self.master = get("spark.master") or ""
        self.is_local = self.master == "local" or self.master.startswith("local[")
        self.in_containers = self.master.startswith(("yarn", "k8s"))
        self.task_cpus = self._number("spark.task.cpus") or 1
        self.is_dynamic = not self.is_local and self._flag(f"{_DYNAMIC}.enabled")
        self.encrypts = any(map(self._flag, _ENCRYPTION))
        self.executor_gpus = 0 if self.is_local else int(self._number(EXECUTOR_GPUS) or 0)
        self.task_gpus = (self._number(TASK_GPUS) or 0) if self.executor_gpus else 0
        self.on_gpus = self.asks_for_gpus = False
        test_cluster = re.fullmatch(r"local-cluster\[(.*),(.*),.*\]", self.master)
        self._test_hosts, self._test_cores = map(int, test_cluster.groups()) if test_cluster else (0, 0)

    def for_gpu_stage(self, whole: bool) -> "Setup":
        """As workers that train on GPUs have it. With `whole`, each asks for a GPU and its share of the cores."""
        setup = copy.copy(self)
        setup.on_gpus, setup.asks_for_gpus = True, whole
        if whole:
            setup.task_gpus = 1
            setup.task_cpus = max(math.ceil(self.task_cpus), (self.executor_cores or 0) // self.executor_gpus)
        return setup

    @property
    def executor_cores(self) -> int | None:
        """None where an executor takes all the cores of its host."""
        return int(self._number("spark.executor.cores") or self._test_cores or self.in_containers) or None

    @property
    def slots_per_executor(self) -> int | None:
        """The tasks that its cores and GPUs hold, as far as those are known."""
        bounds = [self.executor_cores // self.task_cpus] if self.executor_cores else []
        if self.task_gpus >= 1:
            bounds.append(self.executor_gpus // self.task_gpus)
        elif self.task_gpus:
            bounds.append(self.executor_gpus * int(1 / self.task_gpus))
        return max(1, int(min(bounds))) if bounds else None

    def slots_in(self, n_cores: int) -> int:
        """The most slots that executors with so many cores in all can have."""
        if self.task_gpus and self.executor_cores:
            return max(1, n_cores // self.executor_cores) * (self.slots_per_executor or 1)
        return int(n_cores // self.task_cpus)

    def gpus_in(self, n_slots: int) -> int:
        """How many GPUs so many slots are sure to have. In local mode, Spark knows of none."""
        return (
            1 if self.is_local else max(1, min(n_slots, n_slots * self.executor_gpus // (self.slots_per_executor or 1)))
        )

    @property
    def most_slots(self) -> int | None:
        """The slots that the application has once all its executors are up, if the configuration tells."""
        if self.is_dynamic:
            executors = self._number(f"{_DYNAMIC}.maxExecutors")
        elif self.in_containers:
            executors = self._number("spark.executor.instances") or 2
        elif self._test_hosts:
            return self._test_hosts * self.slots_in(self._test_cores)
        else:
            executors = None
        bounds = [executors * self.slots_per_executor] if executors and self.slots_per_executor else []
        if not self.is_local and not self.in_containers and (cores := self._number("spark.cores.max")):
            bounds.append(self.slots_in(int(cores)))
        return int(min(bounds)) if bounds else None

    @property
    def python_memory(self) -> int | None:
        """Bytes that an executor sets aside for all its Python workers, where it does."""
        if own := self._bytes("spark.executor.pyspark.memory"):
            return own
        if not self.in_containers:
            return None
        share = self._number("spark.executor.memoryOverheadFactor") or (0.4 if self.master.startswith("k8s") else 0.1)
        return self._bytes("spark.executor.memoryOverhead") or max(384 * _MIB, int(share * self.heap))

    @property
    def heap(self) -> int:
        """Bytes of the JVM that runs the tasks."""
        return self._bytes("spark.driver.memory" if self.is_local else "spark.executor.memory") or 1024 * _MIB

    def dynamic_slots_for(self, n_tasks: int) -> int:
        """Slots that dynamic allocation asks for when `n_tasks` are waiting, which may be fewer."""
        each = self.slots_per_executor or 1
        asked = math.ceil(n_tasks * (self._number(f"{_DYNAMIC}.executorAllocationRatio") or 1) / each)
        return each * max(asked, int(self._number(f"{_DYNAMIC}.minExecutors") or 0))

    def check(self, settings: Settings) -> None:
        """Refuse what dynamic allocation rules out."""
        if not self.is_dynamic:
            return
        if settings.execution_mode == "barrier":
            raise ClusterError(
                "Spark refuses barrier stages under dynamic allocation: leave executionMode at 'auto', or pass "
                f"--conf {_DYNAMIC}.enabled=false."
            )
        n_workers, most = settings.n_workers or 1, self.most_slots
        if most is not None and n_workers > most:
            executors = math.ceil(n_workers / (self.slots_per_executor or 1))
            cap = "spark.cores.max" if executors <= (self._number(f"{_DYNAMIC}.maxExecutors") or math.inf) else None
            cores = (
                executors * self.executor_cores
                if self.task_gpus and self.executor_cores
                else n_workers * self.task_cpus
            )
            remedy = f"{cap}={math.ceil(cores)}" if cap else f"{_DYNAMIC}.maxExecutors={executors}"
            raise ClusterError(
                f"numWorkers is {n_workers}, but dynamic allocation stops at {most} task slots: lower numWorkers, or "
                f"pass --conf {remedy}."
            )
        if self.dynamic_slots_for(n_workers) < n_workers:
            raise ClusterError(
                f"numWorkers is {n_workers}, but dynamic allocation would ask for only "
                f"{self.dynamic_slots_for(n_workers)} task slots: pass --conf {_DYNAMIC}.executorAllocationRatio=1."
            )

    def _flag(self, key: str) -> bool:
        return (self._get(key) or "").strip().lower() == "true"

    def _number(self, key: str) -> float | None:
        return float(value) if (value := self._get(key)) else None

    def _bytes(self, key: str) -> int | None:
        """Spark's memory settings count mebibytes unless they name a unit."""
        size = re.fullmatch(r"(\d+)(?:([bkmgtp])b?)?", (self._get(key) or "").strip().lower())
        return int(size[1]) * 1024 ** "bkmgtp".index(size[2] or "m") if size else None


def too_few_slots(setup: Setup, n_workers: int, n_slots: int) -> ClusterError:
    slots = f"{n_slots} task slot{'s' * (n_slots != 1)}{' with a GPU' * bool(setup.task_gpus)}"
    return ClusterError(
        f"numWorkers is {n_workers}, but the cluster has {slots}, and all workers must run at once: lower numWorkers "
        f"to {n_slots}, or add executors."
    )
