"""Kernels that sum nodes' rows into dense histograms.

A *task* is (node, slot, first shard, shard to stop before): those rows of the node go into that slot of `pool`.
`counted` is `(1,)` if histograms have a lane for rows, and else `()`; its length is known when a kernel is compiled.
Where rows are added, three lanes are padded to four, which make one aligned vector. Nothing reads the fourth.
"""

import numpy as np

from emberboost.backends.cpu.bins import BLOCK_BYTES
from emberboost.jit import add_lanes, four_bytes, i64, inline, kernel, prefetch, u32, u64

_AHEAD = 40
# Entries for a byte's 256 codes. Were it 256, every feature's commonest bin would fall in the same cache set.
BYTE_ENTRIES = 260


@inline
def quantised(gradients: np.ndarray, row: int, scales: tuple[np.float32, np.float32]) -> tuple[int, int]:
    """Every row has some hessian, so a bin is empty exactly when its hessian is 0."""
    return i64(gradients[2 * row] * scales[0]), max(i64(gradients[2 * row + 1] * scales[1]), 1)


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
    shards: tuple[int, int],  # The first, and the one to stop before.
    spare: int,
    tasks: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Make `len(edges) - 1` runs of tasks with about equal rows. A run that starts inside a node uses a spare slot."""
    n_parts, total = len(edges) - 1, 0
    for j in range(len(jobs)):
        for shard in range(shards[0], shards[1]):
            total += ranges[jobs[j, 0], shard, 1] - ranges[jobs[j, 0], shard, 0]
    n, part, done = 0, 0, 0
    edges[0] = 0
    for j in range(len(jobs)):
        node = jobs[j, 0]
        for shard in range(shards[0], shards[1]):
            size = ranges[node, shard, 1] - ranges[node, shard, 0]
            moves_on = part + 1 < n_parts and (2 * done + size) * n_parts > 2 * total * (part + 1)
            if moves_on:
                part += 1
                edges[part] = n
            if shard == shards[0] or moves_on:
                tasks[n, 0], tasks[n, 1], tasks[n, 2] = (
                    node,
                    nodes[node]["slot"] if shard == shards[0] else spare + part,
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
    codes: np.ndarray,
    blocks: np.ndarray,
    packed: np.ndarray,
    wanted: np.ndarray | None,  # (n_trees, n_blocks): a bit for each byte to sum. None if all are.
    by_code: np.ndarray,  # Zeroed scratch: BYTE_ENTRIES for each byte of a block. It is left zeroed.
) -> None:
    n_lanes, padded = 2 + len(counted), 2 + 2 * len(counted)
    for t in range(len(tasks)):
        node = tasks[t, 0]
        tree = trees[nodes[node]["tree"]]
        pairs, scales = gradients[tree["output"]], (tree["scale_g"], tree["scale_h"])
        for b in range(len(blocks)):
            block, width = codes[blocks[b]["start"] :], u32(blocks[b]["width"])
            bits = -1 if wanted is None else wanted[nodes[node]["tree"], b]
            for shard in range(tasks[t, 2], tasks[t, 3] if bits else 0):
                own = rows[ranges[node, shard, 0] : ranges[node, shard, 1]]
                for i in range(min(_AHEAD, len(own))):
                    prefetch(block, own[i] * width)
                    prefetch(pairs, 2 * own[i])
                for i in range(len(own)):
                    ahead = own[u64(min(i + _AHEAD, len(own) - 1))]
                    prefetch(block, ahead * width)
                    prefetch(block, i64(ahead * width) + width - 1)
                    prefetch(pairs, 2 * ahead)
                    lanes = quantised(pairs, own[i], scales) + counted + counted
                    at = own[i] * width
                    for word in range(BLOCK_BYTES // 4):  # Of a fixed length, so that it is unrolled.
                        if word == width >> 2:
                            break
                        found, first = four_bytes(block, i64(at) + 4 * word), 4 * BYTE_ENTRIES * word
                        for k in range(4):
                            if bits >> (4 * word + k) & 1:
                                add_lanes(by_code, (first + k * BYTE_ENTRIES + found[k]) * padded, lanes)
                    for k in range(3):
                        if k == width & 3:
                            break
                        byte = (width & ~3) + k
                        add_lanes(by_code, (BYTE_ENTRIES * byte + block[at + u64(byte)]) * padded, lanes)
            _unpack(by_code, packed[blocks[b]["first"] : blocks[b]["stop"]], n_lanes, padded, pool[tasks[t, 1]])


@inline
def _unpack(by_code: np.ndarray, packed: np.ndarray, n_lanes: int, padded: int, histogram: np.ndarray) -> None:
    """Move sums by code to sums by bin. A byte's features are neighbours in `packed`, the largest stride last.

    That last feature's bins are runs of codes; adding those runs together leaves the codes of the other features.
    """
    for p in range(len(packed) - 1, -1, -1):
        size, run = packed[p]["size"], packed[p]["stride"] * padded
        sums, out = by_code[BYTE_ENTRIES * padded * packed[p]["byte"] :], histogram[packed[p]["offset"] * n_lanes :]
        if run == n_lanes:
            for i in range(size * n_lanes):
                out[i], sums[i] = sums[i], 0
            continue
        if run == padded:
            for found in range(size):
                for lane in range(n_lanes):
                    out[found * n_lanes + lane], sums[found * padded + lane] = sums[found * padded + lane], 0
            continue
        for found in range(size):
            own = sums[found * run :]
            for lane in range(n_lanes):
                total = 0
                for code in range(packed[p]["stride"]):
                    total += own[code * padded + lane]
                out[found * n_lanes + lane] = total
            if found:
                for i in range(run):
                    sums[i], own[i] = sums[i] + own[i], 0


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
    short_rows: np.ndarray,
    offsets: np.ndarray,
) -> None:
    n_lanes = 2 + len(counted)
    for t in range(len(tasks)):
        node, histogram = tasks[t, 0], pool[tasks[t, 1]]
        tree = trees[nodes[node]["tree"]]
        pairs, scales = gradients[tree["output"]], (tree["scale_g"], tree["scale_h"])
        for shard in range(tasks[t, 2], tasks[t, 3]):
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
