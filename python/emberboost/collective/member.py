"""A worker's place in one attempt: its line to the tracker and its links to its neighbours."""

import socket
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from queue import Empty, SimpleQueue
from typing import Any

from emberboost.collective.access import Invitation, spell
from emberboost.collective.circle import Circle
from emberboost.collective.faults import Dismissed, LinkBroken, describe
from emberboost.collective.gate import Gate
from emberboost.collective.handshake import dial
from emberboost.collective.line import Line
from emberboost.collective.links import Link, Links
from emberboost.collective.sockets import reason
from emberboost.collective.topology import neighbours_of
from emberboost.collective.tracker import DOOR
from emberboost.collective.wire import Message
from emberboost.errors import ClusterError


class Member:
    """A context manager, which tells the tracker how its block ended and then waits for the attempt to end.

    `hosts` are addresses at which peers may reach this worker, tried before the one by which it reaches the tracker.
    With `patient`, a tracker that is not there yet is called again for `Access.patience`.
    """

    def __init__(self, invitation: Invitation, rank: int, hosts: Sequence[str] = (), *, patient: bool = False) -> None:
        self.rank, self._n_workers, self._access = rank, invitation.n_workers, invitation.access
        self._tracker = spell(invitation.host, invitation.port)
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self._callers: SimpleQueue[tuple[int, socket.socket] | None] = SimpleQueue()
        self._links = Links({})
        self._ended = threading.Event()
        self._end = ClusterError()
        self._open = ExitStack()
        connection = self._call_tracker(invitation, patient)
        self._hosts = list(dict.fromkeys([*hosts, connection.getsockname()[0]]))
        self._line = Line(connection, self._access, self._deliver, lambda: self._links.status())

    def __enter__(self) -> "Member":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._open:
            self._open.callback(self._line.close)
            self.send(Message("done") if error is None else Message("failed", describe(error)))
            if error is None or isinstance(error, Exception):
                self._ended.wait()
            if isinstance(error, LinkBroken):
                self.check()  # A peer may hear of the end first, and hang up. The tracker knows the cause.

    def connect(self) -> Circle:
        """Wait for all workers to join, and link up with the neighbours."""
        neighbours = neighbours_of(self.rank, self._n_workers)
        with ExitStack() as stack:
            address: dict[str, Any] = {"hosts": self._hosts, "port": 0, "n_workers": self._n_workers}
            if any(peer > self.rank for peer in neighbours):
                try:
                    gate = Gate(self._hosts, self._access, f"worker {self.rank}", len(neighbours), self._admit)
                except ClusterError:
                    self.send(Message("join", address))  # The tracker heeds only those who joined.
                    raise
                stack.callback(gate.close)
                address["port"] = gate.port
            addresses = {int(peer): where for peer, where in self.ask(Message("join", address)).fields.items()}
            connections = {peer: self._call(peer, addresses[peer]) for peer in sorted(neighbours) if peer < self.rank}
            while absent := neighbours - set(connections):
                connections.update([self._await_caller(min(absent), addresses[min(absent)], address["port"])])
        names = {peer: f"worker {peer} on {addresses[peer]['hosts'][0]}" for peer in neighbours}
        self._links = Links({peer: Link(connections[peer], names[peer]) for peer in neighbours})
        self.check()
        return Circle(self.rank, self._n_workers, self._links)

    def send(self, message: Message) -> None:
        self._line.send(message)

    def ask(self, message: Message) -> Message:
        """Send a message and wait for the reply."""
        self.check()
        self.send(message)
        reply = self._inbox.get()
        self.check()
        return reply

    def check(self) -> None:
        """Raise if the attempt is over."""
        if self._ended.is_set():
            raise self._end

    def _deliver(self, line: Line, message: Message) -> None:
        if message.kind in ("end", "lost") and not self._ended.is_set():
            why = message.fields.get("reason")
            self._end = (
                Dismissed(f"The tracker ended the fit: {why}")
                if message.kind == "end"
                else Dismissed(f"Lost the tracker at {self._tracker}, as {why}: see the log of its host.")
            )
            self._ended.set()
            self._links.interrupt()
            self._callers.put(None)
        self._inbox.put(message)

    def _call_tracker(self, invitation: Invitation, patient: bool) -> socket.socket:
        deadline = time.monotonic() + self._access.patience
        while True:
            try:
                return dial(invitation.host, invitation.port, self._access, DOOR, self.rank, self._access.timeout / 2)
            except OSError as error:
                if not patient or time.monotonic() > deadline:
                    raise ClusterError(
                        f"Worker {self.rank} on {socket.gethostname()} cannot reach the tracker at {self._tracker} "
                        f"({reason(error)}): set the tracker's host to an address that workers can reach, and the port "
                        "range to ports that are open."
                    ) from error
            time.sleep(self._access.beat / 4)

    def _call(self, peer: int, address: Mapping[str, Any]) -> socket.socket:
        failures = []
        for host in address["hosts"]:
            self.check()
            try:
                seconds = self._access.timeout / 2 / len(address["hosts"])
                connection = dial(host, address["port"], self._access, f"worker {peer}", self.rank, seconds)
            except OSError as error:
                failures.append(f"{spell(host, address['port'])} ({reason(error)})")
            else:
                return self._open.enter_context(connection)
        raise LinkBroken(
            f"Worker {self.rank} at {self._hosts[0]} cannot reach worker {peer} at {' or '.join(failures)}: "
            "set the port range to ports that are open between the workers."
        )

    def _admit(self, rank: int, connection: socket.socket) -> None:
        self._callers.put((rank, self._open.enter_context(connection)))

    def _await_caller(self, peer: int, address: Mapping[str, Any], port: int) -> tuple[int, socket.socket]:
        try:
            caller = self._callers.get(timeout=self._access.timeout + self._access.beat)
        except Empty:
            raise LinkBroken(
                f"Worker {peer} at {address['hosts'][0]} cannot reach worker {self.rank} at "
                f"{spell(self._hosts[0], port)}: set the port range to ports that are open between the workers."
            ) from None
        if caller is None:
            raise self._end
        return caller
