"""Metrics over a set of rows. Each is one global value, the same on every worker and in every layout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from emberboost.errors import ParameterError
from emberboost.objectives import Loss
from emberboost.params import Settings
from emberboost.training.curves import area
from emberboost.training.groups import KINDS
from emberboost.training.margins import Margins
from emberboost.training.objective import Objective, fitted_loss, for_user, from_user
from emberboost.training.rows import RowSet


@dataclass(frozen=True)
class Metric:
    name: str
    measure: Callable[[RowSet, Margins], float]
    higher_is_better: bool = False


def metrics_for(objective: Objective, settings: Settings) -> list[Metric]:
    wanted = [objective.metric] if settings.metrics is None else settings.metrics
    metrics: dict[str, Metric] = {}
    for metric in wanted:
        if callable(metric):
            name = getattr(metric, "__name__", "custom").strip("<>")
            name += f"_{len(metrics) + 1}" * (name in metrics or name in wanted)
            metrics[name] = Metric(name, partial(_custom, metric), bool(getattr(metric, "higher_is_better", False)))
        elif metric is not None:
            metrics[metric] = _named(metric, objective, settings)
    return list(metrics.values())


def _named(name: str, objective: Objective, settings: Settings) -> Metric:
    if settings.task == "ranking":
        kind, _, k = name.replace("pairwise", "ndcg").partition("@")
        return Metric(name, partial(_ranked, KINDS[kind], int(k or 2**31)), True)
    if name in ("auc", "pr_auc"):
        return Metric(name, partial(_area, name == "auc"), True)
    if objective.link == "softmax":
        return Metric(name, _class_accuracy if name == "accuracy" else _class_log_loss, name == "accuracy")
    if objective.rows.dataset.targets.has_bounds and name != "aft":
        raise ParameterError(f"Survival labels are intervals: use 'aft' as {settings.spelled('eval_metric')}.")
    loss = fitted_loss(name, objective.rows, settings)
    if len(loss.parameters) not in (1, objective.n_outputs):
        raise ParameterError(
            f"The quantile metric has {len(loss.parameters)} levels for {objective.n_outputs} outputs: give one."
        )
    return Metric(name, partial(_pointwise, loss, name == "rmse"), name == "accuracy")


def _pointwise(loss: Loss, takes_root: bool, rows: RowSet, margins: Margins) -> float:
    """With several outputs, the mean of each one's metric."""
    compute, out, results = rows.team.device.losses.loss_kernel(loss.value), rows.scratch, []

    def fill(span: slice) -> None:
        compute(label[span], upper[span], own[span], a, out[span])

    for k, own in enumerate(margins.under(loss.link, rows.span)):  # noqa: B007 (`fill` reads it)
        label, upper, a = (
            rows.label[k % len(rows.label)],
            rows.upper[k % len(rows.label)],
            loss.parameters[k % len(loss.parameters)],
        )
        rows.team.row_threads.spans(fill, rows.n_rows)
        results.append(math.sqrt(rows.mean(out)) if takes_root else rows.mean(out))
    return math.fsum(results) / len(results)


def _class_log_loss(rows: RowSet, margins: Margins) -> float:
    losses, values, out = rows.team.device.losses, margins.values(), rows.scratch
    rows.team.row_threads.spans(
        lambda s: losses.class_log_losses(rows.label[0, s], values, rows.span.start + s.start, out[s]), rows.n_rows
    )
    return rows.mean(out)


def _class_accuracy(rows: RowSet, margins: Margins) -> float:
    return rows.mean((margins.array[:, rows.span].argmax(axis=0) == rows.label[0]).astype(np.float64))


def _area(is_roc: bool, rows: RowSet, margins: Margins) -> float:
    """With several classes, the mean of each one's area against the rest, over those that have one."""
    weights = None if rows.weight is None else rows.whole_weights
    by_class = enumerate(margins.values()) if margins.link == "softmax" else [(1, margins.array[0])]
    areas = [area(scores[rows.span], rows.label[0] == k, weights, is_roc, rows.team) for k, scores in by_class]
    known = [value for value in areas if not math.isnan(value)]
    return math.fsum(known) / len(known) if known else math.nan


def _ranked(kind: int, k: int, rows: RowSet, margins: Margins) -> float:
    scores = rows.groups.scores(margins.array[0, rows.span], kind, k)
    return rows.team.sum(scores * rows.groups.weights) / rows.team.sum(rows.groups.weights)


def _custom(function: Callable[..., Any], rows: RowSet, margins: Margins) -> float:
    values = function(for_user(rows.label), for_user(margins.values()[:, rows.span])) if rows.n_rows else ()
    return rows.mean(rows.team.device.put(from_user(values, (1, rows.n_rows), "metric")[0]))
