"""Kernels that sum nodes' rows into dense histograms.

A *task* is (node, slot, first shard, shard to stop before): those rows of the node go into that slot of `pool`.
`counted` is `(1,)` if histograms have a lane for rows, and else `()`; its length is known when a kernel is compiled.

An update costs one store whatever its width, but only while the entries stay in L1. So where a tree's integers are
*narrow*, the gradient and the hessian are added as the two halves of one word, and moved to the histogram before either
half can overflow: the *load* is a bound on both. `entry` is a tuple as long as the words that a row adds to.
"""

import numpy as np

from emberboost.backends.cpu.bins import BLOCK_BYTES
from emberboost.backends.records import NARROW_BITS
from emberboost.jit import add_lanes, four_bytes, i64, inline, kernel, leading, prefetch, u32, u64

_AHEAD = 40
# Entries for a byte's 256 codes. Were it 256, every feature's commonest bin would fall in the same cache set.
BYTE_ENTRIES = 260
FULL_LOAD = 2**31 - 2**NARROW_BITS


def entry_for(counted: tuple[int, ...], is_narrow: bool) -> tuple[int, ...]:
    """Three words are padded to four, which make one aligned vector. Nothing reads the fourth."""
    return (0,) * (1 + len(counted)) * (1 if is_narrow else 2)


@inline
def quantised(gradients: np.ndarray, row: int, scales: tuple[np.float32, np.float32]) -> tuple[int, int]:
    """Every row has some hessian, so a bin is empty exactly when its hessian is 0."""
    return i64(gradients[2 * row] * scales[0]), max(i64(gradients[2 * row + 1] * scales[1]), 1)


@inline
def joined(g: int, h: int) -> int:
    return (g << 32) + h


@inline
def load_of(g: int, h: int) -> int:
    """No less than either magnitude."""
    return abs(g) | h


@inline
def halves(word: int) -> tuple[int, int]:
    return word >> 32, word & 0xFFFFFFFF


@kernel
def plant_rows(
    order: np.ndarray, n_chosen: int, gradients: np.ndarray, scales: tuple[np.float32, np.float32], rows: np.ndarray
) -> tuple[int, int]:
    """Copy some of a round's rows to a root, and sum the first `n_chosen` of them."""
    for i in range(len(order)):
        rows[i] = order[i]
    g, h = 0, 0
    for i in range(min(n_chosen, len(order))):
        row_g, row_h = quantised(gradients, order[i], scales)
        g, h = g + row_g, h + row_h
    return g, h


