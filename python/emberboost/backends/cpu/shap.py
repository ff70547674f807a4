"""Exact SHAP values of trees, as integrals that a few quadrature points give exactly.

On the path to a leaf, a feature has a `share` z, the product of the cover's fractions at its splits, and o = 1 if the
row follows all those splits or else 0. Let its factor be f(t) = z + (o - z) t, and its slope (o - z) / f(t). The leaf
adds to a feature's contribution the integral, over t from 0 to 1, of its value times all factors times that feature's
slope; and to an interaction, half the same with both features' slopes. Both are polynomials, of a degree below the
number of features on the path.

One depth-first pass serves all leaves. Going down an edge multiplies in the change of its feature's factor. Coming
back, the sum over the leaves below is credited with the change of its slope; along a path those changes add up to the
slope. A row enters only through its state at the edge, which picks one of three numbers, so loops over rows vectorise.
"""

from typing import NamedTuple

import numpy as np

from emberboost.backends.cpu.walk import goes_left
from emberboost.jit import inline, kernel

# The edge into a node. A root's has level 0.
EDGE = np.dtype(
    [
        ("share", "f8"),  # The node's fraction of its parent's cover at first, and z after `trace_paths`.
        ("share_before", "f8"),  # z above this edge.
        ("parent", "i8"),
        ("feature", "i8"),
        ("level", "i8"),
        ("level_before", "i8"),  # Of the nearest edge above with the same feature, or 0.
        ("n_features", "i8"),  # Distinct features on the path so far.
        ("reach", "f8"),  # The node's fraction of the root's cover.
    ]
)
# A row's state at an edge: it left the path at an earlier split of the same feature, leaves it here, or follows it.
GONE, LEAVES, FOLLOWS = 0, 1, 2


class Scratch(NamedTuple):
    """By level of the current path. The last axis has a place for each row."""

    states: np.ndarray  # (n_levels, n_rows) int64, as wide as the floats that they choose between.
    products: np.ndarray  # (n_levels, n_points, n_rows): of all factors so far.
    sums: np.ndarray  # (n_levels, n_points, n_rows): of value times product, over the leaves finished below.
    slopes: np.ndarray  # (n_levels, n_points, 3): the change of slope, by state.


class Trees(NamedTuple):
    """The arguments of `explain` that describe the model."""

    steps: np.ndarray
    sets: np.ndarray | None
    values: np.ndarray
    edges: np.ndarray
    roots: np.ndarray
    n_points: np.ndarray
    rules: np.ndarray


def explain_block(
    columns: np.ndarray, trees: Trees, n_levels: int, singles: np.ndarray, pairs: np.ndarray | None
) -> None:
    by_point = n_levels, trees.rules.shape[2], columns.shape[1]
    states = np.empty((n_levels, columns.shape[1]), np.int64)
    scratch = Scratch(states, np.empty(by_point), np.zeros(by_point), np.empty((*by_point[:2], 3)))
    explain(columns, *trees, scratch, singles, pairs)


@kernel
def trace_paths(edges: np.ndarray) -> None:
    """Fill in edges that have their parent, feature and fraction. A root is its own parent."""
    for node in range(len(edges)):
        edge = edges[node]
        edge["reach"] = edge["share_before"] = 1.0
        if edge["parent"] == node:
            continue
        above = parent = edges[edge["parent"]]
        while above["level"] > 0 and above["feature"] != edge["feature"]:
            above = edges[above["parent"]]
        edge["level"], edge["level_before"] = parent["level"] + 1, above["level"]
        edge["n_features"] = parent["n_features"] + (above["level"] == 0)
        edge["reach"] = parent["reach"] * edge["share"]
        edge["share_before"] = above["share"]
        edge["share"] *= above["share"]


