"""A model's trees as every device scores them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from emberboost.model import Forest, Model

# A node as a walk reads it. A leaf sends every row "left", to itself.
STEP = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "u4"),
        ("left", "u4"),  # Counted from the start of the forest.
        ("set_start", "u4"),  # 0, or the word of `sets` at which the node's bit set of levels starts.
        ("missing_left", "?"),
    ],
    align=True,
)


class Layout:
    """The trees read only `features`, which `steps` and `forest` number from 0."""

    def __init__(self, model: Model) -> None:
        self._model = model
        nodes, is_split, lefts = model.forest.nodes, ~model.forest.is_leaf, model.forest.lefts
        self.features, places = np.unique(nodes["feature"][is_split], return_inverse=True)
        self.roots, self.values = model.forest.roots[:-1], nodes["value"].copy()
        self.steps = np.zeros(len(nodes), STEP)
        self.steps["threshold"] = np.where(is_split, nodes["threshold"], np.inf)
        self.steps["feature"][is_split] = places
        self.steps["left"], self.steps["missing_left"] = lefts, ~is_split | (nodes["missing_left"] != 0)
        self.sets = self._lay_out_sets()
        self.depths = self._measure_depths(is_split, lefts)

    @cached_property
    def forest(self) -> Forest:
        nodes, is_split = self._model.forest.nodes.copy(), ~self._model.forest.is_leaf
        nodes["feature"][is_split] = self.steps["feature"][is_split]
        return replace(self._model.forest, nodes=nodes)

    def _lay_out_sets(self) -> np.ndarray | None:
        """Give each set split a bit for every level of its feature. Word 0 is left unused."""
        forest, categories = self._model.forest, self._model.schema.categories
        if not len(forest.members):
            return None
        owners = np.flatnonzero(forest.nodes["set_size"])
        n_words = [len(categories[feature].names) // 64 + 1 for feature in forest.nodes["feature"][owners].tolist()]
        starts = np.cumsum([1, *n_words])
        self.steps["set_start"][owners] = starts[:-1]
        sets, members = np.zeros(starts[-1], np.int64), forest.members.astype(np.int64)
        words = np.repeat(starts[:-1], forest.nodes["set_size"][owners]) + (members >> 6)
        np.bitwise_or.at(sets, words, 1 << (members & 63))
        return sets

    def _measure_depths(self, is_split: np.ndarray, lefts: np.ndarray) -> np.ndarray:
        """A tree's last node is one of its deepest: climb from it to the root."""
        parents, splits = np.arange(len(is_split)), np.flatnonzero(is_split)
        parents[lefts[splits]] = parents[lefts[splits] + 1] = splits
        at, depths = self._model.forest.roots[1:] - 1, np.zeros(len(self.roots), np.int64)
        while (climbing := at != self.roots).any():
            depths += climbing
            at = parents[at]
        return depths
