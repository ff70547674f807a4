"""Kernels that sum nodes' rows into dense histograms.

A *task* is (node, slot, first shard, shard to stop before): those rows of the node go into that slot of `pool`.

An update costs one store whatever its width, but only while the entries stay in L1. So narrow trees add words,
and a block whose sums would still crowd L1 is summed in passes: the one that gathers the rows copies their last bytes
to a *tile*, and each later pass adds eight of those. `entry` is a tuple as long as the int64 that a row adds to.
"""

import numpy as np

from emberboost.backends.cpu.bins import BLOCK_BYTES, Bins
from emberboost.backends.cpu.words import FULL_LOAD, Scales, halves, load_of, quantised, rounded, scales_of, word_at
from emberboost.backends.records import Counted
from emberboost.jit import add_lanes, four_bytes, i64, inline, kernel, leading, prefetch, read_lanes, u32, u64

_AHEAD = 24
# Entries for a byte's 256 codes. Were it 256, every feature's commonest bin would fall in the same cache set.
BYTE_ENTRIES = 260
_TILE_ROWS = 2048
_TILE_PITCH = _TILE_ROWS + 40
_MOST_PASSES = 3
_TILE_LANES = _MOST_PASSES * _TILE_PITCH  # In a tile, the rows' lanes follow their bytes for each pass.
TILE_SIZE = _TILE_LANES + 4 * _TILE_ROWS


def entry_for(counted: Counted, is_narrow: bool) -> tuple[int, ...]:
    """Three int64 are padded to four, which make one aligned vector. Nothing reads the fourth."""
    return (0,) * (1 + len(counted)) * (1 if is_narrow else 2)


