"""An objective, bound to the training rows: where the margins start, and each round's slopes."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from emberboost.backends.links import linked, mapped
from emberboost.backends.records import Source
from emberboost.data.arrays import to_host
from emberboost.errors import DataError, ParameterError
from emberboost.model.fitted import Link
from emberboost.objectives import LINKS, NON_NEGATIVE, Domain, Loss, loss_named
from emberboost.objectives.arithmetic import clamp, exp, log, log1p, logit, sigmoid
from emberboost.objectives.pointwise import class_slopes
from emberboost.params import Settings
from emberboost.training.gradients import NO_WEIGHTS, Gradients, given
from emberboost.training.groups import KINDS
from emberboost.training.loading import require
from emberboost.training.margins import Margins
from emberboost.training.quantiles import quantile
from emberboost.training.rows import RowSet

_RARE = 1e-12  # Stands in for a mean of 0, which no finite margin gives.


class Objective:
    """What the kinds of objective share. `levels` holds each output's quantile if its leaves are to be refitted."""

    link: Link = "identity"
    n_outputs = 1
    max_step = math.inf
    levels: tuple[float, ...] = ()
    parameters: tuple[float, ...] = (0.0,)

    def __init__(self, name: str, metric: str | None, rows: RowSet) -> None:
        self.name, self.metric, self.rows = name, metric, rows
        self.weights = NO_WEIGHTS if rows.weight is None else rows.weight

    def sources(self, margins: Margins) -> list[Source]:
        raise NotImplementedError

    def best_constant(self) -> tuple[float, ...]:
        return (0.0,) * self.n_outputs

    def margins_from(self, base: tuple[float, ...], offsets: np.ndarray | None = None) -> Margins:
        """`base` on top of `offsets`, or else of the rows' base margins."""
        dataset = self.rows.dataset
        offsets = dataset.targets.base_margin if offsets is None else offsets
        return Margins(base, offsets, dataset.bins.n_rows, self.link, dataset.team)

    def forest_shift(self, margins: np.ndarray) -> tuple[float, ...]:
        """A mean of logs lies below the log of the mean, far so for rare classes: the constant that makes up for it."""
        rows, zeros = self.rows, (0.0,) * self.n_outputs
        if self.link == "exp" and self.name != "aft":
            pairs = zip(rows.label, mapped(exp, margins[:, rows.span]), strict=True)
            return tuple(log((rows.mean(label) or _RARE) / rows.mean(values)) for label, values in pairs)
        shift = self._refined(zeros, offsets=margins) if self.link in ("sigmoid", "softmax", "exp") else zeros
        return tuple(round(own, 5) for own in shift)  # Further digits are the float32 gradients' noise.

    def exact_steps(self, steps: np.ndarray, base: tuple[float, ...], output: int) -> np.ndarray:
        """A forest has one step to reach each leaf's mean: turn Newton steps from `base` into steps that do."""
        if self.link in ("sigmoid", "softmax"):
            p = (
                sigmoid(base[0])
                if self.link == "sigmoid"
                else float(linked("softmax", np.array(base)[:, None])[output, 0])
            )
            inverse = logit if self.link == "sigmoid" else log
            return mapped(inverse, np.clip(p + steps * p * (1 - p), 1e-6 * p, 1 - 1e-6 * (1 - p))) - inverse(p)
        if self.link == "exp" and self.name != "aft":
            power = self.parameters[0]
            return mapped(log, np.maximum(1 + (2 - power) * steps, 1e-6) / np.maximum(1 - (power - 1) * steps, 1e-6))
        return steps

    def _refined(
        self, start: tuple[float, ...], reach: float = 1.0, offsets: np.ndarray | None = None
    ) -> tuple[float, ...]:
        """Where the summed gradients are 0, by Newton steps within an adaptive `reach`; `start` if nowhere."""
        team, base = self.rows.team, np.array(start)
        gradients = Gradients(self.n_outputs, self.rows)
        reaches, last = np.full(self.n_outputs, reach), np.zeros(self.n_outputs)
        for _ in range(60):
            gradients.compute(self.sources(self.margins_from(tuple(base), offsets)), self.weights)
            all_g, all_h = gradients.as_floats()
            g, h, size = (np.array([team.sum(own) for own in lane]) for lane in (all_g, all_h, np.abs(all_g)))
            if (np.abs(g) <= 1e-6 * size).all():
                return tuple(base.tolist())
            reaches = np.where(g * last > 0, np.abs(last) / 2, np.where(np.abs(last) == reaches, 2 * reaches, reaches))
            last = np.clip(
                -g / np.maximum(h, 1e-9 * np.abs(g) + 1e-300) if reach < math.inf else -g / np.maximum(h, 1e-300),
                -reaches,
                reaches,
            )
            base += last
            if not np.abs(base).max() < (1e100 if self.link == "identity" else 700):
                break
        return start


