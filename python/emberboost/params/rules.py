"""Rules say which values a parameter takes, and bring an accepted value into one plain Python form."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """`convert` returns the plain form of a value, or raises TypeError or ValueError; `text` says what it accepts."""

    text: str
    convert: Callable[[Any], Any]


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError


def _real(value: Any) -> Any:
    _require(isinstance(value, Real) and not isinstance(value, bool))
    return value


def whole(low: int, high: int) -> Rule:
    def convert(value: Any) -> int:
        _require(low <= _real(value) <= high and value == int(value))
        return int(value)

    return Rule(f"a whole number from {low:,} to {high:,}", convert)


def number(low: float, high: float = math.inf, *, above: bool = False, below: bool = False) -> Rule:
    """A finite number between two bounds; `above` and `below` leave the bounds themselves out."""

    def convert(value: Any) -> float:
        _require(low <= _real(value) <= high and math.isfinite(value))
        _require(not (above and value == low) and not (below and value == high))
        return float(value)

    text = f"a number {'above' if above else 'of at least'} {low:g}"
    return Rule(text if high == math.inf else f"{text} and {'below' if below else 'at most'} {high:g}", convert)


def one_of(*choices: str) -> Rule:
    return satisfying(" or ".join(map(repr, choices)), lambda value: isinstance(value, str) and value in choices, str)


def satisfying(text: str, holds: Callable[[Any], bool], plain: Callable[[Any], Any] = lambda value: value) -> Rule:
    def convert(value: Any) -> Any:
        _require(holds(value))
        return plain(value)

    return Rule(text, convert)


def either(*rules: Rule, text: str = "") -> Rule:
    def convert(value: Any) -> Any:
        for rule in rules[:-1]:
            try:
                return rule.convert(value)
            except (TypeError, ValueError):
                continue
        return rules[-1].convert(value)

    return Rule(text or ", or ".join(rule.text for rule in rules), convert)


def list_of(rule: Rule, text: str, *, min_length: int = 0) -> Rule:
    def convert(value: Any) -> list[Any]:
        _require(not isinstance(value, str | bytes | Mapping) and len(value) >= min_length)
        return [rule.convert(item) for item in value]

    return Rule(text, convert)


def dict_of(key: Rule, item: Rule, text: str) -> Rule:
    return satisfying(
        text,
        lambda value: isinstance(value, Mapping),
        lambda value: {key.convert(k): item.convert(v) for k, v in value.items()},
    )


def per_feature(item: Rule) -> Rule:
    text = f"a list with an entry per feature, or a dict by feature name or index; each {item.text}"
    return either(list_of(item, ""), dict_of(FEATURE, item, ""), text=text)


def _byte_size(value: Any) -> int:
    if isinstance(value, Integral):
        return whole(1, 2**62).convert(value)
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])(?:i?b)?", value.strip().lower() if isinstance(value, str) else "")
    if match is None:
        raise ValueError
    return _byte_size(int(float(match[1]) * 1024 ** (1 + "kmgt".index(match[2]))))


def _port_range(value: Any) -> list[int]:
    low, high = map(PORT.convert, map(int, value.split("-")) if isinstance(value, str) else value)
    _require(low <= high)
    return [low, high]


TEXT = satisfying("a string", lambda value: isinstance(value, str) and value != "", str)
PATH = either(TEXT, satisfying("", lambda value: hasattr(value, "__fspath__"), str), text="a path or URI")
FLAG = satisfying("True or False", lambda value: isinstance(value, bool | np.bool_), bool)
FUNCTION = satisfying("a function", callable)
FEATURE = either(TEXT, whole(0, 2**31 - 2), text="a feature name or index")
LABEL = satisfying("a label", lambda value: isinstance(value, str | Real | np.bool_), lambda v: np.asarray(v).item())
PORT = whole(1, 65535)
PORT_RANGE = Rule("a first and last port, as (30000, 30100) or '30000-30100'", _port_range)
BYTE_SIZE = Rule("a number of bytes, or a size such as '512m' or '4g'", _byte_size)
DEVICE = satisfying(
    "'cpu', 'cuda' for an NVIDIA GPU, or 'cuda:N' for GPU number N",
    lambda value: isinstance(value, str) and re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]{0,3}))?", value) is not None,
    str,
)
MISSING = satisfying(
    "NaN or a finite number (infinities are ordinary extreme values, so they cannot mark missing ones)",
    lambda value: not math.isinf(_real(value)),
    float,
)
