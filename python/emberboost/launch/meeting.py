"""Launched workers meet at rank 0, which hosts the tracker. After a failure, the launcher starts them again."""

import hmac
import ipaddress
import os
import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from emberboost.booster import Booster
from emberboost.collective import Access, Invitation, Member, Tracker, WorkerLost
from emberboost.data import Batch
from emberboost.errors import ClusterError
from emberboost.job import Assignment, access_for, gpu_in_turn, host_and_work, machine_memory, resources_for, work
from emberboost.launch.place import Place
from emberboost.params import Settings
from emberboost.training import Plan

SECRET = "EMBERBOOST_SECRET"
_SAME = "Workers find each other only if they have the same secret and parameters, and see the same Parquet files."


@dataclass(frozen=True)
class Meeting:
    place: Place
    invitation: Invitation

    @classmethod
    def arrange(cls, place: Place, settings: Settings) -> "Meeting":
        if not (secret := os.environ.get(SECRET, "").strip()):
            raise ClusterError(
                f"{place.n_workers} workers need a shared secret: set {SECRET} to the same random text on each, such "
                "as the output of `openssl rand -hex 32`."
            )
        if not (host := settings.tracker_host or place.host):
            raise ClusterError("The launcher does not say where rank 0 runs: give that host's address as tracker_host.")
        access = access_for(settings, os.fsencode(secret))
        port = access.port_range[0] if access.port_range else place.port
        assert port is not None
        return cls(place, Invitation(host, port, place.n_workers, access))

    def fit(self, plan: Plan, batches: Iterable[Batch], terms: str) -> Booster | None:
        """Train with the workers that were given the same `terms`. Only rank 0 gets the model."""
        place, host, port = self.place, self.invitation.host, self.invitation.port
        # Workers that disagreed on the files would silently skip or repeat rows, so the terms are part of the secret.
        access = self.invitation.access
        access = replace(access, secret=hmac.digest(access.secret, os.fsencode(f"{place.job} {terms}"), "sha256"))
        gpu = gpu_in_turn(plan.settings.device, place.rank_on_host)
        resources = resources_for(plan.settings, place.cores, machine_memory() // place.n_on_host, gpu=gpu)
        # A name that means loopback here means this host to the others.
        hosts = [host] if _resolve(host, access).is_loopback or place.rank == 0 else []
        if place.rank == 0:
            try:
                return host_and_work(Tracker(host, place.n_workers, access, port), [plan], batches, resources, hosts)[0]
            except WorkerLost as loss:
                if loss.n_present is None:
                    raise
                raise ClusterError(f"{loss}\n{_SAME}") from None
        try:
            member = Member(replace(self.invitation, access=access), place.rank, hosts, patient=True)
        except ClusterError as error:
            raise ClusterError(f"{error}\n{_SAME}") from None
        work(member, Assignment.of([plan]), batches, resources)
        return None


def _resolve(host: str, access: Access) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """A pod's name reaches DNS some time after the pod starts."""
    deadline = time.monotonic() + access.patience
    while True:
        try:
            return ipaddress.ip_address(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][4][0])
        except (socket.gaierror, UnicodeError) as error:
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The name of rank 0's host, {host}, did not resolve within {access.patience:g} s ({error}): check "
                    "that its pod is running, or raise timeout."
                ) from error
        time.sleep(access.beat / 2)
