"""The checked parameters of one fit."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from emberboost.errors import ParameterError
from emberboost.params.declared import (
    DEFAULT_DEPTH,
    MAX_DEPTH,
    BoostingParams,
    ClassifierParams,
    ClusterParams,
    ForestParams,
    RankerParams,
    RegressorParams,
    parameters_of,
)
from emberboost.params.hints import refuse_unknown

Task = Literal["classification", "regression", "ranking"]

OBJECTIVES: dict[Task, list[str]] = {
    "classification": ["binary", "multiclass"],
    "regression": [
        *("squared_error", "absolute_error", "huber", "quantile", "squared_log_error"),
        *("poisson", "gamma", "tweedie", "logistic", "aft"),
    ],
    "ranking": ["ndcg", "map", "pairwise"],
}
METRICS: dict[Task, list[str]] = {
    "classification": ["log_loss", "accuracy", "auc", "pr_auc", *OBJECTIVES["classification"]],
    "regression": ["rmse", "mae", "mape", "log_loss", *OBJECTIVES["regression"]],
    "ranking": OBJECTIVES["ranking"],
}
_ELSEWHERE = {
    "binary:logistic": "binary",
    "multi:softprob": "multiclass",
    "multi:softmax": "multiclass",
    "regression": "squared_error",
    "l2": "squared_error",
    "l1": "absolute_error",
    "reg:pseudohubererror": "huber",
    "reg:quantileerror": "quantile",
    "lambdarank": "ndcg",
    "mlogloss": "log_loss",
    "binary_logloss": "log_loss",
    "multi_logloss": "log_loss",
    "error": "accuracy",
    "merror": "accuracy",
    "aucpr": "pr_auc",
    "areaUnderROC": "auc",
    "areaUnderPR": "pr_auc",
}


@dataclass(kw_only=True, eq=False, repr=False)
class Settings(BoostingParams, ClassifierParams, RegressorParams, RankerParams, ClusterParams):
    """Every parameter in its plain form. Make one with `Settings.check`."""

    task: Task
    forest: bool = False
    spark: bool = False

    @classmethod
    def check(cls, task: Task, given: Mapping[str, Any], *, forest: bool = False, spark: bool = False) -> "Settings":
        """Check parameters given by Python name. With `spark`, messages spell them as Spark does."""
        known = _KNOWN | parameters_of(ForestParams) if forest else _KNOWN
        refuse_unknown(given, known)
        values = {name: parameter.check(given.get(name), spark=spark) for name, parameter in known.items()}
        settings = cls(task=task, forest=forest, spark=spark, **values)
        settings._check_together()
        return settings

    def spelled(self, name: str) -> str:
        """A parameter's name on the interface that the user called."""
        return _KNOWN[name].spark_name if self.spark else name

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def depth_limit(self) -> int:
        return self.max_depth or (MAX_DEPTH if self.max_leaves else DEFAULT_DEPTH)

    @property
    def metrics(self) -> Sequence[str | Callable[..., Any]] | None:
        return (
            [self.eval_metric] if isinstance(self.eval_metric, str) or callable(self.eval_metric) else self.eval_metric
        )

    def shaping(self) -> dict[str, Any]:
        """The parameters that shape the model."""
        return {name: getattr(self, name) for name, parameter in _KNOWN.items() if parameter.shapes_model}

    def _check_together(self) -> None:
        if isinstance(self.objective, str):
            self._check_name("objective", self.objective, OBJECTIVES[self.task])
        for metric in self.metrics or ():
            if isinstance(metric, str):
                self._check_name("eval_metric", re.sub(r"^(ndcg|map)@[1-9]\d{0,8}$", r"\1", metric), METRICS[self.task])
        if self.objective == "aft" and any(
            isinstance(metric, str) and metric != "aft" for metric in self.metrics or ()
        ):
            raise ParameterError(f"Survival labels are intervals: use 'aft' as {self.spelled('eval_metric')}.")
        for name, loss in (("quantiles", "quantile"), ("huber_delta", "huber"), ("tweedie_power", "tweedie")):
            is_set = getattr(self, name) != _KNOWN[name].default
            if is_set and self.objective is None and loss not in (self.metrics or ()):
                raise ParameterError(f"{self.spelled(name)} has no effect on the default loss: set objective={loss!r}.")
        if self.early_stopping_rounds and self.forest:
            raise ParameterError(f"A random forest uses all rounds: unset {self.spelled('early_stopping_rounds')}.")
        if self.early_stopping_rounds and self.metrics == []:
            raise ParameterError(f"Early stopping needs a metric: give one as {self.spelled('eval_metric')}.")
        if (
            self.early_stopping_rounds
            and self.metrics is None
            and callable(self.objective)
            and self.task == "regression"
        ):
            raise ParameterError(f"Early stopping on a custom objective needs {self.spelled('eval_metric')}: set it.")
        if self.missing == 0 and self.categorical_features:
            raise ParameterError(
                f"missing=0 would hide level 0 of {self.spelled('categorical_features')}: leave missing at NaN."
            )
        if self.feature_weights and self.colsample_by_tree == self.colsample_by_level == self.colsample_by_node == 1:
            raise ParameterError(
                f"{self.spelled('feature_weights')} steers column sampling, which is off: "
                f"set {self.spelled('colsample_by_node')} or another such share below 1."
            )

    def _check_name(self, parameter: str, name: str, choices: list[str]) -> None:
        if name in choices:
            return
        close = difflib.get_close_matches(_ELSEWHERE.get(name, name.rpartition(":")[2]), choices, n=1, cutoff=0.7)
        remedy = repr(close[0]) if close else "one of " + ", ".join(choices)
        raise ParameterError(f"{self.spelled(parameter)} {name!r} is not known for {self.task}: use {remedy}.")


def task_of(stated: Task | None, objective: Any, evident: Task | None) -> Task:
    """Where no estimator names the task: the one that is stated, or else the objective's, or else the evident one."""
    name = _ELSEWHERE.get(objective, objective.rpartition(":")[2]) if isinstance(objective, str) else None
    task = stated or next((task for task in OBJECTIVES if name in OBJECTIVES[task]), evident)
    if task not in OBJECTIVES:
        problem = f"task {task!r} is not known" if task else "Neither the objective nor the labels settle the task"
        raise ParameterError(f"{problem}: set task to one of {', '.join(OBJECTIVES)}.")
    return task


_KNOWN = parameters_of(Settings)
