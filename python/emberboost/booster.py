"""`Booster`: the one fitted model behind every interface."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa

from emberboost import model as stored
from emberboost.backends.choice import working_on
from emberboost.backends.device import Device
from emberboost.backends.links import linked
from emberboost.data import Features
from emberboost.data.arrays import beside, card_of, module_of, on_gpu, to_host
from emberboost.data.matching import features_for
from emberboost.errors import DataError, ExportError, ParameterError
from emberboost.inference import Explainer, Predictor, spread
from emberboost.jit import Pool, usable_cores
from emberboost.model import History, Model
from emberboost.model.folder import read_saved
from emberboost.model.from_xgboost import from_xgboost
from emberboost.model.notebook import to_html
from emberboost.model.table import trees_table
from emberboost.model.to_xgboost import to_xgboost
from emberboost.params import TreeParams, parameters_of

T = TypeVar("T")
Output = Literal["value", "margin", "leaf", "contributions", "interactions"]

_N_JOBS = parameters_of(TreeParams)["n_jobs"]
_DEVICE = parameters_of(TreeParams)["device"]
_MISSING = parameters_of(TreeParams)["missing"]


def _working_for(X: Any, device: str | None) -> AbstractContextManager[Device]:
    card = card_of(X)
    return working_on(("cpu" if card is None else "cuda") if device is None else _DEVICE.check(device), card)


class Booster:
    """Trees with all that scoring needs: feature names, categories, classes and the missing value.

    `timings` gives the seconds that the fit spent on each kind of work. It is no part of the model, and is not saved.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.timings: dict[str, float] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Booster.from_bytes, (self.to_bytes(),), {"timings": self.timings}

    def __repr__(self) -> str:
        return f"<Booster: {self.model.objective}, {self.n_rounds} rounds, {self.n_features} features>"

    def _repr_html_(self) -> str:
        return to_html(self.model)

    @property
    def n_rounds(self) -> int:
        return self.model.n_rounds

    @property
    def n_features(self) -> int:
        return self.model.schema.n_features

    @property
    def n_outputs(self) -> int:
        """Margins per row: 1 for two classes."""
        return self.model.n_outputs

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.model.schema.feature_names

    @property
    def classes(self) -> np.ndarray | None:
        """The sorted distinct labels of a classifier."""
        return None if self.model.classes is None else np.array(self.model.classes)

    @property
    def history(self) -> History:
        """Each metric after each round, as `history["validation"]["log_loss"]`."""
        return self.model.history

    @property
    def best_round(self) -> int | None:
        """With early stopping, the index of the best round, which is the last that the model holds."""
        return self.model.best_round

    def predict(
        self,
        X: Any,
        output: Output = "value",
        iteration_range: tuple[int, int] | None = None,
        base_margin: Any = None,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> Any:
        """Score NumPy, CuPy, SciPy, pandas or Arrow rows; a table's columns are matched by name.

        "value" and "margin" give (n_rows,) for one output and (n_rows, n_outputs) for several. For two classes the
        value is the second one's probability. "leaf" gives each row's node in each tree. `iteration_range` is the
        first round to use and the one to stop before.

        "contributions" gives SHAP values that sum to the margin, (n_rows, [n_outputs,] n_features + 1) with the bias
        last, and "interactions" one more axis of features. For SciPy input they are a CSR matrix, or a list with one
        per output, in which a row's interactions are flattened.

        `device` says where to compute, and is by default where the rows are. The result is always where they are.
        """
        if output in ("contributions", "interactions"):
            used, values = self.contributions(
                X, iteration_range, base_margin, n_jobs, pairs=output == "interactions", device=device
            )
            return spread(values, used, self.n_features, sparse=hasattr(X, "tocsr"))
        if output not in ("value", "margin", "leaf"):
            raise ParameterError(
                f"output must be 'value', 'margin', 'leaf', 'contributions' or 'interactions', not {output!r}."
            )
        rounds, predictor = self._rounds(iteration_range), self._predictor
        with _working_for(X, device) as where:
            n_rows, batches = features_for(X, self.model.schema, where.is_gpu)
            margins = self._starting_margins(n_rows, base_margin, where)
            leaves = where.xp.empty((n_rows, len(rounds) * self.n_outputs), np.int32) if output == "leaf" else None

            def score(features: Features, rows: slice) -> None:
                own_leaves = None if leaves is None else leaves[rows]
                predictor.add_margins(
                    predictor.encoded(features), predictor.features, rounds, margins[rows], own_leaves
                )

            self._map(score, batches, n_jobs, where)
            scores = margins[:, 0] if self.n_outputs == 1 else margins
            return beside(self.to_value(scores) if output == "value" else scores if leaves is None else leaves, X)

    def contributions(
        self,
        X: Any,
        iteration_range: tuple[int, int] | None = None,
        base_margin: Any = None,
        n_jobs: int | None = None,
        *,
        pairs: bool = False,
        device: str | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ascending indices of the features that the trees use, and the SHAP values of only those.

        The values are (n_rows, n_outputs, len(indices) + 1), bias last. `pairs` gives interactions, on one more axis.
        """
        rounds, used, explainer = self._rounds(iteration_range), self._predictor.features, self._explainer
        with _working_for(X, device) as where:
            n_rows, batches = features_for(X, self.model.schema, where.is_gpu)
            margins = self._starting_margins(n_rows, base_margin, where)
            values = where.xp.zeros((n_rows, self.n_outputs, *[len(used) + 1] * (1 + pairs)))

            def explain(features: Features, rows: slice) -> None:
                explainer.fill(features, rounds, margins[rows], values[rows])

            self._map(explain, batches, n_jobs, where, cost=32)
            return used.copy(), beside(values, X)

    def to_value(self, margins: np.ndarray) -> np.ndarray:
        """What `predict` gives as "value" for the rows that have these margins."""
        return module_of(margins).ascontiguousarray(linked(self.model.link, margins.T).T)

    def importances(self, kind: Literal["gain", "split", "cover"] = "gain") -> dict[str | int, float]:
        """Each used feature's share of the splits' gain, count or cover, largest first, by name or else by index."""
        features, shares = stored.importances(self.model, kind)
        names = self.feature_names
        ranked = sorted(zip(features.tolist(), shares.tolist(), strict=True), key=lambda item: -item[1])
        return {names[feature] if names else feature: share for feature, share in ranked}

    def trees_table(self) -> pa.Table:
        """Every node of every tree, with its test, children, gain, cover and value."""
        return trees_table(self.model)

    def to_bytes(self) -> bytes:
        return stored.to_bytes(self.model)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Booster":
        return cls(stored.from_bytes(bytes(data)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        stored.write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Booster":
        """Read a model file, or the folder of a model that Spark saved. No code in it is run."""
        return cls(stored.from_bytes(read_saved(Path(path)), os.fspath(path)))

    def export_xgboost(self, path: str | os.PathLike[str], *, sparse: bool = True, category_names: bool = True) -> None:
        """Write a JSON file that XGBoost loads, or raise if its format cannot hold the model.

        XGBoost reads an absent entry of a sparse matrix as missing, so a model whose scores would then change is
        refused, unless `sparse=False` says that it will only get dense input. Treelite reads only a file without
        `category_names`.
        """
        if Path(path).suffix == ".ubj":
            raise ExportError(f"XGBoost would read {os.fspath(path)} as binary: give a name that ends in .json.")
        stored.write_atomically(path, to_xgboost(self.model, sparse=sparse, category_names=category_names))

    def export_onnx(self, path: str | os.PathLike[str], *, dtype: Any = "float64") -> None:
        """Write an ONNX model from the matrix "features", of type `dtype`, to "value" and "margin". Needs `onnx`."""
        from emberboost.model.to_onnx import to_onnx

        stored.write_atomically(path, to_onnx(self.model, dtype))

    @classmethod
    def from_xgboost(cls, path: str | os.PathLike[str], *, missing: float) -> "Booster":
        """Read an XGBoost JSON model. Its file does not say what was `missing` in training: NaN, 0 or another value."""
        return cls(from_xgboost(Path(path).read_bytes(), _MISSING.check(missing), os.fspath(path)))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._predictor)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.model)

    def _rounds(self, iteration_range: tuple[int, int] | None) -> range:
        start, stop = (0, self.n_rounds) if iteration_range is None else iteration_range
        if not 0 <= start <= stop <= self.n_rounds or (start == stop and iteration_range is not None):
            raise ParameterError(
                f"iteration_range must be (start, stop) with 0 <= start < stop <= {self.n_rounds}, "
                f"not {iteration_range}."
            )
        return range(start, stop)

    def _starting_margins(self, n_rows: int, base_margin: Any, where: Device) -> np.ndarray:
        """(n_rows, n_outputs): the model's base, plus the caller's margins."""
        margins = where.xp.empty((n_rows, self.n_outputs))
        margins[:] = where.xp.asarray(self.model.base)
        if base_margin is not None:
            given = where.put(base_margin if on_gpu(base_margin) else np.asarray(base_margin, np.float64))
            given = given[:, None] if given.ndim == 1 else given
            if given.shape not in (margins.shape, (n_rows, 1)):
                raise DataError(f"The base margins have shape {given.shape}: give them the shape {margins.shape}.")
            if not np.isfinite(given).all():
                raise DataError(
                    f"The base margins hold {float(given[~np.isfinite(given)][0])}: every one must be finite."
                )
            margins += given
        return margins

    def _map(
        self,
        function: Callable[[Features, slice], T],
        batches: Iterator[Features],
        n_jobs: int | None,
        where: Device,
        cost: int = 1,
    ) -> list[T]:
        """Call `function` with each batch and its rows, on threads, holding only a few batches at a time.

        `cost` is the work per row and tree, where scoring is 1.
        """
        n_threads = 1 if where.is_gpu else _N_JOBS.check(n_jobs)
        results, start = [], 0
        with Pool(usable_cores() if n_threads in (None, -1) else n_threads) as pool:
            while some := list(islice(batches, 4 * pool.n_threads)):
                pieces = []
                for batch in some:
                    features = batch.from_gpu(where.xp.asarray if where.is_gpu else to_host)
                    n_pieces = pool.n_parts(cost * features.n_rows * len(self.model.forest), 2**18)
                    step = -(-features.n_rows // n_pieces) or 1
                    for first in range(0, features.n_rows, step):
                        piece = features.span(first, first + step)
                        pieces.append((piece, slice(start, start := start + piece.n_rows)))
                results += pool.map(lambda piece: function(*piece), pieces)
        return results
