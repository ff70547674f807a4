"""Functions of Arrow arrays as Spark columns. Only their inputs cross to Python, and Spark drops any that is unused."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from emberboost.spark.settling import settle

if TYPE_CHECKING:
    from emberboost.spark.columns import Sent

ArrowFunction = Callable[[Sequence[pa.Array]], Sequence[pa.Array]]

# Spark 4.3 fails on a vector column that goes straight from a columnar scan, such as Parquet's, past an Arrow UDF. A
# projection in between avoids that, and the optimiser keeps one whose computed column is used twice. It is sent once.
_FENCE = "_emberboost_fence"


def with_outputs(
    dataset: DataFrame,
    inputs: Sequence["Sent"],
    functions: Mapping[str, tuple[ArrowFunction, types.StructType]],
    outputs: Iterable[Column],
) -> DataFrame:
    """Add `outputs`, which read a struct under each function's name, with what it gives for a batch of `inputs`."""
    fenced = dataset.withColumn(_FENCE, F.hash(inputs[0].column))
    columns, input_types = [*(sent.column for sent in inputs), _FENCE, _FENCE], [sent.type for sent in inputs]
    structs: list[Column] = [
        _udf(function, input_types, result)(*columns).alias(name) for name, (function, result) in functions.items()
    ]
    return fenced.select("*", *structs).select("*", *outputs).drop(_FENCE, *functions)


def _udf(function: ArrowFunction, input_types: Sequence[pa.DataType], result: types.StructType) -> Any:
    names = result.names

    def compute(arrays: Sequence[pa.Array]) -> Sequence[pa.Array]:
        fields = function(arrays)
        settle()
        return fields

    # Spark picks the kind of UDF from these annotations, and shows the function's name in its plans.
    def emberboost(*arrays: pa.Array) -> pa.Array:
        return pa.StructArray.from_arrays(compute(arrays[: len(input_types)]), names)

    def emberboost_on_pandas(*columns: pd.Series) -> pd.DataFrame:
        arrays = list(map(_from_pandas, columns, input_types))
        return pd.DataFrame({name: array.to_pandas() for name, array in zip(names, compute(arrays), strict=True)})

    functions: Any = F
    if hasattr(functions, "arrow_udf"):  # Since Spark 4.1.
        return functions.arrow_udf(emberboost, result)
    return functions.pandas_udf(emberboost_on_pandas, result)


def _from_pandas(column: pd.Series, kind: pa.DataType) -> pa.Array:
    if pa.types.is_list(kind):
        return pa.array(column, kind, from_pandas=False)  # A NaN within a list stays one.
    # Whole numbers with nulls arrive as floats, and may stay so.
    return pa.array(column, kind if pa.types.is_string(kind) else None)
