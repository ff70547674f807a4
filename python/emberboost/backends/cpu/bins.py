"""A worker's rows as bins, in three stores.

Dense features are kept twice: by column for partitioning, and by row for histograms. By row, those with few bins share
a byte, so that one update serves them all. Sparse features are kept as CSR and CSC.
"""

from collections.abc import Callable, Sequence

import numpy as np

from emberboost.backends.cpu.binning import DenseBinner, bin_sparse
from emberboost.backends.cpu.sparse_bins import SparseBins
from emberboost.backends.records import BYTE, SHORT, SPARSE
from emberboost.data import Features
from emberboost.data.pages import Pages
from emberboost.jit import Pool, kernel, u32

BLOCK_BYTES = 32  # Of a row, read in one pass: their histograms fit L2 with room for the rows that stream by.
_TILE = 256
_WORTH_A_STORE = 2**16  # Entries.

# A run of bytes of every row, stored `pitch` apart from `start`, and the run of PACKED records that it holds.
BLOCK = np.dtype([("start", "i8"), ("width", "i8"), ("pitch", "i8"), ("first", "i8"), ("stop", "i8")])
# A feature within a byte. The byte's code is the sum of its features' bins times their strides.
PACKED = np.dtype(
    [("offset", "i8"), ("place", "i4"), ("byte", "i4"), ("stride", "i4"), ("size", "i4"), ("n_codes", "i8")]
)


def choose_stores(sizes: np.ndarray, density: np.ndarray, n_rows: int) -> np.ndarray:
    """Each feature's store, given its bins and the share of the rows in which it is not absent."""
    # A sparse entry costs about six dense bytes in a histogram, and a sparse row about twenty before its first entry.
    saving = np.maximum(np.log2(sizes, dtype=np.float32) / 8 - 6 * density, 0) * (density < 0.1)
    stores = np.where(sizes > 256, np.int8(SHORT), np.int8(BYTE))
    if saving.sum() > 20:
        # A second kind of histogram costs each tree a fixed time, which few entries cannot repay.
        is_small = (density < 1).all() and n_rows * density[saving == 0].sum() < _WORTH_A_STORE
        stores[(saving > 0) | is_small] = SPARSE
    return stores


class Bins:
    """`cuts` gives the largest value of each bin."""

    def __init__(self, features: np.ndarray, cuts: np.ndarray, n_rows: int, pages: Pages) -> None:
        self.features, self.cuts, self.n_rows, self._pages = features, cuts, n_rows, pages
        self.by_store = [np.flatnonzero(features["store"] == store) for store in (BYTE, SHORT)]
        for chosen in self.by_store:
            features["place"][chosen] = np.arange(len(chosen))
        n_bytes, n_shorts = map(len, self.by_store)
        self.n_dense = n_bytes + n_shorts
        features["place"][self.n_dense :] = np.arange(len(features) - self.n_dense, dtype=np.int32)
        self.n_dense_bins = self.n_pooled_bins = int(features["size"][: self.n_dense].sum())
        self.packed, self.blocks = _pack(features[self.by_store[BYTE]], n_rows)
        # Histograms read all of the rows for every tree, and splits only some columns, so rows get the memory first.
        self.codes = pages.zeros((int(self.blocks["pitch"].sum()) * n_rows,), np.uint8)
        self.short_rows = pages.zeros((n_rows, n_shorts), np.uint16)
        self.paged_row_bytes = pages.n_paged
        self.byte_columns = pages.zeros((n_bytes, n_rows), np.uint8)
        self.short_columns = pages.zeros((n_shorts, n_rows), np.uint16)
        self.dense_row_cost = 2 + int(self.blocks["width"].sum()) / 3 + n_shorts  # In a histogram, in nanoseconds.
        self.is_paged = pages.n_paged > 0
        self._binners = [DenseBinner(features[self.by_store[store]], cuts) for store in (BYTE, SHORT) if self.n_dense]
        self.short_offsets = features["offset"][self.by_store[SHORT]]
        self.sparse = SparseBins(features, self.n_dense, n_rows, pages)

    def fill(
        self, read: Callable[[int], Features], starts: Sequence[int], sources: np.ndarray, most_entries: int, pool: Pool
    ) -> None:
        """Bin batch i, `read(i)`, into the rows from `starts[i]`. `sources` gives each feature's column in a batch."""
        sparse, step = self.sparse, 8 * pool.n_threads
        feature_of = np.full(sources.max(initial=0) + 2, -1, np.int32)
        feature_of[sources[self.n_dense :]] = np.arange(self.n_dense, len(self.features), dtype=np.int32)

        def fill_one(index: int) -> np.ndarray:
            batch, start = read(index), starts[index]
            if self.n_dense:
                self._fill_dense(batch, start, sources)
            if not sparse.n_features:
                return sparse.entries
            lengths = sparse.row_starts[start + 1 : start + 1 + batch.n_rows]
            return bin_sparse(batch.entries(), batch.absent, feature_of, self.features, self.cuts, lengths)

        groups = (range(first, min(len(starts), first + step)) for first in range(0, len(starts), step))
        sparse.fill((entries for group in groups for entries in pool.map(fill_one, group)), most_entries)

    def bytes_wanted(self, masks: np.ndarray) -> np.ndarray:
        """For each mask of features and each block, a bit for every byte that holds one of those features."""
        bits = masks[:, self.by_store[BYTE][self.packed["place"]]].astype(np.int64) << self.packed["byte"]
        return np.bitwise_or.reduceat(bits, self.blocks["first"], axis=1)

    def _fill_dense(self, batch: Features, start: int, sources: np.ndarray) -> None:
        for store, out in ((BYTE, self.byte_columns), (SHORT, self.short_columns)):
            if len(chosen := self.by_store[store]):
                matrix, columns = batch, sources[chosen]
                if batch.indices is not None:
                    matrix, columns = Features.dense(batch.columns(columns)), np.arange(len(chosen))
                self._binners[store].write(matrix.values, columns, out, start)
        _pack_rows(self.byte_columns, start, start + batch.n_rows, self.blocks, self.packed, self.codes)
        self.short_rows[start : start + batch.n_rows] = self.short_columns[:, start : start + batch.n_rows].T


