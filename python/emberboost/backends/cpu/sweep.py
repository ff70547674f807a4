"""Scoring by sweeping: a split is tested on a whole tile of binned rows at once, one byte lane a row.

Each row carries a label, 0 at the root. A left child inherits its parent's label and a right child gets a new one, so a
split only relabels the rows that have its label and go right, and in the end the label names a node. If the tree was
too large to sweep whole, or has set splits, the rows then descend the rest of it, a level at a time.
"""

import numpy as np

from emberboost.jit import inline, kernel, u32, u64

TILE = 1024
_STRETCH = 256  # A tile that is not full is swept in as few of these as hold its rows.
MAX_LEAVES = 256
# A row goes right if its bin in `column`, less `first`, wraps to below `count`.
TEST = np.dtype([("column", "u4"), ("label", "u1"), ("new_label", "u1"), ("first", "u1"), ("count", "u1")])
# The same test at any node, with a count of 0 at a leaf, which is its own left child.
FORK = np.dtype([("left", "u4"), ("column", "u2"), ("first", "u1"), ("count", "u1")])
# In a model with set splits, any node's test: a row goes right if bit `start` + its level in `column` is set.
CHOICE = np.dtype([("left", "u4"), ("column", "u4"), ("start", "u8")])


@inline
def _descend(at: np.ndarray, bins: np.ndarray, forks: np.ndarray) -> None:
    for i in range(len(at)):
        fork = forks[at[i]]
        at[i] = fork["left"] + u32(np.uint8(bins[fork["column"] * TILE + i] - fork["first"]) < fork["count"])


@inline
def _choose(at: np.ndarray, levels: np.ndarray, choices: np.ndarray, goes_right: np.ndarray) -> None:
    for i in range(len(at)):
        choice = choices[at[i]]
        bit = choice["start"] + levels[choice["column"] * TILE + i]
        at[i] = choice["left"] + (goes_right[bit >> u64(6)] >> (bit & u64(63)) & u64(1))


@kernel
def sweep(
    bins: np.ndarray,  # (n_columns * TILE,) uint8
    levels: np.ndarray,  # uint16: with `choices`, the bins again, and then a column for each categorical feature.
    margins: np.ndarray,  # (at most TILE, n_outputs); the leaves' values are added, in tree order.
    tests: np.ndarray,
    starts: np.ndarray,  # Of each tree's tests, starting with a tree of output 0, and the end of the last one's.
    first_tree: int,
    ends: np.ndarray,  # The nodes that tree t's labels name, from `t` + the start of its tests.
    end_values: np.ndarray,  # Their values.
    depths: np.ndarray,  # By tree: the levels that are left to descend.
    forks: np.ndarray | None,  # This or the next is given if any tree has such levels.
    choices: np.ndarray | None,
    goes_right: np.ndarray,  # uint64 words of bits.
    values: np.ndarray,  # By node.
    labels: np.ndarray,  # (TILE,) uint8 scratch.
    at: np.ndarray,  # (TILE,) uint32 scratch.
) -> None:
    n_stretches, at = -(-len(margins) // _STRETCH), at[: len(margins)]
    for tree in range(len(starts) - 1):
        for i in range(TILE):
            labels[i] = 0
        own = tests[starts[tree] : starts[tree + 1]]
        for t in range(len(own)):
            column, label, new_label = bins[own[t]["column"] * TILE :], own[t]["label"], own[t]["new_label"]
            first, count = own[t]["first"], own[t]["count"]
            for stretch in range(n_stretches):
                for i in range(_STRETCH):
                    row = u64(stretch * _STRETCH + i)
                    moves = (labels[row] == label) & (np.uint8(column[row] - first) < count)
                    labels[row] = max(labels[row], np.uint8(new_label * moves))  # New labels only ever rise.
        offset, sums = starts[tree] + first_tree + tree, margins[:, tree % margins.shape[1]]
        if (forks is not None or choices is not None) and depths[first_tree + tree]:
            named = ends[offset:]
            for i in range(len(at)):
                at[i] = named[labels[i]]
            for _ in range(depths[first_tree + tree]):
                if forks is not None:
                    _descend(at, bins, forks)
                if choices is not None:
                    _choose(at, levels, choices, goes_right)
            for i in range(len(sums)):
                sums[i] += values[at[i]]
        else:
            leaves = end_values[offset:]
            for i in range(len(sums)):
                sums[i] += leaves[labels[i]]
