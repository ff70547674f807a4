"""What every picture starts from."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes

from emberboost.booster import Booster
from emberboost.errors import ParameterError
from emberboost.params.rules import Rule

# For any text that holds a user's names, in which Matplotlib would otherwise read `$` and `\` as markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
EMBER, ASH = "#d9622b", "#3b6c9e"


def booster_of(model: Any) -> Booster:
    booster = getattr(model, "booster_", None) or getattr(model, "booster", model)
    if not isinstance(booster, Booster):
        raise ParameterError(
            f"This {type(model).__name__} is not a fitted Emberboost model: pass one, or a Booster. From a pipeline or "
            "a search, take its last stage or its best model."
        )
    return booster


def checked(name: str, value: Any, rule: Rule) -> Any:
    try:
        return rule.convert(value)
    except (TypeError, ValueError):
        raise ParameterError(f"{name} must be {rule.text}, not {value!r:.200}.") from None


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new figure with the given size in inches."""
    if ax is None:
        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def shortened(text: str, length: int) -> str:
    """`text` on one line, cut to fit."""
    text = "".join(letter if letter.isprintable() else " " for letter in text[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"