def _pack(features: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Share bytes between features, and cut the bytes into blocks."""
    # Every node pays to unpack each code, which few rows cannot repay.
    max_codes = min(256, n_rows // 256)
    records = []
    n_codes: list[int] = []
    for place in np.argsort(features["size"], kind="stable").tolist():
        size = int(features["size"][place])
        if not n_codes or n_codes[-1] * size > max_codes:
            n_codes.append(1)
        records.append((features["offset"][place], place, len(n_codes) - 1, n_codes[-1], size, 0))
        n_codes[-1] *= size
    packed = np.array(records, PACKED)
    packed["n_codes"] = np.array(n_codes, np.int64)[packed["byte"]]
    edges = np.linspace(0, len(n_codes), -(-len(n_codes) // BLOCK_BYTES) + 1).astype(np.int64)
    blocks = np.empty(len(edges) - 1, BLOCK)
    # A row that lies within one cache line is worth some padding.
    blocks["width"], padded = np.diff(edges), 1 << np.frexp(np.diff(edges) - 1)[1]
    blocks["pitch"] = np.where(2 * padded <= 3 * blocks["width"], padded, blocks["width"])
    blocks["start"] = (np.cumsum(blocks["pitch"]) - blocks["pitch"]) * n_rows
    blocks["first"], blocks["stop"] = np.searchsorted(packed["byte"], [edges[:-1], edges[1:]])
    packed["byte"] -= np.repeat(edges[:-1], blocks["stop"] - blocks["first"]).astype(np.int32)
    return packed, blocks


@kernel
def _pack_rows(
    columns: np.ndarray, start: int, stop: int, blocks: np.ndarray, packed: np.ndarray, codes: np.ndarray
) -> None:
    for b in range(len(blocks)):
        pitch = u32(blocks[b]["pitch"])
        for first in range(start, stop, 2 * _TILE):
            for p in range(blocks[b]["first"], blocks[b]["stop"]):
                bins, stride = columns[packed[p]["place"]][first : min(stop, first + 2 * _TILE)], packed[p]["stride"]
                out = codes[blocks[b]["start"] + first * pitch + packed[p]["byte"] :]
                for i in range(len(bins)):
                    out[u32(i * pitch)] += bins[i] * stride
