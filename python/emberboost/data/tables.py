"""NumPy, CuPy, SciPy, pandas and Arrow input as features. Neither SciPy nor pandas is imported here."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from emberboost.data.arrays import on_gpu
from emberboost.data.features import Features, absent_value, as_floats
from emberboost.errors import DataError

_BATCH_VALUES = 2**20  # These suit the caches.
_GPU_BATCH_VALUES = 2**29
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_PER_DAY = 86400


def as_matrix(data: Any) -> Any:
    """User input as an Arrow table, a canonical CSR matrix or a NumPy or CuPy matrix of numbers."""
    if isinstance(data, pa.Table):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if hasattr(data, "iloc") and data.ndim == 2:
        columns = [_from_pandas(column, name) for name, column in data.items()]
        return pa.Table.from_arrays(columns, [str(name) for name in data.columns])
    if on_gpu(data):
        return _checked(import_module("cupy").asarray(data))
    if hasattr(data, "tocsr"):
        matrix = _checked(data).tocsr()
        matrix = matrix.get() if on_gpu(matrix.data) else matrix
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if hasattr(data, "sparkSession"):
        raise DataError(
            "These rows are a Spark DataFrame: use a Spark model, or pass some, as rows.limit(n).toPandas()."
        )
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return pa.table(data)
    try:
        array = np.ma.filled(data.astype(np.float64), np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except ValueError as error:
        raise DataError(f"The features are not a matrix of numbers ({error}): pass strings in a table.") from error
    except TypeError as error:
        raise TypeError(f"The features are not a matrix of numbers ({error}): pass the table itself.") from error
    return _checked(array)


def column_names(data: Any) -> tuple[str, ...] | None:
    """The names of a table's columns; None for a matrix, or for a table whose columns are only numbered."""
    names = tuple(data.schema.names if isinstance(data, pa.Table | pa.RecordBatch) else getattr(data, "columns", ()))
    if not any(isinstance(name, str | tuple) for name in names):
        return None
    names = tuple(map(str, names))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Several feature columns are called {repeated[0]!r}: give each its own name.")
    return names


