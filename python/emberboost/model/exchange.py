"""What exports and imports share: splits in float32, and category levels as numbers."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emberboost.model.fitted import Categories, Model, Schema
from emberboost.model.forest import LEAF, MEMBER, NODE, SIZE, Forest

MAX_XGBOOST_LEVELS = 2**20  # It holds each set as bits, one for every number up to the greatest.
_PAST_FLOAT32 = 2.0**128  # The float32 that would follow the greatest, which is where rounding puts infinity.


def float32_floor(values: np.ndarray) -> np.ndarray:
    """The greatest float32 that is at most each float64."""
    with np.errstate(over="ignore"):
        nearest = values.astype(np.float32)
        return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def rounding_limit(floors: np.ndarray) -> np.ndarray:
    """The greatest float64 that rounds to each float32, so that `x <= limit` exactly when `float32(x) <= floor`."""
    with np.errstate(over="ignore"):
        neighbours = np.array([floors, np.nextafter(floors, np.float32(np.inf))], np.float64)
        middle = neighbours.clip(-_PAST_FLOAT32, _PAST_FLOAT32).mean(axis=0)
        limit = np.where(middle.astype(np.float32) == floors, middle, np.nextafter(middle, -np.inf))
    return np.where(floors == np.inf, np.inf, limit)


def with_a_round(model: Model) -> Model:
    """The model, with a round of empty leaves if it has no trees, since other formats need some."""
    if len(model.forest):
        return model
    leaves = np.zeros(model.n_outputs, NODE)
    leaves["feature"] = LEAF
    return replace(model, forest=Forest(leaves, np.ones(model.n_outputs, SIZE), np.empty(0, MEMBER)))


def level_numbers(levels: Categories) -> np.ndarray:
    """The number that stands for each level in a matrix: its code in training, its own value, or else its place."""
    if levels.codes is not None:
        return np.array(levels.codes, np.int64)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in levels.names):
        return np.array([int(name) for name in levels.names], np.int64)
    return np.arange(len(levels.names))


def unmarked_features(schema: Schema) -> list[int]:
    """Those in which the number `missing` stands for a level, as it does where that level came by its name."""
    return [
        feature
        for feature, levels in schema.categories.items()
        if schema.missing in level_numbers(levels) and not levels.codes_only
    ]


class SetTest(NamedTuple):
    """A set split for a format that sends any number outside the set one way: the way that an unseen level goes."""

    numbers: np.ndarray  # Ascending, of the levels that go the other way.
    unseen_left: bool


def set_tests(model: Model) -> dict[int, SetTest]:
    """The test of each set split, by node."""
    nodes, starts, categories = model.forest.nodes, model.forest.set_starts, model.schema.categories
    numbers = {feature: level_numbers(levels) for feature, levels in categories.items()}
    tests = {}
    for node in np.flatnonzero(nodes["set_size"]).tolist():
        feature, members = nodes["feature"][node], model.forest.members[starts[node] : starts[node + 1]]
        own = numbers[feature]
        unseen_left = len(own) - 1 in members if categories[feature].codes_only else bool(nodes["missing_left"][node])
        tests[node] = SetTest(np.sort(np.delete(own, members) if unseen_left else own[members]), unseen_left)
    return tests
