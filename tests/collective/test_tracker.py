"""The first cause of a failure reaches the driver, with rank and host, and every worker ends."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest

from emberboost.collective import Access, Dismissed, Member, Message, Tracker, WorkerLost, access
from emberboost.errors import ClusterError, DataError, EmberboostError, ResourceError
from tests.workers import run_on_threads

QUICK = Access(timeout=1.0)


def forever(comm):
    while True:
        comm.allreduce(np.ones(1))


def serve(tracker):
    while not tracker.finished:
        tracker.receive()


def join(invitation, rank, fn=lambda comm: comm.allreduce(np.ones(1))[0], **options):
    with Member(invitation, rank, **options) as member:
        return fn(member.connect())


@pytest.mark.parametrize(
    ("raised", "kind", "text"),
    [
        (KeyError("boom"), EmberboostError, "A worker raised KeyError: 'boom'"),
        (DataError("Label 7 is bad: drop it."), DataError, "Label 7 is bad: drop it."),
        (MemoryError("8 GiB"), ResourceError, "ran out of memory"),
    ],
)
def test_c3_the_first_error_is_raised_with_rank_and_host(raised, kind, text):
    def fail_on_rank_2(comm):
        comm.allreduce(np.ones(1))
        if comm.rank == 2:
            raise raised
        forever(comm)

    with pytest.raises(kind) as caught:
        run_on_threads(5, fail_on_rank_2)
    first_line = str(caught.value).splitlines()[0]
    assert type(caught.value) is kind
    assert text in first_line
    assert "worker 2 on 127.0.0.1" in first_line
    assert ("fail_on_rank_2" in str(caught.value)) == (kind is EmberboostError)


def test_a_dead_worker_is_named_rather_than_the_links_that_its_death_broke(proxies):
    def die_on_rank_2(comm):
        comm.allreduce(np.ones(1))
        if comm.rank == 2:
            proxies[2, "worker 0"].close()
            proxies[2, "worker 1"].close()
            time.sleep(0.2)
            proxies[2, "tracker"].close()
        forever(comm)

    with pytest.raises(WorkerLost, match=r"^Lost worker 2 on 127\.0\.0\.1"):
        run_on_threads(3, die_on_rank_2)


def test_a_worker_that_hears_of_the_end_last_gives_the_cause_and_not_its_broken_link(monkeypatch):
    deliver = Member._deliver

    def late_on_rank_1(member, line, message):
        time.sleep(0.3 * (member.rank == 1 and message.kind == "end"))
        deliver(member, line, message)

    def fail(comm):
        raise DataError("Bad row.")

    monkeypatch.setattr(Member, "_deliver", late_on_rank_1)
    with ThreadPoolExecutor(2) as pool, pytest.raises(DataError), Tracker("127.0.0.1", 2, Access()) as tracker:
        pool.submit(join, tracker.invitation, 0, fail)
        last = pool.submit(join, tracker.invitation, 1, forever)
        serve(tracker)
    with pytest.raises(Dismissed, match="Bad row"):
        last.result()


def test_c5_a_silent_worker_is_lost_and_ends_itself(proxies):
    def fall_silent(comm):
        if comm.rank == 1:
            proxies[1, "tracker"].dropping = proxies[1, "worker 0"].dropping = True
        forever(comm)

    with pytest.raises(WorkerLost, match=r"Lost worker 1 on 127\.0\.0\.1, as it was silent for 1 s"):
        run_on_threads(2, fall_silent, QUICK)


def test_c5_a_link_that_drops_packets_is_named_by_both_ends(proxies):
    def cut_link(comm):
        comm.allreduce(np.ones(1))
        if comm.rank == 3:
            proxies[3, "worker 1"].dropping = True
        forever(comm)

    with pytest.raises(WorkerLost, match=r"Nothing sent by worker ([13]) on 127\S* has reached worker (?!\1)[13] on"):
        run_on_threads(4, cut_link, QUICK)


def test_c5_a_slow_worker_is_waited_for_even_with_full_buffers():
    def dawdle(comm):
        if comm.rank == 1:
            time.sleep(3)
        return comm.allreduce(np.ones(2**22))[0]

    assert run_on_threads(2, dawdle, Access(timeout=2.0)) == [2, 2]


def test_workers_that_wait_for_a_finished_one_do_not_hang():
    with pytest.raises(ClusterError, match="Nothing sent by worker 0"):
        run_on_threads(2, lambda comm: comm.rank and forever(comm), QUICK)


def test_a_worker_that_never_comes_is_reported_with_the_count(monkeypatch):
    monkeypatch.setattr(access, "LEAST_PATIENCE", 0)
    with ThreadPoolExecutor(2) as pool, Tracker("127.0.0.1", 3, QUICK) as tracker:
        results = [pool.submit(join, tracker.invitation, rank) for rank in (0, 2)]
        with pytest.raises(WorkerLost, match=r"2 of 3 workers .*worker 1 did not") as caught:
            serve(tracker)
    assert caught.value.n_present == 2
    assert all(isinstance(result.exception(), Dismissed) for result in results)


def test_a_speculative_twin_waits_for_the_end_and_disturbs_nothing():
    with ThreadPoolExecutor(3) as pool, Tracker("127.0.0.1", 2, Access()) as tracker:
        first = pool.submit(join, tracker.invitation, 0)
        while not tracker.n_joined:
            tracker.wake()
            tracker.receive()
        twin = Member(tracker.invitation, 0)
        twin_result = pool.submit(twin.connect)
        second = pool.submit(join, tracker.invitation, 1)
        serve(tracker)
        assert not twin_result.done()
    with twin:
        assert (first.result(), second.result(), type(twin_result.exception())) == (2, 2, Dismissed)


def test_workers_may_start_before_their_tracker():
    with Tracker("127.0.0.1", 1, Access()) as earlier:
        invitation = earlier.invitation
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(join, invitation, 0, patient=True)
        time.sleep(0.1)
        with Tracker("127.0.0.1", 1, invitation.access, invitation.port) as tracker:
            serve(tracker)
    assert result.result() == 1


def test_a_worker_that_counts_other_peers_is_refused():
    with ThreadPoolExecutor(1) as pool, Tracker("127.0.0.1", 2, Access()) as tracker:
        pool.submit(join, replace(tracker.invitation, n_workers=3), 0)
        with pytest.raises(ClusterError, match="counts 3 workers, but the tracker 2"):
            serve(tracker)


@pytest.mark.parametrize("encrypt", [False, True])
def test_large_messages_cross_in_both_directions(encrypt):
    payload = np.random.default_rng(0).bytes(2**24)

    def echo(invitation):
        with Member(invitation, 0) as member:
            member.connect()
            return member.ask(Message("echo", {"nan": float("nan")}, payload)).payload

    with ThreadPoolExecutor(1) as pool, Tracker("127.0.0.1", 1, Access(encrypt=encrypt)) as tracker:
        result = pool.submit(echo, tracker.invitation)
        while not tracker.finished:
            if (message := tracker.receive()) and message.kind == "echo":
                tracker.send(0, message)
    assert result.result() == payload


def test_c9_attempts_leave_no_sockets_or_threads_behind():
    def in_use():
        for thread in threading.enumerate():
            if thread.name == "emberboost-handshake":
                thread.join()
        return psutil.Process().num_fds(), sum(t.name.startswith("emberboost") for t in threading.enumerate())

    before = in_use()
    for _ in range(25):
        run_on_threads(3, lambda comm: comm.allreduce(np.ones(1)))
        with pytest.raises(EmberboostError, match="ZeroDivisionError"):
            run_on_threads(3, lambda comm: 1 / comm.rank and forever(comm))
    assert all(now <= then for now, then in zip(in_use(), before, strict=True))
