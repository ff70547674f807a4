"""Where each node's rows are. Only the round's sampled rows are moved, and only to children that may be split."""

import cupy
import numpy as np

from emberboost.backends.cpu.drawing import is_drawn
from emberboost.backends.cpu.words import rounded
from emberboost.backends.cuda.bins import STORES, Bins
from emberboost.backends.cuda.memory import upload
from emberboost.backends.cuda.modules import THREADS, Module, card, module
from emberboost.backends.records import MAX_SET, SPARSE, TREE
from emberboost.errors import ResourceError
from emberboost.jit import kernel

# A split as rows meet it, in the 16 bytes of one load.
FORK = np.dtype(
    [
        ("left", "u4"),  # 0 at a leaf.
        ("place", "u4"),  # Of the feature's column, or of a sparse feature's first bin.
        ("bin", "u2"),  # The last that goes left, or the size of the set.
        ("n_bins", "u2"),
        ("absent_bin", "u2"),
        ("store", "u1"),
        ("flags", "u1"),
    ]
)
_MOST_ROWS = 2**31 - 2**16  # So that 32 bits can count both halves of `rows`, and a tile more.
_MISSING_LEFT, _HAS_MISSING, _IS_SET, _IS_ODD = 1, 2, 4, 8  # The last is of the node's depth.
_FLAGS = {"MISSING_LEFT": _MISSING_LEFT, "HAS_MISSING": _HAS_MISSING, "IS_SET": _IS_SET, "IS_ODD": _IS_ODD}


def _kernels(has_others: bool = False, has_sets: bool = False) -> Module:
    names = {"Fork": FORK, "Tree": TREE, "ROUNDED": rounded, "IS_DRAWN": is_drawn, **STORES, **_FLAGS}
    return module("placement.cu", HAS_OTHERS=has_others, HAS_SETS=has_sets, MAX_SET=MAX_SET, THREADS=THREADS, **names)


def choose_rows(keys: cupy.ndarray, salt: int, chances: cupy.ndarray, order: cupy.ndarray, *_: object) -> int:
    """Put the rows that a round takes at the front of `order`, whose rest is not read."""
    n_chosen = np.zeros(1, np.int64)
    _kernels().for_each("choose_rows", len(keys), keys, salt, chances, len(chances), order, n_chosen, n_changed=1)
    return n_chosen.item()


class Placement:
    def __init__(self, bins: Bins, n_trees: int) -> None:
        self._features, self._n_rows = bins.features, bins.n_rows
        self._bins = bins.byte_columns, bins.short_columns, bins.spans, bins.entries, bins.n_rows
        has_sets = bool(bins.features["is_categorical"].any())
        self._kernels = _kernels(len(bins.byte_columns) < len(bins.features), has_sets)
        self._grid = (8 * card().n_processors,)
        if n_trees * bins.n_rows > _MOST_ROWS:
            raise ResourceError(
                f"A worker has {bins.n_rows:,} rows, and a GPU takes at most {_MOST_ROWS // n_trees:,} in this fit: "
                "share the rows out evenly, or use more workers."
            )
        self.rows, self.ranges = cupy.empty(2 * n_trees * bins.n_rows, np.uint32), cupy.empty((0, 2), np.uint32)
        self._forks, self._members = np.zeros(0, FORK), np.zeros((0, MAX_SET * has_sets), np.uint16)

    def start_round(self, order: cupy.ndarray, n_chosen: int, gradients: cupy.ndarray) -> None:
        self._order, self._n_chosen, self.gradients = order, n_chosen, (gradients, gradients.shape[1] // 2)

    def reserve(self, n_nodes: int) -> None:
        if (n_more := n_nodes - len(self._forks)) > 0:
            self.ranges = cupy.concatenate([self.ranges, cupy.zeros((n_more, 2), np.uint32)])
            self._forks = np.concatenate([self._forks, np.zeros(n_more, FORK)])
            self._members = np.concatenate([self._members, np.zeros((n_more, self._members.shape[1]), np.uint16)])
            self._starts = cupy.empty(n_nodes + 1, np.int64)

    def plant(self, trees: np.ndarray) -> np.ndarray:
        self._forks["left"] = 0
        sums, (self.trees,) = np.zeros((len(trees), 3), np.int64), upload(trees)
        described = self._order, *self.gradients, self.trees, len(trees)
        self._kernels.for_each("plant", self._n_chosen, *described, self.rows, self.ranges, sums, n_changed=1)
        sums[:, 2] = self._n_chosen
        return sums

    def partition(self, parents: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> np.ndarray:
        moved = np.empty_like(parents)
        moved = moved[: _fork(parents, nodes, found, self._features, self._forks, self._members, moved)]
        if n := len(moved):
            listed, forks, members = upload(moved, self._forks.take(moved), self._members.take(moved, 0))
            launch, starts = self._kernels.launch, self._starts
            launch("open_children", (1,), 32, n, listed, forks, len(self.rows) // 2, self.ranges, starts)
            launch(
                "partition", self._grid, THREADS, n, listed, forks, members, starts, *self._bins, self.ranges, self.rows
            )
        return np.empty((0, 2), np.int64)

    def add_leaves(
        self, nodes: np.ndarray, trees: np.ndarray, values: np.ndarray, margins: cupy.ndarray, sampled_only: bool
    ) -> None:
        rows = (self._n_chosen, self._order) if sampled_only else (self._n_rows, None)
        forest = self.trees, len(trees), self._forks[: len(nodes)], self._members[: len(nodes)], values
        self._kernels.for_each("add_leaves", *rows, *forest, *self._bins, margins)


@kernel
def _fork(
    parents: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    features: np.ndarray,
    forks: np.ndarray,
    members: np.ndarray,
    moved: np.ndarray,
) -> int:
    """Note the parents' splits, and list in `moved` those with an open child."""
    n = 0
    for p in range(len(parents)):
        node, split, fork = nodes[parents[p]], splits[parents[p]], forks[parents[p]]
        feature = features[split["feature"]]
        fork["left"], fork["store"] = node["left"], feature["store"]
        fork["place"] = feature["offset"] if feature["store"] == SPARSE else feature["place"]
        fork["bin"] = split["set_size"] or split["bin"]
        fork["n_bins"], fork["absent_bin"] = feature["n_bins"], feature["absent_bin"]
        has_missing, is_set = feature["size"] > feature["n_bins"], split["set_size"] > 0
        flags = _MISSING_LEFT * split["missing_left"] + _HAS_MISSING * has_missing
        fork["flags"] = flags + _IS_SET * is_set + _IS_ODD * (node["depth"] & 1)
        for member in range(split["set_size"]):
            members[parents[p], member] = split["members"][member]
        moved[n] = parents[p]
        n += (nodes[node["left"]]["is_open"] | nodes[node["left"] + 1]["is_open"]) != 0
    return n
