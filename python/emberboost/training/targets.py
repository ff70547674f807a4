"""Labels, weights and the like, checked and in the form that the losses read."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from emberboost.data import Columns
from emberboost.data.arrays import beside, module_of, on_gpu
from emberboost.data.hashing import mix, number_keys, text_keys
from emberboost.errors import DataError
from emberboost.params import Task
from emberboost.training.loading import Loaded, as_numbers, require
from emberboost.training.team import Team

MAX_CLASSES = 4096


@dataclass(frozen=True)
class Targets:
    """Arrays by the worker's rows, on their last axis."""

    label: np.ndarray  # (n_labels, n_rows): a class's index, a number, or a survival time's lower bound.
    upper: np.ndarray  # The label again, or its upper bound.
    weight: np.ndarray | None
    base_margin: np.ndarray | None  # (1 or n_outputs, n_rows)
    group: np.ndarray | None  # uint64 keys.
    classes: tuple[Any, ...] | None

    @property
    def has_bounds(self) -> bool:
        return self.upper is not self.label

    def keys(self, feature_keys: np.ndarray) -> np.ndarray:
        """Keys of the rows' whole content. No weights are as weights of 1."""
        keys = feature_keys if self.group is None else mix(feature_keys) ^ self.group
        weight = np.ones_like(self.label[0, :1]) if self.weight is None else self.weight
        others = [*(self.upper if self.has_bounds else ()), *(() if self.base_margin is None else self.base_margin)]
        for column in (*self.label, weight, *others):
            keys = mix(keys) ^ (column + 0.0).view(np.uint64)
        return mix(keys)


def read_targets(loaded: Loaded, task: Task, described: Columns, known: tuple[Any, ...] | None, team: Team) -> Targets:
    """`known` gives the classes of the model that the fit goes on from, if any."""
    columns, classes = loaded.columns, None

    def finite(name: str) -> np.ndarray:
        values = as_numbers(columns[name], name, described)
        require(values, np.isfinite(values), described.describe(name), "a finite number")
        return team.device.xp.ascontiguousarray(values.T if values.ndim == 2 else values[None])

    if "lower_bound" in columns or "upper_bound" in columns:
        label, upper = _bounds(columns, described)
    elif "label" not in columns:
        raise DataError("There are no labels: give a label for every row.")
    elif task == "classification":
        classes, label = _classes(loaded, described.describe("label"), known, team)
        upper = label
    else:
        upper = label = finite("label")
    if task == "ranking" and ("group" not in columns or len(label) > 1):
        raise DataError("Ranking needs a query group and one label for every row: give both.")
    return Targets(
        label=label,
        upper=upper,
        weight=finite("weight")[0] if "weight" in columns else None,
        base_margin=finite("base_margin") if "base_margin" in columns else None,
        group=team.device.put(_group_keys(columns["group"], described.describe("group")))
        if "group" in columns
        else None,
        classes=classes,
    )


def _bounds(columns: dict[str, np.ndarray], described: Columns) -> tuple[np.ndarray, np.ndarray]:
    if "lower_bound" not in columns or "upper_bound" not in columns:
        raise DataError("Only one of the label's bounds is given: give both the lower and the upper.")
    lower, upper = (as_numbers(columns[name], name, described) for name in ("lower_bound", "upper_bound"))
    lower = np.where(lower == -np.inf, 0.0, lower)
    require(lower, (lower >= 0) & (lower < np.inf), described.describe("lower_bound"), "finite and 0 or more")
    rule = "above 0 and at least the lower bound (infinity for no event yet)"
    require(upper, (upper >= lower) & (upper > 0), described.describe("upper_bound"), rule)
    return lower[None], upper[None]


def _as_arrow(values: np.ndarray, column: str) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"{column} does not have one supported type ({error}): use numbers or strings.") from error
    if array.null_count:
        require(values, np.asarray(array.is_valid()), column, "given")
    return array


def _group_keys(ids: np.ndarray, column: str) -> np.ndarray:
    if ids.dtype.kind not in "biuf":
        return text_keys(_as_arrow(ids, column))
    require(ids, ids == ids, column, "given")
    return number_keys(ids)


def _coded(labels: np.ndarray, column: str) -> tuple[list[Any], np.ndarray]:
    """The distinct labels, or enough of them to show that there are too many, and each row's place among them."""
    if on_gpu(labels):
        distinct = np.unique(labels)
        return distinct[: MAX_CLASSES + 1].tolist(), np.searchsorted(distinct, labels)
    encoded = _as_arrow(labels, column).dictionary_encode()
    own = encoded.dictionary[: MAX_CLASSES + 1].to_pylist()
    if not all(isinstance(label, str | int | float) for label in own):
        raise DataError(f"{column} has type {encoded.dictionary.type}: use whole numbers, Booleans or strings.")
    return own, encoded.indices.to_numpy()


def _classes(
    loaded: Loaded, column: str, known: tuple[Any, ...] | None, team: Team
) -> tuple[tuple[Any, ...], np.ndarray]:
    labels = loaded.columns["label"]
    if labels.ndim > 1:
        raise DataError(f"{column} has {labels.shape[1]} values a row: a classifier takes one.")
    if labels.dtype.kind == "f":
        require(labels, np.isfinite(labels), column, "a class")
        if (fractions := labels[labels != np.floor(labels)]).size:  # scikit-learn's checks want the opening words.
            raise DataError(
                f"Unknown label type: {column} holds the continuous value {float(fractions[0])}. "
                "Give classes as whole numbers, Booleans or strings, or use a regressor."
            )
        labels = labels.astype(np.float64) + 0.0
    own, codes = _coded(labels, column)
    is_trained = module_of(codes).zeros(MAX_CLASSES + 2, bool)
    is_trained[np.minimum(codes[loaded.subsets["train"]], MAX_CLASSES + 1)] = True
    reports = team.gather([own, list(compress(own, is_trained.tolist()))])
    found, trained = ({label for report in reports for label in report[which]} for which in range(2))
    if len(found) > MAX_CLASSES:
        raise DataError(f"{column} has more than {MAX_CLASSES:,} classes: use a regressor, or merge the rare ones.")
    if len({isinstance(label, str) for label in found}) > 1:
        raise DataError(f"{column} mixes strings and numbers: convert it to one type.")
    if known is not None and (new := found - set(known)):
        raise DataError(f"{column} holds {min(new)!r}, a class that the model to go on from lacks: train a new model.")
    if known is None and len(trained) < 2:
        raise DataError(f"{column} holds only one class, {min(trained)!r}, in the training rows: give at least two.")
    # A class that only validation rows have would change the trees, which those rows must never do.
    classes = known or tuple(sorted(trained))
    index = {label: float(place) for place, label in enumerate(classes)}
    if unseen := [label for label in own if label not in index]:
        raise DataError(
            f"{column} holds {unseen[0]!r} in validation rows only: give training rows of that class, or drop them."
        )
    return classes, team.device.put(beside(np.array([index[label] for label in own]), codes)[codes][None])
