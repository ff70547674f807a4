"""One tree, drawn from its root on the left to its leaves on the right."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from emberboost.errors import ParameterError
from emberboost.model import LEAF, Forest, Schema
from emberboost.params.rules import whole
from emberboost.plot.canvas import ASH, EMBER, LITERAL, axes_or_new, booster_of, checked, shortened

_MAX_DEPTH = 8
_WIDTH = 26  # Of a box, in letters.


def tree(model: Any, index: int = 0, *, max_depth: int = 4, ax: Axes | None = None) -> Axes:
    """Tree `index`, down to `max_depth` splits (at most 8). Tree t adds to output `t % n_outputs`."""
    fitted = booster_of(model).model
    if not len(fitted.forest):
        raise ParameterError("The model has no trees to draw: train it for at least one round.")
    index = checked("index", index, whole(0, len(fitted.forest) - 1))
    forest = fitted.forest.trees(index, index + 1)
    places = _lay_out(forest.nodes, checked("max_depth", max_depth, whole(1, _MAX_DEPTH)))
    depth, height = (max(place[axis] for place in places.values()) for axis in (0, 1))
    ax = axes_or_new(ax, 2.6 * depth + 2.2, 0.56 * height + 1.2)

    for node, (x, y) in places.items():
        record, left = forest.nodes[node], int(forest.nodes["left"][node])
        if record["feature"] == LEAF:
            text, colour = f"{record['value']:+.4g}", EMBER if record["value"] > 0 else ASH
        else:
            text, colour = _question(forest, node, fitted.schema), "0.45"
        is_cut = record["feature"] != LEAF and left not in places
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": colour, "ls": "--" if is_cut else "-"}
        ax.text(x, y, text, ha="center", va="center", size=8, bbox=box, **LITERAL)
        if record["feature"] == LEAF or is_cut:
            continue
        for child, answer in ((left, "yes"), (left + 1, "no")):
            child_y = places[child][1]
            ax.plot([x, x + 0.42, x + 0.42, x + 1], [y, y, child_y, child_y], color="0.7", lw=1, zorder=0)
            if (child == left) == record["missing_left"]:
                answer += ",\nmissing"
            ax.text(x + 0.435, child_y, answer, size=6.5, color="0.35", va="bottom", ha="left", linespacing=1)
    ax.set(xlim=(-0.42, depth + 0.42), ylim=(height + 0.6, -0.8))
    ax.set_title(f"Tree {index}", loc="left")
    ax.set_axis_off()
    return ax


def _lay_out(nodes: np.ndarray, max_depth: int) -> dict[int, tuple[int, float]]:
    """Each shown node's depth and height: the ends are evenly spaced, and a split is midway between its children."""
    places: dict[int, tuple[int, float]] = {}
    n_ends = 0

    def place(node: int, depth: int) -> float:
        nonlocal n_ends
        if nodes["feature"][node] == LEAF or depth == max_depth:
            height, n_ends = float(n_ends), n_ends + 1
        else:
            left = int(nodes["left"][node])
            height = (place(left, depth + 1) + place(left + 1, depth + 1)) / 2
        places[node] = depth, height
        return height

    place(0, 0)
    return places


def _question(forest: Forest, node: int, schema: Schema) -> str:
    feature, threshold = int(forest.nodes["feature"][node]), forest.nodes["threshold"][node]
    members = forest.members[slice(*forest.set_starts[node : node + 2])]
    if len(members):
        more = f", +{len(members) - 2}" if len(members) > 2 else ""
        names = (shortened(schema.categories[feature].names[level], _WIDTH - 6) for level in members[:2])
        test = "in {" + ",\n".join(names) + more + "}"
    else:
        test = "is present" if threshold == math.inf else f"≤ {threshold:.{6 if abs(threshold) < 1e6 else 14}g}"
    return f"{shortened(schema.name_of(feature), _WIDTH - 2)}\n{test}"
