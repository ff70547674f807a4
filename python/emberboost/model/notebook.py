"""A model at a glance, as the HTML that a notebook shows."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from emberboost.model.fitted import Model
from emberboost.model.importance import importances

_N_LISTED = 8
_MAX_LETTERS = 48


def to_html(model: Model) -> str:
    schema = model.schema
    features, shares = importances(model, "gain")
    n_leaves = np.count_nonzero(model.forest.is_leaf)
    facts = [
        ("objective", _text(model.objective)),
        ("rounds", f"{model.n_rounds:,}" + ("" if model.best_round is None else ", up to the best")),
        ("trees", f"{len(model.forest):,}, with {n_leaves:,} leaves"),
        ("features", f"{len(features):,} used of {schema.n_features:,}"),
    ]
    if model.classes:
        more = f" and {len(model.classes) - _N_LISTED:,} more" if len(model.classes) > _N_LISTED else ""
        facts.append(("classes", ", ".join(map(_text, model.classes[:_N_LISTED])) + more))
    for rows, named in model.history.items():
        for name, values in named.items():
            if values:
                value = values[-1 if model.best_round is None else min(model.best_round, len(values) - 1)]
                facts.append((_text(f"{rows} {name}"), f"{value:.5g}"))

    bars = [
        (
            _text(schema.name_of(features[place])),
            f'<span style="display:inline-block;height:.7em;width:{10 * shares[place] / shares.max():.2f}em;'
            f'background:#d9622b"></span> {shares[place]:.1%}',
        )
        for place in np.argsort(-shares, kind="stable")[:_N_LISTED]
        if shares[place] > 0
    ]
    tables = _table("Emberboost model", facts) + (_table("Share of gain", bars) if bars else "")
    return f'<div style="display:flex;flex-wrap:wrap;align-items:flex-start;gap:2em">{tables}</div>'


def _text(value: Any) -> str:
    """Escaped, and inside an element in which notebooks do not typeset what lies between dollar signs."""
    text = str(value)
    return f"<code>{escape(text if len(text) <= _MAX_LETTERS else text[: _MAX_LETTERS - 1] + '…')}</code>"


def _table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    left = 'style="text-align:left;padding:.15em .6em"'
    body = "".join(f"<tr><td {left}>{key}</td><td {left}>{value}</td></tr>" for key, value in rows)
    return f'<table style="margin:0"><tr><th colspan="2" {left}>{title}</th></tr>{body}</table>'
