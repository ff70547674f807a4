"""The histograms of all features: a pool of slots on the device, each with an entry for every bin."""

import cupy
import numpy as np

from emberboost.backends.cpu.scratch import worker_shares
from emberboost.backends.cpu.words import rounded
from emberboost.backends.cuda.bins import Bins
from emberboost.backends.cuda.memory import copy_out, upload
from emberboost.backends.cuda.modules import THREADS, card, module
from emberboost.backends.cuda.placement import Placement
from emberboost.backends.cuda.splits import Search
from emberboost.backends.records import GROWING, SPLIT, TREE, Allowed, Sharing

_BUILDERS = 1024  # Threads of a block that builds; its histograms leave room for no second block on a processor.


class Histograms:
    """A wave makes one copy to the device and one back, which is the only time that the host waits."""

    are_lists = False

    def __init__(self, bins: Bins, placement: Placement, sharing: Sharing) -> None:
        self._bins, self._placement, self._card = bins, placement, card()
        self._may_swap, counts_rows = int(sharing.n_workers == 1), bool(sharing.counted)
        self._n_words, n_lanes = 4 + counts_rows, 2 + counts_rows
        self._n_cached = min(8192, self._card.shared_bytes // (4 * (self._n_words + 1)))
        names = {"Node": GROWING, "Tree": TREE, "ROUNDED": rounded, "CACHED": self._n_cached}
        self._kernels = module("jobs.cuh", "histograms.cu", COUNTED=counts_rows, WIDTH=bins.width, **names)
        slot_size = -(-bins.n_pooled_bins * n_lanes // 16) * 16
        self._pool = cupy.empty((sharing.n_slots, slot_size), np.int64), slot_size
        self._starts, self._read, self._is_swapped = cupy.empty((3, sharing.n_slots + 1), np.int64)
        self._signs: cupy.ndarray = None

        self._shares, (first, stop) = worker_shares(bins.features, sharing)
        self._share = self._shares[sharing.rank]
        # Ties between dense and sparse features go by their original order, which only the grower knows.
        runs = (first, min(stop, bins.n_dense)), (max(first, bins.n_dense), stop)
        self._searches = [Search(bins, *run, counts_rows) for run in runs if run[0] < run[1]]

    def build(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed, n_rows: int) -> None:
        bins, placement, launch, n = self._bins, self._placement, self._kernels.launch, len(jobs)
        self._jobs = listed, sides = upload(jobs, nodes.take(jobs))
        plan = self._starts, self._read
        whose = placement.ranges, self._may_swap, *plan, self._is_swapped
        launch("prepare", self._grid(n), THREADS, n, listed, sides, *whose, *self._pool)
        wave = n, sides, placement.trees, *plan, placement.rows, *placement.gradients, *self._pool
        grid = (self._card.n_processors,)
        if bins.n_groups:
            described = bins.codes, bins.n_rows, bins.n_groups, bins.member_offsets
            launch("build_bytes", grid, _BUILDERS, *wave, *described, shared=4 * self._n_words * 256 * bins.width)
        if len(bins.byte_columns) < len(bins.features):
            others = bins.short_columns, bins.n_rows, len(bins.short_columns), bins.short_offsets, bins.spans
            shared = 4 * (self._n_words + 1) * self._n_cached
            launch("build_others", grid, _BUILDERS, *wave, *others, bins.entries, shared=shared)

    def outgoing(self, jobs: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        slots = cupy.asarray(nodes["slot"][jobs[:, 0]])
        return [self._pool[0][slots, share].get() for share in self._shares]

    def receive(self, jobs: np.ndarray, nodes: np.ndarray, summed: np.ndarray) -> None:
        self._pool[0][cupy.asarray(nodes["slot"][jobs[:, 0]]), self._share] = cupy.asarray(summed)

    def search(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed) -> np.ndarray:
        if not self._searches:
            return np.zeros((1, *jobs.shape), SPLIT)
        if self._signs is None:
            self._signs = cupy.asarray(allowed.signs)
        share = self._share.start, self._share.stop
        self._kernels.launch(
            "derive", self._grid(len(jobs)), THREADS, *self._jobs, self._is_swapped, *self._pool, *share
        )
        masks = upload(allowed.masks, allowed.mask_of.astype(np.int64)) if allowed.masks.size else (None, None)
        wave = *self._jobs, self._placement.trees, *self._pool, self._bins.described
        out = cupy.empty((len(self._searches), jobs.size * SPLIT.itemsize), np.uint8)
        for index, search in enumerate(self._searches):
            search.run(jobs.size, wave, self._signs, masks, out[index])
        return copy_out(out, np.empty((len(self._searches), *jobs.shape), SPLIT))

    def _grid(self, n_jobs: int) -> tuple[int, int]:
        """For a kernel that goes over each job's slot."""
        return max(1, min(self._pool[1] // (2 * THREADS), 16 * self._card.n_processors // n_jobs)), n_jobs
