"""Scoring by walking trees: a block of rows goes down each tree one level at a time, without branches."""

import numpy as np

from emberboost.jit import i64, inline, kernel, u32

BLOCK = 64


@inline
def goes_left(step: np.void, value: float, sets: np.ndarray | None) -> bool:
    """Pass None for `sets` if no node has one, and the test for that is compiled away."""
    if sets is not None and step["set_start"] != 0 and value == value:
        level = i64(value)
        return (sets[step["set_start"] + (level >> 6)] >> (level & 63)) & 1 != 0
    return (value <= step["threshold"]) | ((value != value) & step["missing_left"])


@kernel
def walk(
    rows: np.ndarray,  # (n_rows, n_used_features)
    steps: np.ndarray,
    sets: np.ndarray | None,
    values: np.ndarray,  # By node.
    roots: np.ndarray,  # By tree, starting with a tree of output 0.
    depths: np.ndarray,
    at: np.ndarray,  # (BLOCK,) uint32 scratch.
    margins: np.ndarray,  # (n_rows, n_outputs); the leaves' values are added, in tree order.
    leaves: np.ndarray | None,  # (n_rows, n_trees)
) -> None:
    for start in range(0, len(rows), BLOCK):
        block, sums = rows[start : start + BLOCK], margins[start : start + BLOCK]
        for tree in range(len(roots)):
            for i in range(len(block)):
                at[i] = roots[tree]
            for _ in range(depths[tree]):
                for i in range(len(block)):
                    step = steps[at[i]]
                    at[i] = step["left"] + 1 - goes_left(step, block[i, step["feature"]], sets)
            output = u32(tree % margins.shape[1])
            for i in range(len(block)):
                sums[i, output] += values[at[i]]
                if leaves is not None:
                    leaves[start + i, tree] = at[i] - roots[tree]
