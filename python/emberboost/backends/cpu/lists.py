"""Kernels that sum the histograms of sparse features, which are sorted lists of the bins that have rows.

A list is (n, 1 + n_lanes) int64: a key, `place << 32 | owners[place]`, and the bin's sums. It leaves out each feature's
absent bin, which holds whatever the feature's other bins lack of the node's sums. So a node costs in proportion to its
stored entries, however many features there are. Lists share an array, in which each has a *span*: its start and stop.

Lists are made, added and subtracted through a scratch with room for every place, which takes no search.
"""

import numpy as np

from emberboost.backends.cpu.sparse_bins import mark
from emberboost.backends.cpu.words import Scales, quantised, scales_of
from emberboost.backends.records import Counted
from emberboost.jit import add_lanes, i64, inline, kernel, lowest_bit, prefetch, select, u32, u64

_AHEAD = 16


@inline
def feature_of(key: int) -> int:
    return u64(u32(key)) >> u64(1)


@inline
def first_from(bins: np.ndarray, place: int) -> int:
    """Where a list reaches a place."""
    low, high = 0, len(bins)
    while low < high:
        middle = (low + high) >> 1
        is_before = bins[u64(middle), 0] >> 32 < place
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low


@kernel
def room_for(tasks: np.ndarray, ranges: np.ndarray, rows: np.ndarray, row_starts: np.ndarray, n_places: int) -> int:
    """The most bins that the tasks' lists can have. Each task's own number takes the place of its slot."""
    total = 0
    for t in range(len(tasks)):
        n = 0
        for shard in range(tasks[t, 2], tasks[t, 3]):
            for at in range(ranges[tasks[t, 0], shard, 0], ranges[tasks[t, 0], shard, 1]):
                if n >= n_places:
                    break
                n += row_starts[rows[u64(at)] + u64(1)] - row_starts[rows[u64(at)]]
        tasks[t, 1] = min(n, n_places)
        total += tasks[t, 1]
    return total


@inline
def _scatter(
    own: np.ndarray,
    pairs: np.ndarray,
    scales: Scales,
    counted: Counted,
    entries: np.ndarray,
    row_starts: np.ndarray,
    sums: np.ndarray,
    marks: np.ndarray,  # Empty if all are set.
) -> None:
    for i in range(len(own)):
        ahead = own[u64(min(i + _AHEAD, len(own) - 1))]
        prefetch(row_starts, own[u64(min(i + 2 * _AHEAD, len(own) - 1))])
        prefetch(pairs, 2 * ahead)
        prefetch(entries, row_starts[ahead])
        prefetch(entries, row_starts[ahead + u64(1)])
        lanes = quantised(pairs, own[i], scales) + counted
        for entry in range(u64(row_starts[own[i]]), u64(row_starts[own[i] + u64(1)])):
            place = u64(entries[entry])
            add_lanes(sums, i64(place) * (2 + len(counted)), lanes)
            if len(marks):
                mark(marks, place)


@inline
def _gather(
    sums: np.ndarray, marks: np.ndarray, places: tuple[int, int], owners: np.ndarray, n_lanes: int, out: np.ndarray
) -> int:
    """Move the marked bins that have rows from the scratch to a list."""
    n = u64(0)
    for word in range(u64(places[0] >> 6), u64((places[1] + 63) >> 6)):
        marked = marks[word]
        while marked:
            place = 64 * i64(word) + lowest_bit(marked)
            at, marked, marks[word] = u64(place * n_lanes), marked & (marked - u64(1)), 0
            out[n, 0], has_rows = place << 32 | i64(owners[u64(place)]), sums[at + u64(1)] != 0
            for lane in range(n_lanes):
                out[n, 1 + lane], sums[at + u64(lane)] = sums[at + u64(lane)], 0
            n += u64(has_rows)
    return i64(n)


@inline
def _subtract(bins: np.ndarray, sums: np.ndarray, marks: np.ndarray, most: int, n_lanes: int) -> None:
    """Take the scratch, which has no more than `most` bins marked, from a list."""
    is_slight = 8 * most < len(bins)  # Then a branch on the marks is seldom mispredicted.
    for i in range(len(bins)):
        place = u64(bins[i, 0] >> 32)
        if not is_slight or marks[place >> u64(6)] >> (place & u64(63)) & u64(1):
            for lane in range(n_lanes):
                bins[i, 1 + lane] -= sums[u64(i64(place) * n_lanes + lane)]