def passes_for(bins: Bins, entry: tuple[int, ...], l1_bytes: int) -> np.ndarray:
    """For each block, the passes after the first. Features with few bins need none, however many they are."""
    sizes = np.add.reduceat(bins.packed["size"], bins.blocks["first"]) * 8 * len(entry)
    n_wanted = np.ceil(bins.blocks["width"] * (1 - 0.8 * l1_bytes / sizes) / 8) * (sizes > 1.5 * l1_bytes)
    return np.minimum(n_wanted.astype(np.int64), np.minimum(bins.blocks["width"] >> 3, _MOST_PASSES))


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
    counted: Counted,
    pool: np.ndarray,
    n_together: int,  # Shards that all tasks read before any goes on.
    codes: np.ndarray,
    blocks: np.ndarray,
    packed: np.ndarray,
    wanted: np.ndarray | None,  # (n_trees, n_blocks): a bit for each byte to sum. None if all are.
    entry: tuple[int, ...],
    n_passes: np.ndarray,  # By block, after the first.
    by_code: np.ndarray,  # Zeroed scratch: BYTE_ENTRIES for each byte of a block. It is left zeroed.
    tile: np.ndarray,
) -> None:
    for index in range(-(-ranges.shape[1] // n_together) * len(blocks) * len(tasks)):
        group, b = index // len(tasks) // len(blocks), index // len(tasks) % len(blocks)
        node, slot, first, stop, is_first = _stretch(tasks[index % len(tasks)], group, n_together)
        if first >= stop:
            continue
        tree = trees[nodes[node]["tree"]]
        pairs, scales = gradients[tree["output"]], scales_of(tree)
        block, members = codes[blocks[b]["start"] :], packed[blocks[b]["first"] : blocks[b]["stop"]]
        bits = -1 if wanted is None else wanted[nodes[node]["tree"], b]
        shape = u32(blocks[b]["width"]), u32(blocks[b]["pitch"]), n_passes[b], bits
        shard, n_done = first if bits else stop, 0
        while shard < stop or is_first:
            load = 0
            while shard < stop and load < FULL_LOAD:
                own = rows[ranges[node, shard, 0] + n_done : ranges[node, shard, 1]]
                n, load = _add_rows(own, n_done == 0, pairs, scales, block, shape, entry, counted, load, by_code, tile)
                _add_tile(tile, n, shape, entry, by_code)
                shard, n_done = (shard + 1, 0) if n == len(own) else (shard, n_done + n)
            _unpack(by_code, members, entry, counted, is_first, pool[slot])
            is_first = False


@inline
def _stretch(task: np.ndarray, group: int, n_together: int) -> tuple[int, int, int, int, bool]:
    """A task cut down to a group of shards, and whether those are its first."""
    first = group * n_together
    return task[0], task[1], max(task[2], first), min(task[3], first + n_together), task[2] >= first


@inline
def _add_rows(
    own: np.ndarray,
    is_start: bool,
    pairs: np.ndarray,
    scales: Scales,
    block: np.ndarray,
    shape: tuple[int, int, int, int],  # The block's width, pitch, later passes and wanted bits.
    entry: tuple[int, ...],
    counted: Counted,
    load: int,
    by_code: np.ndarray,
    tile: np.ndarray,
) -> tuple[int, int]:
    """The first pass. Returns how many of the rows it took before the tile or the load was full, and the load."""
    (width, pitch, n_passes, bits), is_narrow = shape, len(entry) == 1 + len(counted)
    n_ahead = _AHEAD if width > 16 else 3 * _AHEAD  # A short row takes less time.
    for i in range(min(n_ahead, len(own)) if is_start else 0):
        prefetch(block, own[i] * pitch)
        prefetch(pairs, 2 * own[i])
    n, n_bytes = min(len(own), _TILE_ROWS), width - 8 * n_passes
    for i in range(n):
        ahead = own[u64(min(i + n_ahead, len(own) - 1))]
        prefetch(block, ahead * pitch)
        prefetch(block, i64(ahead * pitch) + width - 1)
        prefetch(pairs, 2 * ahead)
        # The pair is read in both forms, and the one that this kernel has no use for is compiled away.
        at, word, (g, h) = i64(own[i] * pitch), word_at(pairs, own[i]), rounded(pairs, own[i], scales)
        lanes = leading((word, 1, 1, 1) if is_narrow else (g, h, 1, 1), entry)
        if n_passes:
            for k in range(len(entry)):
                tile[_TILE_LANES + i * len(entry) + k] = lanes[k]
            for later in range(_MOST_PASSES):  # These loops are of fixed lengths, so that they are unrolled.
                if later == n_passes:
                    break
                tile[later * _TILE_PITCH + i] = read_lanes(block, at + n_bytes + 8 * later, (0,))[0]
        for four in range(BLOCK_BYTES // 4):
            if four == n_bytes >> 2:
                break
            found, first = four_bytes(block, at + 4 * four), 4 * BYTE_ENTRIES * four
            for k in range(4):
                if bits >> (4 * four + k) & 1:
                    add_lanes(by_code, (first + k * BYTE_ENTRIES + found[k]) * len(entry), lanes)
        for k in range(3):
            if k == n_bytes & 3:
                break
            byte = (n_bytes & ~3) + k
            add_lanes(by_code, (BYTE_ENTRIES * byte + block[u64(at + byte)]) * len(entry), lanes)
        load += load_of(word) * is_narrow
        if load >= FULL_LOAD:
            return i + 1, load
    return n, load


@inline
def _add_tile(
    tile: np.ndarray, n: int, shape: tuple[int, int, int, int], entry: tuple[int, ...], by_code: np.ndarray
) -> None:
    width, _, n_passes, bits = shape
    for later in range(n_passes):
        first = width - 8 * (n_passes - later)
        for i in range(n):
            lanes, eight = read_lanes(tile, _TILE_LANES + i * len(entry), entry), tile[later * _TILE_PITCH + i]
            for k in range(8):
                if bits < 0 or bits >> first >> k & 1:
                    add_lanes(by_code, ((first + k) * BYTE_ENTRIES + (eight >> 8 * k & 255)) * len(entry), lanes)


@inline
def _unpack(
    by_code: np.ndarray,
    packed: np.ndarray,
    entry: tuple[int, ...],
    counted: Counted,
    is_first: bool,
    histogram: np.ndarray,
) -> None:
    """Move sums by code to sums by bin. A byte's features are neighbours in `packed`, the largest stride last.

    That last feature's bins are runs of codes; adding those runs together leaves the codes of the other features.
    """
    n_words, n_lanes, is_narrow = len(entry), 2 + len(counted), len(entry) == 1 + len(counted)
    for p in range(len(packed) - 1, -1, -1):
        size, run = packed[p]["size"], packed[p]["stride"] * n_words
        sums, out = by_code[BYTE_ENTRIES * n_words * packed[p]["byte"] :], histogram[packed[p]["offset"] * n_lanes :]
        if is_first and run == n_words and n_lanes == 2:  # The usual case, in a form that LLVM vectorises.
            for found in range(size):
                at = found * n_words
                out[2 * found], out[2 * found + 1] = halves(sums[at]) if is_narrow else (sums[at], sums[at + 1])
                sums[at] = sums[at + n_words - 1] = 0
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
    counted: Counted,
    pool: np.ndarray,  # The tasks' slots must be zeroed.
    n_together: int,
    short_rows: np.ndarray,
    offsets: np.ndarray,
) -> None:
    n_lanes = 2 + len(counted)
    for index in range(len(tasks) * -(-ranges.shape[1] // n_together)):
        node, slot, first, stop, _ = _stretch(tasks[index % len(tasks)], index // len(tasks), n_together)
        tree, histogram = trees[nodes[node]["tree"]], pool[slot]
        pairs, scales = gradients[tree["output"]], scales_of(tree)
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
