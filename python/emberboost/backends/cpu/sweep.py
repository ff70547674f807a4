"""Scoring by sweeping: a split is tested on a whole tile of binned rows at once, one byte lane a row.

Each row carries a label, 0 at the root. A left child inherits its parent's label and a right child gets a new one, so a
split only relabels the rows that have its label and go right, and in the end the label names a node. If the tree was
too large to sweep whole, or has set splits, the rows then descend the rest of it, a level at a time.
"""

import numpy as np

from emberboost.jit import inline, kernel, u32

TILE = 1024
MAX_LEAVES = 256
# A row goes right if its bin in `column`, less `first`, wraps to below `count`.
TEST = np.dtype([("column", "u4"), ("label", "u1"), ("new_label", "u1"), ("first", "u1"), ("count", "u1")])
# The same test at any node, with a count of 0 at a set split, and at a leaf, which is its own left child.
FORK = np.dtype([("left", "u4"), ("column", "u2"), ("first", "u1"), ("count", "u1")])
# A row also goes right if `goes_right[start + its level in column]`. For other nodes that is a column of zeros.
CHOICE = np.dtype([("start", "u4"), ("column", "u4")])


@inline
def _descend(
    at: np.ndarray,
    bins: np.ndarray,
    forks: np.ndarray,
    choices: np.ndarray | None,
    levels: np.ndarray,
    goes_right: np.ndarray,
) -> None:
    for i in range(TILE):
        node = at[i]
        fork = forks[node]
        step = u32(np.uint8(bins[fork["column"] * TILE + i] - fork["first"]) < fork["count"])
        if choices is not None:
            bit = choices[node]["start"] + levels[choices[node]["column"] * TILE + i]
            step |= u32(goes_right[bit >> u32(5)] >> (bit & u32(31))) & u32(1)
        at[i] = fork["left"] + step


@kernel
def sweep(
    bins: np.ndarray,  # (n_columns * TILE,) uint8
    levels: np.ndarray,  # (n_level_columns * TILE,) uint16
    margins: np.ndarray,  # (at most TILE, n_outputs); the leaves' values are added, in tree order.
    tests: np.ndarray,
    starts: np.ndarray,  # Of each tree's tests, starting with a tree of output 0, and the end of the last one's.
    first_tree: int,
    ends: np.ndarray,  # The nodes that tree t's labels name, from `t` + the start of its tests.
    end_values: np.ndarray,  # Their values.
    depths: np.ndarray,  # By tree: the levels that are left to descend.
    forks: np.ndarray | None,  # None if no tree has any.
    choices: np.ndarray | None,
    goes_right: np.ndarray,  # uint32 words of bits.
    values: np.ndarray,  # By node.
    labels: np.ndarray,  # (TILE,) uint8 scratch.
    at: np.ndarray,  # (TILE,) uint32 scratch.
) -> None:
    for tree in range(len(starts) - 1):
        for i in range(TILE):
            labels[i] = 0
        own = tests[starts[tree] : starts[tree + 1]]
        for t in range(len(own)):
            column, label, new_label = bins[own[t]["column"] * TILE :], own[t]["label"], own[t]["new_label"]
            first, count = own[t]["first"], own[t]["count"]
            for i in range(TILE):
                moves = (labels[i] == label) & (np.uint8(column[i] - first) < count)
                labels[i] = max(labels[i], np.uint8(new_label * moves))  # New labels only ever rise.
        offset, sums = starts[tree] + first_tree + tree, margins[:, tree % margins.shape[1]]
        if forks is not None and depths[first_tree + tree]:
            named = ends[offset:]
            for i in range(TILE):
                at[i] = named[labels[i]]
            for _ in range(depths[first_tree + tree]):
                _descend(at, bins, forks, choices, levels, goes_right)
            for i in range(len(sums)):
                sums[i] += values[at[i]]
        else:
            leaves = end_values[offset:]
            for i in range(len(sums)):
                sums[i] += leaves[labels[i]]
