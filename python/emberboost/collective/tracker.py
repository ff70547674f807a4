"""The tracker introduces the workers of one attempt to each other, watches them, and keeps the first cause of failure.

It speaks with each worker over a `Line`:

    worker:  join (its addresses) ... any messages of the job ... done | failed (an error)
    tracker: start (its neighbours' addresses) ... replies ... end (a reason)

A worker keeps its links open until the end, even after failing, so its error always arrives before its peers' do.
"""

import math
import socket
import time
from collections.abc import Mapping
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from emberboost.collective.access import Access, Invitation
from emberboost.collective.faults import LinkBroken, WorkerLost, revive
from emberboost.collective.gate import Gate
from emberboost.collective.line import Line
from emberboost.collective.topology import neighbours_of
from emberboost.collective.wire import Message
from emberboost.errors import ClusterError

DOOR = "tracker"
_GRACE = 2.0  # Seconds to wait for the death behind a broken link.


class Tracker:
    """Workers reach it at `host`. It acts only inside `receive`, which one thread calls until `finished`."""

    def __init__(self, host: str, n_workers: int, access: Access, port: int | None = None) -> None:
        self._access, self._n_workers = access, n_workers
        self._inbox: SimpleQueue[tuple[int, Line, Message] | None] = SimpleQueue()
        self._callers: list[Line] = []
        self._lines: dict[int, Line] = {}
        self._addresses: dict[int, Mapping[str, Any]] = {}
        self._done: set[int] = set()
        self._joined_at = time.monotonic()
        self._suspicion: tuple[float, str] = (math.inf, "")
        listening = replace(access, port_range=(port, port)) if port else access
        self._gate = Gate([host], listening, DOOR, n_workers, self._admit)
        self.invitation = Invitation(host, self._gate.port, n_workers, access)

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._gate.close()
        cause = "it is complete" if error is None else str(error).partition("\n")[0] or type(error).__name__
        for line in self._callers:
            line.send(Message("end", {"reason": cause}))
            line.close()

    @property
    def n_joined(self) -> int:
        return len(self._lines)

    @property
    def finished(self) -> bool:
        return len(self._done) == self._n_workers

    def send(self, rank: int, message: Message) -> None:
        self._lines[rank].send(message)

    def wake(self) -> None:
        """From any thread, make `receive` return."""
        self._inbox.put(None)

    def receive(self) -> Message | None:
        """The next message of the job, or "started" once all have joined. Raises the attempt's first failure.

        Returns None when the attempt is finished, when woken, and after half a heartbeat of quiet.
        """
        while not self.finished:
            try:
                event = self._inbox.get(timeout=self._access.beat / 2)
            except Empty:
                event = None
            if event is None:
                self._check_deadlines()
                break
            try:
                if message := self._handle(*event):
                    return message
            except (LookupError, TypeError) as error:
                raise ClusterError(
                    f"Worker {event[0]} sent a malformed message: install the same Emberboost release on every host."
                ) from error
        return None

    def _admit(self, rank: int, connection: socket.socket) -> None:
        self._callers.append(Line(connection, self._access, lambda line, got: self._inbox.put((rank, line, got))))

    def _handle(self, rank: int, line: Line, message: Message) -> Message | None:
        """Act on a message, and return what the job should hear of it."""
        if message.kind == "join":
            return self._join(rank, line, message.fields)
        if self._lines.get(rank) is not line or rank in self._done:
            return None
        if message.kind == "done":
            self._done.add(rank)
        elif message.kind == "lost":
            raise WorkerLost(
                f"Lost {self._name(rank)}, as {message.fields['reason']}: see that host's log; a worker that is killed "
                "has often run out of memory."
            )
        elif message.kind == "failed":
            error = revive(message.fields, self._name(rank))
            if not isinstance(error, LinkBroken):
                raise error
            self._suspicion = min(self._suspicion, (time.monotonic() + _GRACE, str(error)))
        else:
            return message
        return None

    def _join(self, rank: int, line: Line, address: Mapping[str, Any]) -> Message | None:
        if rank >= self._n_workers or address["n_workers"] != self._n_workers:
            raise ClusterError(
                f"Worker {rank} counts {address['n_workers']} workers, but the tracker {self._n_workers}: "
                "start them all with the same number."
            )
        if rank in self._lines:
            # A speculative twin. It waits for the end: if it finished, the original might be killed.
            return None
        self._addresses[rank] = {"hosts": [address["hosts"][0], *address["hosts"][1:]], "port": address["port"]}
        self._lines[rank] = line
        self._joined_at = time.monotonic()
        if self.n_joined < self._n_workers:
            return None
        for each in self._lines:
            peers = {str(peer): self._addresses[peer] for peer in neighbours_of(each, self._n_workers)}
            self.send(each, Message("start", peers))
        return Message("started")

    def _check_deadlines(self) -> None:
        now, timeout, patience = time.monotonic(), self._access.timeout, self._access.patience
        if now > self._suspicion[0]:
            raise WorkerLost(self._suspicion[1])
        if 0 < self.n_joined < self._n_workers and now - self._joined_at > patience:
            absent = min(set(range(self._n_workers)) - set(self._lines))
            raise WorkerLost(
                f"Only {self.n_joined} of {self._n_workers} workers came within {patience:g} s (worker {absent} did "
                "not): ask for fewer workers, free the cluster, or raise timeout.",
                self.n_joined,
            )
        stalls = {rank: line.heard for rank, line in self._lines.items() if rank not in self._done}
        # While one worker is busy the others may wait for it. Once all wait, nothing can move again. The margin lets a
        # worker that froze while waiting be found by its silence first.
        if stalls and all(stall.get("seconds", 0) > timeout + self._access.beat for stall in stalls.values()):
            raise self._blame(stalls)

    def _blame(self, stalls: Mapping[int, Mapping[str, Any]]) -> ClusterError:
        """Find the link on which bytes left and never arrived."""
        for rank, stall in stalls.items():
            source = stall["source"]
            if source in self._done or (
                source in stalls and stalls[source]["sent"][str(rank)] > stall["received"][str(source)]
            ):
                return WorkerLost(
                    f"Nothing sent by {self._name(source)} has reached {self._name(rank)} for "
                    f"{self._access.timeout:g} s: check the network between those hosts."
                )
        return ClusterError("Workers are out of step, each waiting for another: install the same Emberboost release.")

    def _name(self, rank: int) -> str:
        return f"worker {rank} on {self._addresses[rank]['hosts'][0]}"
