"""Growing a round's trees, several at once, in step with the other workers.

In each wave, workers partition their own rows and build the smaller children's histograms. Each feature's sums go to
the one worker that owns it, which searches it; then only the winning splits are shared.
"""

from dataclasses import dataclass

import numpy as np

from emberboost.backends.records import GROWING, SPLIT, Sharing
from emberboost.model import NODE, Forest
from emberboost.params import Settings
from emberboost.training import nodes as bookkeeping
from emberboost.training.dataset import Dataset
from emberboost.training.permissions import Permissions
from emberboost.training.queues import BestFirst, DepthWise


@dataclass(frozen=True)
class Grown:
    """Trees whose values are still steps, and for each growing node its place in `forest.nodes`."""

    forest: Forest
    trees: np.ndarray
    places: np.ndarray


class Grower:
    """Its sizes follow from global numbers only, so that all workers make the same exchanges."""

    def __init__(self, dataset: Dataset, settings: Settings, n_outputs: int, max_step: float) -> None:
        self._dataset, self._settings, self._max_step = dataset, settings, max_step
        self._comm, bins, device = dataset.team.comm, dataset.bins, dataset.team.device
        self.permissions = Permissions(dataset, settings)
        counts_rows = settings.min_samples_leaf > 1
        self._rows_each = dataset.n_training // self._comm.n_workers + 1
        # A wave has at most a quarter as many parents as there are slots, which leaves half for kept histograms.
        widest = min(settings.max_leaves or 2**12, 2 ** min(settings.depth_limit - 1, 12))
        n_at_once = max(1, min(n_outputs, device.rows_at_once // self._rows_each))
        n_fitting = dataset.pool_bytes // (8 * (2 + counts_rows) * max(1, bins.n_pooled_bins))
        n_slots = max(8, min(n_fitting, 4 * widest * n_at_once, 2**14))
        self._max_wave = n_slots // 4
        self.n_at_once = max(1, min(n_at_once, self._max_wave // widest))
        sharing = Sharing(
            (1,) * counts_rows,
            n_slots,
            self.n_at_once,
            self._comm.rank,
            self._comm.n_workers,
            self.permissions.allows_all,
        )
        self.placement, self._histograms = device.growth(bins, dataset.team.threads, sharing)
        self._all_free = np.arange(n_slots, -1, -1)
        self._nodes, self._splits, self._n_nodes = np.zeros(0, GROWING), np.zeros(0, SPLIT), 0

    def grow(self, trees: np.ndarray, keys: np.ndarray) -> Grown:
        """Grow a tree for each TREE record, from the rows that `placement.start_round` was given."""
        settings, placement, n_trees = self._settings, self.placement, len(trees)
        queue = BestFirst(n_trees, settings.max_leaves) if settings.max_leaves else DepthWise()
        free, jobs, depth_limit = self._all_free.copy(), np.empty((n_trees, 2), np.int64), settings.depth_limit
        self._reserve(n_trees)
        self.permissions.plant(keys)
        bookkeeping.plant(
            self._nodes, trees, self._comm.allreduce(placement.plant(trees)), keys, self._max_step, free, jobs
        )
        n_read = n_trees * self._rows_each
        while True:
            n, ready = 0, np.empty(2 * len(jobs), np.int64)
            if len(jobs):
                best = self._search(jobs, trees, n_read)
                n = bookkeeping.adopt(
                    jobs, best, self._nodes, self._splits, depth_limit, free, 2 * self._max_wave, ready
                )
            parents = queue.pop(ready[:n], self._max_wave, self._nodes, self._splits)
            if not len(parents):
                return self._harvest(trees, queue.cut(self._n_nodes))
            first = self._n_nodes
            self._reserve(first + 2 * len(parents))
            nodes, splits, jobs = self._nodes, self._splits, np.empty((2 * len(parents), 2), np.int64)
            bookkeeping.expand(parents, nodes, first, splits, trees, self.permissions.signs, depth_limit)
            self.permissions.descend(parents, nodes, splits)
            counts = placement.partition(parents, nodes, splits)
            n, n_read = bookkeeping.schedule(parents, nodes, trees, counts, free, jobs)
            jobs, n_read = jobs[:n], n_read // self._comm.n_workers

    def add(self, grown: Grown, values: np.ndarray, margins: np.ndarray, sampled_only: bool = False) -> None:
        """Add to each row's margin the value of its leaf; `values` is by node of the forest that was just grown."""
        self.placement.add_leaves(
            self._nodes[: self._n_nodes], grown.trees, values[grown.places], margins, sampled_only
        )

    def _search(self, jobs: np.ndarray, trees: np.ndarray, n_rows: int) -> np.ndarray:
        comm, nodes = self._comm, self._nodes[: self._n_nodes]
        allowed, candidates = self.permissions.allowed(jobs, nodes), []
        for histograms in self._histograms:
            histograms.build(jobs, nodes, trees, allowed, n_rows)
            if comm.n_workers > 1:
                exchange = comm.alltoall if histograms.are_lists else comm.reduce_scatter
                histograms.receive(jobs, nodes, exchange(histograms.outgoing(jobs, nodes)))
            candidates.append(histograms.search(jobs, nodes, trees, allowed))
        found = (
            candidates[0]
            if len(candidates) == 1
            else np.concatenate([own.view(np.uint8) for own in candidates]).view(SPLIT)
        )
        if len(found) > 1:
            bookkeeping.keep_best(found, self._dataset.originals)
        if comm.n_workers > 1:
            found = np.array(comm.allgather(found[0].view(np.uint8))).view(SPLIT)
            bookkeeping.keep_best(found, self._dataset.originals)
        return found[0]

    def _reserve(self, n_nodes: int) -> None:
        self._n_nodes = n_nodes
        if n_nodes > len(self._nodes):
            self._nodes, self._splits = (
                np.concatenate([old, np.zeros(n_nodes, old.dtype)]) for old in (self._nodes, self._splits)
            )
        self.placement.reserve(len(self._nodes))

    def _harvest(self, trees: np.ndarray, is_cut: np.ndarray) -> Grown:
        n, bins = self._n_nodes, self._dataset.bins
        out, sources, sizes, places = (
            np.zeros(n, NODE),
            np.empty(n, np.int64),
            np.empty(len(trees), np.int64),
            np.empty(n, np.int64),
        )
        described = self._nodes[:n], self._splits, trees, is_cut, bins.features, bins.cuts, self._dataset.originals
        out = out[: bookkeeping.harvest(*described, out, sources, sizes, places)]
        members = np.empty(0, np.int32)
        if self._dataset.schema.categories:
            members = np.empty(np.add.reduce(out["set_size"], dtype=np.int64), np.int32)
            bookkeeping.harvest_sets(out, sources, self._splits, members)
        return Grown(Forest(out, sizes, members), trees, places)
