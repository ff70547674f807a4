"""The sweep through scikit-learn."""

import pickle
from contextlib import contextmanager
from functools import partial

import lightgbm
import numpy as np
import xgboost
from sklearn.model_selection import GridSearchCV

from emberboost import sklearn
from integration.benchmarks.sweep.cases import CATEGORICAL, DEPTHS, NAMES, RATES, SHAP_SHARE

_FAMILIES = {"emberboost": (sklearn, "GB"), "xgboost": (xgboost, "XGB"), "lightgbm": (lightgbm, "LGBM")}


def estimator(name, case, params, families=_FAMILIES):
    module, prefix = families[name.partition("_")[0]]
    extra = {"enable_categorical": True} if name == "xgboost" and case.has_categories else {}
    return getattr(module, prefix + case.kind)(**params, **extra)


def arguments(name, case, rows, sizes):
    """Those of `fit`. `rows` has "X" and the other columns, for "train" and "held"; `sizes` counts queries' rows."""
    own = rows["train" if case.validates else "all"]
    given = {"X": own["X"], "y": own[case.label]}
    if case.validates:
        given |= {"eval_set": [(rows["held"]["X"], rows["held"][case.label])]}
        given |= {"verbose": False} if name == "xgboost" else {}
    if case.kind == "Ranker":
        given |= {"qid" if name == "xgboost" else "group": sizes(own["query"]) if "lightgbm" in name else own["query"]}
    return given | ({"categorical_feature": CATEGORICAL} if case.has_categories and "lightgbm" in name else {})


def as_arrays(table):
    parts = {"all": table, "train": table[~table.held], "held": table[table.held]}
    return {
        name: {"X": np.ascontiguousarray(part[NAMES])} | {own: part[own].to_numpy() for own in part.drop(columns=NAMES)}
        for name, part in parts.items()
    }


def sizes_of(queries):
    return np.unique(queries, return_counts=True)[1]


class Local:
    threads, peers = 2, ("xgboost", "lightgbm", "lightgbm_quantised")
    load = staticmethod(as_arrays)

    def __init__(self, folder):
        self._folder = folder

    def fit(self, name, case, params, rows):
        return estimator(name, case, params).fit(**arguments(name, case, rows, sizes_of))

    def jobs(self, name, case, params, rows):
        """What is done with a model, or instead of one fit."""
        model, X, path = self.fit(name, case, params, rows), rows["all"]["X"], self._folder / f"{name}.json"
        some, grid = X[::SHAP_SHARE].copy(), {"learning_rate": RATES, "max_depth": DEPTHS}
        if name == "emberboost":
            shap, export = partial(model.booster_.predict, some, "contributions"), model.booster_.export_xgboost
        elif name == "xgboost":
            shap, export = (
                partial(model.get_booster().predict, xgboost.DMatrix(some), pred_contribs=True),
                model.save_model,
            )
        else:
            shap, export = partial(model.predict, some, pred_contrib=True), model.booster_.save_model
        return {
            "predict": partial(model.predict_proba, X),
            "SHAP": shap,
            "save and load": lambda: pickle.loads(pickle.dumps(model)),
            "export": partial(export, path),
            "tuning": partial(GridSearchCV(model, grid, cv=3, refit=False).fit, X, rows["all"][case.label]),
        }


@contextmanager
def opened(folder):
    yield Local(folder)
