"""The rows of the sweep, and each feature as every library spells it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from integration.benchmarks.workloads import signal

SIZES = {"small": 3000, "large": 600_000}
N_FEATURES, N_LEVELS = 22, 12
NAMES = [f"x{place}" for place in range(N_FEATURES)]
CATEGORICAL = [2, 7]


def table(n_rows):
    """Normal, skewed, whole and mostly zero features, and a label for each kind of task."""
    rng = np.random.default_rng(11)
    X = rng.standard_normal((n_rows, N_FEATURES), np.float32)
    y = signal(X) + rng.normal(size=n_rows) / 2
    X[:, 1::3] = np.exp(X[:, 1::3])
    X[:, 2::5] = np.clip(np.round(2 * X[:, 2::5]) + N_LEVELS // 2, 0, N_LEVELS - 1)
    X[:, 3::10] *= rng.random(X[:, 3::10].shape) < 0.3
    labels = {"real": y, "binary": y > 0, "grade": np.digitize(y, [-1, -0.3, 0.3, 1]), "positive": np.exp(y / 2)}
    labels |= {"count": np.floor(np.exp(y / 2)), "share": 1 / (1 + np.exp(-y))}
    others = {"query": np.arange(n_rows) // 30, "held": np.arange(n_rows) % 5 == 0}
    return pd.DataFrame(X, columns=NAMES).assign(**{name: own * 1.0 for name, own in labels.items()}, **others)


@dataclass(frozen=True)
class Case:
    """A peer whose parameters are None lacks the feature."""

    ours: dict = field(default_factory=dict)
    xgboost: dict | None = field(default_factory=dict)
    lightgbm: dict | None = field(default_factory=dict)
    label: str = "real"
    kind: str = "Regressor"
    validates: bool = False
    has_categories: bool = False

    def contenders(self, threads):
        """The parameters of each, for 100 rounds of depth 6."""
        shared = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 6, "n_jobs": threads}
        found = {"emberboost": {"n_jobs": threads} | self.ours}
        if self.xgboost is not None:
            found["xgboost"] = shared | {"verbosity": 0} | self.xgboost
        if self.lightgbm is not None:
            found["lightgbm"] = shared | {"num_leaves": 64, "verbosity": -1} | self.lightgbm
            found["lightgbm_quantised"] = found["lightgbm"] | {"use_quantized_grad": True}
        return found


def objective(ours, xgboost, lightgbm, label="real", kind="Regressor"):
    return Case(*(name and {"objective": name} for name in (ours, xgboost, lightgbm)), label, kind)


_SIGNS, _GROUPS = [1, 0, 0, -1] + [0] * (N_FEATURES - 4), [list(range(11)), list(range(11, N_FEATURES))]
BINARY = Case(label="binary", kind="Classifier")
CASES = {
    "binary": BINARY,
    "multiclass": Case(label="grade", kind="Classifier"),
    "squared_error": Case(),
    "absolute_error": objective("absolute_error", "reg:absoluteerror", "l1"),
    "huber": objective("huber", "reg:pseudohubererror", "huber"),
    "quantile": Case(
        {"objective": "quantile", "quantiles": 0.8},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        {"objective": "quantile", "alpha": 0.8},
    ),
    "squared_log_error": objective("squared_log_error", "reg:squaredlogerror", None, "positive"),
    "poisson": objective("poisson", "count:poisson", "poisson", "count"),
    "gamma": objective("gamma", "reg:gamma", "gamma", "positive"),
    "tweedie": objective("tweedie", "reg:tweedie", "tweedie", "count"),
    "logistic": objective("logistic", "reg:logistic", "cross_entropy", "share"),
    "ndcg": objective("ndcg", "rank:ndcg", "lambdarank", "grade", "Ranker"),
    "map": objective("map", "rank:map", None, "binary", "Ranker"),
    "pairwise": objective("pairwise", "rank:pairwise", None, "grade", "Ranker"),
    "categories": Case(
        {"categorical_features": CATEGORICAL},
        {"feature_types": ["c" if place in CATEGORICAL else "q" for place in range(N_FEATURES)]},
        has_categories=True,
    ),
    "constraints": Case(
        {"monotone_constraints": _SIGNS, "interaction_constraints": _GROUPS},
        {"monotone_constraints": str(tuple(_SIGNS)), "interaction_constraints": str(_GROUPS)},
        {"monotone_constraints": _SIGNS, "interaction_constraints": _GROUPS},
    ),
    "sampling": Case(
        {"subsample": 0.6, "colsample_by_node": 0.6},
        {"subsample": 0.6, "colsample_bynode": 0.6},
        {"subsample": 0.6, "subsample_freq": 1, "feature_fraction_bynode": 0.6},
    ),
    "gradient sampling": Case(
        {"subsample": 0.3, "sampling_method": "gradient"},
        {"subsample": 0.3, "sampling_method": "gradient_based"},
        {"data_sample_strategy": "goss"},
    ),
    "validation AUC": Case(
        *[{name: "auc"} for name in ("eval_metric", "eval_metric", "metric")], "binary", "Classifier", True
    ),
}
RATES, DEPTHS = [0.05, 0.2], [4, 6]  # The grid that is tuned, on three folds.
SHAP_SHARE = 20  # One row in so many is explained.
