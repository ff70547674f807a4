"""Scoring on the CPU: small blocks of rows walk the trees, and large ones are swept."""

from functools import cached_property

import numpy as np

from emberboost.backends.cpu.sweeping import Sweeper, suits
from emberboost.backends.cpu.walk import BLOCK, walk
from emberboost.backends.layout import Layout
from emberboost.data import Features

BLOCK_VALUES = 2**21
_SWEPT_ROWS = 128


class Scorer:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._rows_to_walk = layout, 4 * len(layout.steps) // max(1, len(layout.roots))

    def add_margins(
        self, features: Features, places: np.ndarray, trees: slice, margins: np.ndarray, leaves: np.ndarray | None
    ) -> None:
        layout = self._layout
        for rows, block in features.blocks(places, BLOCK_VALUES):
            if leaves is None and self._repays_a_sweep(len(block)) and self._sweeper:
                self._sweeper.add_margins(block, trees, margins[rows])
            else:
                forest = layout.steps, layout.sets, layout.values, layout.roots[trees], layout.depths[trees]
                walk(
                    block, *forest, np.empty(BLOCK, np.uint32), margins[rows], None if leaves is None else leaves[rows]
                )

    def _repays_a_sweep(self, n_rows: int) -> bool:
        """Large blocks are walked until that has cost about as much as laying out the sweep would."""
        self._rows_to_walk -= n_rows * (n_rows >= _SWEPT_ROWS)
        return n_rows >= _SWEPT_ROWS and self._rows_to_walk < 0

    @cached_property
    def _sweeper(self) -> Sweeper | None:
        return Sweeper(self._layout.forest) if suits(self._layout.forest, len(self._layout.features)) else None
