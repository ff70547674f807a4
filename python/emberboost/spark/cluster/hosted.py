"""The task of a fit whose tracker is in task 0. All that the client learns comes back in the tasks' rows."""

import collections
import json
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from emberboost.booster import Booster
from emberboost.collective import Access, Dismissed, Invitation, Member, Tracker, WorkerLost, describe, revive
from emberboost.data import Batch
from emberboost.errors import ClusterError, EmberboostError
from emberboost.job import Assignment, Supervisor, host_and_work, work
from emberboost.spark.cluster.failures import RESTARTED, no_rows
from emberboost.spark.cluster.meeting import Meeting
from emberboost.spark.cluster.task import Allowance, ToBatches, executor_hosts, read, task_context
from emberboost.spark.settling import settle
from emberboost.training import Plan, Resources

OUTCOME = "rank int, plan int, note string, piece binary"
_OUTCOME = pa.schema({"rank": pa.int32(), "plan": pa.int32(), "note": pa.string(), "piece": pa.binary()})
_PIECE = 2**22  # Well within Spark Connect's limit on a message.


@dataclass(frozen=True)
class HostedTask:
    """Gives pieces of each plan's model, with its timings as the note; or one row with no plan, and an error."""

    plans: Sequence[Plan]
    to_batches: ToBatches
    allowance: Allowance
    access: Access
    n_workers: int
    meeting: Meeting

    def __call__(self, rows: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rank = task_context().partitionId()
        is_repeat = self.n_workers > 1 and task_context().attemptNumber() > 0
        # An error here must fail the task. One that only reported it would leave the others waiting to meet.
        resources = self.allowance.resources(self.plans[0].settings, self.n_workers)
        try:
            boosters = self._train(rank, read(rows, self.to_batches), resources, is_repeat)
        except Exception as error:
            if not is_repeat:
                yield _row(rank, None, describe(error), b"")
                return
            # A repeat must not succeed, or Spark would drop what a slow original has to give. If the original died of
            # its input, reading that again has the job end with the true cause.
            collections.deque(rows, maxlen=0)
            raise ClusterError(RESTARTED) from None
        settle()
        for plan, booster in enumerate(boosters):
            data = booster.to_bytes()
            for start in range(0, len(data), _PIECE):
                yield _row(rank, plan, booster.timings, data[start : start + _PIECE])

    def _train(self, rank: int, batches: Iterator[Batch], resources: Resources, is_repeat: bool) -> list[Booster]:
        if self.n_workers == 1:
            with Supervisor(self.plans) as supervisor:
                return supervisor.train_here(batches, resources)
        hosts = executor_hosts()
        if rank == 0 and not is_repeat:
            try:
                return host_and_work(self._open_tracker(hosts), self.plans, batches, resources, hosts)
            finally:
                self.meeting.close()
        notice = self.meeting.learn(0 if is_repeat else self.access.patience)
        if not notice:
            raise Dismissed("Worker 0 could not start the tracker.")
        invitation = Invitation(notice["host"], notice["port"], self.n_workers, self.access)
        work(Member(invitation, rank, hosts), Assignment.of(self.plans), batches, resources)
        return []

    def _open_tracker(self, hosts: Sequence[str]) -> Tracker:
        notice: dict[str, Any] = {}
        with ExitStack() as on_failure:
            try:
                host = self.plans[0].settings.tracker_host or (hosts[0] if hosts else _own_address())
                tracker = on_failure.enter_context(Tracker(host, self.n_workers, self.access))
                notice = {"host": host, "port": tracker.invitation.port}
            finally:
                self.meeting.announce(notice)  # An empty one ends the others' wait.
            on_failure.pop_all()
        return tracker


def _own_address() -> str:
    """Others may not know this host by its name, but a name that means loopback here may mean more to them."""
    address = socket.getaddrinfo(socket.gethostname(), None, type=socket.SOCK_STREAM)[0][4][0]
    return socket.gethostname() if str(address).startswith(("127.", "::1")) else str(address)


def _row(rank: int, plan: int | None, note: Any, piece: bytes) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([[rank], [plan], [json.dumps(note)], [piece]], schema=_OUTCOME)


def read_outcome(rows: Sequence[Any]) -> list[Booster]:
    """The models that the tasks gave, or else raise the best account of why there are none."""
    by_plan = collections.defaultdict(list)
    for row in sorted(rows, key=lambda row: row["rank"]):
        by_plan[row["plan"]].append(row)
    errors: list[EmberboostError] = [revive(json.loads(row["note"])) for row in by_plan.pop(None, [])]
    if not by_plan:
        # Task 0 knows best, unless all that it knows is that another never came.
        errors.sort(key=lambda error: isinstance(error, Dismissed) + isinstance(error, WorkerLost) / 2)
        raise errors[0] if errors else no_rows()
    boosters = []
    for _, pieces in sorted(by_plan.items()):
        boosters.append(Booster.from_bytes(b"".join(row["piece"] for row in pieces)))
        boosters[-1].timings = json.loads(pieces[0]["note"])
    return boosters
