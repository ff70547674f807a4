"""What an estimator in scikit-learn's style does, however its rows are held: parameters and fitted attributes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from emberboost.booster import Booster
from emberboost.errors import DataError, ParameterError
from emberboost.model import History, Model, importances
from emberboost.params import ForestParams, Settings, Task, parameters_of, refuse_unknown

Self = TypeVar("Self", bound="Estimator")

# Some rows as the user gave them, by the names of `fit`'s arguments: "X", "y", "sample_weight" and so on.
Rows = Mapping[str, Any]
EvalSet = tuple[Any, ...] | Rows | Sequence[tuple[Any, ...] | Rows] | None
Rounds = tuple[int, int] | None

_TUPLE_ORDER = ("X", "y", "sample_weight")


class Estimator(BaseEstimator, ABC):
    """A concrete estimator adds a task, groups of parameters, and `_train` and `_score` for its kind of data."""

    _task: ClassVar[Task]
    booster_: Booster

    def __new__(cls: type[Self], *args: Any, **params: Any) -> Self:
        cls._refuse_unknown(params)
        return super().__new__(cls)

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters. Their names are checked now, and their values when `fit` starts."""
        self._refuse_unknown(name.partition("__")[0] for name in params)
        return super().set_params(**params)

    def apply(self, X: Any, *, iteration_range: Rounds = None) -> Any:
        """The leaf that each row reaches in each tree, with shape (n_rows, n_trees)."""
        return self._score(X, "leaf", None, iteration_range)

    @property
    def n_features_in_(self) -> int:
        """The number of features in training."""
        return self._model.schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the features, if the estimator was fitted on a table that had them."""
        if self._model.schema.feature_names is None:
            raise AttributeError(f"This {type(self).__name__} was fitted on features without names.")
        return np.array(self._model.schema.feature_names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all splits."""
        features, shares = importances(self._model, "gain")
        spread = np.zeros(self.n_features_in_)
        spread[features] = shares
        return spread

    @property
    def history_(self) -> History:
        """Each metric after each round, by set of rows and by name."""
        return self._model.history

    @property
    def n_iter_(self) -> int:
        """The rounds in the model: after early stopping, those up to the best."""
        return self._model.n_rounds

    @abstractmethod
    def _train(self, settings: Settings, rows: Rows, eval_sets: Mapping[str, Rows], start: Model | None) -> Booster:
        """Train on `rows`. If they have a "validation" mask, the rows that it marks are one more evaluation set."""

    @abstractmethod
    def _score(
        self, X: Any, output: Any, base_margin: Any, rounds: Rounds, finish: Callable[[np.ndarray], Any] | None = None
    ) -> Any:
        """`Booster.predict`, with `finish` applied to the result for each block of rows."""

    def _fit(self: Self, rows: Rows, eval_set: EvalSet, start: Any) -> Self:
        settings = self._settings()
        eval_sets = _name_eval_sets(eval_set, [name for name in rows if name != "validation"])
        if eval_sets and rows["validation"] is not None:
            raise DataError("Both validation and eval_set are given: pass the validation rows in one of the two ways.")
        if settings.early_stopping_rounds and not eval_sets and rows["validation"] is None:
            raise ParameterError("early_stopping_rounds needs validation rows: pass eval_set or validation to fit.")
        self.booster_ = self._train(settings, _given(rows), eval_sets, _model_of(start))
        return self

    def _settings(self) -> Settings:
        given = {name: getattr(self, name) for name in parameters_of(type(self))}
        return Settings.check(self._task, given, forest=isinstance(self, ForestParams))

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.booster_.model

    @classmethod
    def _refuse_unknown(cls, names: Iterable[str]) -> None:
        known = parameters_of(cls)
        if unknown := [name for name in names if name not in known]:
            refuse_unknown(unknown, known, others=cls._get_param_names())  # A subclass may have more.

    def __sklearn_is_fitted__(self) -> bool:
        return "booster_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.target_tags.multi_output = self._task == "regression"
        return tags

    def _more_tags(self) -> dict[str, bool]:
        """The same tags, for scikit-learn before 1.6."""
        return {"allow_nan": True, "requires_y": True, "multioutput": self._task == "regression"}


def _given(rows: Rows) -> Rows:
    return {name: column for name, column in rows.items() if column is not None}


def _name_eval_sets(eval_set: EvalSet, accepted: Sequence[str]) -> dict[str, Rows]:
    if eval_set is None:
        return {}
    is_several = isinstance(eval_set, Sequence) and all(isinstance(one, tuple | list | Mapping) for one in eval_set)
    sets: list[Any] = list(eval_set) if is_several else [eval_set]
    named = {}
    for index, one in enumerate(sets):
        if isinstance(one, tuple | list) and 2 <= len(one) <= len(_TUPLE_ORDER):
            one = dict(zip(_TUPLE_ORDER, one, strict=False))
        if not isinstance(one, Mapping) or one.get("X") is None or not set(one) <= set(accepted):
            raise DataError(
                "Each entry of eval_set must be (X, y), (X, y, sample_weight) or a dict with keys among "
                f"{', '.join(accepted)}: correct entry {index}."
            )
        named["validation" if len(sets) == 1 else f"validation_{index}"] = _given(one)
    return named


def _model_of(start: Any) -> Model | None:
    if start is None:
        return None
    if isinstance(start, Estimator):
        return start._model
    if isinstance(start, Booster):
        return start.model
    raise ParameterError(f"start must be a fitted estimator or a Booster, not {start!r:.100}: load it first.")
