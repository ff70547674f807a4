"""Scoring as the driver plans it.

Each kind of result comes from one UDF as a struct of plain numbers, and the JVM builds the output columns from those.
So Spark prunes an output that the query does not use, and the whole UDF if it uses none of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, StringType, StructField, StructType

from emberboost.booster import Booster
from emberboost.data import Columns
from emberboost.errors import DataError
from emberboost.model import Schema, importances
from emberboost.spark.attributes import vector_metadata
from emberboost.spark.classes import Slots
from emberboost.spark.cluster.gpus import check_gpus
from emberboost.spark.columns import Table, as_list, as_number, wrong_type
from emberboost.spark.features import FeatureSource
from emberboost.spark.params import DeclaredParams
from emberboost.spark.scorer import Scorer, check_size
from emberboost.spark.shipping import ship
from emberboost.spark.stage import setup_of
from emberboost.spark.udf import ArrowFunction, with_outputs

_NUMBERS = ArrayType(DoubleType())


def is_wide(n_features: int, n_used: int) -> bool:
    """Whether a vector with an entry per feature should be sparse."""
    return n_features > max(1000, 4 * n_used)


class Scoring:
    """Collects the columns that a model adds to a DataFrame. No job runs."""

    def __init__(self, dataset: DataFrame, booster: Booster, params: DeclaredParams) -> None:
        self._dataset, self._booster, self._params = dataset, booster, params
        self._table, schema = Table(dataset), booster.model.schema
        source = FeatureSource.find(params, self._table, schema.feature_names)
        _check_features(source, schema)
        self._inputs, titles = list(source.sent), {}
        if title := params._get("baseMarginCol"):
            field = self._table.field(title, "baseMarginCol")
            if (margins := as_number(field) or as_list(field)) is None:
                raise wrong_type(field, "baseMarginCol", "numbers, or vectors or arrays of them")
            self._inputs.append(margins)
            titles["base_margin"] = title
        named = {place for place, known in schema.categories.items() if not known.codes_only}
        levels = {place: names for place, names in source.attributes.code_names.items() if place in named}
        columns = Columns(code_names=levels, titles=titles)
        if (device := params._get("device")) != "cpu":
            check_gpus(setup_of(dataset), device)
        self._scorer = Scorer(ship(booster, dataset.sparkSession), source.reader, columns, device)
        self._structs: dict[str, tuple[ArrowFunction, StructType]] = {}
        self._outputs: dict[str, Column] = {}

    def add_values(self) -> None:
        values = self._compute("values", self._scorer.values, [DoubleType()] * self._booster.n_outputs)
        if len(values) == 1:
            self._add("predictionCol", F.col(values[0]))
        else:
            self._add_vector("predictionCol", values)

    def add_classes(self, slots: Slots) -> None:
        n_outputs = self._booster.n_outputs
        function = partial(self._scorer.classes, slots.chooser(self._params._get("thresholds")))
        label_type = StringType() if isinstance(slots.labels[0], str) else DoubleType()
        label, *scores = self._compute("classes", function, [label_type, *[DoubleType()] * (2 * n_outputs)])
        margins, values = scores[:n_outputs], scores[n_outputs:]
        if n_outputs == 1:
            margins, values = [f"-{margins[0]}", *margins], [f"1D - {values[0]}", *values]
        self._add_vector("rawPredictionCol", slots.padded(margins, "double('-inf')"))
        self._add_vector("probabilityCol", slots.padded(values, "0D"))
        self._add("predictionCol", F.col(label))

    def add_leaves(self) -> None:
        (leaves,) = self._compute("leaves", self._scorer.leaves, [_NUMBERS])
        self._add("leafCol", array_to_vector(F.col(leaves)), vector_metadata(len(self._booster.model.forest)))

    def add_contributions(self) -> None:
        n_features, used = self._booster.n_features, importances(self._booster.model, "split")[0].tolist()
        dense = not is_wide(n_features, len(used))
        function = partial(self._scorer.contributions, dense)
        vectors = [
            array_to_vector(F.col(values)) if dense else _sparse_vector(n_features + 1, [*used, n_features], values)
            for values in self._compute("contributions", function, [_NUMBERS] * self._booster.n_outputs)
        ]
        if len(vectors) == 1:
            self._add("contributionsCol", vectors[0], vector_metadata(n_features + 1))
        else:
            self._add("contributionsCol", F.array(*vectors))

    def result(self) -> DataFrame:
        return with_outputs(self._dataset, self._inputs, self._structs, self._outputs.values())

    def _compute(self, kind: str, function: ArrowFunction, types: Sequence[DataType]) -> list[str]:
        """Add a UDF, and return the SQL for each of its results."""
        name = f"_emberboost_{kind}"
        result = StructType([StructField(f"f{place}", field_type) for place, field_type in enumerate(types)])
        self._structs[name] = function, result
        return [f"{name}.{field}" for field in result.names]

    def _add_vector(self, param: str, entries: Sequence[str]) -> None:
        self._add(param, array_to_vector(F.expr(f"array({', '.join(entries)})")), vector_metadata(len(entries)))

    def _add(self, param: str, column: Column, metadata: Mapping[str, Any] | None = None) -> None:
        if not (name := self._params._get(param)):
            return
        if name in self._table or name in self._outputs:
            raise DataError(f"Column {name!r} already exists: give {param} another name, or '' to leave it out.")
        self._outputs[name] = column.alias(name, metadata=metadata)


def _sparse_vector(size: int, indices: Iterable[int], values: str) -> Column:
    """Spark has no function that makes a sparse vector, but it can read one from JSON, which keeps doubles exact."""
    fields = f"'type', 0, 'size', {size}, 'indices', array({', '.join(map(str, indices))}), 'values', {values}"
    text = F.expr(f"to_json(named_struct('vector', named_struct({fields})))")
    return F.from_json(text, StructType([StructField("vector", VectorUDT())]))["vector"]


def _check_features(source: FeatureSource, schema: Schema) -> None:
    """Refuse features that the DataFrame's schema shows to differ from those of training."""
    given, trained = source.attributes.names or (), schema.feature_names or ()
    plain = source.reader.form == "columns"
    if plain and trained and (absent := sorted(set(trained) - set(given))):
        raise DataError(f"featuresCols lacks {absent[:10]}, which the model was trained on: add them.")
    subject = "featuresCols" if plain else f"Features column {source.reader.names[0]!r}"
    if source.attributes.n_features is not None:
        check_size(source.attributes.n_features, schema, subject)
    place = {name: feature for feature, name in enumerate(trained)}
    if moved := [feature for feature, name in enumerate(given) if place.get(name, feature) != feature][:10]:
        raise DataError(
            f"{subject} has {[given[feature] for feature in moved]} where training had "
            f"{[trained[feature] for feature in moved]}: assemble the features in the order of training."
        )
