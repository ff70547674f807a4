"""A model in XGBoost's JSON format.

XGBoost rounds its input to float32. It sends a row left if the value is below a bound, or is not in a node's set.
"""

import json
import re
from typing import Any

import numpy as np

from emberboost.errors import ExportError
from emberboost.model.exchange import (
    MAX_XGBOOST_LEVELS,
    SetTest,
    float32_floor,
    level_numbers,
    rounding_limit,
    set_tests,
    with_a_round,
)
from emberboost.model.fitted import Categories, Model, Schema
from emberboost.model.xgboost_trees import trees_text

_VERSION = [3, 1, 0]
_INT64 = 15  # XGBoost's number for that type.
_LINKS = {"identity": "reg:squarederror", "sigmoid": "reg:logistic", "softmax": "multi:softprob", "exp": "reg:gamma"}
_OBJECTIVES = {
    "binary": "binary:logistic",
    "poisson": "count:poisson",
    "tweedie": "reg:tweedie",
    **{name: f"rank:{name}" for name in ("ndcg", "map", "pairwise")},
}


def to_xgboost(model: Model, *, sparse: bool, category_names: bool) -> bytes:
    """With `sparse`, refuse a model that XGBoost would score differently on sparse input."""
    if model.link not in _LINKS:
        remedy = "use export_onnx" + ", or train a model for each quantile" * (model.link == "sort")
        raise ExportError(
            f"An XGBoost file cannot hold the {model.link} link of this {model.objective} model: {remedy}."
        )
    model = with_a_round(model)
    schema, sets = model.schema, set_tests(model)
    _check_thresholds(model)
    categories = _categories(schema, category_names)
    listed = trees_text(model, sets)
    if sparse:  # Last, as its remedy is no help to a model that fails another check.
        _check_absent_entries(model, sets)
    n_trees, n_classes = len(model.forest), model.n_outputs if model.link == "softmax" else 0
    trees = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(n_trees)},
        "iteration_indptr": list(range(0, n_trees + 1, model.n_outputs)),
        "tree_info": list(range(model.n_outputs)) * model.n_rounds,
        "trees": None,
        "cats": categories,
    }
    kinds = ["c" if index in schema.categories else "q" for index in range(schema.n_features * bool(schema.categories))]
    learner = {
        "attributes": {} if model.classes is None else {"classes": json.dumps(model.classes)},
        "feature_names": _feature_names(schema),
        "feature_types": kinds,
        "gradient_booster": {"name": "gbtree", "model": trees},
        "learner_model_param": {
            # The value at a margin of 0. Our base is in the first round's leaves, where no link can round it.
            "base_score": {"sigmoid": "0.5", "exp": "1"}.get(model.link, "0"),
            "boost_from_average": "0",
            "num_class": str(n_classes),
            "num_feature": str(schema.n_features),
            "num_target": str(1 if n_classes else model.n_outputs),
        },
        "objective": {
            "name": _OBJECTIVES.get(model.objective, _LINKS[model.link]),
            "reg_loss_param": {},
            "poisson_regression_param": {},
            "tweedie_regression_param": {},
            "softmax_multiclass_param": {"num_class": str(n_classes)},
        },
    }
    # XGBoost's parser does not decode \u escapes.
    text = json.dumps({"learner": learner, "version": _VERSION}, ensure_ascii=False, separators=(",", ":"))
    return text.replace('"trees":null', f'"trees":{listed}').encode()  # Within a string, those quotes would be escaped.


def _check_thresholds(model: Model) -> None:
    nodes = model.forest.nodes
    splits = nodes[~model.forest.is_leaf & (nodes["set_size"] == 0)]
    inexact = splits[rounding_limit(float32_floor(splits["threshold"])) != splits["threshold"]]
    if len(inexact):
        raise ExportError(
            f"A split of {model.schema.describe(inexact['feature'][0])} at {float(inexact['threshold'][0])!r} tells "
            "apart values that XGBoost rounds to one float32: use export_onnx, or train on that feature as float32."
        )


def _check_absent_entries(model: Model, sets: dict[int, SetTest]) -> None:
    """XGBoost reads an absent entry as missing, so the two agree only if 0 goes where missing values go."""
    if model.schema.missing == 0:
        return
    nodes = model.forest.nodes
    zero_left = nodes["threshold"] >= 0
    zero_left[list(sets)] = [(0 in numbers) != unseen_left for numbers, unseen_left in sets.values()]
    differs = ~model.forest.is_leaf & (zero_left != nodes["missing_left"])
    if differs.any():
        raise ExportError(
            "XGBoost reads an absent entry of a sparse matrix as missing, but the model tells 0 from missing in "
            f"{model.schema.describe(nodes['feature'][differs][0])}: pass sparse=False if XGBoost will only score "
            "arrays and data frames, or else train with missing=0."
        )


def _feature_names(schema: Schema) -> list[str]:
    """No names at all if XGBoost would reject one; it then takes features by position."""
    names = list(schema.feature_names or ())
    return [] if any(re.search(r"[\[\]<\x00-\x1f]", name) for name in names) else names


def _categories(schema: Schema, with_names: bool) -> dict[str, Any]:
    """The levels of each feature by number, with which XGBoost matches a data frame's categories by name."""
    listed = {feature: _listed(levels, schema.describe(feature)) for feature, levels in schema.categories.items()}
    if not (listed and with_names) or any(levels.codes_only for levels in schema.categories.values()):
        return {"enc": [], "feature_segments": [], "sorted_idx": []}
    encoded, segments, order = [], [0], []
    for feature in range(schema.n_features):
        levels = listed.get(feature, [])
        if levels and isinstance(levels[0], int):
            encoded.append({"type": _INT64, "values": levels})
        else:
            offsets = np.cumsum([0, *map(len, levels)]).tolist() if levels else []
            encoded.append({"offsets": offsets, "values": np.frombuffer(b"".join(levels), np.int8).tolist()})
        segments.append(segments[-1] + len(levels))
        order += sorted(range(len(levels)), key=levels.__getitem__)
    return {"enc": encoded, "feature_segments": segments, "sorted_idx": order}


def _listed(levels: Categories, feature: str) -> list[Any]:
    """The level that each number from 0 stands for: the number itself, or a name in UTF-8."""
    named = dict(zip(level_numbers(levels).tolist(), levels.names, strict=True))
    if outside := [number for number in named if not 0 <= number < MAX_XGBOOST_LEVELS]:
        raise ExportError(
            f"Category {outside[0]} of {feature} is outside the 0 to {MAX_XGBOOST_LEVELS - 1:,} that an XGBoost "
            "model can hold: use export_onnx, or number the categories from 0."
        )
    numbers = range(max(named, default=-1) + 1)
    if all(str(number) == name for number, name in named.items()):
        return list(numbers)
    return [named.get(number, f"__unseen_{number}").encode() for number in numbers]
