"""From values to bins. A tile of values takes each step of a binary search together, so no step waits for another."""

import numpy as np

from emberboost.backends.cpu.sparse_bins import first_place
from emberboost.jit import i64, inline, kernel, u32, u64
from emberboost.objectives.arithmetic import clamp

_TILE = 1024
_CELLS = 1024
# An even grid over a feature's cuts, and the most bins that one cell's values can fall into.
_GRID = np.dtype([("low", "f8"), ("scale", "f8"), ("span", "i8")])


class DenseBinner:
    """A value's cell in a grid leaves only a few bins to search, unless the feature is very skewed."""

    def __init__(self, features: np.ndarray, cuts: np.ndarray) -> None:
        self._features, self._cuts = features, cuts
        self._grids, self._firsts = np.zeros(len(features), _GRID), np.zeros((len(features), _CELLS + 1), np.uint16)
        _lay_grids(features, cuts, self._grids, self._firsts)

    def write(self, matrix: np.ndarray, columns: np.ndarray, out: np.ndarray, start: int) -> None:
        """Write the bins of a column for each feature into `out`, (n_features, all rows), from row `start`."""
        described = self._features, self._cuts, self._grids, self._firsts
        columns = columns.astype(np.int64, copy=False)  # Another type would compile the kernel again.
        _bin_dense(matrix, columns, *described, np.empty(_TILE), np.empty(_TILE, np.uint32), out, start)


def bin_sparse(
    rows: tuple[np.ndarray, np.ndarray | None, np.ndarray],
    absent: float,
    feature_of: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """The places of the sparse bins of some `Features.entries()`. `lengths` gets each row's count.

    `feature_of` is by column, and -1 for none; its last entry stands for all later columns.
    """
    values, chosen = np.empty(len(rows[0]) + 1), np.empty(len(rows[0]) + 1, np.uint32)
    n = _pick_entries(*rows, absent, feature_of, values, chosen, lengths)
    places = np.empty(n, np.uint32)
    return places[: _bin_entries(values[:n], chosen, features, cuts, np.empty(_TILE, np.uint32), places, lengths)]


@inline
def _cell(value: float, low: float, scale: float) -> int:
    """It never falls as the value rises, whatever the rounding."""
    return u32(np.int32(clamp((value - low) * scale if value == value else 0.0, 0.0, _CELLS - 1.0)))


@kernel
def _lay_grids(features: np.ndarray, cuts: np.ndarray, grids: np.ndarray, firsts: np.ndarray) -> None:
    for f in range(len(features)):
        grid, offset, n_cuts = grids[f], features[f]["offset"], features[f]["n_bins"] - 1
        grid["scale"], most = 1.0, 0
        if n_cuts > 1 and 1e-290 < cuts[offset + n_cuts - 1] - cuts[offset] < 1e290:
            grid["low"], grid["scale"] = cuts[offset], (_CELLS - 1) / (cuts[offset + n_cuts - 1] - cuts[offset])
        for cut in range(n_cuts):
            firsts[f, _cell(cuts[offset + cut], grid["low"], grid["scale"]) + 1] += 1
        for cell in range(_CELLS):
            most = max(most, i64(firsts[f, cell + 1]))
            firsts[f, cell + 1] += firsts[f, cell]
        for cell in range(_CELLS):
            firsts[f, cell] = min(i64(firsts[f, cell]), n_cuts - most)
        grid["span"] = most + 1


@kernel
def _bin_dense(
    matrix: np.ndarray,
    columns: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    grids: np.ndarray,
    firsts: np.ndarray,
    values: np.ndarray,
    found: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    for first in range(0, len(matrix), _TILE):
        tile = matrix[first : first + _TILE]
        for f in range(len(features)):
            own, n_bins, column = cuts[features[f]["offset"] :], features[f]["n_bins"], u32(columns[f])
            low, scale, span, by_cell = grids[f]["low"], grids[f]["scale"], grids[f]["span"], firsts[f]
            for i in range(len(tile)):
                values[i] = tile[i, column]
            for i in range(len(tile)):
                found[i] = _cell(values[i], low, scale)
            for i in range(len(tile)):
                found[i] = by_cell[found[i]]
            while span > 1:
                half = u32(span >> 1)
                probe = own[half - 1 :]
                for i in range(len(tile)):
                    found[i] += half * u32(probe[found[i]] < values[i])
                span -= half
            bins = out[f][start + first :]
            for i in range(len(tile)):
                bins[i] = found[i] if values[i] == values[i] else n_bins


@kernel
def _pick_entries(
    values: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    absent: float,
    feature_of: np.ndarray,
    picked: np.ndarray,
    chosen: np.ndarray,
    lengths: np.ndarray,
) -> int:
    n = u64(0)
    for row in range(len(lengths)):
        start, before = indptr[row], n
        own = values[start : indptr[row + 1]]
        for i in range(len(own)):
            feature = feature_of[u32(min(i if indices is None else indices[start + i], len(feature_of) - 1))]
            picked[n], chosen[n] = own[i], feature
            n += u64((feature >= 0) & (own[i] != absent))
        lengths[row] = n - before
    return i64(n)


@kernel
def _bin_entries(
    values: np.ndarray,
    chosen: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    lengths: np.ndarray,
) -> int:
    for first in range(0, len(values), _TILE):
        own, found, owners, widest = values[first : first + _TILE], places[first:], chosen[first:], 0
        for i in range(len(own)):
            feature = features[owners[i]]
            is_missing = own[i] != own[i]
            found[i], spans[i] = (
                feature["offset"] + is_missing * feature["n_bins"],
                1 if is_missing else feature["n_bins"],
            )
            widest = max(widest, i64(spans[i]))
        while widest > 1:
            for i in range(len(own)):
                half = spans[i] >> u32(1)
                found[i] += half * u32(cuts[u64(found[i] + half - (half > 0))] < own[i])
                spans[i] -= half
            widest -= widest >> 1
        for i in range(len(own)):
            f = owners[i]
            own_bin, absent_bin = found[i] - features[f]["offset"], features[f]["absent_bin"]
            found[i], owners[i] = first_place(features, f) + own_bin - (own_bin > absent_bin), own_bin != absent_bin
    n, at = u64(0), u64(0)
    for row in range(len(lengths)):
        before = n
        for _ in range(lengths[row]):
            places[n] = places[at]
            n, at = n + u64(chosen[at]), at + u64(1)
        lengths[row] = n - before
    return i64(n)
