"""Rows to be scored, matched to the features that a model was trained on."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from emberboost.data.features import Features
from emberboost.data.tables import as_matrix, column_names, split_features
from emberboost.errors import DataError
from emberboost.model import Schema

_SMALL_FRAME = 2**16


def features_for(data: Any, schema: Schema, for_gpu: bool = False) -> tuple[int, Iterator[Features]]:
    """The number of rows, and their features. Named columns are picked by name, and others by position."""
    if isinstance(data, Features):
        return data.n_rows, iter([data])
    if schema.feature_names and (names := column_names(data)) and names != schema.feature_names:
        position = {name: place for place, name in enumerate(names)}
        if absent := [name for name in schema.feature_names if name not in position]:
            raise DataError(
                f"The table lacks the feature columns {absent[:10]}, which the model was trained on: add them."
            )
        places = [position[name] for name in schema.feature_names]
        if hasattr(data, "iloc"):
            data = data.iloc[:, places]
        else:
            data = (data if isinstance(data, pa.RecordBatch) else as_matrix(data)).select(places)
    matrix = data.to_numpy(np.float64) if _is_small_and_plain(data, schema) else as_matrix(data)
    if matrix.shape[1] != schema.n_features:
        raise DataError(
            f"The rows have {matrix.shape[1]} features, but the model was trained on {schema.n_features}: "
            "give it the same features."
        )
    return matrix.shape[0], split_features(matrix, schema.missing, for_gpu)


def _is_small_and_plain(data: Any, schema: Schema) -> bool:
    """Whether this is a pandas frame of a few numbers, which would cost far more to convert column by column."""
    if not hasattr(data, "iloc") or data.ndim != 2 or data.size > _SMALL_FRAME:
        return False
    # `missing` is compared in a column's own type, which a cast from a narrower float would lose.
    return all(
        isinstance(dtype, np.dtype)
        and dtype.kind in "biuf"
        and (math.isnan(schema.missing) or dtype.kind != "f" or dtype == np.float64)
        for dtype in set(data.dtypes.tolist())
    )
