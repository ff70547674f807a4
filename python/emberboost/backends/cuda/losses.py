"""Gradients, loss values, links and order-free sums. A span is always all rows."""

from collections.abc import Callable, Sequence

import cupy
import numpy as np

from emberboost.backends.cpu.losses import Pair, is_faint, store
from emberboost.backends.cuda.memory import copy_out
from emberboost.backends.cuda.modules import Module, module
from emberboost.backends.records import Source
from emberboost.objectives.arithmetic import exp, log


def _fixed() -> Module:
    return module("losses.cu", EXP=exp, LOG=log, IS_FAINT=is_faint)


def as_doubles(values: cupy.ndarray) -> cupy.ndarray:
    if values.dtype != np.float32:
        return cupy.ascontiguousarray(values, np.float64)
    out = cupy.empty(values.shape)
    _fixed().for_each("widened", out.size, cupy.ascontiguousarray(values), out)
    return out


def fill_gradients(
    sources: Sequence[Source], weights: cupy.ndarray, factors: Sequence[Pair], span: slice, pairs: cupy.ndarray
) -> np.ndarray:
    peaks, given = cupy.zeros((len(sources), 2), np.int64), weights if len(weights) else None
    for k, (slopes, y, upper, margins, a) in enumerate(sources):
        module("losses.cu", SLOPES=slopes, STORE=store).for_each(
            "gradients", span.stop, y, upper, given, margins, float(a), *factors[k], pairs[k], peaks[k]
        )
    return copy_out(peaks, np.empty(peaks.shape, np.int64))


def loss_kernel(value: Callable[..., float]) -> Callable[..., None]:
    kernels = module("losses.cu", LOSS=value)
    return lambda y, upper, margins, a, out: kernels.for_each("losses", len(out), y, upper, margins, float(a), out)


def map_kernel(function: Callable[[float], float]) -> Callable[[cupy.ndarray, cupy.ndarray], None]:
    return lambda values, out: module("losses.cu", FUNCTION=function).for_each("apply", len(out), values, out)


def softmax(margins: cupy.ndarray, start: int, stop: int, out: cupy.ndarray) -> None:
    _fixed().for_each("softmax", stop - start, margins[0, start:], *margins.shape, out[0, start:])


def class_log_losses(y: cupy.ndarray, probabilities: cupy.ndarray, start: int, out: cupy.ndarray) -> None:
    _fixed().for_each("class_log_losses", len(y), y, probabilities[0, start:], probabilities.shape[1], out)


def peak(values: cupy.ndarray) -> int:
    _fixed().for_each("peak", len(values), values, out := np.zeros(1, np.int64), n_changed=1)
    return out.item()


def scaled_sum(values: cupy.ndarray, scale: float) -> int:
    _fixed().for_each("scaled_sum", len(values), values, scale, out := np.zeros(1, np.int64), n_changed=1)
    return out.item()


def scaled_magnitudes(pairs: cupy.ndarray, scales: Sequence[Pair], span: slice) -> np.ndarray:
    out = np.zeros((len(scales), 2), np.int64)
    _fixed().for_each("scaled_magnitudes", span.stop, pairs, len(out), np.array(scales, np.float32), out, n_changed=1)
    return out


def count_faint(pairs: cupy.ndarray, limits: Sequence[Pair], span: slice) -> np.ndarray:
    out = np.zeros(len(limits), np.int64)
    _fixed().for_each("count_faint", span.stop, pairs, len(out), np.array(limits, np.float32), out, n_changed=1)
    return out
