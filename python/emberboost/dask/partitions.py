"""Collections that hold the same rows, and the rule that their partitions line up."""

import math
from collections.abc import Mapping
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from scipy.sparse import csr_matrix

from emberboost.errors import DataError

# Dask collections, or one partition of each, by the names of `fit`'s arguments: "X", "y" and so on.
Rows = Mapping[str, Any]

_REMEDY = "take both from one DataFrame, or give them the same chunks with rechunk or repartition"


def is_frame(collection: Any) -> bool:
    return isinstance(collection, dd.DataFrame | dd.Series)


def lined_up(given: Rows) -> dict[str, Any]:
    """The collections that are given, cut by rows only. Raises if their layouts already show that they differ."""
    rows = {name: _cut_by_rows(name, one) for name, one in given.items() if one is not None or name == "X"}
    X = rows["X"]
    if X.ndim != 2:
        raise DataError(f"X must have 2 axes, one row per sample, but has {X.ndim}: reshape it, or use to_frame().")
    for name, collection in rows.items():
        if collection.npartitions != X.npartitions:
            raise DataError(f"X has {X.npartitions} partitions, but {name} has {collection.npartitions}: {_REMEDY}.")
        if not is_frame(X) and not is_frame(collection):
            for ours, theirs in zip(X.chunks[0], collection.chunks[0], strict=True):
                if not math.isnan(ours + theirs):
                    _check_lengths(name, ours, theirs)
    return rows


def check_partition(rows: Rows) -> None:
    """What `lined_up` could not know before the partitions were computed."""
    X = rows["X"]
    for name, part in rows.items():
        _check_lengths(name, X.shape[0], part.shape[0])
        if hasattr(X, "iloc") and hasattr(part, "iloc") and len(X) and not X.index.equals(part.index):
            raise DataError(
                f"A partition of X and that of {name} have different indexes: take both from one DataFrame, or pass "
                f"{name}.to_dask_array() to match rows by position."
            )


def without_rows(collection: Any) -> Any:
    """A partition with no rows, which has the collection's columns. It is never on a GPU."""
    if is_frame(collection):
        return collection._meta
    make = csr_matrix if hasattr(collection._meta, "tocsr") else np.empty
    return make((0, *collection.shape[1:]), dtype=collection.dtype)


def _cut_by_rows(name: str, collection: Any) -> Any:
    if not isinstance(collection, da.Array) and not is_frame(collection):
        raise DataError(
            f"{name} is a {type(collection).__name__}, not a Dask array or DataFrame: convert it with "
            "dask.array.from_array or dask.dataframe.from_pandas, or train with emberboost.sklearn."
        )
    if is_frame(collection):
        if type(collection._meta).__module__.partition(".")[0] == "cudf":
            raise DataError(
                f"{name} is made of cuDF frames: pass {name}.to_dask_array() to keep numbers on the GPUs, or "
                f"{name}.to_backend('pandas')."
            )
        return collection
    if collection.ndim not in (1, 2) or math.isnan(sum(collection.shape[1:])):
        raise DataError(f"{name} has shape {collection.shape}: give it 1 or 2 axes, and a known number of columns.")
    return collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection


def _check_lengths(name: str, ours: int, theirs: int) -> None:
    if ours != theirs:
        raise DataError(f"A partition of X has {ours:,} rows, but that of {name} has {theirs:,}: {_REMEDY}.")