@kernel
def divide(
    jobs: np.ndarray,
    nodes: np.ndarray,
    ranges: np.ndarray,
    n_shards: int,
    spare: int,
    tasks: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Make `len(edges) - 1` runs of tasks with about equal rows. A run that starts inside a node uses a spare slot."""
    n_parts, total = len(edges) - 1, 0
    for j in range(len(jobs)):
        for shard in range(n_shards):
            total += ranges[jobs[j, 0], shard, 1] - ranges[jobs[j, 0], shard, 0]
    n, part, done = 0, 0, 0
    edges[0] = 0
    for j in range(len(jobs)):
        node = jobs[j, 0]
        for shard in range(n_shards):
            size = ranges[node, shard, 1] - ranges[node, shard, 0]
            moves_on = part + 1 < n_parts and (2 * done + size) * n_parts > 2 * total * (part + 1)
            if moves_on:
                part += 1
                edges[part] = n
            if shard == 0 or moves_on:
                tasks[n, 0], tasks[n, 1], tasks[n, 2] = (
                    node,
                    nodes[node]["slot"] if shard == 0 else spare + part,
                    shard,
                )
                n += 1
            tasks[n - 1, 3] = shard + 1
            done += size
    for later in range(part + 1, n_parts + 1):
        edges[later] = n


@kernel
def build_bytes(
    tasks: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    ranges: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,  # (n_outputs, 2 * n_rows)
    counted: tuple[int, ...],
    pool: np.ndarray,
    n_together: int,  # Shards whose bins stay in memory.
    codes: np.ndarray,
    blocks: np.ndarray,
    packed: np.ndarray,
    wanted: np.ndarray | None,  # (n_trees, n_blocks): a bit for each byte to sum. None if all are.
    entry: tuple[int, ...],
    by_code: np.ndarray,  # Zeroed scratch: BYTE_ENTRIES for each byte of a block. It is left zeroed.
) -> None:
    is_narrow = len(entry) == 1 + len(counted)
    for index in range(len(tasks) * -(-ranges.shape[1] // n_together)):
        node, slot, first, stop, is_new = _stretch(tasks, index, n_together)
        tree = trees[nodes[node]["tree"]]
        pairs, scales = gradients[tree["output"]], (tree["scale_g"], tree["scale_h"])
        for b in range(len(blocks) if first < stop else 0):
            block, shape = codes[blocks[b]["start"] :], (u32(blocks[b]["width"]), u32(blocks[b]["pitch"]))
            members = packed[blocks[b]["first"] : blocks[b]["stop"]]
            bits = -1 if wanted is None else wanted[nodes[node]["tree"], b]
            shard, n_done, is_first = first if bits else stop, 0, is_new
            while shard < stop or is_first:
                load = 0
                while shard < stop and load < FULL_LOAD:
                    own = rows[ranges[node, shard, 0] + n_done : ranges[node, shard, 1]]
                    n, load = _add_rows(own, pairs, scales, block, shape, bits, entry, is_narrow, load, by_code)
                    shard, n_done = (shard + 1, 0) if n == len(own) else (shard, n_done + n)
                _unpack(by_code, members, len(entry), is_narrow, 2 + len(counted), is_first, pool[slot])
                is_first = False


@inline
def _stretch(tasks: np.ndarray, index: int, n_together: int) -> tuple[int, int, int, int, bool]:
    """A task cut down to some shards, and whether those are its first. All tasks read them before any goes on."""
    task, first = tasks[index % len(tasks)], index // len(tasks) * n_together
    return task[0], task[1], max(task[2], first), min(task[3], first + n_together), task[2] >= first


@inline
def _add_rows(
    own: np.ndarray,
    pairs: np.ndarray,
    scales: tuple[np.float32, np.float32],
    block: np.ndarray,
    shape: tuple[int, int],
    bits: int,
    entry: tuple[int, ...],
    is_narrow: bool,
    load: int,
    by_code: np.ndarray,
) -> tuple[int, int]:
    """Returns how many of the rows were added before the load was full, and the load."""
    width, pitch = shape
    n_ahead = _AHEAD if width > 16 else 3 * _AHEAD  # A short row takes less time.
    for i in range(min(n_ahead, len(own))):
        prefetch(block, own[i] * pitch)
        prefetch(pairs, 2 * own[i])
    for i in range(len(own)):
        ahead = own[u64(min(i + n_ahead, len(own) - 1))]
        prefetch(block, ahead * pitch)
        prefetch(block, i64(ahead * pitch) + width - 1)
        prefetch(pairs, 2 * ahead)
        g, h = quantised(pairs, own[i], scales)
        lanes, at = leading((joined(g, h), 1, 1, 1) if is_narrow else (g, h, 1, 1), entry), own[i] * pitch
        for word in range(BLOCK_BYTES // 4):  # Of a fixed length, so that it is unrolled.
            if word == width >> 2:
                break
            found, first = four_bytes(block, i64(at) + 4 * word), 4 * BYTE_ENTRIES * word
            for k in range(4):
                if bits >> (4 * word + k) & 1:
                    add_lanes(by_code, (first + k * BYTE_ENTRIES + found[k]) * len(entry), lanes)
        for k in range(3):
            if k == width & 3:
                break
            byte = (width & ~3) + k
            add_lanes(by_code, (BYTE_ENTRIES * byte + block[at + u64(byte)]) * len(entry), lanes)
        load += load_of(g, h) * is_narrow
        if load >= FULL_LOAD:
            return i + 1, load
    return len(own), load


@inline
def _unpack(
    by_code: np.ndarray,
    packed: np.ndarray,
    n_words: int,
    is_narrow: bool,
    n_lanes: int,
    is_first: bool,
    histogram: np.ndarray,
) -> None:
    """Move sums by code to sums by bin. A byte's features are neighbours in `packed`, the largest stride last.

    That last feature's bins are runs of codes; adding those runs together leaves the codes of the other features.
    """
    for p in range(len(packed) - 1, -1, -1):
        size, run = packed[p]["size"], packed[p]["stride"] * n_words
        sums, out = by_code[BYTE_ENTRIES * n_words * packed[p]["byte"] :], histogram[packed[p]["offset"] * n_lanes :]
        if is_first and not is_narrow and run == n_lanes:
            for i in range(size * n_lanes):
                out[i], sums[i] = sums[i], 0
            continue
        for i in range(size * n_lanes if is_first else 0):
            out[i] = 0
        for found in range(size if run == n_words else 0):
            _add_entry(sums, found * n_words, is_narrow, n_lanes, out, found * n_lanes)
            for word in range(n_words):
                sums[found * n_words + word] = 0
        for found in range(0 if run == n_words else size):
            codes = sums[found * run :]
            for code in range(packed[p]["stride"]):
                _add_entry(codes, code * n_words, is_narrow, n_lanes, out, found * n_lanes)
            for i in range(run if found else 0):
                sums[i], codes[i] = sums[i] + codes[i], 0


@inline
def _add_entry(sums: np.ndarray, at: int, is_narrow: bool, n_lanes: int, out: np.ndarray, to: int) -> None:
    g, h = halves(sums[at]) if is_narrow else (sums[at], sums[at + 1])
    out[to], out[to + 1] = out[to] + g, out[to + 1] + h
    if n_lanes == 3:
        out[to + 2] += sums[at + 2 - is_narrow]


@kernel
def build_shorts(
    tasks: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    ranges: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    counted: tuple[int, ...],
    pool: np.ndarray,  # The tasks' slots must be zeroed.
    n_together: int,
    short_rows: np.ndarray,
    offsets: np.ndarray,
) -> None:
    n_lanes = 2 + len(counted)
    for index in range(len(tasks) * -(-ranges.shape[1] // n_together)):
        node, slot, first, stop, _ = _stretch(tasks, index, n_together)
        tree, histogram = trees[nodes[node]["tree"]], pool[slot]
        pairs, scales = gradients[tree["output"]], (tree["scale_g"], tree["scale_h"])
        for shard in range(first, stop):
            own = rows[ranges[node, shard, 0] : ranges[node, shard, 1]]
            for i in range(len(own)):
                ahead = own[u64(min(i + _AHEAD, len(own) - 1))]
                prefetch(pairs, 2 * ahead)
                prefetch(short_rows, ahead * len(offsets))
                lanes, bins = quantised(pairs, own[i], scales) + counted, short_rows[own[i]]
                for k in range(len(offsets)):
                    add_lanes(histogram, (offsets[k] + bins[k]) * n_lanes, lanes)


@kernel
def copy_share(pool: np.ndarray, slots: np.ndarray, start: int, out: np.ndarray) -> None:
    for j in range(len(slots)):
        source, target = pool[slots[j]][start:], out[j]
        for i in range(len(target)):
            target[i] = source[i]
