"""Our trees in XGBoost's terms.

Its file has no place for `missing=x`. Where x would not go the missing values' way by itself, the split becomes a chain
of tests that singles x out, and each child appears twice with half its cover, which leaves SHAP values as they were.
"""

import json
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from emberboost.errors import ExportError
from emberboost.model.exchange import SetTest, float32_floor, unmarked_features
from emberboost.model.fitted import Model

_MAX_COPIES = 2**21
_NO_PARENT = 2**31 - 1


class _Chains(NamedTuple):
    """By node. A value goes to child i for the first i at which it is below bound i, or else to the last child.

    The children are the node's two, again and again, from `first`.
    """

    n_bounds: np.ndarray  # 0, 1 or 3.
    bounds: np.ndarray  # (3, n_nodes)
    first: np.ndarray  # 0 for the left child, 1 for the right.


class _Rows(NamedTuple):
    """XGBoost's nodes."""

    node: np.ndarray  # Ours.
    place: np.ndarray  # In its chain.
    share: np.ndarray  # Of its cover that is left.


def trees_text(model: Model, sets: dict[int, SetTest]) -> str:
    """The list of trees, as JSON."""
    forest, chains = model.forest, _chains(model, sets)
    rows = _rows(model, chains)
    nodes, tree, n_bounds = forest.nodes.take(rows.node), forest.node_trees[rows.node], chains.n_bounds[rows.node]
    edges, is_split = np.searchsorted(tree, np.arange(len(forest) + 1)), n_bounds > 0
    own, splits_before = np.arange(len(tree)) - edges[tree], np.cumsum(is_split) - is_split
    lefts = 1 + 2 * (splits_before - splits_before[edges[tree]])
    parents = np.full(len(tree), _NO_PARENT)
    parents[own > 0] = np.repeat(own[is_split], 2)

    values = nodes["value"] + np.append(model.base, 0.0)[np.minimum(tree, model.n_outputs)]
    first, lower = chains.first[rows.node], forest.lefts[rows.node]
    covers = forest.nodes["cover"][lower + first * is_split], forest.nodes["cover"][lower + (1 - first) * is_split]
    n_ahead = n_bounds + 1 - rows.place
    ahead = (n_ahead // 2 * covers[0] + (n_ahead + 1) // 2 * covers[1]) * 2 / (n_bounds + 1)
    has_set = np.zeros(len(forest.nodes), bool)
    has_set[list(sets)] = [len(test.numbers) > 0 for test in sets.values()]
    columns = {
        "parents": parents,
        "left_children": np.where(is_split, lefts, -1),
        "right_children": np.where(is_split, lefts + 1, -1),
        "split_indices": nodes["feature"] * is_split,
        "split_conditions": np.where(is_split, chains.bounds[rows.place, rows.node], values),
        "split_type": has_set[rows.node].astype(np.int8),
        "default_left": (is_split & ((first + rows.place) % 2 != nodes["missing_left"])).astype(np.int8),
        "base_weights": values,
        "loss_changes": np.where(is_split & (rows.place == 0), nodes["gain"] * rows.share, 0.0),
        "sum_hessian": np.where(is_split, ahead, nodes["cover"]) * rows.share,
    }
    lists = {name: _lists(column, edges) for name, column in columns.items()}
    texts = []
    for index, size in enumerate(np.diff(edges).tolist()):
        span = rows.node[edges[index] : edges[index + 1]]
        owners = np.flatnonzero(has_set[span])
        members = [sets[node].numbers.tolist() for node in span[owners].tolist()]
        sizes = [len(numbers) for numbers in members]
        counts = {"size_leaf_vector": 1, "num_deleted": 0, "num_feature": model.schema.n_features, "num_nodes": size}
        rest = {
            "id": index,
            "categories": [number for numbers in members for number in numbers],
            "categories_nodes": owners.tolist(),
            "categories_segments": [0, *accumulate(sizes)][:-1],
            "categories_sizes": sizes,
            "tree_param": {name: str(count) for name, count in counts.items()},
        }
        listed = "".join(f',"{name}":[{by_tree[index]}]' for name, by_tree in lists.items())
        texts.append(f"{json.dumps(rest, separators=(',', ':'))[:-1]}{listed}}}")
    return f"[{','.join(texts)}]"


def _lists(column: np.ndarray, edges: np.ndarray) -> list[str]:
    """Each tree's numbers with commas between them. XGBoost takes a number for a float only if it looks like one."""
    if column.dtype.kind == "f":
        with np.errstate(over="ignore"):
            column = column.astype(np.float32)
        texts = pa.array(column).cast(pa.string())
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        texts = pc.binary_join_element_wise(texts, pc.if_else(is_whole, ".0", ""), "")
        texts = texts if np.isfinite(column).all() else pc.replace_substring(texts, "inf", "Infinity")
    else:
        texts = pa.array(column).cast(pa.string())
    return pc.binary_join(pa.ListArray.from_arrays(edges.astype(np.int32), texts), ",").to_pylist()


def _chains(model: Model, sets: dict[int, SetTest]) -> _Chains:
    nodes, is_split = model.forest.nodes, ~model.forest.is_leaf
    is_numeric = is_split & (nodes["set_size"] == 0)
    with np.errstate(over="ignore"):
        bounds = np.tile(np.nextafter(float32_floor(nodes["threshold"]), np.float32(np.inf)), (3, 1))
        marker = np.float32(model.schema.missing)
        is_long = is_numeric & np.isfinite(marker) & ((marker < bounds[0]) != nodes["missing_left"])
        is_long &= ~np.isin(nodes["feature"], unmarked_features(model.schema))
        bounds[1:, is_long] = [[marker], [np.nextafter(marker, np.float32(np.inf))]]
    bounds[:, is_long] = np.sort(bounds[:, is_long], axis=0)
    # No bound is above every value, but one is above none.
    first = is_numeric & ~is_long & (nodes["threshold"] == np.inf)
    bounds[0, first] = -np.inf
    # The bound stands in for a set that is empty.
    bounds[0, list(sets)], first[list(sets)] = np.inf, [not test.unseen_left for test in sets.values()]
    return _Chains(is_split + 2 * is_long, bounds, first.astype(np.int64))


def _rows(model: Model, chains: _Chains) -> _Rows:
    """Tree after tree, each in breadth-first order."""
    forest = model.forest
    levels, lefts = [_Rows(forest.roots[:-1], np.zeros(len(forest), np.int64), np.ones(len(forest)))], forest.lefts
    n_spare = len(forest.nodes) + _MAX_COPIES - len(forest)
    while (is_split := chains.n_bounds[levels[-1].node] > 0).any():
        node, place, share = (column[is_split] for column in levels[-1])
        if (n_spare := n_spare - 2 * len(node)) < 0:
            raise ExportError(
                f"XGBoost's file cannot record missing={model.schema.missing:g}, and testing for it at each split "
                f"would add over {_MAX_COPIES:,} nodes: use export_onnx, or train with NaN in its place."
            )
        side, is_last = (chains.first[node] + place) % 2, place + 1 == chains.n_bounds[node]
        part = share * 2 / (chains.n_bounds[node] + 1)
        left = lefts[node] + side, np.zeros_like(place), part
        right = np.where(is_last, lefts[node] + 1 - side, node), (place + 1) * ~is_last, np.where(is_last, part, share)
        levels.append(_Rows(*(np.column_stack(pair).ravel() for pair in zip(left, right, strict=True))))
    node, place, share = map(np.concatenate, zip(*levels, strict=True))
    order = np.argsort(forest.node_trees[node], kind="stable")
    return _Rows(node[order], place[order], share[order])
