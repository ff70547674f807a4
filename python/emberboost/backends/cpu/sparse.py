"""The histograms of the sparse features: for each slot, a list of the bins that have rows."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from emberboost.backends.cpu import lists
from emberboost.backends.cpu.bins import Bins
from emberboost.backends.cpu.placement import Placement
from emberboost.backends.cpu.scratch import WORTH_A_THREAD, aligned_zeros, candidate_buffer, even_spans
from emberboost.backends.cpu.splits import BIN_BITS
from emberboost.backends.records import SPLIT, Allowed, Sharing
from emberboost.jit import Pool

_BINS_A_THREAD = 2**15


class SparseHistograms:
    """The features that this worker owns are shared out again among its threads, each of which keeps its own lists."""

    are_lists = True

    def __init__(self, bins: Bins, placement: Placement, threads: Pool, sharing: Sharing) -> None:
        self._bins, self._placement, self._threads, self._counted = bins, placement, threads, sharing.counted
        features, self._width = bins.features, 3 + len(sharing.counted)
        n_bins = -(-len(bins.sparse_keys) // 8) * 8
        self._scratch = [
            (aligned_zeros((n_bins * (self._width - 1),)), np.zeros(n_bins, np.uint8)) for _ in range(threads.n_threads)
        ]
        edges = even_spans(features, bins.n_dense, len(features), sharing.n_workers)
        n_parts = threads.n_parts(n_bins / sharing.n_workers, _BINS_A_THREAD)
        self._worker_keys = np.array(edges) << BIN_BITS
        self._part_keys = (
            np.array(even_spans(features, edges[sharing.rank], edges[sharing.rank + 1], n_parts)) << BIN_BITS
        )
        self._kept: list[dict[int, np.ndarray]] = [{} for _ in range(n_parts)]  # By slot.
        self._left = [candidate_buffer(features) for _ in range(n_parts)]
        self._built: list[list[np.ndarray]] = []  # By job: lists that are yet to be added together.
        self._row_cost = 4 + 2 * len(bins.entries) / max(1, bins.n_rows)

    def build(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, n_rows: int) -> None:
        bins, in_use = self._bins, set(nodes["slot"].tolist())
        self._kept = [{slot: own for slot, own in kept.items() if slot in in_use} for kept in self._kept]
        tasks = self._placement.divide(
            jobs, nodes, self._threads.n_parts(n_rows * self._row_cost, 2 * WORTH_A_THREAD), 0
        )
        by_node: dict[int, list[np.ndarray]] = {node: [] for node in jobs[:, 0].tolist()}
        shared = nodes, trees, *self._placement.arrays, self._counted, bins.entries, bins.row_starts

        def build_part(part: int) -> None:
            sums, marks = self._scratch[part]
            for task in tasks[part]:
                out = np.empty((min(lists.scatter(task, *shared, sums, marks), len(marks)) + 1, self._width), np.int64)
                n = lists.gather(sums, marks.view(np.uint64), bins.sparse_keys, self._counted, out)
                out.resize((n, self._width), refcheck=False)
                by_node[task[0]].append(out)

        self._threads.map(build_part, range(len(tasks)))
        self._built = list(by_node.values())

    def outgoing(self, jobs: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        """For each worker, the built bins of the features that it owns, with their job in their keys."""
        by_job = []
        for job in range(len(self._built)):
            merged, self._built[job] = self._sum(self._built[job]), []
            by_job.append(_cut(merged, self._worker_keys))
            merged[:, 0] |= job << lists.KEY_BITS
        return [np.concatenate(pieces) for pieces in zip(*by_job, strict=True)]

    def receive(self, jobs: np.ndarray, nodes: np.ndarray, parts: list[np.ndarray]) -> None:
        job_keys = np.arange(len(self._built) + 1) << lists.KEY_BITS
        for part in parts:
            part = np.require(part, requirements=["C", "W", "A"])
            for pieces, piece in zip(self._built, _cut(part, job_keys), strict=True):
                pieces.append(piece)
            part[:, 0] &= (1 << lists.KEY_BITS) - 1

    def search(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed) -> np.ndarray:
        """As for dense histograms."""
        found = np.zeros((len(self._kept), len(jobs), 2), SPLIT)
        built, self._built = [[_cut(piece, self._part_keys) for piece in pieces] for pieces in self._built], []
        slots, is_open, ids = nodes["slot"][jobs].tolist(), nodes["is_open"][jobs].tolist(), jobs.tolist()
        shared = nodes, trees, self._counted, self._bins.features, allowed.signs

        def search_part(part: int) -> None:
            kept = self._kept[part]
            for j, pieces in enumerate(built):
                kept[slots[j][0]] = self._sum([piece[part] for piece in pieces])
                if ids[j][1] >= 0:
                    lists.subtract(kept[slots[j][1]], kept[slots[j][0]], self._counted)
                for side, (node, slot) in enumerate(zip(ids[j], slots[j], strict=True)):
                    if node >= 0 and is_open[j][side]:
                        mask = allowed.masks[allowed.mask_of[j, side]]
                        n = lists.search(kept[slot], node, *shared, mask, self._left[part], found[part, j, side:])
                        kept[slot] = kept[slot][:n]

        self._threads.map(search_part, range(len(self._kept)))
        return found

    def _sum(self, pieces: list[np.ndarray]) -> np.ndarray:
        while len(pieces) > 1:
            out = np.empty((len(pieces[0]) + len(pieces[1]), self._width), np.int64)
            pieces = [*pieces[2:], out[: lists.merge(pieces[0], pieces[1], self._counted, out)]]
        return pieces[0]


def _cut(bins: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """The runs of a list between neighbouring keys, the first and last of which enclose it."""
    if len(keys) == 2:
        return [bins]
    column = bins[:, 0]  # `np.searchsorted` would copy it.
    return [bins[first:stop] for first, stop in pairwise(bisect_left(column, key) for key in keys.tolist())]
