"""Kernels over rows: gradients, loss values, links, and the two passes of an order-free sum.

Gradients are stored as float32 pairs, (n_rows, 2). A gradient kernel multiplies them by `factors` first, and returns
the bits of the largest magnitudes before that, so that the caller can bring any scale into range.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from emberboost.backends.records import Source
from emberboost.jit import i32, i64, inline, interleave_loops, kernel, to_bits
from emberboost.objectives import survival
from emberboost.objectives.arithmetic import exp, log

Pair = tuple[float, float]
Peaks = tuple[int, int]
_TILE = 512
_LEAST_NORMAL = np.float32(2.0**-126)  # A GPU takes anything less for 0.


def _full_name(function: Callable[..., Any]) -> str:
    """The cache tells a kernel's variants apart by this alone, and two modules may use one name."""
    return f"{function.__module__}.{function.__qualname__}"


def _is_short(function: Callable[..., Any]) -> bool:
    """Whether a loss gains from interleaving. The survival losses are so long that they would take twice the time."""
    return function.__module__ != survival.__name__


@inline
def store(out: np.ndarray, row: int, gradient: float, hessian: float, factors: Pair, peaks: Peaks) -> Peaks:
    out[2 * row] = gradient * factors[0]
    out[2 * row + 1] = hessian * factors[1]
    return max(peaks[0], to_bits(abs(gradient))), max(peaks[1], to_bits(abs(hessian)))


def fill_gradients(
    sources: Sequence[Source], weights: np.ndarray, factors: Sequence[Pair], span: slice, pairs: np.ndarray
) -> list[Peaks]:
    """Store a span of each output's pairs. `weights` may be empty."""
    return [
        _gradient_kernel(slopes)(y[span], upper[span], weights[span], margins[span], a, factors[k], own)
        for k, ((slopes, y, upper, margins, a), own) in enumerate(zip(sources, pairs[:, 2 * span.start :], strict=True))
    ]


@functools.cache
def _gradient_kernel(slopes: Callable[..., Pair]) -> Callable[..., Peaks]:
    is_short = _is_short(slopes)

    def gradients(y: Any, upper: Any, weights: Any, margins: Any, a: float, factors: Pair, out: Any) -> Peaks:
        peaks = (0, 0)
        for row in range(len(margins)):
            gradient, hessian = slopes(y[row], upper[row], margins[row], a)
            weight = weights[row] if len(weights) else 1.0
            peaks = store(out, row, gradient * weight, hessian * weight, factors, peaks)
        if is_short:
            interleave_loops()
        return peaks

    return kernel(gradients, _full_name(slopes))


@functools.cache
def loss_kernel(value: Callable[..., float]) -> Callable[..., None]:
    is_short = _is_short(value)

    def losses(y: Any, upper: Any, margins: Any, a: float, out: Any) -> None:
        for row in range(len(margins)):
            out[row] = value(y[row], upper[row], margins[row], a)
        if is_short:
            interleave_loops()

    return kernel(losses, _full_name(value))


@functools.cache
def map_kernel(function: Callable[[float], float]) -> Callable[[np.ndarray, np.ndarray], None]:
    def apply(values: np.ndarray, out: np.ndarray) -> None:
        for i in range(len(values)):
            out[i] = function(values[i])
        interleave_loops()

    return kernel(apply, _full_name(function))


def as_doubles(values: np.ndarray) -> np.ndarray:
    """The one type of array for which these kernels are compiled."""
    return np.require(values, np.float64, ["C", "W"])


def softmax(margins: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """Probabilities for a span of rows; both arrays are (n_outputs, n_rows)."""
    _softmax(margins, start, stop, np.empty(_TILE), np.empty(_TILE), out)


@kernel
def _softmax(margins: np.ndarray, start: int, stop: int, top: np.ndarray, total: np.ndarray, out: np.ndarray) -> None:
    for first in range(start, stop, _TILE):
        n = min(_TILE, stop - first)
        for i in range(n):
            top[i], total[i] = -np.inf, 0.0
        for output in range(len(margins)):
            own = margins[output][first:]
            for i in range(n):
                top[i] = own[i] if own[i] > top[i] else top[i]
        for output in range(len(margins)):
            own, shares = margins[output][first:], out[output][first:]
            for i in range(n):
                shares[i] = exp(own[i] - top[i])
                total[i] += shares[i]
        for output in range(len(margins)):
            shares = out[output][first:]
            for i in range(n):
                shares[i] /= total[i]
    interleave_loops()


@kernel
def class_log_losses(y: np.ndarray, probabilities: np.ndarray, start: int, out: np.ndarray) -> None:
    for i in range(len(y)):
        out[i] = probabilities[i64(y[i]), start + i]
    for i in range(len(y)):
        out[i] = -log(out[i])
    interleave_loops()


@kernel
def peak(values: np.ndarray) -> int:
    """The bits of the largest magnitude; a NaN beats infinity."""
    bits = 0
    for i in range(len(values)):
        bits = max(bits, to_bits(abs(values[i])))
    return bits


@kernel
def scaled_sum(values: np.ndarray, scale: float) -> int:
    total = 0
    for i in range(len(values)):
        total += i64(np.rint(values[i] * scale))
    return total


def scaled_magnitudes(pairs: np.ndarray, scales: Sequence[Pair], span: slice) -> list[tuple[int, int]]:
    """For each output, the sums of the magnitudes of a span of its pairs, each rounded down."""
    return [_scaled_magnitudes(pairs[k, 2 * span.start : 2 * span.stop], own) for k, own in enumerate(scales)]


@kernel
def _scaled_magnitudes(gradients: np.ndarray, scales: Pair) -> tuple[int, int]:
    first, second = 0, 0
    for row in range(len(gradients) // 2):
        first += i32(abs(gradients[2 * row]) * np.float32(scales[0]))
        second += i32(gradients[2 * row + 1] * np.float32(scales[1]))
    return first, second


def count_faint(pairs: np.ndarray, limits: Sequence[Pair], span: slice) -> list[int]:
    """For each output, the rows of a span with a gradient or hessian below its limit in magnitude, and not 0."""
    return [_count_faint(pairs[k, 2 * span.start : 2 * span.stop], own) for k, own in enumerate(limits)]


@kernel
def _count_faint(gradients: np.ndarray, limits: Pair) -> int:
    n, limit_g, limit_h = 0, np.float32(limits[0]), np.float32(limits[1])
    for row in range(len(gradients) // 2):
        n += is_faint(gradients[2 * row], limit_g) | is_faint(gradients[2 * row + 1], limit_h)
    return n


@inline
def is_faint(slope: np.float32, limit: np.float32) -> Any:
    return (abs(slope) < limit) & (abs(slope) > _LEAST_NORMAL)
