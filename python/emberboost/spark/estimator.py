"""What every Spark estimator does: check on the driver, fit on the cluster, and wrap the result."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pyspark.ml import Estimator
from pyspark.ml.param import Param
from pyspark.ml.param.shared import HasValidationIndicatorCol, HasWeightCol
from pyspark.sql import DataFrame

from emberboost.booster import Booster
from emberboost.params import ClusterParams, Settings, Task, parameters_of
from emberboost.spark.model import TreeModel
from emberboost.spark.persistence import Persistent, refuse_unsaved
from emberboost.spark.rows import TrainingRows, column_titles
from emberboost.spark.stage import fit_on_cluster
from emberboost.training.plan import Plan

M = TypeVar("M", bound=TreeModel)

_SETTINGS = parameters_of(Settings)
# Fits that agree on these, and on their columns, can share one load of the rows.
_SHARED = ("missing", "device", "n_jobs", "memory_budget", "checkpoint_dir", *parameters_of(ClusterParams))


class TreeEstimator(Persistent, Estimator[M], HasWeightCol, HasValidationIndicatorCol):
    _task: ClassVar[Task]
    _forest: ClassVar[bool] = False
    _model_class: type[M]

    def fitMultiple(self, dataset: DataFrame, paramMaps: Sequence[dict[Param, Any]]) -> Iterator[tuple[int, M]]:
        """Fit a model for each map. Maps that leave the columns and the cluster alike share one load of the rows."""
        loads = _plan_loads(dataset, [self.copy(extra) for extra in paramMaps])
        return _SharedIterator(pair for load in loads for pair in load.fit().items())

    def _fit(self, dataset: DataFrame) -> M:
        (load,) = _plan_loads(dataset, [self])
        return load.fit()[0]

    def _settings(self) -> Settings:
        refuse_unsaved(self)
        given = {param.key: self._get(param.name) for param in self._declared() if param.key in _SETTINGS}
        if not self.isSet("maxDepth"):
            del given["max_depth"]
        return Settings.check(self._task, given, forest=self._forest, spark=True)

    def _load_key(self, settings: Settings) -> list[Any]:
        columns = [self._get("featuresCol"), self._get("featuresCols"), column_titles(self, settings)]
        return [*columns, *(getattr(settings, name) for name in _SHARED)]

    def _stored_booster(self) -> Booster | None:
        start = self._get("initialModel")
        return getattr(start, "booster", start)

    @classmethod
    def _restored(cls, booster: Booster | None, extra: Mapping[str, Any]) -> Any:
        return cls() if booster is None else cls().setParams(initialModel=booster)

    def _wrap(self, booster: Booster, rows: TrainingRows) -> M:
        # With the estimator's uid, as in MLlib, so that a tuning grid's Params apply to the model too.
        model = self._model_class._restored(booster, {"labelClasses": rows.n_classes})._resetUid(self.uid)
        return self._copyValues(model).setDevice(None)  # Where it was trained says nothing of where it will score.


@dataclass(frozen=True)
class _Load(Generic[M]):
    """One load of the rows, and the fits that use it, by their place in the list of maps."""

    rows: TrainingRows
    fits: dict[int, tuple[TreeEstimator[M], Settings]]

    def fit(self) -> dict[int, M]:
        plans = []
        for estimator, settings in self.fits.values():
            start = estimator._stored_booster()
            plans.append(Plan(settings, self.rows.columns, None if start is None else start.model))
        boosters = fit_on_cluster(self.rows.frame, self.rows.reader, plans)
        pairs = zip(self.fits.items(), boosters, strict=True)
        return {index: estimator._wrap(booster, self.rows) for (index, (estimator, _)), booster in pairs}


def _plan_loads(dataset: DataFrame, estimators: Sequence[TreeEstimator[M]]) -> list[_Load[M]]:
    """Check every fit, and group those that can share a load. No job runs."""
    loads: dict[str, _Load[M]] = {}
    for index, estimator in enumerate(estimators):
        settings = estimator._settings()
        key = repr(estimator._load_key(settings))
        if key not in loads:
            loads[key] = _Load(TrainingRows.select(dataset, estimator, settings), {})
        settings = loads[key].rows.with_own_keys(settings)
        loads[key].rows.check_named_features(settings)
        loads[key].fits[index] = estimator, settings
    return list(loads.values())


class _SharedIterator(Iterator[tuple[int, M]]):
    """Lets a CrossValidator's threads share a generator.

    After a failure each of them gets that error. A bare generator would give them StopIteration, which the validator
    takes for the end of its results.
    """

    def __init__(self, models: Iterator[tuple[int, M]]) -> None:
        self._models, self._lock = models, threading.Lock()
        self._error: BaseException | None = None

    def __next__(self) -> tuple[int, M]:
        with self._lock:
            if self._error is not None:
                raise self._error
            try:
                return next(self._models)
            except BaseException as error:
                self._error = error
                raise
