"""Where each node's rows are."""

from functools import reduce
from itertools import pairwise

import numpy as np

from emberboost.backends.cpu import histograms, partition, words
from emberboost.backends.cpu.bins import Bins
from emberboost.backends.cpu.scratch import WORTH_A_THREAD
from emberboost.backends.records import Sharing
from emberboost.jit import Pool

_SHARD_ROWS = 2**17


class Placement:
    """The rows of the trees that grow at once. The first `n_sampled` shards are those that histograms read."""

    def __init__(self, bins: Bins, threads: Pool, sharing: Sharing) -> None:
        self._bins, self._threads, self._is_alone = bins, threads, sharing.n_workers == 1
        self._rows = np.empty(2 * sharing.n_trees * bins.n_rows, np.uint32)
        self._ranges = np.zeros((0, 0, 2), np.int64)
        most_bins, parts = int(bins.features["size"].max(initial=0)), range(threads.n_threads)
        self._goes_left = [np.zeros(most_bins + 64, np.uint8) for _ in parts]
        self._has_short, self._has_sparse = len(bins.short_offsets) > 0, bins.n_dense < len(bins.features)
        self._marks = [np.zeros(bins.n_rows if self._has_sparse else 0, np.uint8) for _ in parts]
        self._row_cost = bins.dense_row_cost + len(bins.sparse.entries) / max(1, bins.n_rows)
        # Each of a node's shards has a fixed cost, so trees with many nodes get larger ones.
        is_large = sharing.n_slots >= 512 * sharing.n_trees and not bins.is_paged
        self._shard_rows = _SHARD_ROWS * (2 if is_large else 1)

    def start_round(self, order: np.ndarray, n_chosen: int, gradients: np.ndarray) -> None:
        """`order` lists the round's sampled rows and then all others, each part ascending."""
        self._order, self._n_chosen, self._gradients = order, n_chosen, gradients
        self.takes_all = 2 * n_chosen == gradients.shape[1]
        n_threads = self._threads.n_parts(n_chosen * self._row_cost, WORTH_A_THREAD)
        sampled, riding = (
            -(-n // self._shard_rows // n_threads) * n_threads for n in (n_chosen, len(order) - n_chosen)
        )
        self.n_sampled = sampled = max(sampled, 1)
        edges = [n_chosen * s // sampled for s in range(sampled + 1)]
        edges += [n_chosen + (len(order) - n_chosen) * s // riding for s in range(1, riding + 1)]
        self._shards = np.array(list(pairwise(edges)))
        self._spans = np.array(
            [(order[a], order[b - 1] + 1) if a < b else (0, 0) for a, b in pairwise(edges)], np.int64
        )
        if self._ranges.shape[1] != len(self._shards):
            self._ranges = np.zeros((len(self._ranges), len(self._shards), 2), np.int64)

    def reserve(self, n_nodes: int) -> None:
        if n_nodes > len(self._ranges):
            self._ranges = np.concatenate(
                [self._ranges, np.zeros((n_nodes - len(self._ranges), *self._ranges.shape[1:]), np.int64)]
            )

    def plant(self, trees: np.ndarray) -> np.ndarray:
        n_rows = len(self._order)
        self._ranges[: len(trees)] = self._shards + n_rows * np.arange(len(trees))[:, None, None]
        described = [(self._gradients[own["output"]], words.scales_of(own)) for own in trees]
        spans, least = self._threads.spans, WORTH_A_THREAD * 2 // len(trees) + 1
        sums, n_summed = np.zeros((len(trees), 3), np.int64), self._n_chosen

        def make_words(span: slice) -> list[tuple[int, int]]:
            return [words.make_words(pairs[2 * span.start : 2 * span.stop], scales) for pairs, scales in described]

        def plant_span(span: slice) -> list[tuple[int, int]]:
            order, rows = self._order[span], self._rows[span.start :]
            return [
                words.plant_rows(order, n_summed - span.start, *own, rows[t * n_rows :])
                for t, own in enumerate(described)
            ]

        if trees[0]["is_narrow"]:
            of_all = spans(make_words, self._gradients.shape[1] // 2, least)
            if self.takes_all:
                sums[:, :2], n_summed = np.add.reduce(of_all), 0
        sums[:, :2] += np.add.reduce(spans(plant_span, n_rows, least))
        sums[:, 2] = self._n_chosen
        return sums

    def divide(self, jobs: np.ndarray, nodes: np.ndarray, n_parts: int, spare: int) -> list[np.ndarray]:
        """For each part, its tasks in building the jobs' histograms."""
        tasks, edges = np.empty((len(jobs) + n_parts, 4), np.int64), np.empty(n_parts + 1, np.int64)
        histograms.divide(jobs, nodes, self._ranges, self.n_sampled, spare, tasks, edges)
        return [tasks[first:stop] for first, stop in pairwise(edges.tolist())]

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `ranges`, `rows` and `gradients` that histogram kernels take."""
        return self._ranges, self._rows, self._gradients

    def partition(self, parents: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> np.ndarray:
        bins = self._bins
        shorts = bins.short_columns if self._has_short else None
        sparse = bins.sparse.columns if self._has_sparse else None
        n_parts = 1
        if len(self._shards) > 1 and self._threads.n_threads > 1:
            n_parts = self._threads.n_parts(partition.cost(parents, self._ranges), WORTH_A_THREAD)

        def partition_part(part: int) -> np.ndarray:
            shards, counts = np.arange(part, len(self._shards), n_parts), np.zeros((len(parents), 2), np.int64)
            shared = parents, shards, nodes, found, bins.features, self._ranges, self._rows, self._goes_left[part]
            columns = bins.byte_columns, shorts, sparse
            partition.partition(*shared, *columns, self._spans, self._marks[part], self.n_sampled, counts)
            return counts

        counts = reduce(np.add, self._threads.map(partition_part, range(n_parts)))
        return counts if self._is_alone else counts[:0]

    def add_leaves(
        self, nodes: np.ndarray, trees: np.ndarray, values: np.ndarray, margins: np.ndarray, sampled_only: bool
    ) -> None:
        n_parts = self._threads.n_parts(len(trees) * len(self._order), WORTH_A_THREAD)
        n_shards = self.n_sampled if sampled_only else len(self._shards)

        def add_part(part: int) -> None:
            partition.add_leaves(
                np.arange(part, n_shards, n_parts), nodes, trees, values, self._ranges, self._rows, margins
            )

        self._threads.map(add_part, range(n_parts))
