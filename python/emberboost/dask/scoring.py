"""Lazy scoring: one task for each partition."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future
from scipy.sparse import hstack

from emberboost.booster import Booster, Output
from emberboost.dask.clients import find_client, run
from emberboost.dask.dataset import DaskDataset
from emberboost.dask.partitions import check_partition, is_frame, lined_up, without_rows
from emberboost.dask.placement import check_device
from emberboost.data.arrays import beside, on_gpu
from emberboost.errors import ParameterError


def predict(
    model: Any,
    X: Any,
    output: Output = "value",
    *,
    iteration_range: tuple[int, int] | None = None,
    base_margin: Any = None,
    n_jobs: int | None = None,
    device: str | None = None,
    client: Client | None = None,
) -> Any:
    """`Booster.predict` as a lazy collection with the partitions of `X`: a Dask array, DataFrame or `DaskDataset`.

    `model` is a Booster, a fitted estimator, what `train` returned, or a future of one of those. A DataFrame gives a
    Series or DataFrame with its index, or an array if the scores have more than two axes. CuPy chunks give CuPy chunks,
    and `device="cuda"` sends any others to the workers' GPUs. With an asynchronous client, await the collection.
    """
    return score(model, X, base_margin, Scorer(output, iteration_range, n_jobs, device), client)


def booster_of(model: Any) -> Booster:
    found = getattr(model, "booster_", getattr(model, "booster", model))
    if not isinstance(found, Booster):
        raise ParameterError(f"The model must be a Booster or a fitted estimator, not {model!r:.100}: fit or load one.")
    return found


@dataclass(frozen=True)
class Scorer:
    """Scores one partition, and applies `finish` to the result."""

    output: Output
    iteration_range: tuple[int, int] | None
    n_jobs: int | None
    device: str | None
    finish: Callable[[np.ndarray], Any] | None = None

    def array(self, X: Any, model: Any, base_margin: Any = None) -> Any:
        check_partition({"X": X} if base_margin is None else {"X": X, "base_margin": base_margin})
        # One thread by default, as Dask already runs a task on each.
        n_jobs = self.n_jobs or 1
        scores = booster_of(model).predict(X, self.output, self.iteration_range, base_margin, n_jobs, self.device)
        if isinstance(scores, list):  # Sparse contributions have no axis for the outputs.
            return hstack(scores, format="csr")
        return self.finish(scores) if self.finish else scores

    def frame(self, X: pd.DataFrame, model: Any, base_margin: Any = None) -> pd.Series | pd.DataFrame:
        """Further axes are flattened into the columns."""
        scores, features = self.array(X, model, base_margin), booster_of(model).feature_names
        if scores.ndim == 1:
            return pd.Series(scores, X.index, name="prediction", copy=False)
        names = [*features, "(bias)"] if features and self.output == "contributions" and scores.ndim == 2 else None
        return pd.DataFrame(scores.reshape(len(X), math.prod(scores.shape[1:])), X.index, names, copy=False)

    def blanks(self, X: Any, model: Any) -> tuple[Any, Any]:
        """Both results for no rows, which tell Dask their types. A wrong column or argument raises here."""
        here = replace(self, device="cpu")  # The client need not have a GPU.
        return here.array(X, model), here.frame(X, model) if isinstance(X, pd.DataFrame) else None


def score(model: Any, X: Any, base_margin: Any, scorer: Scorer, client: Client | None) -> Any:
    check_device(scorer.device)
    if isinstance(X, DaskDataset):
        X, base_margin = X.rows["X"], X.rows.get("base_margin") if base_margin is None else base_margin
    X, *margins = lined_up({"X": X, "base_margin": base_margin}).values()

    def build() -> Any:
        if isinstance(model, Future):
            blank, blank_frame = model.client.submit(scorer.blanks, without_rows(X), model, pure=False).result()
            shared = dask.delayed(model)
        else:
            blank, blank_frame = scorer.blanks(without_rows(X), model)
            # One task in the graph. Unlike a scattered model, it needs no round trip and survives its worker.
            shared = dask.delayed(Booster.from_bytes)(booster_of(model).to_bytes())
        if not is_frame(X):
            if on_gpu(X._meta) and blank.dtype.kind in "biuf":
                blank = beside(blank, X._meta)
            arrays = [one.to_dask_array() if is_frame(one) else one for one in margins]
            return _map_rows(scorer.array, blank, X, shared, *arrays)
        frames = [one if is_frame(one) else dd.from_dask_array(one, index=X.index) for one in margins]
        flat = X.map_partitions(scorer.frame, shared, *frames, meta=blank_frame, enforce_metadata=False)
        return flat if blank.ndim <= 2 else _map_rows(_Unflatten(blank.shape[1:]), blank, flat.to_dask_array())

    return run(model.client if isinstance(model, Future) else find_client(client), build)


@dataclass(frozen=True)
class _Unflatten:
    shape: tuple[int, ...]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(rows), *self.shape)


def _map_rows(function: Callable[..., Any], blank: Any, X: da.Array, *others: Any) -> da.Array:
    """`function` of each partition of `X` and of the other arrays. Its results are like `blank` but for their rows."""
    new_axes = dict(zip("abc", blank.shape[1:], strict=False))
    arguments = [X, "ij"]
    for other in others:
        arguments += [other, "ik"[: other.ndim] if isinstance(other, da.Array) else None]
    options = {"new_axes": new_axes, "align_arrays": False, "adjust_chunks": {"i": X.chunks[0]}}
    unlisted = partial(_unlisted, function)
    return da.blockwise(unlisted, ("i", *new_axes), *arguments, meta=blank, token="emberboost-predict", **options)


def _unlisted(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask lists the one chunk along the columns. Asked to concatenate that list, it would copy the chunk."""
    return function(*(one[0] if isinstance(one, list) else one for one in arguments))
