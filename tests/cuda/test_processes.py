"""Workers in processes of their own, on one card."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from emberboost import Booster
from emberboost.collective import Access, Member, Tracker
from emberboost.params import Settings
from emberboost.training import Plan, Resources, Unwatched, train
from tests.training.fitting import batches_of, fit, mixed_rows
from tests.training.problems import assert_same

GIVEN = {"max_iter": 3, "subsample": 0.8}


def work(invitation, rank, n_rows):
    (X, y), plan = mixed_rows(n_rows), Plan(Settings.check("regression", GIVEN | {"device": "cuda"}))
    with Member(invitation, rank) as member:
        batches = batches_of(X, {"label": y}, np.arange(rank, n_rows, 2))
        return Booster(train(batches, plan, Resources(gpu=0), member.connect(), Unwatched()))


def test_two_processes_grow_the_trees_of_one_cpu(scale):
    spawn, n_rows = multiprocessing.get_context("spawn"), 500 * scale
    with ProcessPoolExecutor(2, spawn) as pool, Tracker("127.0.0.1", 2, Access()) as tracker:
        results = [pool.submit(work, tracker.invitation, rank, n_rows) for rank in range(2)]
        while not tracker.finished:
            tracker.receive()
    for result in results:
        assert_same(result.result(), fit("regression", *mixed_rows(n_rows), **GIVEN))
