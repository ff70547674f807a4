"""The task slots of a live application. Executors come and go without notice to Python, so they are polled."""

import time
from collections.abc import Callable

from pyspark import SparkContext

from emberboost.collective import WorkerLost
from emberboost.errors import ClusterError
from emberboost.job import access_for
from emberboost.params import Settings
from emberboost.spark.cluster.setup import Setup, too_few_slots
from emberboost.spark.cluster.sizing import Layout

_START_UP = 10.0  # Seconds in which the executors of a new application, or the successor of a lost one, register.


class Slots:
    def __init__(self, context: SparkContext, setup: Setup, settings: Settings) -> None:
        self._context, self._setup, self._settings = context, setup, settings
        self._scala = context._jsc.sc()

    def count(self) -> int:
        n_slots = self._scala.maxNumConcurrentTasks(self._scala.resourceProfileManager().defaultResourceProfile())
        if self._setup.asks_for_gpus:
            return min(n_slots, self._scala.getExecutorIds().size() * self._setup.slots_per_executor)
        return n_slots

    def capacity(self) -> int:
        """The slots that fits may count on having at the same time."""
        return max(self.count(), self._setup.most_slots or 0) if self._setup.is_dynamic else self.count()

    def choose(self, layout: Layout) -> int:
        """The number of workers for a first attempt."""
        setup, asked = self._setup, self._settings.n_workers
        if setup.is_dynamic:
            return asked or layout.n_workers_under(setup, self.count())
        most = max(self.count(), setup.most_slots or 0) if setup.is_local or setup.most_slots else None
        if asked is None:
            age = time.time() - self._context.startTime / 1000
            n_slots = self._await(self.count, min(layout.wanted, most or layout.wanted), _START_UP - age)
            return layout.n_workers_under(setup, n_slots)
        if most is None or asked <= most:
            most = self._await(self.count, asked, _START_UP * (2 if most else 0.5))
        if asked > most:
            raise too_few_slots(setup, asked, most)
        return asked

    def choose_again(self, n_workers: int, loss: WorkerLost) -> int:
        """The number of workers after a loss: as many as before, if there is still room for them."""
        if loss.n_present:
            return min(n_workers, loss.n_present)
        if self._setup.is_dynamic:
            return n_workers
        return min(n_workers, self._await(self._usable, n_workers, min(_START_UP, self._settings.timeout)))

    def _usable(self) -> int:
        """Tasks that still run when no job does are stuck, on a host that is frozen or cut off but not yet given up."""
        status = self._scala.statusTracker()
        if len(status.getActiveJobIds()):
            return self.count()
        return self.count() - sum(executor.numRunningTasks() for executor in status.getExecutorInfos())

    def _await(self, count: Callable[[], int], n_slots: int, seconds: float) -> int:
        """Wait `seconds` for `n_slots`, and as long as for any start for at least one. Returns how many there are."""
        started, limit = time.monotonic(), access_for(self._settings).patience
        while (found := count()) < n_slots:
            waited = time.monotonic() - started
            if found > 0 and waited >= seconds:
                break
            if found <= 0 and waited >= limit:
                raise ClusterError(
                    f"The application has had no task slots for {limit:g} s: check that the cluster "
                    "can start its executors, or raise timeout."
                )
            time.sleep(0.1)
        return found
