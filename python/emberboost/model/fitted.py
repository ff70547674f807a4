"""A fitted model as plain data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from emberboost.model.forest import Forest

History = Mapping[str, Mapping[str, Sequence[float]]]
Link = Literal["identity", "sigmoid", "softmax", "exp", "expm1", "sort"]


@dataclass(frozen=True)
class Categories:
    """The levels of a categorical feature; set splits number them by their place in `names`.

    `codes` holds the number that stood for each level in training, if an indexer supplied the names.
    `codes_only` marks an imported feature whose names were never recorded; its last level stands for every other code.
    """

    names: tuple[str, ...]
    codes: tuple[int, ...] | None = None
    codes_only: bool = False


@dataclass(frozen=True)
class Schema:
    """How to read a row."""

    n_features: int
    feature_names: tuple[str, ...] | None = None
    categories: Mapping[int, Categories] = field(default_factory=dict)
    missing: float = math.nan

    def name_of(self, feature: int) -> str:
        """The feature, for a picture or a table."""
        return self.feature_names[feature] if self.feature_names else f"feature {feature}"

    def describe(self, feature: int) -> str:
        """The feature, for a message."""
        return f"feature {self.feature_names[feature]!r}" if self.feature_names else f"feature {feature}"


@dataclass(frozen=True)
class Round:
    """The record of a finished round: its index from 0, and each metric by set of rows and by name."""

    index: int
    metrics: Mapping[str, Mapping[str, float]]


@dataclass(frozen=True, eq=False)
class Model:
    """Tree t adds to output `t % n_outputs`. A margin is `base` plus those trees, and `link` turns it into a value."""

    schema: Schema
    objective: str
    link: Link
    base: tuple[float, ...]
    forest: Forest = field(default_factory=Forest.join)
    classes: tuple[Any, ...] | None = None
    history: History = field(default_factory=dict)
    best_round: int | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    @property
    def n_rounds(self) -> int:
        return len(self.forest) // self.n_outputs

    def extended(self, rounds: Sequence[tuple[Round, Forest]]) -> "Model":
        """This model with further rounds and their trees."""
        history = {rows: {name: list(past) for name, past in named.items()} for rows, named in self.history.items()}
        for record, _ in rounds:
            for rows, named in record.metrics.items():
                for name, value in named.items():
                    history.setdefault(rows, {}).setdefault(name, []).append(value)
        return replace(self, forest=Forest.join([self.forest, *(trees for _, trees in rounds)]), history=history)
