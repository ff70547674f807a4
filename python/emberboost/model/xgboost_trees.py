"""Our trees in XGBoost's terms.

Its file has no place for `missing=x`. Where x would not go the missing values' way by itself, the split becomes a chain
of tests that singles x out, and each child appears twice with half its cover, which leaves SHAP values as they were.
"""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from emberboost.errors import ExportError
from emberboost.model.exchange import SetTest, float32_floor
from emberboost.model.fitted import Model
from emberboost.model.forest import LEAF

_MAX_COPIES = 2**21
_NO_PARENT = 2**31 - 1
_COLUMNS = (
    *("parents", "left_children", "right_children", "split_indices", "split_conditions", "split_type"),
    *("default_left", "base_weights", "loss_changes", "sum_hessian"),
)


class _Chain(NamedTuple):
    """A value goes to `children[i]` for the first i at which it is below `bounds[i]`, or else to the last child."""

    bounds: list[float]
    children: list[int]
    missing_child: int


class TreeWriter:
    def __init__(self, model: Model, sets: dict[int, SetTest]) -> None:
        self._model = model
        self._sets = {node: test.numbers for node, test in sets.items() if len(test.numbers)}
        self._roots = model.forest.roots.tolist()
        nodes = model.forest.nodes
        self._nodes = nodes[["feature", "value", "gain"]].tolist()
        self._covers = nodes["cover"].tolist()
        self._chains = _chains(model, sets)
        sizes = [1] * len(nodes)
        for node, chain in reversed(self._chains.items()):
            sizes[node] = len(chain.bounds) + sum(sizes[child] for child in chain.children)
        if sum(sizes[root] for root in self._roots[:-1]) > len(nodes) + _MAX_COPIES:
            raise ExportError(
                f"XGBoost's file cannot record missing={model.schema.missing:g}, and testing for it at each split "
                f"would add over {_MAX_COPIES:,} nodes: use export_onnx, or train with NaN in its place."
            )

    def tree(self, index: int) -> dict[str, Any]:
        base = self._model.base[index] if index < self._model.n_outputs else 0.0
        rows: list[tuple[Any, ...]] = []
        set_nodes, sets = [], []
        # Each entry is our node, the place in its chain, the share of its cover that is left, and the parent's row.
        queue = deque([(self._roots[index], 0, 1.0, _NO_PARENT)])
        while queue:
            node, place, share, parent = queue.popleft()
            feature, value, gain = self._nodes[node]
            value += base
            if feature == LEAF:
                rows.append((parent, -1, -1, 0, value, 0, 0, value, 0.0, share * self._covers[node]))
                continue
            bounds, children, missing_child = self._chains[node]
            child_share = share * 2 / len(children)
            cover = child_share * sum(self._covers[child] for child in children[place:])
            row, left = len(rows), len(rows) + len(queue) + 1
            queue.append((children[place], 0, child_share, row))
            is_last = place + 1 == len(bounds)
            queue.append((children[-1], 0, child_share, row) if is_last else (node, place + 1, share, row))
            if node in self._sets:
                set_nodes.append(row)
                sets.append(self._sets[node].tolist())
            test = (feature, bounds[place], int(node in self._sets), int(children[place] == missing_child))
            rows.append((parent, left, left + 1, *test, value, 0.0 if place else gain * share, cover))

        sizes = [len(numbers) for numbers in sets]
        counts = {"num_deleted": 0, "num_feature": self._model.schema.n_features, "num_nodes": len(rows)}
        return {
            **dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)),
            "id": index,
            "categories": [number for numbers in sets for number in numbers],
            "categories_nodes": set_nodes,
            "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
            "categories_sizes": sizes,
            "tree_param": {"size_leaf_vector": "1", **{name: str(count) for name, count in counts.items()}},
        }


def _chains(model: Model, sets: dict[int, SetTest]) -> dict[int, _Chain]:
    """The chain of each split, in order of node."""
    forest = model.forest
    splits = np.flatnonzero(~forest.is_leaf)
    nodes, lefts = forest.nodes[splits], forest.lefts[splits]
    with np.errstate(over="ignore"):
        bounds = np.nextafter(float32_floor(nodes["threshold"]), np.float32(np.inf))
        rounded = np.float32(model.schema.missing)
        marker, past_marker = float(rounded), float(np.nextafter(rounded, np.float32(np.inf)))
    chains = {}
    columns = (splits, lefts, bounds, nodes["threshold"], nodes["missing_left"])
    for node, left, bound, threshold, missing_left in zip(*(c.tolist() for c in columns), strict=True):
        right = left + 1
        if node in sets:  # The bound stands in for a set that is empty.
            chain = [math.inf], [left, right] if sets[node].unseen_left else [right, left]
        elif math.isfinite(marker) and (marker < bound) != missing_left:
            chain = sorted([bound, marker, past_marker]), [left, right, left, right]
        elif threshold == math.inf:
            chain = [-math.inf], [right, left]  # No bound is above every value, but one is above none.
        else:
            chain = [bound], [left, right]
        chains[node] = _Chain(*chain, left if missing_left else right)
    return chains
