"""Counts what one worker sends per tree, and checks the count of trips over a link with a real delay.

    python -m integration.clusters.traffic

The second part needs root, iproute2, vde-switch and vde-wirefilter.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from emberboost.collective import Access, Member, Tracker
from emberboost.data import Batch, Features
from emberboost.params import Settings
from emberboost.training import Plan, Resources, train
from integration.clusters.daemons import Daemons, wait_until
from integration.clusters.hosts import Network
from tests.workers import run_on_threads

N_ROUNDS = 11


class Meter:
    """A monitor that reads the communicator's counts after each round."""

    def __init__(self, comm):
        self._comm, self.readings = comm, []

    def begin(self, fingerprint, blank):
        return blank

    def after_round(self, record, trees):
        self.readings.append((replace(self._comm.traffic), time.perf_counter()))
        return False


def per_tree(comm):
    """Bytes, trips and seconds for a tree of depth 6 on 28 features."""
    values = np.random.default_rng(0).normal(size=(40_000, 28))[comm.rank :: comm.n_workers]
    batch, meter = Batch(Features.dense(values), label=np.sin(values).sum(axis=1)), Meter(comm)
    train([batch], Plan(Settings.check("regression", {"max_iter": N_ROUNDS})), Resources(), comm, meter)
    (first, start), (last, end) = meter.readings[0], meter.readings[-1]
    return np.array([last.n_bytes - first.n_bytes, last.n_trips - first.n_trips, end - start]) / (N_ROUNDS - 1)


def over_delayed_link(milliseconds):
    """`per_tree` of rank 0, for two workers on hosts that are `milliseconds` apart each way."""
    with tempfile.TemporaryDirectory() as folder, Network() as network, Daemons(folder) as daemons:
        hosts = [network.add_host(name) for name in ("near", "far")]
        switch, _ = network.join(*hosts)
        switch.run("ip", "link", "add", "name", "br1", "up", "type", "bridge")
        switch.run("ip", "link", "set", "dev", "far", "master", "br1")
        for tap, bridge in (("tap1", "br1"), ("tap0", "br0")):
            switch.run("ip", "tuntap", "add", "dev", tap, "mode", "tap")
            switch.run("ip", "link", "set", "dev", tap, "master", bridge, "up")
        plug = Path(folder) / "plug"
        endless = [*switch.prefix, "sh", "-c", 'sleep infinity | "$@"', "-"]  # Both tools stop when their input ends.
        daemons.start("hub", [*endless, "vde_switch", "--hub", "--tap", "tap1", "--sock", plug])
        wait_until((plug / "ctl").exists, "the hub")
        daemons.start("filter", [*endless, "wirefilter", "-v", f"{plug}:tap://tap0", "-d", milliseconds])

        def run(rank):
            with hosts[rank].entered(), Member(tracker.invitation, rank, patient=True) as member:
                return per_tree(member.connect())

        with hosts[0].entered(), ThreadPoolExecutor(2) as pool, Tracker(hosts[0].address, 2, Access()) as tracker:
            results = pool.map(run, range(2))
            while not tracker.finished:
                tracker.receive()
        return next(results)


if __name__ == "__main__":
    print("Workers | kB per tree | Trips per tree")
    for n_workers in (2, 3, 4, 8, 16, 33, 64):
        n_bytes, n_trips, _ = np.max(run_on_threads(n_workers, per_tree), axis=0)
        print(f"{n_workers} | {n_bytes / 1000:.0f} | {n_trips:.0f}", flush=True)
    print("Delay, ms | Trips x delay, ms | Measured per tree, ms")
    for delay in (5, 20, 50):
        _, n_trips, seconds = over_delayed_link(delay)
        print(f"{delay} | {n_trips * delay:.0f} | {1000 * seconds:.0f}", flush=True)
