"""A model laid out for scoring."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from emberboost.backends.cpu.walk import BLOCK, STEP, walk
from emberboost.data import Features
from emberboost.data.arrays import on_gpu
from emberboost.data.categories import CategoryEncoder
from emberboost.errors import DataError
from emberboost.inference.sweeping import Sweeper, suits
from emberboost.model import Model

_BLOCK_VALUES, _GPU_BLOCK_VALUES = 2**21, 2**26
_SWEPT_ROWS = 400


class Predictor:
    """Reads only the `features` that the trees use, numbered from 0 in `nodes` and `steps`. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        forest = model.forest
        self.nodes = forest.nodes.copy()
        is_split = ~forest.is_leaf
        self.features, self.nodes["feature"][is_split] = np.unique(self.nodes["feature"][is_split], return_inverse=True)
        self.roots = forest.roots[:-1]
        self.values = self.nodes["value"].copy()
        self.steps = np.zeros(len(self.nodes), STEP)
        self.steps["threshold"] = np.where(is_split, self.nodes["threshold"], np.inf)
        self.steps["feature"] = np.where(is_split, self.nodes["feature"], 0)
        self.steps["left"] = forest.lefts
        self.steps["missing_left"] = ~is_split | (self.nodes["missing_left"] != 0)
        self.sets = self._lay_out_sets()
        self.depths = self._measure_depths(is_split)
        self._encoder = CategoryEncoder(model.schema, self.features)
        self._rows_to_walk = 4 * len(self.nodes) // max(1, len(forest))
        self._walkers: dict[int, Any] = {}  # By card.

    def prepare(self, features: Features, for_gpu: bool = False) -> Iterator[np.ndarray]:
        """The rows in dense blocks of the used features, with categories numbered and NaN for missing."""
        return self._blocks(self.encoded(features), self.features, for_gpu)

    def encoded(self, features: Features) -> Features:
        """The rows, checked and with categories numbered."""
        schema = self.model.schema
        if features.n_features != schema.n_features:
            raise DataError(
                f"The rows have {features.n_features} features, but the model was trained on {schema.n_features}: "
                "give it the same features."
            )
        for feature, names in features.levels.items():
            if feature not in schema.categories and feature in self.features and len(names):
                raise DataError(
                    f"The model knows {schema.describe(feature)} as a number, but got categories: give numbers."
                )
        return self._encoder.encode(features)

    def add_margins(
        self,
        features: Features,
        places: np.ndarray,
        rounds: range,
        margins: np.ndarray,
        leaves: np.ndarray | None = None,
    ) -> None:
        """Add some rounds' trees to (n_rows, n_outputs) margins; note each row's leaf in each tree if asked.

        The encoded rows hold the used features at `places`. The work is done on the device that holds the margins.
        """
        trees = slice(rounds.start * self.model.n_outputs, rounds.stop * self.model.n_outputs)
        if on_gpu(margins) and features.indices is None:  # It reads the used features where they lie.
            self._walk_on_gpu(features.values, places, trees, margins, leaves)
            return
        start = 0
        for block in self._blocks(features, places, on_gpu(margins)):
            rows = slice(start, start := start + len(block))
            own_leaves = None if leaves is None else leaves[rows]
            if on_gpu(margins):
                self._walk_on_gpu(block, np.arange(len(places)), trees, margins[rows], own_leaves)
            elif leaves is None and self._repays_a_sweep(len(block)) and self._sweeper:
                self._sweeper.add_margins(block, trees, margins[rows])
            else:
                forest = self.steps, self.sets, self.values, self.roots[trees], self.depths[trees]
                walk(block, *forest, np.empty(BLOCK, np.uint32), margins[rows], own_leaves)

    def _blocks(self, features: Features, places: np.ndarray, for_gpu: bool) -> Iterator[np.ndarray]:
        if features.indices is not None:
            features, places = features.narrowed(places), np.arange(len(places))
        step = max(BLOCK, (_GPU_BLOCK_VALUES if for_gpu else _BLOCK_VALUES) // max(1, len(self.features)))
        for start in range(0, features.n_rows, step):
            yield features.span(start, start + step).narrowed(places).to_dense().values

    def _walk_on_gpu(self, matrix: np.ndarray, places: np.ndarray, trees: slice, margins: Any, leaves: Any) -> None:
        from emberboost.backends.cuda.scoring import Walker  # It needs CuPy.

        if (card := margins.device.id) not in self._walkers:
            self._walkers[card] = Walker(self.steps, self.sets, self.values, self.roots, self.depths)
        self._walkers[card].add_margins(matrix, places, trees, margins, leaves)

    def _repays_a_sweep(self, n_rows: int) -> bool:
        """Large blocks are walked until that has cost about as much as laying out the sweep would."""
        self._rows_to_walk -= n_rows * (n_rows >= _SWEPT_ROWS)
        return n_rows >= _SWEPT_ROWS and self._rows_to_walk < 0

    @cached_property
    def _sweeper(self) -> Sweeper | None:
        forest = replace(self.model.forest, nodes=self.nodes)
        return Sweeper(forest) if suits(forest, len(self.features)) else None

    def _lay_out_sets(self) -> np.ndarray | None:
        """Give each set split a bit for every level of its feature. Word 0 is left unused."""
        forest, categories = self.model.forest, self.model.schema.categories
        owners = np.flatnonzero(forest.nodes["set_size"])
        if not len(owners):
            return None
        n_words = [len(categories[feature].names) // 64 + 1 for feature in forest.nodes["feature"][owners].tolist()]
        starts = np.cumsum([1, *n_words])
        self.steps["set_start"][owners] = starts[:-1]
        sets, members = np.zeros(starts[-1], np.int64), forest.members.astype(np.int64)
        words = np.repeat(starts[:-1], forest.nodes["set_size"][owners]) + (members >> 6)
        np.bitwise_or.at(sets, words, 1 << (members & 63))
        return sets

    def _measure_depths(self, is_split: np.ndarray) -> np.ndarray:
        """A tree's last node is one of its deepest: climb from it to the root."""
        parents = np.arange(len(is_split))
        splits = np.flatnonzero(is_split)
        parents[self.steps["left"][splits]] = parents[self.steps["left"][splits] + 1] = splits
        at, depths = self.model.forest.roots[1:] - 1, np.zeros(len(self.roots), np.int64)
        while (climbing := at != self.roots).any():
            depths += climbing
            at = parents[at]
        return depths
