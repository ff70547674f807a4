"""The estimators of `emberboost.sklearn`, for rows that a Dask cluster holds."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import Client
from sklearn.metrics import accuracy_score, r2_score

from emberboost.booster import Booster
from emberboost.dask.clients import find_client, require_client, run
from emberboost.dask.dataset import DaskDataset
from emberboost.dask.fit import fit_on_cluster
from emberboost.dask.scoring import Scorer, score
from emberboost.data.arrays import to_host
from emberboost.model import Model
from emberboost.params import (
    BoostingParams,
    ClassifierParams,
    ClusterParams,
    ForestParams,
    RankerParams,
    RegressorParams,
    Settings,
)
from emberboost.sklearn.estimator import Estimator, EvalSet, Rounds, Rows
from emberboost.sklearn.ranking import ranking_quality
from emberboost.sklearn.tasks import Classifier, Ranker, Regressor


@dataclass(kw_only=True, eq=False, repr=False)
class _Distributed(Estimator, ClusterParams):
    """`client` is the current one if unset. With an asynchronous client, await `fit` and every method that scores."""

    client: Client | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def __sklearn_clone__(self) -> "_Distributed":
        """A client cannot be copied, so the clone shares it."""
        return Estimator.__sklearn_clone__(copy.copy(self)).set_params(client=self.client)

    def _fit(self, rows: Rows, eval_set: EvalSet, start: Any) -> Any:
        return run(require_client(self.client), partial(super()._fit, rows, eval_set, start))

    def _train(self, settings: Settings, rows: Rows, eval_sets: Mapping[str, Rows], start: Model | None) -> Booster:
        named = {name: DaskDataset(**one) for name, one in eval_sets.items()}
        return fit_on_cluster(require_client(self.client), settings, DaskDataset(**rows), named, start)

    def _score(
        self, X: Any, output: Any, base_margin: Any, rounds: Rounds, finish: Callable[[np.ndarray], Any] | None = None
    ) -> Any:
        booster, scorer = Booster(self._model), Scorer(output, rounds, self.n_jobs, self.device, finish)
        if dask.is_dask_collection(X) or isinstance(X, DaskDataset):
            return score(booster, X, base_margin, scorer, self.client)
        return scorer.array(X, booster, base_margin)


class _Scored(_Distributed):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """A classifier's accuracy or a regressor's R². The labels and predictions are gathered to the client."""
        client = find_client(self.client)

        def measure() -> float:
            labels, predicted, weights = map(to_host, dask.compute(y, self.predict(X), sample_weight, scheduler=client))
            metric = accuracy_score if self._task == "classification" else r2_score
            return metric(labels, predicted, sample_weight=weights)

        return run(client, measure)


@dataclass(kw_only=True, eq=False, repr=False)
class GBClassifier(_Scored, Classifier, ClassifierParams, BoostingParams):
    """Gradient-boosted trees for two or more classes."""


@dataclass(kw_only=True, eq=False, repr=False)
class GBRegressor(_Scored, Regressor, RegressorParams, BoostingParams):
    """Gradient-boosted trees for numbers, counts, quantiles and survival times."""


@dataclass(kw_only=True, eq=False, repr=False)
class GBRanker(_Distributed, Ranker, RankerParams, BoostingParams):
    """LambdaMART: gradient-boosted trees that order the rows of each query."""

    def _quality(self, X: Any, y: Any, sample_weight: Any, group: Any) -> Any:
        """The labels, predictions and queries are gathered to the client."""
        client = find_client(self.client)

        def measure() -> float:
            columns = dask.compute(y, self.predict(X), sample_weight, group, scheduler=client)
            return ranking_quality(self._settings(), *columns)

        return run(client, measure)


@dataclass(kw_only=True, eq=False, repr=False)
class RFClassifier(_Scored, Classifier, ClassifierParams, ForestParams):
    """A random forest for two or more classes."""


@dataclass(kw_only=True, eq=False, repr=False)
class RFRegressor(_Scored, Regressor, RegressorParams, ForestParams):
    """A random forest for numbers."""