@inline
def _pack(bins: np.ndarray, tree: np.void, n_lanes: int) -> int:
    """Drop the empty bins, and the features whose stored rows are too few for a leaf. Returns the list's new length."""
    n, n_before, previous, h, rows, min_h, min_rows = 0, 0, -1, 0, 0, tree["min_h"], tree["min_rows"]
    for i in range(len(bins)):
        is_new, previous, bin_h = feature_of(bins[i, 0] ^ previous) != 0, bins[i, 0], bins[i, 2]
        n = select(is_new & ((h < min_h) | ((n_lanes == 3) & (rows < min_rows))), n_before, n)
        n_before, h = select(is_new, n, n_before), select(is_new, 0, h) + bin_h
        rows = select(is_new, 0, rows) + bins[i, n_lanes]
        for lane in range(1 + n_lanes):
            bins[u64(n), lane] = bins[i, lane]
        n += bin_h != 0
    return n


@kernel
def sum_up(
    jobs: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    ranges: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    counted: Counted,
    row_starts: np.ndarray,
    entries: np.ndarray,
    occupied: np.ndarray,
    owners: np.ndarray,
    sums: np.ndarray,  # Zeroed scratch: lanes for every place.
    marks: np.ndarray,  # Zeroed uint64 scratch: a bit for every place.
    tasks: np.ndarray,  # As `room_for` left them.
    given: np.ndarray,
    given_spans: np.ndarray,  # (n_sources, n_jobs, 2)
    places: tuple[int, int],  # The first, and the one to stop before. With any tasks, all.
    out: np.ndarray,
    top: int,
    spans: np.ndarray,
    by_slot: bool,
) -> int:
    """For each job, sum its tasks' rows and its given lists into `out`, from row `top`. Returns the new top.

    `spans` gets the lists by job, or else `by_slot`; then each is also subtracted from the derived node's, in `out`.
    One more row of `out` is written to than is used.
    """
    n_lanes, t = 2 + len(counted), 0
    for j in range(len(jobs)):
        node, derived, start = jobs[j, 0], jobs[j, 1] if by_slot else -1, top
        has_rows = t < len(tasks) and tasks[t, 0] == node
        most = tasks[t, 1] if has_rows else 0
        if has_rows:
            tree, n_marks = trees[nodes[node]["tree"]], len(marks)
            if tasks[t, 1] == places[1]:  # With more entries than places, looking at all is the quicker.
                for word in range(len(marks)):
                    marks[word] = occupied[word]
                n_marks = 0
            pairs, scales = gradients[tree["output"]], scales_of(tree)
            for shard in range(tasks[t, 2], tasks[t, 3]):
                own = rows[ranges[node, shard, 0] : ranges[node, shard, 1]]
                _scatter(own, pairs, scales, counted, entries, row_starts, sums, marks[:n_marks])
            t += 1
        is_copy = len(given_spans) == 1 and derived < 0
        for source in range(len(given_spans)):
            bins = given[given_spans[source, j, 0] : given_spans[source, j, 1]]
            most += len(bins)
            for i in range(u64(first_from(bins, places[0])), u64(first_from(bins, places[1]))):
                if is_copy:
                    for lane in range(1 + n_lanes):
                        out[u64(top), lane] = bins[i, lane]
                    top += 1
                else:
                    for lane in range(n_lanes):
                        sums[u64((bins[i, 0] >> 32) * n_lanes + lane)] += bins[i, 1 + lane]
                    mark(marks, u64(bins[i, 0] >> 32))
        if derived >= 0:
            span = spans[nodes[derived]["slot"]]
            if span[2]:
                span[1] = span[0] + _pack(out[span[0] : span[1]], trees[nodes[node]["tree"]], n_lanes)
            _subtract(out[span[0] : span[1]], sums, marks, most, n_lanes)
        if has_rows or (len(given_spans) and not is_copy):
            top += _gather(sums, marks, places, owners, n_lanes, out[top:])
        index = nodes[node]["slot"] if by_slot else j
        spans[index, 0], spans[index, 1] = start, top
    return top
