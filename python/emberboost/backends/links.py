"""Scalar functions and links over arrays, on whichever device holds them."""

from collections.abc import Callable

import numpy as np

from emberboost.backends.choice import device_of
from emberboost.objectives import LINKS


def mapped(function: Callable[[float], float], values: np.ndarray) -> np.ndarray:
    """A scalar function of every element."""
    device = device_of(values)
    out = device.xp.empty(values.shape)
    device.losses.map_kernel(function)(device.losses.as_doubles(values).reshape(-1), out.reshape(-1))
    return out


def linked(link: str, margins: np.ndarray) -> np.ndarray:
    """Values from margins of shape (n_outputs, n_rows)."""
    if link == "identity":
        return margins
    if link == "sort":
        return np.sort(np.atleast_2d(margins), axis=0).reshape(margins.shape)
    if link != "softmax":
        return mapped(LINKS[link][0], margins)
    device = device_of(margins)
    out = device.xp.empty(margins.shape)
    device.losses.softmax(device.losses.as_doubles(margins), 0, margins.shape[1], out)
    return out
