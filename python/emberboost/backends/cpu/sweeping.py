"""Trees laid out for the sweep, which scores large batches several times faster than the walk."""

from typing import Any

import numpy as np

from emberboost.backends.cpu.binning import DenseBinner
from emberboost.backends.cpu.sweep import CHOICE, FORK, MAX_LEAVES, TEST, TILE, sweep
from emberboost.backends.records import FEATURE
from emberboost.model import Forest

_CUTS_A_COLUMN = 254  # With the bin above them all and the missing bin, they fill a byte.
_TOP = 63  # Of a tree too large to sweep whole, the nodes that are swept. Further down, descending costs less.


def suits(forest: Forest, n_features: int) -> bool:
    """Whether there are splits enough to repay binning the features, and few enough for the records' fields."""
    n_columns = n_features + len(forest.nodes) // (2 * _CUTS_A_COLUMN)
    has_numbers = (~forest.is_leaf & (forest.nodes["set_size"] == 0)).any()
    fits = max(n_columns, forest.members.max(initial=0) + 2) < 2**16
    return bool(has_numbers and fits) and n_features < max(2 * len(forest), len(forest.nodes) // 64)


class Sweeper:
    """Rows are binned by the trees' own thresholds. A feature with many thresholds gets several columns of bins."""

    def __init__(self, forest: Forest) -> None:
        """The forest's features are numbered as in a block."""
        nodes, trees, lefts = forest.nodes, forest.node_trees, forest.lefts
        is_split, roots = ~forest.is_leaf, forest.roots[:-1]
        is_numeric = is_split & (nodes["set_size"] == 0)
        self._values, forks = nodes["value"].copy(), np.zeros(len(nodes), FORK)
        forks["left"] = lefts
        self._lay_out_bins(nodes[is_numeric], forks, is_numeric)
        self._lay_out_sets(forest, forks)

        is_swept = is_numeric & ((forest.sizes < 2 * MAX_LEAVES)[trees] | (np.arange(len(nodes)) - roots[trees] < _TOP))
        below, layers = np.zeros(len(nodes), np.int64), [roots]  # By node: the unswept splits above it.
        while len(parents := layers[-1][is_split[layers[-1]]]):
            is_swept[parents] &= below[parents] == 0
            below[lefts[parents]] = below[lefts[parents] + 1] = below[parents] + ~is_swept[parents]
            layers.append(np.concatenate([lefts[parents], lefts[parents] + 1]))
        self._depths = np.maximum.reduceat(below, roots)
        self._forks = forks if self._depths.any() and self._choices is None else None

        counted = np.concatenate([[0], np.cumsum(is_swept)])
        self._starts, labels = counted[forest.roots], np.zeros(len(nodes), np.int64)
        labels[lefts[is_swept] + 1] = (counted[1:] - self._starts[trees])[is_swept]
        for layer in layers:
            labels[lefts[layer]] = labels[layer]
        self._tests = np.zeros(counted[-1], TEST)
        for name in ("column", "first", "count"):
            self._tests[name] = forks[name][is_swept]
        self._tests["label"], self._tests["new_label"] = labels[is_swept], labels[lefts[is_swept] + 1]
        ends, self._ends = np.flatnonzero(~is_swept & (below == 0)), np.empty(counted[-1] + len(forest), np.uint32)
        self._ends[(self._starts[trees] + trees + labels)[ends]] = ends
        self._end_values = self._values[self._ends]

    def add_margins(self, block: np.ndarray, trees: slice, margins: np.ndarray) -> None:
        bins, scratch = (
            np.zeros((len(self._columns), TILE), np.uint8),
            (np.empty(TILE, t) for t in (np.uint8, np.uint32)),
        )
        levels = np.zeros((len(bins) + len(self._categorical), TILE), np.uint16)
        swept = self._tests, self._starts[trees.start : trees.stop + 1], trees.start, self._ends, self._end_values
        shared: tuple[Any, ...]
        shared = *swept, self._depths, self._forks, self._choices, self._goes_right, self._values, *scratch
        for first in range(0, len(block), TILE):
            tile = block[first : first + TILE]
            self._binner.write(tile, self._sources, bins, 0)
            if len(self._categorical):  # 0 is missing, and 1 + `highest` stands for all levels that no set names.
                levels[: len(bins)] = bins
                levels[len(bins) :, : len(tile)] = np.fmax(np.minimum(tile.T[self._categorical], self._highest) + 1, 0)
            sweep(bins.reshape(-1), levels.reshape(-1), margins[first : first + TILE], *shared)

    def _lay_out_bins(self, splits: np.ndarray, forks: np.ndarray, is_numeric: np.ndarray) -> None:
        order = np.lexsort((splits["threshold"], splits["feature"]))
        features, thresholds = splits["feature"][order], splits["threshold"][order]
        is_new = np.append(True, (features[1:] != features[:-1]) | (thresholds[1:] != thresholds[:-1]))
        features, thresholds, cut_of = features[is_new], thresholds[is_new], np.empty(len(splits), np.int64)
        cut_of[order] = np.cumsum(is_new) - 1
        places = (np.arange(len(features)) - np.searchsorted(features, features)) % _CUTS_A_COLUMN
        firsts, column_of = np.flatnonzero(places == 0), np.cumsum(places == 0) - 1
        self._sources, self._columns = features[firsts], np.zeros(len(firsts), FEATURE)
        self._columns["offset"], self._columns["n_bins"] = firsts, np.bincount(column_of) + 1
        self._binner = DenseBinner(self._columns, thresholds)  # The search never reads the edge of a column's last bin.
        columns = column_of[cut_of]
        forks["column"][is_numeric], forks["first"][is_numeric] = columns, places[cut_of] + 1
        forks["count"][is_numeric] = self._columns["n_bins"][columns] - places[cut_of] - splits["missing_left"]

    def _lay_out_sets(self, forest: Forest, forks: np.ndarray) -> None:
        """Give each distinct numeric test 256 bits, and after those each set split whole words."""
        owners = np.flatnonzero(forest.nodes["set_size"])
        sets = forest.nodes[owners]
        self._categorical, columns = np.unique(sets["feature"], return_inverse=True)
        self._choices, self._goes_right = None, np.empty(0, np.uint64)
        if not len(owners):
            return
        tests, places = np.unique(forks["first"].astype(np.int64) << 8 | forks["count"], return_inverse=True)
        passes = (np.arange(256) - (tests[:, None] >> 8) & 255) < (tests[:, None] & 255)
        highest = np.zeros(len(self._categorical), np.int64)
        np.maximum.at(highest, np.repeat(columns, sets["set_size"]), forest.members + 1)
        starts = np.cumsum(np.append(passes.size, ((highest[columns] + 1) // 64 + 1) * 64))
        self._highest, self._goes_right = highest[:, None].astype(np.float32), ~np.zeros(starts[-1] // 64, np.uint64)
        self._goes_right[: passes.size // 64] = np.packbits(passes, bitorder="little").view("<u8")
        members = np.repeat(starts[:-1], sets["set_size"]) + forest.members + 1
        going_left = np.append(starts[:-1][sets["missing_left"] != 0], members)
        np.bitwise_and.at(self._goes_right, going_left >> 6, ~(1 << (going_left & 63)).view(np.uint64))
        self._choices = choices = np.zeros(len(forks), CHOICE)
        choices["left"], choices["column"], choices["start"] = forks["left"], forks["column"], 256 * places
        choices["start"][owners], choices["column"][owners] = starts[:-1], len(self._columns) + columns
