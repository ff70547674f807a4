"""Scoring as executors do it: from a batch of Arrow columns to flat Arrow arrays, of which the JVM makes vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from emberboost.booster import Output
from emberboost.data import Columns, Features, to_column
from emberboost.errors import DataError
from emberboost.model import Schema
from emberboost.spark.assigned import assigned_gpu
from emberboost.spark.classes import Chooser
from emberboost.spark.readers import FeatureReader
from emberboost.spark.shipping import Shipped


@dataclass(frozen=True)
class Scorer:
    """Each method takes the features' columns, followed by the base margins if `columns` has a title for them."""

    booster: Shipped
    reader: FeatureReader
    columns: Columns
    device: str

    def values(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """The value of each output."""
        return _by_column(self._predict(arrays, "value"))

    def classes(self, choose: Chooser, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """The predicted label, the margin of each output, and the value of each output."""
        margins = self._predict(arrays, "margin")
        values = self.booster.value.to_value(margins)
        return [pa.array(choose(margins, values)), *_by_column(margins), *_by_column(values)]

    def leaves(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        return [_as_lists(self._predict(arrays, "leaf"))]

    def contributions(self, dense: bool, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """For each output, the contributions of all features or else of those that the trees use, and then the bias."""
        booster = self.booster.value
        features, options = self._read(arrays)
        used, shares = booster.contributions(features, **options)
        if dense and len(used) < booster.n_features:
            narrow, shares = shares, np.zeros((*shares.shape[:2], booster.n_features + 1))
            shares[:, :, np.append(used, -1)] = narrow
        return [_as_lists(shares[:, output]) for output in range(booster.n_outputs)]

    def _predict(self, arrays: Sequence[pa.Array], output: Output) -> np.ndarray:
        features, options = self._read(arrays)
        return self.booster.value.predict(features, output, **options).reshape(features.n_rows, -1)

    def _read(self, arrays: Sequence[pa.Array]) -> tuple[Features, dict[str, Any]]:
        schema, task = self.booster.value.model.schema, TaskContext.get()
        options: dict[str, Any] = {"n_jobs": task.cpus() if task else 1}
        if self.device != "cpu":
            gpu = assigned_gpu(task) if task else None
            options["device"] = self.device if gpu is None else f"cuda:{gpu}"
        if title := self.columns.titles.get("base_margin"):
            *arrays, margins = arrays
            options["base_margin"] = to_column(margins, title)
        features = self.reader.read(arrays, schema.missing)
        check_size(features.n_features, schema, f"Features column {self.reader.names[0]!r}")
        return self.columns.named(features), options


def check_size(n_features: int, schema: Schema, subject: str) -> None:
    if n_features != schema.n_features:
        raise DataError(
            f"{subject} has size {n_features}, but the model was trained on {schema.n_features} features: "
            "give it the same features."
        )


def _by_column(matrix: np.ndarray) -> list[pa.Array]:
    return [pa.array(column) for column in np.ascontiguousarray(matrix.T)]


def _as_lists(matrix: np.ndarray) -> pa.ListArray:
    offsets = pa.array(np.arange(len(matrix) + 1) * matrix.shape[1], pa.int32())
    return pa.ListArray.from_arrays(offsets, matrix.ravel().astype(np.float64, copy=False))
