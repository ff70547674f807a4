"""The penalties and limits of each tree.

Set, they are absolute. Unset, they are counted in average rows of the round: they follow the mean weight, the scale of
the labels where the hessian does, and the shrinking hessians of a classifier that grows sure of itself.
"""

import math
from typing import Any

import numpy as np

from emberboost.params import Settings
from emberboost.training.objective import Objective

_MOST_LAMBDA_ROWS = 8
# A classifier's hessians can shrink without end. These keep a lone misfit row from then taking a huge step.
_LEAST_CLASS_LAMBDA = 0.01
_MAX_CLASS_STEP = 5.0


class Penalties:
    def __init__(self, settings: Settings, objective: Objective) -> None:
        self._settings, n_rows = settings, objective.rows.dataset.n_training
        is_guarded = objective.link in ("sigmoid", "softmax") and settings.reg_lambda is None and not settings.forest
        self.max_step = settings.max_delta_step or (_MAX_CLASS_STEP if is_guarded else objective.max_step)
        self._lambda_rows = min(max(math.sqrt(n_rows) / 4, 1), _MOST_LAMBDA_ROWS)  # Tiny data has no rows to spare.
        if settings.forest:  # No later round makes up for what is held back; a link only needs its means kept finite.
            self._lambda_rows = float(objective.link != "identity")
        # No penalty shrinks a leaf that is refitted to a quantile. It needs about two rows on the quantile's far side.
        tail = min((min(level, 1 - level) for level in objective.levels), default=2.0)
        self._child_rows = max(1, min(2 / tail, n_rows / 50))
        self._least_lambda: Any = is_guarded * _LEAST_CLASS_LAMBDA * objective.rows.total_weight / n_rows
        if objective.name == "logistic":  # The floor suits labels a whole unit apart, and would drown closer ones.
            ranges = objective.rows.label_ranges()
            self._least_lambda *= np.where(ranges > 0, ranges, 1)

    def apply(self, trees: np.ndarray) -> np.ndarray:
        """Fill in TREE records whose scales are set."""
        settings, row_h = self._settings, trees["row_h"]
        unset_lambda = np.maximum(self._lambda_rows * row_h, self._least_lambda)
        trees["l2"] = unset_lambda if settings.reg_lambda is None else settings.reg_lambda
        trees["l1"], trees["min_gain"] = settings.reg_alpha or 0.0, settings.min_split_gain or 0.0
        least = self._child_rows * row_h if settings.min_child_weight is None else settings.min_child_weight
        # Hessians were rounded, which must not put a leaf of exactly the least weight just under it.
        slack = 2.0**-14 if trees["is_narrow"][0] else 2.0**-22
        trees["min_h"] = np.minimum(np.maximum(least * (1 - slack) / trees["unit_h"], 1), 2.0**62)
        trees["min_rows"] = settings.min_samples_leaf if settings.min_samples_leaf > 1 else 0
        return trees
