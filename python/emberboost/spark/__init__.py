"""Estimators and models for Spark ML, on classic Spark and through Spark Connect."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emberboost.spark.classification import GBClassificationModel, GBClassifier, RFClassificationModel, RFClassifier
    from emberboost.spark.ranking import GBRanker, GBRankingModel
    from emberboost.spark.regression import GBRegressionModel, GBRegressor, RFRegressionModel, RFRegressor

__all__ = [
    "GBClassificationModel",
    "GBClassifier",
    "GBRanker",
    "GBRankingModel",
    "GBRegressionModel",
    "GBRegressor",
    "RFClassificationModel",
    "RFClassifier",
    "RFRegressionModel",
    "RFRegressor",
]


def __getattr__(name: str) -> Any:
    """The classes load on first use. Tasks import this package too, and need neither them nor `pyspark.ml`."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "classification" if "Class" in name else "ranking" if "Rank" in name else "regression"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return __all__
