"""Rows as every interface hands them over."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np
import pyarrow as pa

from emberboost.data.arrays import beside, on_gpu
from emberboost.data.features import Features

TRAIN = 0


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows. Every array has one entry per row on its first axis; a null is NaN, or None among strings.

    Adapters pass values on as they come: training checks them, and names the column in its error.
    """

    features: Features
    label: np.ndarray | None = None  # Numbers, Booleans or strings; two axes for several outputs.
    weight: np.ndarray | None = None
    subset: np.ndarray | None = None  # TRAIN, or 1 + an index into `Columns.evaluation_sets`; Booleans will do.
    base_margin: np.ndarray | None = None  # Two axes for several outputs.
    group: np.ndarray | None = None  # Whole numbers or strings.
    lower_bound: np.ndarray | None = None
    upper_bound: np.ndarray | None = None

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that are given, by field name."""
        named = {entry.name: getattr(self, entry.name) for entry in fields(self)[1:]}
        return {name: column for name, column in named.items() if column is not None}

    def take(self, rows: np.ndarray) -> "Batch":
        """The rows where a Boolean mask is true."""
        columns = {name: column[beside(rows, column)] for name, column in self.columns().items()}
        return Batch(self.features.take(beside(rows, self.features.values)), **columns)

    def from_gpu(self, move: Callable[[np.ndarray], np.ndarray]) -> "Batch":
        """With `move` applied to each array that is on a GPU."""
        columns = {name: move(column) if on_gpu(column) else column for name, column in self.columns().items()}
        return Batch(self.features.from_gpu(move), **columns)


@dataclass(frozen=True)
class Columns:
    """What an adapter knows before it reads a row. It is the same on every worker."""

    feature_names: tuple[str, ...] | None = None
    # For features that an indexer turned into codes: the name of each code. `__unknown` is missing.
    code_names: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    evaluation_sets: tuple[str, ...] = ("validation",)
    # The user's name for each field of a Batch, where it has one of its own: {"label": "churned"}.
    titles: Mapping[str, str] = field(default_factory=dict)

    def describe(self, field_name: str) -> str:
        """The column, for a message."""
        return f"{field_name.replace('_', ' ').capitalize()} column {self.titles.get(field_name, field_name)!r}"

    def named(self, features: Features) -> Features:
        """`features` with the indexer's names on its codes."""
        levels = {feature: pa.array(names, pa.large_string()) for feature, names in self.code_names.items()}
        return replace(features, levels={**levels, **features.levels}) if levels else features
