"""Kernels that move rows from nodes to their children.

A worker's rows are cut into *shards*, small enough for a shard's column of bins and its margins to stay in cache.
`ranges[node, shard]` is where the node's rows of that shard lie in `rows`: a split reads one half of `rows`
and writes the same range of the other. Validation rows and rows left out of the round's sample ride along in shards of
their own, which no histogram reads.
"""

import numpy as np

from emberboost.backends.records import BYTE, SHORT
from emberboost.jit import copy_shuffled, i64, inline, kernel, prefetch, select, u64

_THIN = 8000  # Fewer rows of a shard lie too far apart for the CPU to fetch their bins ahead unasked.
_AHEAD = 128


def _shuffle_for(sides: int) -> int:
    """Given a bit for each of eight rows that goes left, the order that puts those first and the others after them,
    backwards. Its ninth and tenth octal digits are the number that go left."""
    order = [k for k in range(8) if sides >> k & 1] + [k for k in reversed(range(8)) if not sides >> k & 1]
    return sum(digit << 3 * place for place, digit in enumerate([*order, sides.bit_count()]))


_SHUFFLES = np.array([_shuffle_for(sides) for sides in range(256)], np.int32)


@inline
def _route(source: np.ndarray, target: np.ndarray, column: np.ndarray, goes_left: np.ndarray) -> int:
    """Fill `target` from both ends, with no branch to mispredict."""
    n_left, last, is_thin = 0, len(source) - 1, len(source) < _THIN
    for i in range(min(_AHEAD, len(source)) if is_thin else 0):
        prefetch(column, source[i])
    n_whole = max(len(source) - 8, 0) & ~7  # Both ends take all eight rows, so they must stay that far apart.
    for i in range(0, n_whole, 8):
        if is_thin and i + _AHEAD + 7 <= last:
            for k in range(8):
                prefetch(column, source[u64(i + _AHEAD + k)])
        sides = 0
        for k in range(8):
            sides = 2 * sides + i64(goes_left[column[source[u64(i + 7 - k)]]])
        copy_shuffled(target, (n_left, last - 7 + n_left - i), source, i, _SHUFFLES[sides])
        n_left += _SHUFFLES[sides] >> 24
    for i in range(u64(n_whole), u64(len(source))):
        row = source[i]
        side = i64(goes_left[column[row]])
        target[u64(select(side != 0, n_left, last + n_left - i64(i)))] = row
        n_left += side
    return n_left


@inline
def _lower_bound(values: np.ndarray, value: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@kernel
def partition(
    parents: np.ndarray,
    shards: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    features: np.ndarray,
    ranges: np.ndarray,
    rows: np.ndarray,
    goes_left: np.ndarray,  # uint8 scratch, by bin.
    byte_columns: np.ndarray,
    short_columns: np.ndarray | None,
    sparse: tuple[np.ndarray, np.ndarray, np.ndarray] | None,  # Column starts, rows and bins.
    spans: np.ndarray,  # By shard: its first row, and the one after its last.
    marks: np.ndarray,  # Zeroed uint8 scratch, by row. It is left zeroed.
    n_counted: int,
    counts: np.ndarray,  # By parent, zeroed: its children's rows in the shards before `n_counted`.
) -> None:
    for s in range(len(shards)):
        shard = shards[s]
        for p in range(len(parents)):
            parent = parents[p]
            split, feature = splits[parent], features[splits[parent]["feature"]]
            n_bins, n_going_left = i64(feature["n_bins"]), i64(split["bin"] + 1 if split["set_size"] == 0 else 0)
            for found in range(n_bins):
                goes_left[found] = 0
            for found in range(n_going_left):
                goes_left[found] = 1
            for member in range(split["set_size"]):
                goes_left[split["members"][member]] = 1
            goes_left[n_bins] = split["missing_left"]

            source = rows[ranges[parent, shard, 0] : ranges[parent, shard, 1]]
            start = ranges[parent, shard, 0] + (len(rows) >> 1) * (-1 if nodes[parent]["depth"] & 1 else 1)
            stop = start + len(source)
            target = rows[start:stop]
            n_left = 0
            if feature["store"] == BYTE:
                n_left = _route(source, target, byte_columns[feature["place"]], goes_left)
            elif feature["store"] == SHORT:
                if short_columns is not None:
                    n_left = _route(source, target, short_columns[feature["place"]], goes_left)
            elif sparse is not None and stop > start:
                # Mark the rows that go the other way than the absent bin, and route on the marks.
                first, end = sparse[0][feature["place"]], sparse[0][feature["place"] + 1]
                end = first + _lower_bound(sparse[1][first:end], spans[shard, 1])
                first += _lower_bound(sparse[1][first:end], spans[shard, 0])
                stored, bins, usual = sparse[1][first:end], sparse[2][first:end], goes_left[feature["absent_bin"]]
                for i in range(len(stored)):
                    marks[stored[i]] = goes_left[bins[i]] ^ usual
                goes_left[0], goes_left[1] = usual, usual ^ 1
                n_left = _route(source, target, marks, goes_left)
                for i in range(len(stored)):
                    marks[stored[i]] = 0
            left = nodes[parent]["left"]
            ranges[left, shard, 0], ranges[left, shard, 1] = start, start + n_left
            ranges[left + 1, shard, 0], ranges[left + 1, shard, 1] = start + n_left, stop
            if shard < n_counted:
                counts[p, 0] += n_left
                counts[p, 1] += len(source) - n_left


@kernel
def cost(parents: np.ndarray, ranges: np.ndarray) -> int:
    """About the nanoseconds that `partition` takes."""
    total = 0
    for p in range(len(parents)):
        for shard in range(ranges.shape[1]):
            n = ranges[parents[p], shard, 1] - ranges[parents[p], shard, 0]
            total += 100 + (2 * n if n < _THIN else n)
    return total


@kernel
def add_leaves(
    shards: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    values: np.ndarray,  # By node.
    ranges: np.ndarray,
    rows: np.ndarray,
    margins: np.ndarray,  # (n_outputs, n_rows)
) -> None:
    for s in range(len(shards)):
        for node in range(len(nodes)):
            if nodes[node]["left"] == 0:
                own, value = rows[ranges[node, shards[s], 0] : ranges[node, shards[s], 1]], values[node]
                out = margins[trees[nodes[node]["tree"]]["output"]]
                for i in range(len(own)):
                    out[own[i]] += value
