"""One attempt's workers as a Spark job, run on a side thread while the calling one serves the tracker."""

import secrets
import threading
import time
from collections.abc import Callable

from pyspark import InheritableThread, SparkContext

from emberboost.collective import Invitation, Tracker, WorkerLost
from emberboost.errors import EmberboostError
from emberboost.spark.cluster.failures import explain, is_unreachable, never_started, no_rows
from emberboost.spark.cluster.slots import Slots

Action = Callable[[], object]

_GRACE = 3.0  # Seconds that Spark gets to report a failure, and a dismissed job to end by itself.


class SparkCrew:
    """A context manager. `stage` gives the Spark action whose tasks accept an invitation."""

    def __init__(
        self, context: SparkContext, slots: Slots, n_workers: int, stage: Callable[[Invitation], Action], title: str
    ) -> None:
        self.n_workers = n_workers
        self._context, self._slots, self._stage, self._title = context, slots, stage, title
        self._scala = context._jsc.sc()
        self._tag = f"emberboost-{secrets.token_hex(8)}"  # A tag, as a job group would replace the user's own.
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self._ended_at: float | None = None
        self._moved_at = time.monotonic()
        self._tracker: Tracker

    def __enter__(self) -> "SparkCrew":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._thread is None:
            return
        try:
            if error is None or isinstance(error, WorkerLost):
                self._thread.join(_GRACE)
            # To the tracker, a task whose input failed in the JVM, or whose job was cancelled, is a worker that died.
            cause = self._cause() if isinstance(error, WorkerLost) else None
        finally:
            self._cancel(self._thread)
        if cause and not isinstance(cause, WorkerLost) and not is_unreachable(cause):
            raise cause from self._failure

    def start(self, tracker: Tracker) -> None:
        self._tracker = tracker
        action = self._stage(tracker.invitation)
        self._thread = InheritableThread(target=lambda: self._run(action), name="emberboost-job", daemon=True)
        self._thread.start()

    def check(self) -> None:
        n_joined = self._tracker.n_joined
        if self._ended_at is not None and n_joined and time.monotonic() - self._ended_at < 0.5:
            return  # The tracker is about to learn of it too, with rank and host.
        if self._ended_at is None and n_joined == self.n_workers:
            return
        cause = self._cause()
        if cause and (self._ended_at is not None or is_unreachable(cause)):
            raise cause from self._failure
        if self._ended_at is not None:
            raise WorkerLost("The workers' tasks ended before the fit did: see their logs.") if n_joined else no_rows()
        if not n_joined:
            self._check_progress()

    def _run(self, action: Action) -> None:
        try:
            self._context.addJobTag(self._tag)
            self._context.setInterruptOnCancel(True)
            outer = self._context.getLocalProperty("spark.job.description")
            self._context.setJobDescription(f"{outer}: {self._title}" if outer else self._title)
            action()
        except Exception as error:
            self._failure = error
        self._ended_at = time.monotonic()
        self._tracker.wake()

    def _check_progress(self) -> None:
        """Spark waits forever for slots. That is right only while tasks, of this job or others, are running."""
        status, patience = self._scala.statusTracker(), self._tracker.invitation.access.patience
        stages = [status.getStageInfo(stage) for stage in status.getActiveStageIds()]
        if not stages or any(stage.isDefined() and stage.get().numActiveTasks() for stage in stages):
            self._moved_at = time.monotonic()
        elif time.monotonic() - self._moved_at > patience:
            raise never_started(self.n_workers, patience, min(self._slots.count(), self.n_workers - 1))

    def _cause(self) -> EmberboostError | None:
        """Why the job failed, or else its first task: Spark retries ordinary tasks, and reports only the last try."""
        ending = None if self._failure is None else explain(str(self._failure))
        if self._scala.isStopped() or (ending and not is_unreachable(ending)):
            return ending
        store, jobs = self._scala.statusStore(), self._scala.statusTracker().getJobIdsForTag(self._tag)
        if not len(jobs) or not (job := store.job(max(jobs))).numFailedTasks():
            return ending
        last_stage = max(job.stageIds().apply(index) for index in range(job.stageIds().size()))
        listed = store.taskList(last_stage, 0, 8 * self.n_workers)
        tasks = [listed.apply(index) for index in range(listed.size())]
        first = min((task for task in tasks if task.status() == "FAILED"), key=lambda task: task.taskId(), default=None)
        return explain(first.errorMessage().get()) if first else ending

    def _cancel(self, thread: threading.Thread) -> None:
        """Repeated, because a job that has not been submitted yet cannot be cancelled."""
        deadline = time.monotonic() + _GRACE
        while thread.is_alive() and time.monotonic() < deadline and not self._scala.isStopped():
            self._context.cancelJobsWithTag(self._tag)
            thread.join(0.2)
