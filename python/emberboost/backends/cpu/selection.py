"""Kernels for order statistics. Each group of values is narrowed down to one weighted quantile, a few bits at a time.

A value's key is a uint64 with the same order. `keys`, `groups` and `weights` hold the values still in play.
"""

from typing import Any

import numpy as np

from emberboost.jit import i64, inline, kernel, to_bits, u64

SIGN = u64(2**63)


@inline
def key_of(value: float) -> Any:
    bits = to_bits(value + 0.0)
    return u64(bits) ^ (u64(bits >> 63) | SIGN)


@inline
def _widen(spans: np.ndarray, group: int, key: int) -> None:
    """`spans[group]` is (the complement of the lowest key, the highest key), so that one maximum merges both."""
    spans[group, 0], spans[group, 1] = max(spans[group, 0], ~key), max(spans[group, 1], key)


@kernel
def enter(
    values: np.ndarray,
    shifts: np.ndarray,  # Taken off the values.
    labels: np.ndarray,  # By row: 1 + its group, or 0 to leave it out.
    row_weights: np.ndarray,
    keys: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
) -> int:
    n = u64(0)
    for row in range(len(values)):
        if labels[row] > 0:
            keys[n] = key_of(values[row] - shifts[row])
            groups[n], weights[n] = labels[row] - 1, row_weights[row]
            _widen(spans, groups[n], keys[n])
            n += u64(1)
    return i64(n)


def ranks(values: np.ndarray, sought: np.ndarray, side: str = "left") -> np.ndarray:
    """As `np.searchsorted`, for a `sought` that is sorted too."""
    out = np.empty(len(sought), np.int64)
    _merge(values, sought, side == "right", out)
    return out


@kernel
def _merge(values: np.ndarray, sought: np.ndarray, passes_equals: bool, out: np.ndarray) -> None:
    i, j = u64(0), u64(0)
    while i < len(values) and j < len(sought):
        passes = u64(values[i] <= sought[j] if passes_equals else values[i] < sought[j])
        out[j], i, j = i, i + passes, j + u64(1) - passes
    for rest in range(j, len(sought)):
        out[rest] = i


@kernel
def weigh(
    keys: np.ndarray, groups: np.ndarray, weights: np.ndarray, lows: np.ndarray, shifts: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(keys)):
        sums[groups[i], (keys[i] - lows[groups[i]]) >> shifts[groups[i]]] += weights[i]


@kernel
def keep(
    keys: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    lows: np.ndarray,
    shifts: np.ndarray,
    buckets: np.ndarray,
    spans: np.ndarray,
) -> int:
    """Move the entries in each group's chosen bucket to the front."""
    n = u64(0)
    for i in range(len(keys)):
        key, group = keys[i], groups[i]
        keys[n], groups[n], weights[n] = key, group, weights[i]
        n += u64((key - lows[group]) >> shifts[group] == buckets[group])
    for i in range(n):
        _widen(spans, groups[i], keys[i])
    return i64(n)
