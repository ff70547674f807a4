"""The bins of the sparse features, by row for histograms and by column for partitioning.

Each feature's absent bin is left out. The other bins of all sparse features are numbered in order: those are *places*.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emberboost.backends.cpu.twins import drop_twins, find_twins
from emberboost.data.pages import Pages
from emberboost.jit import i64, inline, kernel, u64

_WORTH_A_COPY = 1 / 4  # The share of the features that must be twins, for the rows to be kept without them as well.


class Rows(NamedTuple):
    """Each row's places."""

    starts: np.ndarray
    entries: np.ndarray
    occupied: np.ndarray  # uint64, with a bit set for each place among the entries.


class SparseBins:
    """`entries` holds each row's places, from `row_starts`."""

    def __init__(self, features: np.ndarray, n_dense: int, n_rows: int, pages: Pages) -> None:
        self._features, self._n_dense, self._pages = features, n_dense, pages
        self.n_features = len(features) - n_dense
        self.n_places = int(features["size"][n_dense:].sum()) - self.n_features
        self.row_starts = np.zeros(n_rows + 1 if self.n_features else 1, np.int32)
        self.entries = np.empty(0, np.uint32)

    def fill(self, batches: Iterable[np.ndarray], most_entries: int) -> None:
        """Take each batch's entries. By the end, `row_starts[1:]` must hold the rows' lengths."""
        entries, n = self._pages.zeros((most_entries,), np.uint32), 0
        for own in batches:
            entries[n : n + len(own)] = own
            n += len(own)
        self.entries = entries[:n]
        self.row_starts = np.cumsum(self.row_starts, dtype=np.int32 if n < 2**31 else np.int64)

    @property
    def has_irregular(self) -> bool:
        own = self._features[self._n_dense :]
        return bool(((own["size"] > 2) & ((own["absent_bin"] > 0) | (own["size"] > own["n_bins"]))).any())

    # The rest are first needed when the raw rows are gone, and can have their memory.
    @cached_property
    def owners(self) -> np.ndarray:
        """By place, padded to whole words of marks: `2 * feature + is_irregular`.

        A bin is *regular* if a split that parts it from the absent bin takes all of the feature's later bins with it.
        """
        owners = np.zeros(-(-self.n_places // 64) * 64, np.uint32)
        _name_owners(self._features, self._n_dense, owners)
        return owners

    @cached_property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each feature's entries start, and their rows and bins."""
        starts = np.zeros(self.n_features + 1, self.row_starts.dtype)
        rows, bins = (self._pages.zeros(self.entries.shape, dtype) for dtype in (np.uint32, np.uint16))
        _transpose(self.row_starts, self.entries, self.owners, self._features, self._n_dense, starts, rows, bins)
        return starts, rows, bins

    @cached_property
    def rows(self) -> Rows:
        return self._as_rows(self.row_starts, self.entries)

    @cached_property
    def rows_without_twins(self) -> Rows:
        """For a worker that has all of the rows."""
        is_twin = np.zeros(len(self._features), bool)
        table = np.full(2 << self.n_features.bit_length(), -1, np.int32)
        find_twins(self._features[self._n_dense :], *self.columns, table, is_twin[self._n_dense :])
        if np.count_nonzero(is_twin) < _WORTH_A_COPY * self.n_features:
            return self.rows
        n_entries = int(np.diff(self.columns[0])[~is_twin[self._n_dense :]].sum())
        starts, entries = np.zeros_like(self.row_starts), self._pages.zeros((n_entries + 1,), np.uint32)
        drop_twins(self.row_starts, self.entries, self.owners, is_twin, starts, entries)
        return self._as_rows(starts, entries[:-1])

    def _as_rows(self, starts: np.ndarray, entries: np.ndarray) -> Rows:
        occupied = np.zeros(len(self.owners) // 64, np.uint64)
        _mark_all(entries, occupied)
        return Rows(starts, entries, occupied)


@inline
def mark(marks: np.ndarray, place: int) -> None:
    marks[place >> u64(6)] |= u64(1) << (place & u64(63))


@inline
def first_place(features: np.ndarray, f: int) -> int:
    before = i64(features[f]["place"])
    return features[f]["offset"] - features[u64(i64(f) - before)]["offset"] - before


@inline
def bin_at(place: int, first: int, absent_bin: int) -> int:
    """The bin at a place, given the first place of its feature."""
    return place - first + (place - first >= absent_bin)


@kernel
def _mark_all(entries: np.ndarray, marks: np.ndarray) -> None:
    for at in range(len(entries)):
        mark(marks, u64(entries[at]))


@kernel
def _name_owners(features: np.ndarray, n_dense: int, owners: np.ndarray) -> None:
    place = 0
    for f in range(n_dense, len(features)):
        feature = features[f]
        for found in range(feature["size"]):
            if found != feature["absent_bin"]:
                is_regular = feature["size"] == 2 or feature["absent_bin"] < found < feature["n_bins"]
                owners[place] = 2 * f + 1 - is_regular
                place += 1


@kernel
def _transpose(
    row_starts: np.ndarray,
    entries: np.ndarray,
    owners: np.ndarray,
    features: np.ndarray,
    n_dense: int,
    starts: np.ndarray,
    rows: np.ndarray,
    bins: np.ndarray,
) -> None:
    for entry in range(len(entries)):
        starts[u64((owners[entries[entry]] >> 1) - n_dense)] += 1
    for column in range(1, len(starts)):
        starts[column] += starts[column - 1]
    for row in range(len(row_starts) - 2, -1, -1):
        for entry in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            f = u64(owners[entries[entry]] >> 1)
            column = u64(i64(f) - n_dense)
            starts[column] -= 1
            at = u64(starts[column])
            rows[at], bins[at] = row, bin_at(i64(entries[entry]), first_place(features, f), features[f]["absent_bin"])
