"""The estimators that train and score in this process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from emberboost.booster import Booster
from emberboost.data import as_matrix
from emberboost.errors import DataError
from emberboost.job import fit_locally
from emberboost.model import Model
from emberboost.params import (
    BoostingParams,
    ClassifierParams,
    ForestParams,
    RankerParams,
    RegressorParams,
    Settings,
)
from emberboost.sklearn.estimator import Estimator, Rounds, Rows
from emberboost.sklearn.rows import to_batches
from emberboost.sklearn.tasks import Classifier, Ranker, Regressor
from emberboost.training.plan import Plan


class _Local(Estimator):
    n_jobs: int | None
    device: str

    def _train(self, settings: Settings, rows: Rows, eval_sets: Mapping[str, Rows], start: Model | None) -> Booster:
        batches, columns = to_batches(rows, eval_sets, settings, start)
        return fit_locally(batches, Plan(settings, columns, start))

    def _score(
        self, X: Any, output: Any, base_margin: Any, rounds: Rounds, finish: Callable[[np.ndarray], Any] | None = None
    ) -> Any:
        n_features = self.n_features_in_
        if not hasattr(X, "columns"):  # A table is matched by name, and may hold other columns too.
            X = as_matrix(X)
            if X.shape[1] != n_features:
                raise DataError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {n_features} features as "
                    "input: pass those of training."
                )
        scores = self.booster_.predict(X, output, rounds, base_margin, self.n_jobs, self.device)
        return finish(scores) if finish else scores


@dataclass(kw_only=True, eq=False, repr=False)
class GBClassifier(Classifier, _Local, ClassifierParams, BoostingParams):
    """Gradient-boosted trees for two or more classes."""


@dataclass(kw_only=True, eq=False, repr=False)
class GBRegressor(Regressor, _Local, RegressorParams, BoostingParams):
    """Gradient-boosted trees for numbers, counts, quantiles and survival times."""


@dataclass(kw_only=True, eq=False, repr=False)
class GBRanker(Ranker, _Local, RankerParams, BoostingParams):
    """LambdaMART: gradient-boosted trees that order the rows of each query."""


@dataclass(kw_only=True, eq=False, repr=False)
class RFClassifier(Classifier, _Local, ClassifierParams, ForestParams):
    """A random forest for two or more classes."""


@dataclass(kw_only=True, eq=False, repr=False)
class RFRegressor(Regressor, _Local, RegressorParams, ForestParams):
    """A random forest for numbers."""
