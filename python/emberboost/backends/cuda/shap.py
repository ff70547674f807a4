"""SHAP values."""

import cupy
import numpy as np

from emberboost.backends.cpu import shap
from emberboost.backends.cuda.modules import module
from emberboost.backends.layout import STEP


def explain_block(
    columns: cupy.ndarray, trees: shap.Trees, n_levels: int, singles: cupy.ndarray, pairs: cupy.ndarray | None
) -> None:
    if n_points := trees.rules.shape[2]:
        kernels = module(
            "shap.cu", EXPLAIN=shap.explain, Step=STEP, Edge=shap.EDGE, N_LEVELS=n_levels, N_POINTS=n_points
        )
        described = *trees[:5], len(trees.roots), trees.n_points.astype(np.int64), trees.rules
        kernels.for_each("explain", columns.shape[1], columns, len(columns), *described, len(singles), singles, pairs)
