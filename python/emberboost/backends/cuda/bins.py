"""A worker's rows as bins on the device.

Dense features are kept by column for routing rows. Those that fit a byte are kept by row as well, in groups whose
histograms fit a block's shared memory. A row's sparse bins are a span of `entries`, each its place among all bins.
"""

from collections.abc import Callable, Sequence

import cupy
import numpy as np

from emberboost.backends.cuda.memory import upload
from emberboost.backends.cuda.modules import card, module
from emberboost.backends.records import BYTE, FEATURE, SHORT, SPARSE
from emberboost.data import Features
from emberboost.data.pages import Pages
from emberboost.jit import Pool

ALIGNED_FEATURE = np.dtype(FEATURE.descr, align=True)
STORES = {"BYTE": BYTE, "SHORT": SHORT, "SPARSE": SPARSE}
COLUMN_BYTES = 5 * 256 * 4  # Of shared memory for one feature of a group: up to five words for each bin.


class Bins:
    def __init__(self, features: np.ndarray, cuts: np.ndarray, n_rows: int, _: Pages) -> None:
        self.features, self.cuts, self.n_rows = features, cuts, n_rows
        by_store = [np.flatnonzero(features["store"] == store) for store in STORES.values()]
        for chosen in by_store:
            features["place"][chosen] = np.arange(len(chosen))
        bytes_, shorts = features[by_store[BYTE]], features[by_store[SHORT]]
        self.n_dense, self.n_pooled_bins = len(bytes_) + len(shorts), len(cuts)
        (self.described,) = upload(features.astype(ALIGNED_FEATURE))
        self.byte_columns, self.short_columns = self._columns(bytes_, np.uint8), self._columns(shorts, np.uint16)
        self.short_offsets = cupy.asarray(shorts["offset"].copy())
        self.spans = cupy.empty((n_rows, 2), np.int64) if len(by_store[SPARSE]) else None
        self.entries = cupy.empty(0, np.uint32)

        fitting = [width for width in (8, 16, 32) if width * COLUMN_BYTES <= card().shared_bytes]
        self.width = next((width for width in fitting if width >= len(bytes_)), fitting[-1])
        self.n_groups = -(-len(bytes_) // self.width)
        self._members = np.arange(self.n_groups * self.width, dtype=np.int32)
        self._members[len(bytes_) :] = -1
        self.member_offsets = cupy.asarray(np.append(bytes_["offset"], -1)[self._members])
        self.codes = cupy.empty((self.n_groups, n_rows, self.width), np.uint8)

    def fill(
        self, read: Callable[[int], Features], starts: Sequence[int], sources: np.ndarray, most_entries: int, _: Pool
    ) -> None:
        """Bin batch i, `read(i)`, into the rows from `starts[i]`. `sources` gives each feature's column in a batch."""
        feature_of = np.full(sources.max(initial=-1) + 1, -1, np.int32)
        feature_of[sources] = np.arange(len(sources))
        self.entries, n_entries = cupy.empty(most_entries, np.uint32), cupy.zeros(1, np.uint64)
        by_source, cuts = upload(feature_of, self.cuts)
        for index, start in enumerate(starts):
            batch = read(index)
            kernels = module("entries.cuh", "bins.cu", Value=batch.values.dtype, Feature=ALIGNED_FEATURE, **STORES)
            kernels.for_each(
                "bin_rows",
                batch.n_rows,
                *batch.entries(),
                *(int(batch.absent == 0), by_source, len(feature_of), self.described, cuts, self.n_rows),
                *(own.reshape(-1)[start:] for own in (self.byte_columns, self.short_columns)),
                *(None if self.spans is None else self.spans[start:], self.entries, n_entries),
            )
        if starts:
            kernels.for_each(
                "pack_rows", self.n_rows, self.byte_columns, self._members, self.n_groups, self.width, self.codes
            )

    def _columns(self, features: np.ndarray, dtype: type) -> cupy.ndarray:
        columns = cupy.empty((len(features), self.n_rows), dtype)
        columns[:] = cupy.asarray(features["absent_bin"].astype(dtype))[:, None]
        return columns
