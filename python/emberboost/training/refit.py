"""Leaves for absolute error and quantiles: each takes the weighted quantile of its rows' residuals on all workers."""

import numpy as np

from emberboost.model import LEAF
from emberboost.training.grower import Grower, Grown
from emberboost.training.objective import Objective
from emberboost.training.quantiles import grouped_quantiles


class Refitter:
    def __init__(self, grower: Grower, objective: Objective, max_step: float) -> None:
        self._grower, self._objective, self._max_step = grower, objective, max_step
        dataset = objective.rows.dataset
        self._leaves = dataset.team.device.xp.zeros((objective.n_outputs, dataset.bins.n_rows))
        self._signs = {
            f: sign
            for f, sign in zip(dataset.originals.tolist(), grower.permissions.signs.tolist(), strict=True)
            if sign
        }

    def refit(self, grown: Grown, margins: np.ndarray, weights: np.ndarray) -> None:
        """Replace the steps of trees that were just grown. `weights` are the training rows', as integers."""
        rows, forest, outputs = self._objective.rows, grown.forest, grown.trees["output"].tolist()
        is_leaf, roots = forest.nodes["feature"] == LEAF, forest.roots
        numbers = np.concatenate([np.cumsum(own) for own in np.split(is_leaf, roots[1:-1])]).astype(np.float64)
        self._leaves[outputs[0] : outputs[-1] + 1] = 0
        self._grower.add(grown, numbers, self._leaves, sampled_only=True)
        for tree, k in enumerate(outputs):
            nodes, leaves = forest.nodes[roots[tree] : roots[tree + 1]], is_leaf[roots[tree] : roots[tree + 1]]
            residuals = rows.label[k % len(rows.label)], margins[k, rows.span]
            steps = grouped_quantiles(
                *residuals, self._leaves[k, rows.span], weights, int(leaves.sum()), self._objective.levels[k], rows.team
            )
            nodes["value"][leaves] = np.clip(steps, -self._max_step, self._max_step)
            self._settle(nodes)

    def _settle(self, nodes: np.ndarray) -> None:
        """Give splits the mean of their leaves, and pull back any step that refitting took across a constraint."""
        values, covers, lefts, features = (nodes[name].tolist() for name in ("value", "cover", "left", "feature"))
        splits = [(node, left) for node, left in enumerate(lefts) if left]
        for node, left in reversed(splits):
            values[node] = (values[left] * covers[left] + values[left + 1] * covers[left + 1]) / covers[node]
        bounds = [[-np.inf, np.inf] for _ in values] if self._signs else []
        for node, left in splits if self._signs else ():
            low, high = bounds[node]
            for child in (left, left + 1):
                values[child], bounds[child] = min(max(values[child], low), high), [low, high]
            if sign := self._signs.get(features[node]):
                lower, higher, middle = left + (sign < 0), left + (sign > 0), (values[left] + values[left + 1]) / 2
                bounds[lower][1] = bounds[higher][0] = middle
                values[lower], values[higher] = min(values[lower], middle), max(values[higher], middle)
        nodes["value"] = values