class Pointwise(Objective):
    def __init__(self, name: str, rows: RowSet, settings: Settings) -> None:
        self.loss = loss = fitted_loss(name, rows, settings)
        super().__init__(name, loss.metric or name, rows)
        if name == "quantile" and len(rows.label) > 1 and len(loss.parameters) > 1:
            raise ParameterError(
                f"Several {settings.spelled('quantiles')} need one label a row: give one quantile or one label."
            )
        self.link, self.n_outputs = loss.link, max(len(rows.label), len(loss.parameters))
        self.max_step = math.inf if settings.forest and name != "aft" else loss.max_step
        self.parameters = loss.parameters * (self.n_outputs // len(loss.parameters))
        self.levels = self.parameters if name in ("quantile", "absolute_error") else ()

    def sources(self, margins: Margins) -> list[Source]:
        assert self.loss.slopes is not None
        label, upper = self.rows.label, self.rows.upper
        return [
            Source(self.loss.slopes, label[k % len(label)], upper[k % len(label)], margins.array[k], self.parameters[k])
            for k in range(self.n_outputs)
        ]

    def best_constant(self) -> tuple[float, ...]:
        rows, is_shifted = self.rows, self.rows.dataset.targets.base_margin is not None
        labels = [rows.label[k % len(rows.label)] for k in range(self.n_outputs)]
        if self.name == "squared_log_error":
            labels = [mapped(log1p, own) for own in labels]
        if self.link in ("identity", "expm1"):
            if is_shifted:
                labels = list(np.stack(labels) - self.margins_from((0.0,) * self.n_outputs).array[:, rows.span])
            if self.name in ("squared_error", "squared_log_error"):
                return tuple(map(rows.mean, labels))
            levels = self.levels or (0.5,) * self.n_outputs
            start = tuple(
                quantile(own, rows.whole_weights, level, rows.team) for own, level in zip(labels, levels, strict=True)
            )
            return start if self.levels else self._refined(start, math.inf)
        if self.name == "aft":
            return self._refined(
                (rows.mean(mapped(log, np.where(rows.label > 0, rows.label, np.minimum(rows.upper, 1e9))[0])),)
            )
        means = [rows.mean(own) for own in labels]
        start = tuple(
            LINKS[self.link][1](clamp(mean or _RARE, 0, 1 - _RARE if self.link == "sigmoid" else math.inf))
            for mean in means
        )
        return self._refined(start) if is_shifted else start


class Softmax(Objective):
    link = "softmax"

    def __init__(self, rows: RowSet) -> None:
        super().__init__("multiclass", "log_loss", rows)
        self.n_outputs = len(rows.dataset.targets.classes or ())

    def sources(self, margins: Margins) -> list[Source]:
        return [Source(class_slopes, self.rows.label[0], p, p, float(k)) for k, p in enumerate(margins.values())]

    def best_constant(self) -> tuple[float, ...]:
        start = tuple(log(max(share, _RARE)) for share in self.rows.class_shares().tolist())
        return start if self.rows.dataset.targets.base_margin is None else self._refined(start)


class Ranking(Objective):
    def __init__(self, name: str, rows: RowSet, settings: Settings) -> None:
        super().__init__(name, "map" if name == "map" else "ndcg", rows)
        check_labels(rows, NON_NEGATIVE, name)
        self._truncation = settings.ranking_truncation

    def sources(self, margins: Margins) -> list[Source]:
        slopes = self.rows.groups.slopes(margins.array[0, self.rows.span], KINDS[self.name], self._truncation)
        return given(*(own[None] for own in slopes))


class Custom(Objective):
    """A user's function. The task's usual objective supplies the link, the outputs and a first guess at the start."""

    def __init__(self, function: Callable[..., Any], usual: Objective) -> None:
        super().__init__("custom", None if usual.name == "squared_error" else usual.metric, usual.rows)
        self._function, self._usual = function, usual
        self.link, self.n_outputs = usual.link, usual.n_outputs

    def sources(self, margins: Margins) -> list[Source]:
        own = margins.array[:, self.rows.span]
        if not own.size:
            return given(own, own)
        result = self._function(for_user(self.rows.label), for_user(own))
        try:
            gradients, hessians = (from_user(slopes, own.shape, "objective") for slopes in result)
        except DataError:
            raise
        except (TypeError, ValueError) as error:
            raise DataError(
                f"The custom objective must return two arrays, gradients and hessians ({error})."
            ) from error
        require(hessians, hessians >= 0, "The custom objective's hessian", "0 or more")
        return given(*map(self.rows.team.device.put, (gradients, hessians)))

    def best_constant(self) -> tuple[float, ...]:
        start = self._usual.best_constant()
        hessians = [source.upper for source in self.sources(self.margins_from(start))]
        if not self.rows.team.count(int(sum(map(np.count_nonzero, hessians)))):
            raise DataError("The custom objective's hessians are all 0: return 1 for a loss that has no curvature.")
        return self._refined(start)


def objective_for(rows: RowSet, settings: Settings) -> Objective:
    targets, name = rows.dataset.targets, settings.objective if isinstance(settings.objective, str) else None
    usual: Objective
    if targets.has_bounds and settings.objective not in ("aft", None):
        raise ParameterError("Label bounds are for survival times: set objective to 'aft', or give plain labels.")
    if settings.task == "ranking":
        usual = Ranking(name or "ndcg", rows, settings)
    elif targets.classes is None:
        usual = Pointwise(name or ("aft" if targets.has_bounds else "squared_error"), rows, settings)
    elif len(targets.classes) == 2:
        usual = Pointwise("binary", rows, settings)
    elif name == "binary":
        raise DataError(
            f"{rows.described.describe('label')} has {len(targets.classes)} classes: set objective to 'multiclass'."
        )
    else:
        usual = Softmax(rows)
    return Custom(settings.objective, usual) if callable(settings.objective) else usual


def fitted_loss(name: str, training: RowSet, settings: Settings) -> Loss:
    """A loss, once every row's label is known to suit it, with any parameter that follows the training labels."""
    loss = loss_named(name, settings)
    check_labels(training, loss.domain, name)
    if name == "aft":
        upper = training.dataset.targets.upper
        require(upper, upper > 0, training.described.describe("label"), "above 0 for aft")
    if not math.isnan(loss.parameters[0]):
        return loss
    spreads = []
    for own in training.label:
        distances = np.abs(own - quantile(own, training.whole_weights, 0.5, training.team))
        spreads.append(
            quantile(distances, training.whole_weights, 0.5, training.team) or training.mean(distances) or 1.0
        )
    return replace(loss, parameters=tuple(spreads))


def check_labels(rows: RowSet, domain: Domain, name: str) -> None:
    label = rows.dataset.targets.label
    require(label, domain.holds(label), rows.described.describe("label"), f"{domain.text} for {name}")


def for_user(array: np.ndarray) -> np.ndarray:
    """(n_outputs, n_rows) as a user's function gets it: its own NumPy copy, by row, with one axis for one output."""
    return to_host(array[0] if len(array) == 1 else array.T).copy()


def from_user(result: Any, shape: tuple[int, ...], kind: str) -> np.ndarray:
    """What a user's function returned, by row, as finite numbers of the (n_outputs, n_rows) `shape`."""
    expected = shape[1:] if shape[0] == 1 else shape[::-1]
    try:
        array = np.asarray(result, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The custom {kind} returned {result!r:.80}: return numbers, of shape {expected}.") from error
    if array.shape not in (expected, shape[::-1], () if kind == "objective" else expected):
        raise DataError(f"The custom {kind} returned an array of shape {array.shape}: return one of shape {expected}.")
    array = np.array(np.broadcast_to(array.T, shape), order="C")
    if not np.isfinite(array).all():
        raise DataError(f"The custom {kind} returned {array[~np.isfinite(array)][0]}: return finite numbers only.")
    return array
