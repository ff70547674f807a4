"""What every fitted Spark model does."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pyspark.ml import Model
from pyspark.ml.linalg import DenseVector, SparseVector, Vector
from pyspark.sql import DataFrame

from emberboost.booster import Booster, Output
from emberboost.data import Features
from emberboost.errors import ModelFileError, ParameterError
from emberboost.model import History, importances
from emberboost.spark.persistence import Persistent
from emberboost.spark.scorer import check_size
from emberboost.spark.scoring import Scoring, is_wide

M = TypeVar("M", bound="TreeModel")


class TreeModel(Persistent, Model):
    _booster: Booster

    def __repr__(self) -> str:
        trees = (
            f", numRounds={self._booster.n_rounds}, numFeatures={self.numFeatures}" if "_booster" in vars(self) else ""
        )
        return f"{type(self).__name__}: uid={self.uid}{trees}"

    @classmethod
    def fromBooster(cls: type[M], booster: Booster, **params: Any) -> M:
        """A Spark model that scores with a booster from any interface or file. `params` are such as `featuresCols`."""
        if not isinstance(booster, Booster):
            raise ParameterError(f"fromBooster takes a Booster, not a {type(booster).__name__}: see Booster.load.")
        return cls._restored(booster, {})._set(missing=booster.model.schema.missing).setParams(**params)

    @property
    def booster(self) -> Booster:
        """The fitted model, which scores and exports without Spark."""
        if not hasattr(self, "_booster"):
            raise ParameterError(f"This {type(self).__name__} has no trees: get one from fit, load or fromBooster.")
        return self._booster

    @property
    def numFeatures(self) -> int:
        return self.booster.n_features

    @property
    def history(self) -> History:
        """Each metric after each round, as `history["validation"]["log_loss"]`."""
        return self.booster.history

    @property
    def featureImportances(self) -> Vector:
        """Each feature's share of the splits' gain; sparse for wide data. `booster.importances` gives them by name."""
        features, shares = importances(self.booster.model, "gain")
        vector = SparseVector(self.numFeatures, features, shares)
        return vector if is_wide(self.numFeatures, len(features)) else DenseVector(vector.toArray())

    def setDevice(self: M, value: str | None) -> M:
        """Where `transform` scores: on the CPU unless this is set, wherever the model was trained."""
        return self._set(device=value)

    def predictLeaf(self, value: Vector) -> Vector:
        """One row's leaf in each tree."""
        return DenseVector(self._score_row(value, "leaf")[0].astype(np.float64))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        scoring = Scoring(dataset, self.booster, self)
        self._add_predictions(scoring)
        if self._get("leafCol"):
            scoring.add_leaves()
        if self._get("contributionsCol"):
            scoring.add_contributions()
        return scoring.result()

    def _add_predictions(self, scoring: Scoring) -> None:
        scoring.add_values()

    def _score_row(self, row: Vector, output: Output) -> np.ndarray:
        """A matrix of one row."""
        schema = self.booster.model.schema
        check_size(len(row), schema, "The vector")
        if isinstance(row, SparseVector):
            features = Features.sparse(
                row.values, row.indices, np.array([0, len(row.values)]), row.size, schema.missing
            )
        else:
            features = Features.dense(np.array([getattr(row, "values", row)], np.float64), schema.missing)
        return self.booster.predict(features, output, n_jobs=1).reshape(1, -1)

    def _stored_booster(self) -> Booster:
        return self.booster

    @classmethod
    def _restored(cls: type[M], booster: Booster | None, extra: Mapping[str, Any]) -> M:
        if booster is None:
            raise ModelFileError(f"The saved {cls.__name__} has no trees: save it again.")
        model = cls()
        model._adopt(booster, extra)
        return model

    def _adopt(self, booster: Booster, extra: Mapping[str, Any]) -> None:
        self._booster = booster


class ValueModel(TreeModel):
    """A model whose predictions are numbers, not classes."""

    def predict(self, value: Vector) -> Any:
        """One row's prediction: a float, or a vector for several outputs."""
        (values,) = self._score_row(value, "value")
        return float(values[0]) if len(values) == 1 else DenseVector(values)

    def _adopt(self, booster: Booster, extra: Mapping[str, Any]) -> None:
        if booster.model.classes is not None:
            raise ParameterError("This booster is a classifier: use GBClassificationModel.fromBooster.")
        super()._adopt(booster, extra)