@kernel
def explain(
    columns: np.ndarray,  # (n_used_features, n_rows)
    steps: np.ndarray,
    sets: np.ndarray | None,
    values: np.ndarray,  # By node; 0 at a split.
    edges: np.ndarray,
    roots: np.ndarray,  # By tree, starting with a tree of output 0.
    n_points: np.ndarray,  # By tree.
    rules: np.ndarray,  # (2, max n_points + 1, max n_points): the points, then the weights, of each size of rule.
    scratch: Scratch,
    singles: np.ndarray,  # (n_outputs, n_used_features, n_rows); contributions are added.
    pairs: np.ndarray | None,  # (n_outputs, n_used_features, n_used_features, n_rows); see `_credit_pairs`.
) -> None:
    scratch.states[0] = FOLLOWS
    scratch.products[0] = 1.0
    for tree in range(len(roots)):
        root, n, output = roots[tree], n_points[tree], tree % len(singles)
        points, weights = rules[0, n, :n], rules[1, n, :n]
        node = np.int64(steps[root]["left"])
        while node != root:
            edge = edges[node]
            step = steps[edge["parent"]]
            _set_states(edge, step, node == step["left"], columns[edge["feature"]], sets, scratch.states)
            _descend(edge, values[node], points, scratch)
            if steps[node]["left"] != node:
                node = np.int64(steps[node]["left"])
                continue
            while node != root:
                edge = edges[node]
                _ascend(edge["level"], weights, scratch, singles[output, edge["feature"]])
                if pairs is not None:
                    _credit_pairs(edges, edge, weights, scratch, pairs[output, edge["feature"]])
                if node == steps[edge["parent"]]["left"]:
                    node += 1
                    break
                node = edge["parent"]


@inline
def _pick(state: int, gone: float, leaves: float, follows: float) -> float:
    return follows if state == FOLLOWS else leaves if state == LEAVES else gone


@inline
def _set_states(
    edge: np.void, step: np.void, is_left: bool, column: np.ndarray, sets: np.ndarray | None, states: np.ndarray
) -> None:
    own, before = states[edge["level"]], states[edge["level_before"]]
    if is_left:
        for row in range(len(own)):
            own[row] = (before[row] == FOLLOWS) * (LEAVES + goes_left(step, column[row], sets))
    else:
        for row in range(len(own)):  # These are still the left sibling's.
            own[row] = (own[row] != GONE) * (LEAVES + FOLLOWS - own[row])


@inline
def _descend(edge: np.void, value: float, points: np.ndarray, scratch: Scratch) -> None:
    level, z, z_before = edge["level"], edge["share"], edge["share_before"]
    states = scratch.states[level]
    gone = z / z_before if z_before > 0 else 0.0
    for point in range(len(points)):
        t = points[point]
        factor, per_before = z + (1 - z) * t, 1 / (z_before + (1 - z_before) * t)
        leaves, follows = z * (1 - t) * per_before, factor * per_before
        scratch.slopes[level, point, LEAVES] = -1 / (1 - t) - (1 - z_before) * per_before
        scratch.slopes[level, point, FOLLOWS] = (1 - z) / factor - (1 - z_before) * per_before
        above, products = scratch.products[level - 1, point], scratch.products[level, point]
        sums = scratch.sums[level, point]
        for row in range(len(states)):
            product = above[row] * _pick(states[row], gone, leaves, follows)
            products[row], sums[row] = product, product * value


@inline
def _ascend(level: int, weights: np.ndarray, scratch: Scratch, singles: np.ndarray) -> None:
    states = scratch.states[level]
    for point in range(len(weights)):
        slopes, sums, above = scratch.slopes[level, point], scratch.sums[level, point], scratch.sums[level - 1, point]
        leaves, follows = weights[point] * slopes[LEAVES], weights[point] * slopes[FOLLOWS]
        for row in range(len(states)):
            total = sums[row]
            singles[row] += total * _pick(states[row], 0.0, leaves, follows)
            above[row] += total


@inline
def _credit_pairs(edges: np.ndarray, edge: np.void, weights: np.ndarray, scratch: Scratch, pairs: np.ndarray) -> None:
    """Pair an edge with each one above it. A pair's whole effect ends up divided between [i, j] and [j, i]."""
    states = scratch.states[edge["level"]]
    for point in range(len(weights)):
        slopes, sums = scratch.slopes[edge["level"], point], scratch.sums[edge["level"], point]
        leaves, follows = weights[point] * slopes[LEAVES], weights[point] * slopes[FOLLOWS]
        for row in range(len(states)):  # `_ascend` has passed the sums up, so they can be overwritten.
            sums[row] *= _pick(states[row], 0.0, leaves, follows)
        above = edges[edge["parent"]]
        while above["level"] > 0:
            if above["feature"] != edge["feature"]:
                slopes, their_states = scratch.slopes[above["level"], point], scratch.states[above["level"]]
                leaves, follows, pair = slopes[LEAVES], slopes[FOLLOWS], pairs[above["feature"]]
                for row in range(len(states)):
                    pair[row] += sums[row] * _pick(their_states[row], 0.0, leaves, follows)
            above = edges[above["parent"]]
