"""The records that the grower and a back end share.

A histogram has one entry for each bin of each feature, and an entry has two int64 lanes (the sums of gradients and
hessians, in a tree's units) or three (rows as well). A feature's missing bin, if it has one, follows its other bins.
The dense features come first, and then the sparse ones, each kind in the order of the user's rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MAX_SET = 64  # Most levels that a set split names; all others go right.
NARROW_BITS = 28
BYTE, SHORT, SPARSE = range(3)  # How a feature's bins are stored.
# (1,) if histograms have a lane for rows, and else (). A kernel and each of its helpers are compiled for its length.
Counted = tuple[int, ...]

FEATURE = np.dtype(
    [
        ("offset", "i8"),  # Of its first bin among all bins.
        ("n_bins", "i4"),  # Without the missing bin.
        ("size", "i4"),  # With it.
        ("zero_bin", "i4"),  # The bin in which 0 lies.
        ("absent_bin", "i4"),  # The bin of an entry that a sparse row leaves out.
        ("is_categorical", "i4"),
        ("store", "i4"),
        ("place", "i4"),  # Among the features of its store.
    ]
)

# What holds for one whole tree.
TREE = np.dtype(
    [
        ("output", "i8"),
        ("scale_g", "f4"),  # From a stored gradient to an integer.
        ("scale_h", "f4"),
        ("unit_g", "f8"),  # From an integer to a true gradient.
        ("unit_h", "f8"),
        ("l1", "f8"),
        ("l2", "f8"),
        ("min_gain", "f8"),
        ("row_h", "f8"),  # The hessian of an average row.
        ("noise", "f8"),  # The gain that a split of pure noise can expect.
        ("min_h", "i8"),
        ("min_rows", "i8"),  # 0 unless histograms count rows.
        ("is_narrow", "i8"),  # Whether every row's integers are below 2**NARROW_BITS. A round's trees agree.
    ]
)

# A node while its tree grows. `g`, `h` and `n` are sums over all workers.
GROWING = np.dtype(
    [
        ("g", "i8"),
        ("h", "i8"),
        ("n", "i8"),
        ("step", "f8"),
        ("low", "f8"),  # Bounds on the steps of this node and of all below it.
        ("high", "f8"),
        ("key", "u8"),  # From the tree's key and the path to the node.
        ("tree", "i4"),
        ("depth", "i4"),
        ("left", "i4"),  # 0 until the node is split. The right child follows the left.
        ("slot", "i4"),  # Of its histogram in the pool, or -1.
        ("is_open", "i8"),  # Whether it is large and shallow enough to be searched.
    ]
)

# The best split of a node; a gain of 0 means that there is none. `g`, `h` and `n` are the left side's.
SPLIT = np.dtype(
    [
        ("gain", "f8"),
        ("g", "i8"),
        ("h", "i8"),
        ("n", "i8"),
        ("feature", "i4"),
        ("bin", "i4"),  # The last bin that goes left, unless `set_size` is above 0.
        ("missing_left", "i4"),
        ("set_size", "i4"),
        ("members", "u2", (MAX_SET,)),
    ]
)


class Source(NamedTuple):
    """The arguments from which one output's slopes come, by training row."""

    slopes: Callable[..., tuple[float, float]]
    label: np.ndarray
    upper: np.ndarray
    margins: np.ndarray
    parameter: float = 0.0


class Sharing(NamedTuple):
    """The shape of the histograms, and this worker's place among those that share out their features."""

    counted: Counted
    n_slots: int
    n_trees: int  # That grow at once.
    rank: int
    n_workers: int
    allows_all: bool = False  # Whether every node may split on every feature, either way.


class Allowed(NamedTuple):
    """What a wave's nodes may split on."""

    signs: np.ndarray  # By feature: its monotone constraint.
    masks: np.ndarray  # (any number, n_features), or of width 0 if every feature is allowed.
    mask_of: np.ndarray  # (n_jobs, 2)
    by_tree: np.ndarray  # As `masks`: the features that any node of each tree may split on.
