"""The histograms of the dense features: a pool of slots, each with an entry for every bin."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from emberboost.backends.cpu import histograms, roots, set_splits, splits
from emberboost.backends.cpu.bins import BLOCK_BYTES, Bins
from emberboost.backends.cpu.placement import Placement
from emberboost.backends.cpu.scratch import (
    WORTH_A_THREAD,
    candidate_buffer,
    even_spans,
    l1_buffers,
    l1_bytes,
    worker_shares,
)
from emberboost.backends.records import MAX_SET, SPLIT, Allowed, Sharing
from emberboost.data.pages import aligned
from emberboost.jit import Pool

_PAGED_BYTES = 2**26  # Of bins on disk that all of a wave's nodes read before any reads the next.
_STRETCH_ROWS = 2**13  # Of a node, which repay moving their sums to its histogram.


class DenseHistograms:
    are_lists = False

    def __init__(self, bins: Bins, placement: Placement, threads: Pool, sharing: Sharing) -> None:
        self._bins, self._placement, self._threads = bins, placement, threads
        self._counted, self._n_slots, n_lanes = sharing.counted, sharing.n_slots, 2 + len(sharing.counted)
        n_spare = threads.n_threads * (roots.N_TOGETHER if sharing.n_trees > 1 else 1)
        self._pool = aligned((sharing.n_slots + n_spare, -(-bins.n_dense_bins * n_lanes // 8) * 8), make=np.empty)
        n_sums = BLOCK_BYTES * histograms.BYTE_ENTRIES * 2 * (n_lanes - 1)
        self._scratch = [l1_buffers(n_sums, histograms.TILE_SIZE) for _ in range(threads.n_threads)]
        self._left = [candidate_buffer(bins.features) for _ in range(threads.n_threads)]
        self._has_sets = bool(bins.features["is_categorical"].any())
        room = (MAX_SET + int(bins.features["n_bins"][: bins.n_dense].max(initial=0))) * self._has_sets
        self._ranks = [(np.empty((3, room)), np.empty((5, room), np.int64)) for _ in range(threads.n_threads)]
        self._shares, self._owned = worker_shares(bins.features[: bins.n_dense], sharing)
        self._share = self._shares[sharing.rank]
        entries = [histograms.entry_for(self._counted, is_narrow) for is_narrow in (False, True)]
        self._by_scale = [(entry, histograms.passes_for(bins, entry, l1_bytes())) for entry in entries]
        self._wanted: np.ndarray | None = None
        self._outbox = np.empty(0, np.int64)
        self._searches: dict[int, list[tuple[int, int, np.ndarray, np.ndarray]]] = {}

    def build(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed, n_rows: int) -> None:
        placement = self._placement
        if jobs[0, 0] == 0:
            self._wanted = (
                self._bins.bytes_wanted(allowed.by_tree) if allowed.by_tree.size and len(self._bins.blocks) else None
            )
            self._entry, self._n_passes = self._by_scale[bool(trees[0]["is_narrow"])]
            gradients = placement.arrays[2]
            if placement.takes_all and not self._counted and roots.suits(self._bins, gradients.shape[1] // 2, trees):
                self._build(jobs, nodes, trees, n_rows, with_bytes=False)
                self._roots.add(trees, gradients, allowed.by_tree, nodes["slot"][: len(trees)].copy())
                return
        self._build(jobs, nodes, trees, n_rows)

    def outgoing(self, jobs: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        slots, parts = nodes["slot"][jobs[:, 0]], []
        if len(self._outbox) < len(slots) * self._pool.shape[1]:  # It is kept, since fresh pages are slow to touch.
            self._outbox = np.empty(2 * len(slots) * self._pool.shape[1], np.int64)
        for share in self._shares:
            parts.append(self._outbox[len(slots) * share.start : len(slots) * share.stop].reshape(len(slots), -1))
            histograms.copy_share(self._pool, slots, share.start, parts[-1])
        return parts

    def receive(self, jobs: np.ndarray, nodes: np.ndarray, summed: np.ndarray) -> None:
        self._pool[nodes["slot"][jobs[:, 0]], self._share] = summed

    def search(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed) -> np.ndarray:
        parts = self._search_parts(
            self._threads.n_parts(2 * len(jobs) * (self._share.stop - self._share.start), WORTH_A_THREAD)
        )
        step = 1 + self._has_sets
        found = np.zeros((max(1, len(parts) * step), len(jobs), 2), SPLIT)
        shared = jobs, nodes, trees, self._pool, self._counted, self._bins.features

        def search_part(part: int) -> None:
            first, stop, categorical, cautions = parts[part]
            splits.search(*shared, first, stop, *allowed[:3], self._left[part], found[step * part])
            if len(categorical):
                masks, scratch = (allowed.masks, allowed.mask_of), self._ranks[part]
                set_splits.search_sets(*shared, categorical, cautions, *masks, *scratch, found[step * part + 1])

        self._threads.map(search_part, range(len(parts)))
        return found

    @cached_property
    def _roots(self) -> roots.Roots:
        return roots.Roots(self._bins, self._threads, self._pool, self._n_slots)

    def _build(
        self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, n_rows: int, with_bytes: bool = True
    ) -> None:
        bins, pool = self._bins, self._pool
        if not with_bytes and not len(bins.short_offsets):
            pool[nodes["slot"][jobs[:, 0]]] = 0
            return
        n_parts = self._threads.n_parts(
            n_rows * bins.dense_row_cost + len(jobs) * bins.n_dense_bins / 2, WORTH_A_THREAD
        )
        tasks = self._placement.divide(jobs, nodes, n_parts, self._n_slots)
        n_together = self._shards_together(n_rows / len(jobs))

        def build_part(part: int) -> None:
            shared = tasks[part], nodes, trees, *self._placement.arrays, self._counted, pool, n_together
            if len(bins.short_offsets):
                pool[tasks[part][:, 1]] = 0
                histograms.build_shorts(*shared, bins.short_rows, bins.short_offsets)
            if with_bytes:
                histograms.build_bytes(
                    *shared,
                    bins.codes,
                    bins.blocks,
                    bins.packed,
                    self._wanted,
                    self._entry,
                    self._n_passes,
                    *self._scratch[part],
                )

        self._threads.map(build_part, range(n_parts))
        for own in tasks[1:]:
            if len(own) and own[0, 1] >= self._n_slots:
                pool[nodes["slot"][own[0, 0]]] += pool[own[0, 1]]

    def _shards_together(self, rows_a_node: float) -> int:
        """Nodes share lines of the cache and pages of the disk, so all read a few shards before any reads the next."""
        if (n_shards := self._placement.n_sampled) == 1:
            return 1
        n_cached = max(2, math.ceil(n_shards * _STRETCH_ROWS / max(1, rows_a_node)))
        n_paged = math.ceil(n_shards * _PAGED_BYTES / max(_PAGED_BYTES, self._bins.paged_row_bytes))
        return min(n_cached if n_cached <= 4 else n_shards, n_paged)

    def _search_parts(self, n_parts: int) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
        if n_parts not in self._searches:
            features, self._searches[n_parts] = self._bins.features, []
            for first, stop in pairwise(even_spans(features, self._owned[0], self._owned[1], n_parts)):
                if first < stop:
                    categorical = first + np.flatnonzero(features["is_categorical"][first:stop])
                    cautions = set_splits.cautions_for(features["n_bins"][categorical])
                    self._searches[n_parts].append((first, stop, categorical, cautions))
        return self._searches[n_parts]
