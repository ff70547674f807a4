"""A model as an ONNX graph around one TreeEnsemble operator, computed in float64."""

import json
import math
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from emberboost.errors import ExportError
from emberboost.model.exchange import level_numbers, set_tests, unmarked_features, with_a_round
from emberboost.model.fitted import Model

_OPSETS = {"": 18, "ai.onnx.ml": 5}
_IR_VERSION = 10
_AT_MOST, _BELOW, _MEMBER = 0, 1, 6  # TreeEnsemble's numbers for its tests.
_LINKS = {"identity": "Identity", "sigmoid": "Sigmoid", "softmax": "Softmax", "exp": "Exp"}


def to_onnx(model: Model, dtype: Any) -> bytes:
    """A graph from the matrix "features", of type `dtype`, to "value" and "margin"."""
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise ExportError(f"An ONNX model cannot take features of type {dtype}: use float32 or float64.")
    nodes: list[NodeProto] = []

    def apply(operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}_{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(value: Any) -> str:
        return apply("Constant", value=numpy_helper.from_array(np.asarray(value)))

    rows = apply("Cast", "features", to=TensorProto.DOUBLE)
    with np.errstate(over="ignore"):
        missing = float(dtype.type(model.schema.missing))
    if math.isfinite(missing):
        unmarked = unmarked_features(model.schema)
        markers = np.full(model.schema.n_features if unmarked else 1, missing)
        markers[unmarked] = math.nan
        rows = apply("Where", apply("Equal", rows, constant(markers)), constant(math.nan), rows)
    sums = apply("TreeEnsemble", rows, domain="ai.onnx.ml", **_ensemble(with_a_round(model)))
    if model.n_outputs == 1:
        sums = apply("Squeeze", sums, constant(np.array([1], np.int64)))
    margin = apply("Add", sums, constant(model.base), name="margin")
    if model.link == "expm1":
        apply("Sub", apply("Exp", margin), constant(1.0), name="value")
    elif model.link == "sort":
        count = constant(np.array([model.n_outputs], np.int64))
        nodes.append(helper.make_node("TopK", [margin, count], ["value", "order"], largest=0))
    else:
        apply(_LINKS[model.link], margin, name="value")

    shape: list[str | int] = ["rows"] if model.n_outputs == 1 else ["rows", model.n_outputs]
    input_type = helper.np_dtype_to_tensor_dtype(dtype)
    graph = helper.make_graph(
        nodes,
        "emberboost",
        [helper.make_tensor_value_info("features", input_type, ["rows", model.schema.n_features])],
        [helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape) for name in ("value", "margin")],
    )
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    exported = helper.make_model(graph, producer_name="emberboost", opset_imports=opsets, ir_version=_IR_VERSION)
    categories = {
        feature: dict(zip(levels.names, level_numbers(levels).tolist(), strict=True))
        for feature, levels in model.schema.categories.items()
    }
    described = {"feature_names": model.schema.feature_names, "classes": model.classes, "categories": categories}
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in described.items()})
    return exported.SerializeToString()


def _ensemble(model: Model) -> dict[str, Any]:
    """The operator's attributes. It lists splits and leaves apart, and a lone leaf needs a split above it."""
    forest = model.forest
    nodes, index = forest.nodes, np.arange(len(forest.nodes))
    tree, is_leaf = forest.node_trees, forest.is_leaf
    is_test = ~is_leaf | (forest.sizes[tree] == 1)
    leaf_number, test_number = np.cumsum(is_leaf) - 1, np.cumsum(is_test) - 1

    if_true = np.where(is_leaf, index, forest.lefts)
    if_false = if_true + ~is_leaf
    modes, thresholds = np.full(len(nodes), _AT_MOST, np.uint8), nodes["threshold"].copy()
    missing_is_true = nodes["missing_left"].copy()
    members: list[Any] = []
    for node, (numbers, unseen_left) in set_tests(model).items():
        if unseen_left:
            if_true[node], if_false[node] = if_false[node], if_true[node]
            missing_is_true[node] ^= 1
        if len(numbers):
            modes[node] = _MEMBER
            members += [numbers, [math.nan]]
        else:
            modes[node], thresholds[node] = _BELOW, -math.inf

    attributes = {
        "n_targets": model.n_outputs,
        "tree_roots": test_number[forest.roots[:-1]].tolist(),
        "nodes_featureids": nodes["feature"][is_test].clip(0).tolist(),
        "nodes_modes": numpy_helper.from_array(modes[is_test]),
        "nodes_splits": numpy_helper.from_array(thresholds[is_test]),
        "nodes_missing_value_tracks_true": missing_is_true[is_test].tolist(),
        "leaf_targetids": (tree[is_leaf] % model.n_outputs).tolist(),
        "leaf_weights": numpy_helper.from_array(nodes["value"][is_leaf]),
    }
    for branch, children in (("true", if_true[is_test]), ("false", if_false[is_test])):
        attributes[f"nodes_{branch}leafs"] = is_leaf[children].astype(int).tolist()
        attributes[f"nodes_{branch}nodeids"] = np.where(is_leaf, leaf_number, test_number)[children].tolist()
    if members:
        attributes["membership_values"] = numpy_helper.from_array(np.concatenate(members, dtype=np.float64))
    return attributes
