"""A DataFrame as training rows: checked and projected on the driver."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import Column, DataFrame, types

from emberboost.data import Columns
from emberboost.errors import DataError, ParameterError
from emberboost.model import Schema
from emberboost.params import Settings
from emberboost.spark.attributes import Attributes, n_classes_of
from emberboost.spark.columns import Table, as_list, as_number, as_text, quoted, wrong_type
from emberboost.spark.features import FeatureSource
from emberboost.spark.params import DeclaredParams
from emberboost.spark.readers import BatchReader
from emberboost.training.schema import indices_of, per_feature

# The parameter that names the column for each field of a Batch.
_PARAMS = {
    "label": "labelCol",
    "weight": "weightCol",
    "subset": "validationIndicatorCol",
    "base_margin": "baseMarginCol",
    "group": "groupCol",
    "lower_bound": "labelLowerBoundCol",
    "upper_bound": "labelUpperBoundCol",
}


@dataclass(frozen=True)
class TrainingRows:
    frame: DataFrame
    reader: BatchReader
    columns: Columns
    n_features: int | None  # As the metadata gives it, and likewise the classes.
    n_classes: int | None
    has_text_labels: bool

    @classmethod
    def select(cls, dataset: DataFrame, params: DeclaredParams, settings: Settings) -> "TrainingRows":
        """Check the schema against the parameters, and project the rows. No job runs."""
        table, titles = Table(dataset), column_titles(params, settings)
        if dataset.isStreaming:
            raise DataError("A streaming DataFrame cannot be trained on: fit on a batch, and transform the stream.")
        source = FeatureSource.find(params, table)
        _check_missing(source.attributes, settings.missing)
        fields = {role: table.field(title, _PARAMS[role]) for role, title in titles.items()}
        if source.reader.form == "columns" and titles.get("label") in source.reader.names:
            raise ParameterError(f"The label column {titles['label']!r} is among featuresCols: take it out.")
        sent = [_plain(role, field, settings) for role, field in fields.items()]
        sent += [feature.column for feature in source.sent]
        features_title = {} if source.reader.form == "columns" else {"features": source.reader.names[0]}
        return cls(
            dataset.select(*sent).toDF(*(f"c{place}" for place in range(len(sent)))),
            BatchReader(titles, source.reader, settings.missing),
            Columns(source.attributes.names, source.attributes.code_names, titles={**titles, **features_title}),
            source.attributes.n_features,
            n_classes_of(fields["label"]) if settings.task == "classification" else None,
            "label" in fields and as_text(fields["label"]) is not None,
        )

    def with_own_keys(self, settings: Settings) -> Settings:
        """Spark saves a validator's grid as JSON, which makes strings of the keys of dicts. Undo that."""
        names = self.columns.feature_names or ()
        restored: dict[str, Any] = {
            name: {key if key in names else _from_json(key): item for key, item in value.items()}
            for name in ("monotone_constraints", "feature_weights", *["class_weight"] * (not self.has_text_labels))
            if isinstance(value := getattr(settings, name), dict)
        }
        return replace(settings, **restored)

    def check_named_features(self, settings: Settings) -> None:
        """Training refuses a parameter that names an unknown feature; where the schema allows, do so before any job."""
        if self.n_features is not None:
            schema = Schema(self.n_features, self.columns.feature_names)
            per_feature(schema, settings, "monotone_constraints")
            per_feature(schema, settings, "feature_weights")
            indices_of(settings.categorical_features or (), schema, settings, "categorical_features")
            for group in settings.interaction_constraints or ():
                indices_of(group, schema, settings, "interaction_constraints")


def column_titles(params: DeclaredParams, settings: Settings) -> dict[str, str]:
    """The user's column for each field of a Batch that this fit reads."""
    titles = {role: title for role, param in _PARAMS.items() if (title := params._get(param))}
    n_bounds = len(titles.keys() & {"lower_bound", "upper_bound"})
    if n_bounds == 1 or (n_bounds and settings.objective != "aft"):
        raise ParameterError(
            "labelLowerBoundCol and labelUpperBoundCol go together, with objective='aft': set all three."
        )
    if n_bounds:
        titles.pop("label", None)
    elif "label" not in titles:
        raise ParameterError("labelCol is empty: name the column of labels.")
    if settings.task == "ranking" and "group" not in titles:
        raise ParameterError("groupCol is empty: name the column of query ids.")
    if settings.early_stopping_rounds and "subset" not in titles:
        raise ParameterError("earlyStoppingRounds needs rows to validate on: set validationIndicatorCol.")
    return titles


def _plain(role: str, field: types.StructField, settings: Settings) -> Column | str:
    """The column for a field of a Batch."""
    kind, is_class = field.dataType, role == "label" and settings.task == "classification"
    if role == "subset":
        if not isinstance(kind, types.BooleanType):
            raise wrong_type(field, _PARAMS[role], "Booleans")
        return quoted(field)
    if is_class and isinstance(kind, types.BooleanType):
        return quoted(field)
    if is_class or role == "group":
        sent, wanted = as_number(field) or as_text(field), "numbers or strings"
    elif role == "base_margin" or (role == "label" and settings.task == "regression"):
        sent, wanted = as_number(field) or as_list(field), "numbers, or vectors or arrays of them"
    else:
        sent, wanted = as_number(field), "numbers"
    if sent is None:
        raise wrong_type(field, _PARAMS[role], wanted)
    return sent.column


def _from_json(key: Any) -> Any:
    return json.loads(key) if isinstance(key, str) and re.fullmatch(r"true|false|-?(0|[1-9][0-9]*)(\.0)?", key) else key


def _check_missing(attributes: Attributes, missing: float) -> None:
    for feature, levels in attributes.code_names.items():
        if missing.is_integer() and 0 <= missing < len(levels) and levels[int(missing)] != "__unknown":
            name = attributes.names[feature] if attributes.names else feature
            raise ParameterError(
                f"missing={missing:g} would hide level {levels[int(missing)]!r} of the indexed feature {name!r}, "
                "which has that code: leave missing at NaN, and mark missing values with null or NaN."
            )
