"""The features of a DataFrame: what to send to Python, and which reader takes it there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import functions as F

from emberboost.errors import DataError, ParameterError
from emberboost.spark.attributes import Attributes
from emberboost.spark.columns import Sent, Table, as_list, as_number, as_text, is_vector, quoted, wrong_type
from emberboost.spark.params import DeclaredParams
from emberboost.spark.readers import FeatureReader


@dataclass(frozen=True)
class FeatureSource:
    sent: Sequence[Sent]
    reader: FeatureReader
    attributes: Attributes

    @classmethod
    def find(cls, params: DeclaredParams, table: Table, order: Sequence[str] | None = None) -> "FeatureSource":
        """The features that `params` name. Plain columns are put in `order`, if it holds the same names."""
        names = params._get("featuresCols")
        if names is None:
            return cls._of_one_column(table, params._get("featuresCol"))
        if params.isSet("featuresCol") and params._get("featuresCol") not in ("features", ""):
            raise ParameterError("featuresCol and featuresCols are both set: set one of them to None.")
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ParameterError(f"featuresCols names {repeated[0]!r} more than once: name each column once.")
        return cls._of_plain_columns(table, order if order and set(order) == set(names) else names)

    @classmethod
    def _of_one_column(cls, table: Table, name: str) -> "FeatureSource":
        if name == "features" and name not in table:
            raise DataError(
                "The DataFrame has no column 'features': list its columns in featuresCols, or set featuresCol."
            )
        field = table.field(name, "featuresCol")
        if is_vector(field):
            vector = F.unwrap_udt(quoted(field))
            # A dense row's indices are null, and Spark's Arrow writer is several times slower on null lists.
            indices = F.coalesce(vector["indices"], F.expr("CAST(array() AS array<int>)"))
            sent = [
                Sent(vector["size"], pa.int32()),
                Sent(indices, pa.list_(pa.int32())),
                Sent(vector["values"], pa.list_(pa.float64())),
            ]
            return cls(sent, FeatureReader("vector", (name,)), Attributes.of_vector(field))
        if array := as_list(field):
            return cls([array], FeatureReader("array", (name,)), Attributes())
        raise wrong_type(field, "featuresCol", "pyspark.ml vectors or arrays of numbers; featuresCols takes plain ones")

    @classmethod
    def _of_plain_columns(cls, table: Table, names: Sequence[str]) -> "FeatureSource":
        fields, sent = [table.field(name, "featuresCols") for name in names], []
        for field in fields:
            if (column := as_number(field) or as_text(field)) is None:
                raise wrong_type(
                    field, "featuresCols", "numbers, Booleans, times and strings; featuresCol takes vectors"
                )
            sent.append(column)
        return cls(sent, FeatureReader("columns", tuple(names)), Attributes.of_columns(fields))
