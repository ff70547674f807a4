"""The sweep through Dask, on two worker processes of one thread."""

from contextlib import contextmanager

import dask.array as da
import lightgbm
import numpy as np
import xgboost.dask
from distributed import Client, wait

from emberboost import dask
from integration.benchmarks.sweep import local
from integration.benchmarks.sweep.cases import SHAP_SHARE

_FAMILIES = {"emberboost": (dask, "GB"), "xgboost": (xgboost.dask, "DaskXGB"), "lightgbm": (lightgbm, "DaskLGBM")}


class Dask:
    threads, peers = 1, ("xgboost", "lightgbm")  # On several workers, LightGBM's quantised mode learns nothing.

    def __init__(self, client):
        self._client = client

    def load(self, table):
        """A half of every array on each worker."""
        return {
            part: {name: self._spread(own) for name, own in named.items()}
            for part, named in local.as_arrays(table).items()
        }

    def fit(self, name, case, params, rows):
        given = local.arguments(name, case, rows, lambda own: own.map_blocks(local.sizes_of, dtype=int))
        params = params | ({"allow_group_split": True} if name == "xgboost" and case.kind == "Ranker" else {})
        return local.estimator(name, case, params, _FAMILIES).fit(**given)

    def jobs(self, name, case, params, rows):
        model, X = self.fit(name, case, params, rows), rows["all"]["X"]
        explainers = {
            "emberboost": lambda X: dask.predict(model, X, "contributions"),
            "xgboost": lambda X: xgboost.dask.predict(self._client, model.get_booster(), X, pred_contribs=True),
        }
        explain = explainers.get(name, lambda X: model.predict(X, pred_contrib=True))
        return {"predict": lambda: model.predict_proba(X).compute(), "SHAP": lambda: explain(X[::SHAP_SHARE]).compute()}

    def _spread(self, array):
        pairs = zip(np.array_split(array, 2), self._client.scheduler_info()["workers"], strict=True)
        parts = [(self._client.scatter(part, workers=[worker], hash=False), part.shape) for part, worker in pairs]
        spread = da.concatenate([da.from_delayed(*part, array.dtype) for part in parts]).persist()
        wait(spread)
        return spread


@contextmanager
def opened(folder):
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1", silence_logs=50) as client:
        yield Dask(client)
