"""Learning curves, importances and a summary of SHAP contributions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from emberboost.data import as_matrix
from emberboost.data.matching import features_for
from emberboost.errors import DataError, ParameterError
from emberboost.inference import Predictor
from emberboost.model import Schema
from emberboost.model import importances as importances_of
from emberboost.params.rules import one_of, whole
from emberboost.plot.canvas import ASH, EMBER, LITERAL, axes_or_new, booster_of, checked, shortened

_TOP = whole(1, 200)
_MAX_ROWS = 2000
_HEAT = LinearSegmentedColormap.from_list("heat", [ASH, "#9a6b9c", EMBER]).with_extremes(bad="0.65")
_SHARES = {"gain": "share of the splits' gain", "split": "share of the splits", "cover": "share of the splits' cover"}


def learning_curves(model: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One metric (unset, the first) after each round, for each set of rows, with the best round marked."""
    booster = booster_of(model)
    recorded = list(dict.fromkeys(name for named in booster.history.values() for name in named))
    if not recorded:
        raise ParameterError("The model has no recorded metrics: train it with an eval_metric.")
    metric = recorded[0] if metric is None else checked("metric", metric, one_of(*recorded))
    ax = axes_or_new(ax, 6.4, 4)
    for rows, named in booster.history.items():
        if values := named.get(metric):
            colour = {"train": ASH, "validation": EMBER}.get(rows)
            ax.plot(values, color=colour, marker="o" if len(values) == 1 else "", label=shortened(rows, 36))
    if booster.best_round is not None:
        ax.axvline(booster.best_round, color="0.5", linestyle=":", label=f"best round ({booster.best_round})")
    for text in ax.legend(frameon=False).get_texts():
        text.update(LITERAL)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("round")
    ax.set_ylabel(shortened(metric, 48), **LITERAL)
    return ax


def importances(model: Any, kind: Any = "gain", *, top: int = 20, ax: Axes | None = None) -> Axes:
    """The `top` features by their share of all splits' "gain" or "cover", or by count of splits ("split")."""
    fitted = booster_of(model).model
    features, shares = importances_of(fitted, kind)
    shown = np.argsort(-shares, kind="stable")[: checked("top", top, _TOP)]
    ax = _line_per_feature(ax, fitted.schema, features[shown], 0.28)
    bars = ax.barh(np.arange(len(shown)), shares[shown], color=EMBER)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares[shown]], padding=3, size=8)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xmargin(0.1)
    ax.set_xlabel(_SHARES[kind])
    return ax


def shap_summary(model: Any, X: Any, *, output: int = 0, top: int = 20, ax: Axes | None = None) -> Axes:
    """A dot per row and feature at its contribution to one output, for a fixed sample of up to 2,000 rows of `X`.

    Features are in order of mean absolute contribution. A dot's colour is the rank of its value; categories and
    missing values are grey.
    """
    booster = booster_of(model)
    output, top = checked("output", output, whole(0, booster.n_outputs - 1)), checked("top", top, _TOP)
    rows = _sample(X)
    features, contributions = booster.contributions(rows)
    contributions = contributions[:, output, :-1]
    predictor, (_, batches) = Predictor(booster.model), features_for(rows, booster.model.schema)
    values = np.vstack([block for batch in batches for block in predictor.prepare(batch)])
    shown = np.argsort(-np.abs(contributions).mean(axis=0), kind="stable")[:top]

    ax = _line_per_feature(ax, booster.model.schema, features[shown], 0.4)
    ax.axvline(0, color="0.8", linewidth=1, zorder=0)
    span = float(np.ptp(contributions)) if contributions.size else 0.0
    for line, column in enumerate(shown):
        is_categorical = features[column] in booster.model.schema.categories
        ranks = np.full(len(values), np.nan) if is_categorical else _ranks(values[:, column])
        x = contributions[:, column]
        ax.scatter(x, line + _swarm(x, span), s=7, color=_HEAT(ranks), linewidths=0, alpha=0.8, rasterized=True)
    bar = ax.figure.colorbar(ScalarMappable(cmap=_HEAT), ax=ax, aspect=40, label="value (grey: category or missing)")
    bar.set_ticks([0, 1], labels=["low", "high"])
    classes = booster.model.classes
    whose = f" of class {classes[output if booster.n_outputs > 1 else 1]}" if classes else ""
    ax.set_xlabel(shortened(f"contribution to the margin{whose}", 64), **LITERAL)
    return ax


def _line_per_feature(ax: Axes | None, schema: Schema, features: np.ndarray, inches_each: float) -> Axes:
    ax = axes_or_new(ax, 7.2, max(2.8, 1 + inches_each * len(features)))
    ax.set_yticks(range(len(features)), [shortened(schema.name_of(feature), 36) for feature in features], **LITERAL)
    ax.set_ylim(max(len(features), 1) - 0.4, -0.6)
    return ax


def _sample(X: Any) -> Any:
    rows = X if hasattr(X, "iloc") else as_matrix(X)
    n_rows = rows.shape[0]
    if n_rows == 0:
        raise DataError("There are no rows to explain: pass at least one.")
    chosen = np.random.default_rng(0).choice(n_rows, min(n_rows, _MAX_ROWS), replace=False)
    return rows.take(chosen) if hasattr(rows, "columns") else rows[chosen]


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 for the least value to 1 for the greatest; NaN stays."""
    is_present = ~np.isnan(values)
    _, place, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), np.nan)
    if len(counts):
        middles = np.cumsum(counts) - counts / 2
        ranks[is_present] = ((middles - middles[0]) / max(middles[-1] - middles[0], 1))[place]
    return ranks


def _swarm(x: np.ndarray, span: float) -> np.ndarray:
    """Offsets across a feature's line that spread out the dots where they crowd."""
    cells = np.round(x * (100 / span if span else 0))
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.random.default_rng(0).uniform(-0.4, 0.4, len(x)) * np.sqrt((counts[cell] - 1) / counts.max())
