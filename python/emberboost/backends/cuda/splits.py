"""The search of a run of features, all dense or all sparse, for each open node's best split."""

from typing import Any

import cupy
import numpy as np

from emberboost.backends.cpu import set_splits, splits
from emberboost.backends.cuda.bins import ALIGNED_FEATURE, Bins
from emberboost.backends.cuda.modules import card, module
from emberboost.backends.records import GROWING, MAX_SET, SPARSE, SPLIT, TREE
from emberboost.objectives.gain import split_gain

_WARPS = 4  # Of a block.
_CANDIDATE_BYTES = 40
_NAMES = {
    "Node": GROWING,
    "Tree": TREE,
    "Split": SPLIT,
    "Feature": ALIGNED_FEATURE,
    "SPARSE": SPARSE,
    "MAX_SET": MAX_SET,
    "BIN_BITS": splits.BIN_BITS,
    "GAIN_TERMS": splits.gain_terms,
    "SPLIT_GAIN": split_gain,
    "SETTLE": splits.settle,
    "LEVEL_KEY": set_splits.level_key,
    "OFFER": set_splits.offer,
    "BEST_SET": set_splits.best_set,
}


class Search:
    def __init__(self, bins: Bins, first: int, stop: int, counts_rows: bool) -> None:
        self._kernels = module("jobs.cuh", "splits.cu", COUNTED=counts_rows, **_NAMES)
        self._first, self._stop, self._n_features = first, stop, len(bins.features)
        chosen = first + np.flatnonzero(bins.features["is_categorical"][first:stop])
        self._categorical = cupy.asarray(chosen), cupy.asarray(set_splits.cautions_for(bins.features["n_bins"][chosen]))
        self._enough_blocks = 64 * card().n_processors

    def run(self, n_sides: int, wave: tuple[Any, ...], signs: cupy.ndarray, masks: Any, out: cupy.ndarray) -> None:
        """`wave` is the parameters that the kernels share, `masks` is (masks, mask_of), and `out` takes SPLITs."""
        launch, n_sets, sets = self._kernels.launch, len(self._categorical[0]), None
        n_blocks = min(-(-(self._stop - self._first) // _WARPS), -(-self._enough_blocks // n_sides))
        found, allowed = (
            cupy.empty(n_sides * n_blocks * _WARPS * _CANDIDATE_BYTES, np.uint8),
            (*masks, self._n_features),
        )
        launch("search", (n_blocks, n_sides), 32 * _WARPS, *wave, self._first, self._stop, signs, *allowed, found)
        if n_sets:
            sets = cupy.empty(n_sides * n_sets * SPLIT.itemsize, np.uint8)
            launch("search_sets", (n_sets, n_sides), 32, *wave, *self._categorical, *allowed, sets)
        launch("choose", (n_sides,), 32, *wave, found, n_blocks * _WARPS, sets, n_sets, out)
