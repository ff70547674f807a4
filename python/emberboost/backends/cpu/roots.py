"""The roots' histograms of the byte features, from their columns.

A root that has all rows needs no gather, so it can take a few features at a time, whose sums stay in L1. Two trees'
roots have the same rows, and share each update, unless rows are counted.
"""

import numpy as np

from emberboost.backends.cpu.bins import Bins
from emberboost.backends.cpu.histograms import BYTE_ENTRIES, quantised
from emberboost.backends.cpu.scratch import WORTH_A_THREAD, aligned_zeros
from emberboost.backends.records import BYTE
from emberboost.jit import Pool, add_lanes, kernel, read_lanes, u64

_TILE = 2**13
_LEAST_VALUES = 2**22  # For all trees together. Fewer would not repay compiling the kernel.


def suits(bins: Bins, n_rows: int, n_trees: int) -> bool:
    """Features with few bins are better off sharing a byte, and paged ones are read by row alone."""
    sizes = bins.features["size"][bins.by_store[BYTE]]
    is_large = n_rows >= 2 * _TILE and n_rows * n_trees * len(sizes) >= _LEAST_VALUES
    return is_large and len(sizes) >= 7 and sizes.mean() >= 128 and not bins.is_paged


class Roots:
    def __init__(self, bins: Bins, threads: Pool, counted: tuple[int, ...], n_trees: int) -> None:
        self._bins, self._threads, self._counted = bins, threads, counted
        self._n_together = 1 if counted else min(n_trees, 2)
        self._lanes = (0,) * (4 if counted else 2 * self._n_together)
        self._at_once = (0,) * (7 if len(self._lanes) == 2 else 4)
        n_sums = (len(bins.byte_columns) + len(self._at_once)) * BYTE_ENTRIES * len(self._lanes)
        self._sums = aligned_zeros((threads.n_threads, -(-n_sums // 8) * 8))
        self._tiles = aligned_zeros((threads.n_threads, _TILE * len(self._lanes)))

    def add(
        self, trees: np.ndarray, gradients: np.ndarray, masks: np.ndarray, pool: np.ndarray, slots: np.ndarray
    ) -> None:
        """Add to each tree's slot the sums of the features that its mask allows; of all, if the masks have width 0."""
        bins, n_rows = self._bins, gradients.shape[1] // 2
        n_parts = self._threads.n_parts(n_rows * len(bins.byte_columns) / 4, WORTH_A_THREAD)

        def sum_part(part: int) -> None:
            rows = n_rows * part // n_parts, n_rows * (part + 1) // n_parts
            shapes, scratch = (self._counted, self._lanes, self._at_once), (self._tiles[part], self._sums[part])
            _sum_columns(rows, trees[own], gradients, bins.byte_columns.reshape(-1), starts, *shapes, *scratch)

        for first in range(0, len(trees), self._n_together):
            own, chosen = slice(first, first + self._n_together), bins.by_store[BYTE]
            features = bins.features.take(chosen[masks[own][:, chosen].any(axis=0)] if masks.size else chosen)
            starts = np.zeros(-(-len(features) // len(self._at_once)) * len(self._at_once), np.int64)
            starts[: len(features)] = features["place"].astype(np.int64) * bins.n_rows
            self._threads.map(sum_part, range(n_parts))
            _move(self._sums[:n_parts], features, len(self._lanes), 2 + len(self._counted), pool, slots[own])


@kernel
def _sum_columns(
    rows: tuple[int, int],
    trees: np.ndarray,
    gradients: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,  # Of the columns to sum, padded to whole passes.
    counted: tuple[int, ...],
    lanes: tuple[int, ...],  # Its length is that of an entry.
    at_once: tuple[int, ...],  # Its length is the columns of a pass.
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    width, n_lanes = len(lanes), 2 + len(counted)
    for i in range(len(starts) * BYTE_ENTRIES * width):
        sums[i] = 0
    for first in range(rows[0], rows[1], _TILE):
        n = min(_TILE, rows[1] - first)
        for t in range(len(trees)):
            pairs, scales = gradients[trees[t]["output"]][2 * first :], (trees[t]["scale_g"], trees[t]["scale_h"])
            out = tile[t * n_lanes :]
            for i in range(n):
                out[width * i], out[width * i + 1] = quantised(pairs, i, scales)
                if n_lanes == 3:
                    out[width * i + 2] = 1
        for c in range(0, len(starts), len(at_once)):
            own, bins, bases = sums[c * BYTE_ENTRIES * width :], columns[first:], read_lanes(starts, c, at_once)
            for i in range(n):
                values = read_lanes(tile, i * width, lanes)
                for f in range(len(at_once)):
                    add_lanes(own, (BYTE_ENTRIES * f + bins[u64(bases[f] + i)]) * width, values)


@kernel
def _move(
    sums: np.ndarray, features: np.ndarray, width: int, n_lanes: int, pool: np.ndarray, slots: np.ndarray
) -> None:
    for f in range(len(features)):
        for t in range(len(slots)):
            out = pool[slots[t]][features[f]["offset"] * n_lanes :]
            for part in range(len(sums)):
                own = sums[part][f * BYTE_ENTRIES * width + t * n_lanes :]
                for found in range(features[f]["size"]):
                    for lane in range(n_lanes):
                        out[u64(found * n_lanes + lane)] += own[u64(found * width + lane)]
