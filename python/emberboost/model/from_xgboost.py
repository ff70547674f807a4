"""An XGBoost JSON model as ours, with the same scores."""

import json
import math
from itertools import pairwise
from typing import Any

import numpy as np

from emberboost.errors import ModelFileError
from emberboost.model.exchange import MAX_XGBOOST_LEVELS, rounding_limit
from emberboost.model.file import from_bytes, to_bytes
from emberboost.model.fitted import Categories, Link, Model, Schema
from emberboost.model.forest import LEAF, MEMBER, NODE, SIZE, Forest

_OBJECTIVES: dict[str, tuple[str, Link]] = {
    "binary:logistic": ("binary", "sigmoid"),
    "multi:softprob": ("multiclass", "softmax"),
    "multi:softmax": ("multiclass", "softmax"),
    "reg:logistic": ("logistic", "sigmoid"),
    "reg:squarederror": ("squared_error", "identity"),
    "reg:linear": ("squared_error", "identity"),
    "reg:absoluteerror": ("absolute_error", "identity"),
    "reg:pseudohubererror": ("huber", "identity"),
    "reg:quantileerror": ("quantile", "identity"),
    "count:poisson": ("poisson", "exp"),
    "reg:gamma": ("gamma", "exp"),
    "reg:tweedie": ("tweedie", "exp"),
    "survival:aft": ("aft", "exp"),
    "rank:ndcg": ("ndcg", "identity"),
    "rank:map": ("map", "identity"),
    "rank:pairwise": ("pairwise", "identity"),
    # These have no counterpart to go on training with, and keep their names.
    "binary:logitraw": ("binary:logitraw", "identity"),
    "reg:squaredlogerror": ("reg:squaredlogerror", "identity"),
    "survival:cox": ("survival:cox", "exp"),
}


def from_xgboost(data: bytes, missing: float, source: str) -> Model:
    """Read a model; `source` names it in messages."""
    try:
        model = _read(json.loads(data)["learner"], missing, source)
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ModelFileError(
            f"{source} is not an XGBoost model in JSON ({type(error).__name__}: {error!s:.100}): "
            "save it in XGBoost with save_model('model.json')."
        ) from error
    return from_bytes(to_bytes(model), source)  # Our own reader checks all that kernels rely on.


def _read(learner: dict[str, Any], missing: float, source: str) -> Model:
    booster, sizes, name = learner["gradient_booster"], learner["learner_model_param"], learner["objective"]["name"]
    if booster["name"] not in ("gbtree", "dart"):
        raise ModelFileError(f"{source} is a {booster['name']!r} model, which has no trees: score it with XGBoost.")
    if name not in _OBJECTIVES:
        raise ModelFileError(f"{source} has the objective {name!r}, whose output we lack: score it with XGBoost.")
    objective, link = _OBJECTIVES[name]
    body = booster.get("gbtree", booster)["model"]
    weights = booster.get("weight_drop") or body.get("weight_drop") or [1.0] * len(body["trees"])
    n_outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)), 1)
    n_trees = _n_trees_scored(learner["attributes"], body, n_outputs)
    base = _base(json.loads(sizes["base_score"]), link)
    if n_outputs > max(len(base), len(body["trees"])):
        raise ValueError("it has more outputs than trees")
    base = np.broadcast_to(base, n_outputs)

    # We train two classes as one output, the second's margin less the first's.
    is_pair = link == "softmax" and n_outputs == 2
    by_output: list[list[Forest]] = [[] for _ in base]
    for tree, output, weight in list(zip(body["trees"], body["tree_info"], weights, strict=True))[:n_trees]:
        for column, values in enumerate(_leaf_values(tree).T, output):
            sign = -1 if is_pair and column == 0 else 1
            by_output[column].append(_tree(tree, sign * weight * values))
    forest = Forest.join([tree for trees in zip(*by_output, strict=True) for tree in trees])
    if is_pair:
        objective, link, base = "binary", "sigmoid", np.diff(base)
    elif objective == "binary" and n_outputs > 1:
        objective = "logistic"
    elif objective == "quantile" and n_outputs > 1:
        levels = json.loads(learner["objective"]["quantile_loss_param"]["quantile_alpha"])
        link = "sort" if levels == sorted(levels) else link  # XGBoost sorts a row's quantiles, so that none cross.

    classes = None
    if objective in ("binary", "multiclass"):
        classes = tuple(json.loads(learner["attributes"].get("classes", "null")) or range(max(len(base), 2)))
    names = tuple(learner.get("feature_names", ())) or None
    schema = Schema(int(sizes["num_feature"]), names, _categories(learner, body, forest), missing)
    return Model(schema, objective, link, tuple(base.tolist()), forest, classes)


