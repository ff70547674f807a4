"""The methods of classifiers, regressors and rankers."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from emberboost.booster import Booster
from emberboost.errors import DataError
from emberboost.inference.classes import column_per_class, likeliest
from emberboost.params import Task
from emberboost.sklearn.estimator import Estimator, EvalSet, Rounds, Self
from emberboost.sklearn.ranking import ranking_quality


class Classifier(ClassifierMixin, Estimator):
    _task: ClassVar[Task] = "classification"

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        validation: Any = None,
        eval_set: EvalSet = None,
        start: Estimator | Booster | None = None,
    ) -> Self:
        """Train on the features `X` and the labels `y`: whole numbers, Booleans or strings.

        `base_margin` is added to each row's margin. Validation rows are either those marked by the Boolean mask
        `validation`, or `eval_set`: `(X, y)`, `(X, y, sample_weight)`, a dict by these arguments' names, or a list of
        those, of which the last decides early stopping. `start` is a fitted model to add `max_iter` rounds to.
        """
        rows = {"X": X, "y": y, "sample_weight": sample_weight, "base_margin": base_margin, "validation": validation}
        return self._fit(rows, eval_set, start)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted distinct labels."""
        return np.array(self._model.classes)

    def predict(self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None) -> Any:
        """The likeliest label of each row."""
        return self._score(X, "margin", base_margin, iteration_range, partial(likeliest, self.classes_))

    def predict_proba(self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None) -> Any:
        """Probabilities, with one column for each of `classes_`."""
        return self._score(X, "value", base_margin, iteration_range, column_per_class)

    def decision_function(self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None) -> Any:
        """Margins: the log odds of the second of two classes, or else one column per class."""
        return self._score(X, "margin", base_margin, iteration_range)


class Regressor(RegressorMixin, Estimator):
    _task: ClassVar[Task] = "regression"

    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        lower_bound: Any = None,
        upper_bound: Any = None,
        validation: Any = None,
        eval_set: EvalSet = None,
        start: Estimator | Booster | None = None,
    ) -> Self:
        """Train on the features `X` and the labels `y`, which have two axes for several outputs.

        The `aft` objective takes `lower_bound` and `upper_bound` on each survival time in place of `y`. The other
        arguments are those of `GBClassifier.fit`.
        """
        rows = {"X": X, "y": y, "sample_weight": sample_weight, "base_margin": base_margin, "validation": validation}
        return self._fit({**rows, "lower_bound": lower_bound, "upper_bound": upper_bound}, eval_set, start)

    def predict(self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None) -> Any:
        """Values on the labels' scale, with one column per output if there are several."""
        return self._score(X, "value", base_margin, iteration_range)


class Ranker(Estimator):
    _task: ClassVar[Task] = "ranking"
    # Neither method works without the queries, so scikit-learn's metadata routing need not be asked for them.
    __metadata_request__fit: ClassVar = {"group": True}
    __metadata_request__score: ClassVar = {"group": True}

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        group: Any = None,
        base_margin: Any = None,
        validation: Any = None,
        eval_set: EvalSet = None,
        start: Estimator | Booster | None = None,
    ) -> Self:
        """Train on the features `X`, the relevance `y`, and `group`, the id of each row's query, in any order.

        An entry of `eval_set` is a dict, such as `{"X": X, "y": y, "group": group}`. The other arguments are those of
        `GBClassifier.fit`.
        """
        if group is None:
            raise DataError("A ranker needs to know each row's query: pass their ids to fit as group.")
        rows = {"X": X, "y": y, "sample_weight": sample_weight, "base_margin": base_margin, "validation": validation}
        return self._fit({**rows, "group": group}, eval_set, start)

    def predict(self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None) -> Any:
        """Scores: within a query, the higher ranks first."""
        return self._score(X, "value", base_margin, iteration_range)

    # A search that routes no queries would fail to score each fold and still pick a winner. With no method, it refuses.
    @available_if(lambda self: self.__sklearn_is_fitted__() or get_config()["enable_metadata_routing"])
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, group: Any = None) -> Any:
        """The first of `eval_metric`, or else the objective's own metric, over the queries. Higher is better."""
        return self._quality(X, y, sample_weight, group)

    def _quality(self, X: Any, y: Any, sample_weight: Any, group: Any) -> Any:
        return ranking_quality(self._settings(), y, self.predict(X), sample_weight, group)
