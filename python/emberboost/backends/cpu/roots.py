"""The histograms of several narrow trees' roots, from the byte features' columns.

The roots have the same rows, so four of them share each update. They need no gather either, so they can take a few
features at a time, whose sums stay in L1.
"""

import numpy as np

from emberboost.backends.cpu.bins import Bins
from emberboost.backends.cpu.histograms import BYTE_ENTRIES
from emberboost.backends.cpu.scratch import WORTH_A_THREAD, l1_buffers
from emberboost.backends.cpu.words import FULL_LOAD, halves, load_of, word_at
from emberboost.backends.records import BYTE
from emberboost.jit import Pool, add_lanes, kernel, read_lanes, u64

N_TOGETHER = 4
_LANES, _AT_ONCE = (0,) * N_TOGETHER, (0,) * 4  # As long as an entry, and as the columns of a pass.
_TILE = 2**14
_LEAST_VALUES = 2**22  # For all trees together. Fewer would not repay compiling the kernel.


def suits(bins: Bins, n_rows: int, trees: np.ndarray) -> bool:
    """Features with few bins are better off sharing a byte, and paged ones are read by row alone."""
    if len(trees) < 2 or not trees[0]["is_narrow"] or bins.is_paged:
        return False
    sizes = bins.features["size"][bins.by_store[BYTE]]
    return n_rows >= _TILE and n_rows * len(trees) * len(sizes) >= _LEAST_VALUES and sizes.mean() >= 64


class Roots:
    def __init__(self, bins: Bins, threads: Pool, pool: np.ndarray, spare: int) -> None:
        """From `spare` on, the pool has N_TOGETHER slots for each thread."""
        self._bins, self._threads, self._pool, self._spare = bins, threads, pool, spare
        self._scratch = [
            l1_buffers(len(_AT_ONCE) * BYTE_ENTRIES * N_TOGETHER, _TILE * N_TOGETHER) for _ in range(threads.n_threads)
        ]

    def add(self, trees: np.ndarray, gradients: np.ndarray, masks: np.ndarray, slots: np.ndarray) -> None:
        """Add to each tree's slot the sums of the features that its mask allows; of all, if the masks have width 0."""
        bins, pool, n_rows = self._bins, self._pool, gradients.shape[1] // 2
        n_parts = self._threads.n_parts(n_rows * len(bins.byte_columns) / 4, WORTH_A_THREAD)

        def sum_part(part: int) -> np.ndarray:
            rows, targets = (n_rows * part // n_parts, n_rows * (part + 1) // n_parts), slots[own]
            if part:
                targets = self._spare + N_TOGETHER * part + np.arange(len(targets), dtype=slots.dtype)
                pool[targets] = 0
            columns = bins.byte_columns.reshape(-1), starts
            _sum_columns(rows, trees[own], gradients, *columns, features, *self._scratch[part], pool, targets)
            return targets

        for first in range(0, len(trees), N_TOGETHER):
            own, chosen = slice(first, first + N_TOGETHER), bins.by_store[BYTE]
            features = bins.features.take(chosen[masks[own][:, chosen].any(axis=0)] if masks.size else chosen)
            starts = np.zeros(-(-len(features) // len(_AT_ONCE)) * len(_AT_ONCE), np.int64)
            starts[: len(features)] = features["place"].astype(np.int64) * bins.n_rows
            for targets in self._threads.map(sum_part, range(n_parts))[1:]:
                pool[slots[own]] += pool[targets]


@kernel
def _sum_columns(
    rows: tuple[int, int],
    trees: np.ndarray,
    gradients: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,  # Of the features' columns, padded to whole passes.
    features: np.ndarray,
    sums: np.ndarray,
    tile: np.ndarray,
    pool: np.ndarray,
    slots: np.ndarray,
) -> None:
    first, n = rows[0], _TILE
    while first < rows[1]:
        n, heaviest = min(n, rows[1] - first), 0
        for t in range(len(trees)):
            pairs, words, load = gradients[trees[t]["output"]][2 * first :], tile[t:], 0
            for i in range(n):
                words[N_TOGETHER * i], load = word_at(pairs, i), load + load_of(word_at(pairs, i))
            heaviest = max(heaviest, load)
        if heaviest > FULL_LOAD:
            n //= 2
            continue
        for c in range(0, len(starts), len(_AT_ONCE)):
            for i in range(len(sums)):
                sums[i] = 0
            bins, bases = columns[first:], read_lanes(starts, c, _AT_ONCE)
            for i in range(n):
                values = read_lanes(tile, i * N_TOGETHER, _LANES)
                for f in range(len(_AT_ONCE)):
                    add_lanes(sums, (BYTE_ENTRIES * f + bins[u64(bases[f] + i)]) * N_TOGETHER, values)
            for f in range(c, min(c + len(_AT_ONCE), len(features))):
                for t in range(len(trees)):
                    own, out = sums[(f - c) * BYTE_ENTRIES * N_TOGETHER + t :], pool[slots[t]]
                    for found in range(features[f]["size"]):
                        add_lanes(out, 2 * (features[f]["offset"] + found), halves(own[found * N_TOGETHER]))
        first, n = first + n, min(2 * n, _TILE) if 2 * heaviest <= FULL_LOAD else n