def _n_trees_scored(attributes: dict[str, str], body: dict[str, Any], n_outputs: int) -> int:
    """After early stopping XGBoost's estimators score up to the best round, and its plain Booster with every tree."""
    if "best_iteration" not in attributes or "scikit_learn" not in attributes:
        return len(body["trees"])
    n_rounds = int(attributes["best_iteration"]) + 1
    if "iteration_indptr" in body:
        return body["iteration_indptr"][n_rounds]
    return n_rounds * n_outputs * int(body["gbtree_model_param"].get("num_parallel_tree", 1))


def _base(scores: Any, link: Link) -> np.ndarray:
    values = np.array(scores, np.float32, ndmin=1).astype(np.float64)
    with np.errstate(all="raise"):
        return np.log(values / (1 - values)) if link == "sigmoid" else np.log(values) if link == "exp" else values


def _leaf_values(tree: dict[str, Any]) -> np.ndarray:
    """(n_nodes, n_outputs of the tree); only the rows of leaves mean anything."""
    width = int(tree["tree_param"].get("size_leaf_vector", 1))
    if "leaf_weights" in tree and width > 1:
        is_leaf = np.array(tree["left_children"]) < 0
        values = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)[is_leaf * tree["right_children"]]
    else:
        values = np.array(tree["base_weights" if width > 1 else "split_conditions"], np.float32)
    return values.astype(np.float64).reshape(len(tree["left_children"]), -1)


def _tree(tree: dict[str, Any], values: np.ndarray) -> Forest:
    spans = zip(*(tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True)
    sets = {node: sorted(set(tree["categories"][start : start + size])) for node, start, size in spans}
    bounds = np.array(tree["split_conditions"], np.float32)
    # Children change places where a set's members go right, and where the bound is one that no value is below.
    is_swapped = bounds == -np.inf
    is_swapped[list(sets)] = True

    order, lefts = [0], []
    for node in order:
        children = [tree["left_children"][node], tree["right_children"][node]]
        lefts.append(0 if children[0] < 0 else len(order))
        if children[0] >= 0:
            order += children[::-1] if is_swapped[node] else children
        if len(order) > len(bounds):
            raise ValueError("a tree has a cycle")

    nodes = np.zeros(len(order), NODE)
    nodes["left"] = lefts
    nodes["set_size"] = [len(sets.get(node, ())) if left else 0 for node, left in zip(order, lefts, strict=True)]
    is_split = nodes["left"] > 0
    with np.errstate(over="ignore"):
        limits = np.where(is_swapped, math.inf, rounding_limit(np.nextafter(bounds, np.float32(-np.inf))))
    nodes["threshold"] = np.where(is_split & (nodes["set_size"] == 0), limits[order], 0)
    nodes["feature"] = np.where(is_split, np.array(tree["split_indices"])[order], LEAF)
    nodes["missing_left"] = is_split & (np.array(tree["default_left"], bool) != is_swapped)[order]
    nodes["gain"] = is_split * np.array(tree.get("loss_changes", [0] * len(bounds)))[order]
    nodes["cover"] = np.array(tree.get("sum_hessian", [1] * len(bounds)))[order]
    nodes["value"] = values[order]
    _average_leaves(nodes)
    members = [level for node, left in zip(order, lefts, strict=True) if left for level in sets.get(node, ())]
    return Forest(nodes, np.array([len(nodes)], SIZE), np.array(members, MEMBER))


def _average_leaves(nodes: np.ndarray) -> None:
    """Give each split the mean of its leaves by cover; XGBoost's own figure there lacks the learning rate."""
    values, covers = nodes["value"].tolist(), nodes["cover"].tolist()
    for node, left in reversed(list(enumerate(nodes["left"].tolist()))):
        if left:
            total = covers[left] + covers[left + 1]
            share = covers[left] / total if total > 0 else 0.5
            values[node] = share * values[left] + (1 - share) * values[left + 1]
    nodes["value"] = values


def _categories(learner: dict[str, Any], body: dict[str, Any], forest: Forest) -> dict[int, Categories]:
    """XGBoost 3.1 and later record the names of a data frame's levels; otherwise a level's name is its code."""
    encoded = body.get("cats", {}).get("enc")
    owners = forest.member_features
    declared = [feature for feature, kind in enumerate(learner.get("feature_types", ())) if kind == "c"]
    categories = {}
    for feature in sorted({*declared, *owners.tolist()}):
        levels = encoded[feature] if encoded else {"values": []}
        if not levels["values"]:
            greatest = int(forest.members[owners == feature].max(initial=-1))
            if greatest >= MAX_XGBOOST_LEVELS:
                raise ValueError(f"it has over {MAX_XGBOOST_LEVELS:,} categories in a feature")
            names = (*map(str, range(greatest + 1)), "(other)")
        elif "offsets" in levels:
            text = bytes(byte % 256 for byte in levels["values"])
            names = tuple(text[start:stop].decode() for start, stop in pairwise(levels["offsets"]))
        else:
            names = tuple(map(str, levels["values"]))
        categories[feature] = Categories(names, tuple(range(len(names))), codes_only=not levels["values"])
    return categories
