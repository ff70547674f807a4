"""Emberboost and its peers behind one call, with the same trees, bins, rate and threads."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn import metrics

QUANTILE = 0.9


@dataclass(frozen=True)
class Setup:
    objective: str = "binary"
    rounds: int = 100
    depth: int | None = 6
    leaves: int | None = None
    subsample: float = 1.0
    colsample: float = 1.0
    threads: int = 2
    device: str = "cpu"
    ours: dict = field(default_factory=dict)  # Further parameters, for Emberboost alone.


def emberboost(rows, setup, validation=None, on_round=None):
    """Like its peers here, returns the fitted model and a function from features to predictions."""
    from emberboost.sklearn import GBClassifier, GBRanker, GBRegressor

    kind = {"binary": GBClassifier, "multiclass": GBClassifier, "ndcg": GBRanker}.get(setup.objective, GBRegressor)
    model = kind(
        objective=setup.objective,
        max_iter=setup.rounds,
        max_depth=setup.depth,
        max_leaves=setup.leaves,
        subsample=setup.subsample,
        colsample_by_tree=setup.colsample,
        n_jobs=setup.threads,
        device=setup.device,
        callbacks=on_round and [lambda _: on_round()],
        **({"quantiles": QUANTILE} if setup.objective == "quantile" else {}),
        **setup.ours,
    )
    given = {"group": rows.extra["group"]} if "group" in rows.extra else {}
    if "upper" in rows.extra:
        given = {"lower_bound": rows.y, "upper_bound": rows.extra["upper"]}
    booster = model.fit(
        rows.X,
        None if "upper" in rows.extra else rows.y,
        eval_set=validation and [(validation.X, validation.y)],
        **given,
    ).booster_
    return booster, lambda X: booster.predict(X, n_jobs=setup.threads)


def xgboost(rows, setup, validation=None, on_round=None):
    import xgboost as xgb

    class Tick(xgb.callback.TrainingCallback):
        def after_iteration(self, *_):
            on_round()

    params = {
        "eta": 0.1,
        "max_depth": setup.depth or 0,
        "subsample": setup.subsample,
        "colsample_bytree": setup.colsample,
        "nthread": setup.threads,
        "device": setup.device,
        **({"max_leaves": setup.leaves, "grow_policy": "lossguide"} if setup.leaves else {}),
        **{
            "binary": {"objective": "binary:logistic"},
            "multiclass": {"objective": "multi:softprob", "num_class": int(rows.y.max()) + 1},
            "squared_error": {"objective": "reg:squarederror"},
            "quantile": {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE},
            "tweedie": {"objective": "reg:tweedie"},
            "ndcg": {"objective": "rank:ndcg", "ndcg_exp_gain": False},
            "aft": {"objective": "survival:aft"},
        }[setup.objective],
    }
    given = {"label": rows.y, "qid": rows.extra.get("group")}
    if "upper" in rows.extra:
        given = {"label_lower_bound": rows.y, "label_upper_bound": rows.extra["upper"]}
    matrix = xgb.QuantileDMatrix(rows.X, nthread=setup.threads, enable_categorical=True, **given)
    evals = validation and [(xgb.QuantileDMatrix(validation.X, validation.y, ref=matrix, nthread=setup.threads), "v")]
    booster = xgb.train(params, matrix, setup.rounds, evals=evals, verbose_eval=False, callbacks=on_round and [Tick()])
    return booster, booster.inplace_predict


def lightgbm(rows, setup, validation=None, on_round=None, quantised=False):
    import lightgbm as lgb

    params = {
        "learning_rate": 0.1,
        "max_depth": setup.depth or -1,
        "num_leaves": setup.leaves or 2**setup.depth,
        "bagging_fraction": setup.subsample,
        "bagging_freq": int(setup.subsample < 1),
        "feature_fraction": setup.colsample,
        "num_threads": setup.threads,
        "use_quantized_grad": quantised,
        "verbosity": -1,
        **{
            "binary": {"objective": "binary"},
            "multiclass": {"objective": "multiclass", "num_class": int(rows.y.max()) + 1},
            "squared_error": {"objective": "l2"},
            "quantile": {"objective": "quantile", "alpha": QUANTILE},
            "tweedie": {"objective": "tweedie"},
            "ndcg": {"objective": "lambdarank", "label_gain": list(range(32))},
        }[setup.objective],
    }
    sizes = pd.Series(rows.extra["group"]).value_counts(sort=False).to_numpy() if "group" in rows.extra else None
    matrix = lgb.Dataset(rows.X, rows.y, group=sizes)
    watched = validation and [lgb.Dataset(validation.X, validation.y, reference=matrix)]
    booster = lgb.train(params, matrix, setup.rounds, watched, callbacks=on_round and [lambda _: on_round()])
    return booster, lambda X: booster.predict(X, num_threads=setup.threads)


def lightgbm_quantised(*args, **given):
    return lightgbm(*args, **given, quantised=True)


LEARNERS = {learner.__name__: learner for learner in (emberboost, xgboost, lightgbm, lightgbm_quantised)}


def held_out_loss(objective, rows, predicted):
    """Lower is better: log loss, RMSE, pinball loss, deviance, 1 - NDCG@10, or the log-normal's log likelihood."""
    y, predicted = rows.y, np.asarray(predicted, np.float64)
    if objective == "multiclass":
        return -np.log(predicted[np.arange(len(y)), y.astype(int)]).mean()
    if objective == "ndcg":
        groups = np.split(np.arange(len(y)), np.flatnonzero(np.diff(rows.extra["group"])) + 1)
        return 1 - np.mean([metrics.ndcg_score([y[g]], [predicted[g]], k=10) for g in groups[:2000] if len(g) > 1])
    if objective == "aft":
        z = np.log(y / predicted)
        return -np.where(np.isinf(rows.extra["upper"]), norm.logsf(z), norm.logpdf(z) - np.log(y)).mean()
    return {
        "binary": lambda: metrics.log_loss(y, predicted),
        "squared_error": lambda: np.sqrt(metrics.mean_squared_error(y, predicted)),
        "quantile": lambda: metrics.mean_pinball_loss(y, predicted, alpha=QUANTILE),
        "tweedie": lambda: metrics.mean_tweedie_deviance(y, predicted, power=1.5),
    }[objective]()