def split_features(matrix: Any, missing: float, for_gpu: bool = False) -> Iterator[Features]:
    """The rows of what `as_matrix` returned, in order, in batches."""
    n_rows, n_features = matrix.shape
    is_sparse = hasattr(matrix, "indptr")
    n_values = _GPU_BATCH_VALUES if on_gpu(matrix) else _BATCH_VALUES * (32 if for_gpu else 1)
    step = max(64, n_values // max(1, matrix.nnz // max(1, n_rows) if is_sparse else n_features))
    for start in range(0, n_rows, step):
        if isinstance(matrix, pa.Table):
            yield from_columns(matrix.slice(start, step).columns, matrix.column_names, missing)
        elif is_sparse:
            indptr = matrix.indptr[start : start + step + 1]
            yield Features.sparse(matrix.data, matrix.indices, indptr, n_features, missing)
        else:
            yield Features.dense(matrix[start : start + step], missing)


def from_columns(columns: Sequence[pa.Array | pa.ChunkedArray], names: Sequence[str], missing: float) -> Features:
    """Arrow columns as dense features. Strings and dictionaries become categories, which `missing` does not touch."""
    numbers, levels = [], {}
    for feature, (column, name) in enumerate(zip(columns, names, strict=True)):
        if _is_text(column.type) or pa.types.is_dictionary(column.type):
            codes, levels[feature] = _encode(column)
            numbers.append(as_floats(codes, math.nan))
        else:
            numbers.append(as_floats(to_numbers(column, name), missing))
    values = np.ascontiguousarray(np.array(numbers).T)
    return Features(len(values), len(numbers), values, absent=absent_value(missing), levels=levels)


def to_numbers(column: pa.Array | pa.ChunkedArray, name: str) -> np.ndarray:
    """A column as numbers, with NaN for null. Times become seconds, counted from 1970-01-01 UTC if they are dates."""
    kind = column.type
    if pa.types.is_decimal(kind):
        # Through text, which gives the nearest double; the direct cast can be one unit off.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_boolean(kind) or pa.types.is_null(kind):
        column = column.cast(pa.float32())
    elif pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        ticks = column.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        per_second = _TICKS_PER_SECOND[getattr(kind, "unit", "ms")]
        counted = ticks.fill_null(0).to_numpy().astype(np.int64)
        # Whole seconds and their fraction are converted apart, so that an instant is one double in every unit.
        whole, fraction = (counted * _SECONDS_PER_DAY, 0) if pa.types.is_date32(kind) else divmod(counted, per_second)
        return np.where(np.asarray(ticks.is_null()), np.nan, whole + fraction / per_second)
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        raise DataError(f"Column {name!r} has type {kind}: use numbers, Booleans, dates, timestamps or strings.")
    return column.to_numpy(zero_copy_only=False)


def to_column(data: Any, name: str) -> np.ndarray:
    """Labels, weights, group ids and the like as a field of a Batch. An Arrow list column gives two axes."""
    if isinstance(data, pa.Table):
        return np.column_stack([to_column(column, name) for column in data.columns])
    if hasattr(data, "iloc"):
        return to_column(as_matrix(data) if data.ndim == 2 else _from_pandas(data, name), name)
    if on_gpu(data):
        return import_module("cupy").asarray(data)
    if not isinstance(data, pa.Array | pa.ChunkedArray):
        array = np.asarray(data)
        return to_column(_from_pandas(array, name), name) if array.dtype == object and array.ndim == 1 else array
    if pa.types.is_dictionary(data.type):
        if isinstance(data.type.value_type, pa.BaseExtensionType):
            raise DataError(f"Column {name!r} holds intervals or periods: convert it with astype(str) or cat.codes.")
        data = data.cast(data.type.value_type)
    if pa.types.is_list(data.type) or pa.types.is_large_list(data.type) or pa.types.is_fixed_size_list(data.type):
        sizes = pc.unique(pc.list_value_length(data)).to_pylist()
        if len(sizes) > 1 or None in sizes:
            raise DataError(f"Column {name!r} holds lists of sizes {sizes[:5]}: give every row the same size.")
        return to_numbers(pc.list_flatten(data), name).reshape(len(data), *sizes)
    if _is_text(data.type) or (pa.types.is_boolean(data.type) and not data.null_count):
        return data.to_numpy(zero_copy_only=False)
    return to_numbers(data, name)


def _is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _encode(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """A column's codes, with NaN for null, and the name of each code."""
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.large_string()).dictionary_encode()
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.unify_dictionaries().combine_chunks()
    codes, levels = column.indices, column.dictionary
    if len(levels) > len(codes):
        present = codes.dictionary_encode()
        codes, levels = present.indices, levels.take(present.dictionary)
    numbers = codes.to_numpy(zero_copy_only=False)
    return numbers.astype(np.float32 if len(levels) < 2**24 else np.float64), level_names(levels)


def level_names(levels: pa.Array) -> pa.Array:
    """Category levels as names. A whole number has one name, whether it is stored as an integer or as a float."""
    if pa.types.is_boolean(levels.type) or pa.types.is_temporal(levels.type):
        levels = pa.array(to_numbers(levels, "categories"), pa.float64())
    if pa.types.is_floating(levels.type):
        names = [None if x is None or x != x else str(int(x) if x.is_integer() else x) for x in levels.to_pylist()]
        return pa.array(names, pa.large_string())
    if isinstance(levels.type, pa.BaseExtensionType):  # Such as the intervals that `pandas.cut` makes.
        return pa.array([re.sub(r"\.0\b", "", str(level)) for level in levels.to_pandas()], pa.large_string())
    return levels.cast(pa.large_string())


def _from_pandas(column: Any, name: Any) -> pa.Array | pa.ChunkedArray:
    if hasattr(column.dtype, "fill_value"):
        column = column.sparse.to_dense()
    if is_plain := isinstance(column.dtype, np.dtype):  # Arrow takes three times as long over a short Series.
        column = getattr(column, "values", column)
    try:
        # Plain floats go over as they are; looking for nulls among them would cost a pass and a copy.
        return pa.array(column, from_pandas=not (is_plain and column.dtype.kind == "f"))
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"Column {name!r} does not have one supported type ({error}): convert it to one.") from error


def _checked(matrix: Any) -> Any:
    if matrix.ndim != 2:
        raise DataError(
            f"The features must be a 2D array, one row per sample, but have shape {matrix.shape}. "
            "Reshape your data: reshape(1, -1) for one row, or reshape(-1, 1) for one feature."
        )
    if matrix.dtype.kind == "c":
        raise DataError("Complex data not supported: give the real and imaginary parts as separate features.")
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"The features have dtype {matrix.dtype}: use real numbers, or pass other types in a table.")
    return matrix
