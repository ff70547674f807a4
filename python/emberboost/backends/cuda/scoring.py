"""Trees on the device, for scoring."""

import cupy
import numpy as np

from emberboost.backends.cuda.memory import placed
from emberboost.backends.cuda.modules import THREADS, card, module
from emberboost.backends.layout import Layout
from emberboost.data import Features
from emberboost.model.exchange import float32_floor

BLOCK_VALUES = 2**26
_AT_ONCE = 4  # Trees that a thread walks together. Eight were slower on an H100.
_TILE_BYTES = 2**16  # So that several blocks share a processor.
_SPARE_BYTES = 2**11  # For a tile's sums.


class Scorer:
    def __init__(self, layout: Layout) -> None:
        self._steps, self._feature_bits = layout.steps, int(layout.steps["feature"].max(initial=0)).bit_length()
        self._sets = None if layout.sets is None else cupy.asarray(layout.sets)
        self._values, self._roots, self._depths = map(cupy.asarray, (layout.values, layout.roots, layout.depths))
        self._tests: dict[np.dtype, cupy.ndarray] = {}

    def add_margins(
        self, features: Features, places: np.ndarray, trees: slice, margins: cupy.ndarray, leaves: cupy.ndarray | None
    ) -> None:
        if features.indices is None:  # The kernel reads the used features where they lie.
            self._walk(features.values, places, trees, margins, leaves)
            return
        for rows, block in features.blocks(places, BLOCK_VALUES):
            self._walk(block, np.arange(len(places)), trees, margins[rows], None if leaves is None else leaves[rows])

    def _walk(
        self, matrix: np.ndarray, columns: np.ndarray, trees: slice, margins: cupy.ndarray, leaves: cupy.ndarray | None
    ) -> None:
        """`columns` says where in `matrix`, which may still be on the host, each used feature is."""
        matrix = placed(matrix)
        is_narrow = matrix.dtype == np.float32 and len(self._steps) << (self._feature_bits + 2) <= 2**32
        key = np.dtype(np.uint32 if is_narrow else np.uint64)
        if key not in self._tests:
            self._tests[key] = cupy.asarray(self._laid_out(key))
        row_bytes = max(1, len(columns)) * key.itemsize
        is_tiled = 32 * row_bytes + _SPARE_BYTES <= card().shared_bytes
        n_rows = next((n for n in (256, 128, 64) if not is_tiled or n * row_bytes <= _TILE_BYTES), 32)
        roots, depths = self._roots[trees], self._depths[trees]
        shape = {"TILED": is_tiled, "TILE_ROWS": n_rows, "THREADS": THREADS, "AT_ONCE": _AT_ONCE}
        module("scoring.cu", Value=matrix.dtype, Key=key, HAS_SETS=self._sets is not None, **shape).launch(
            "walk",
            (max(1, -(-len(matrix) // n_rows)),),
            THREADS,
            *(len(matrix), matrix, matrix.shape[1], columns.astype(np.int32), len(columns)),
            *(self._tests[key], self._feature_bits, self._sets, self._values, roots, depths, len(roots)),
            *(margins.shape[1], margins, leaves),
            shared=n_rows * row_bytes * is_tiled,
        )

    def _laid_out(self, key: np.dtype) -> np.ndarray:
        steps, one = self._steps, key.type(1)
        thresholds = steps["threshold"] + 0.0
        if key == np.uint32:  # A float32 is at most a threshold exactly if it is at most the threshold rounded down.
            thresholds = float32_floor(thresholds)
        bits, sign = thresholds.view(key), one << key.type(8 * key.itemsize - 1)
        missing_left, is_set = steps["missing_left"].astype(key), (steps["set_start"] != 0).astype(key)
        keys = np.where(bits & sign, ~bits, bits | sign) + missing_left
        words = steps["left"].astype(key) << key.type(self._feature_bits) | steps["feature"]
        return np.column_stack(
            [np.where(is_set, steps["set_start"], keys), (words << one | is_set) << one | missing_left]
        )
