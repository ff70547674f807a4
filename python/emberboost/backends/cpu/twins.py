"""Sparse features that part the rows just as an earlier one does, as the words of one message often do.

Such a *twin* always ties with the earlier feature, and loses. Unless column sampling or a constraint tells the two
apart, histograms can do without its entries.
"""

import numpy as np

from emberboost.data.hashing import mix
from emberboost.jit import i64, inline, kernel, u64

_LONGEST = 16  # Columns with more entries are seldom twins.


@inline
def _are_alike(features: np.ndarray, starts: np.ndarray, rows: np.ndarray, bins: np.ndarray, a: int, b: int) -> bool:
    first, second, n = features[a], features[b], starts[a + 1] - starts[a]
    if (
        starts[b + 1] - starts[b] != n
        or first["n_bins"] != second["n_bins"]
        or first["absent_bin"] != second["absent_bin"]
    ):
        return False
    for i in range(n):
        if rows[starts[a] + i] != rows[starts[b] + i] or bins[starts[a] + i] != bins[starts[b] + i]:
            return False
    return True


@kernel
def find_twins(
    features: np.ndarray,  # The sparse ones.
    starts: np.ndarray,
    rows: np.ndarray,
    bins: np.ndarray,
    table: np.ndarray,  # An open hash set of features, filled with -1, whose length is a power of two above theirs.
    is_twin: np.ndarray,  # Zeroed.
) -> None:
    for f in range(len(features)):
        if starts[f + 1] - starts[f] > _LONGEST:
            continue
        key = u64(features[f]["n_bins"])
        for at in range(starts[f], starts[f + 1]):
            key = mix(key ^ u64(i64(rows[at]) << 16 | bins[at]))
        cell = i64(key >> u64(1)) & len(table) - 1
        while table[cell] >= 0 and not _are_alike(features, starts, rows, bins, i64(table[cell]), f):
            cell = cell + 1 & len(table) - 1
        if table[cell] < 0:
            table[cell] = f
        is_twin[f] = table[cell] != f


@kernel
def drop_twins(
    row_starts: np.ndarray,
    entries: np.ndarray,
    owners: np.ndarray,
    is_twin: np.ndarray,  # By feature, dense ones included.
    new_starts: np.ndarray,  # Zeroed.
    new_entries: np.ndarray,  # With one to spare.
) -> None:
    n = 0
    for row in range(len(row_starts) - 1):
        for at in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            new_entries[u64(n)] = entries[at]
            n += not is_twin[owners[entries[at]] >> 1]
        new_starts[row + 1] = n
