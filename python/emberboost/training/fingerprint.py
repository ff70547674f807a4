"""A digest of all that shapes a fit, so that rounds are only ever resumed by the fit that made them."""

import hashlib
from collections.abc import Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from emberboost.model import Model, to_bytes
from emberboost.params import Settings
from emberboost.training.dataset import Dataset


def fingerprint(dataset: Dataset, settings: Settings, blank: Model) -> str:
    """`blank` brings in the schema, the classes and any model that the fit goes on from."""
    sums = np.array(
        [[span.stop - span.start, own] for span, own in zip(dataset.subsets.values(), dataset.key_sums, strict=True)]
    )
    rows = dict(zip(dataset.subsets, dataset.team.comm.allreduce(sums).tolist(), strict=True))
    described = _described([rows, settings.task, settings.forest, settings.shaping()], 6)
    return hashlib.sha256(described.encode() + to_bytes(blank)).hexdigest()


def _described(value: Any, depth: int) -> str:
    """Text that is the same in every process. A function is known by its code and by the values that it refers to."""
    if isinstance(value, str | bytes | int | float | np.generic | None):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return hashlib.sha256(value.tobytes()).hexdigest()
    parts: Any = None
    if isinstance(value, Mapping):
        parts = sorted(value.items(), key=lambda item: repr(item[0]))
    elif isinstance(value, list | tuple):
        return repr([_described(item, depth) for item in value]) if depth > 0 else ""
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_consts, value.co_names]
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif hasattr(value, "__globals__"):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        referred = [value.__globals__.get(name) for name in value.__code__.co_names]
        # Lists and dicts that a function refers to are left out: it may well use them to keep notes as it runs.
        settings = [item for item in (*cells, *referred) if not isinstance(item, list | dict)]
        owner = getattr(getattr(value, "__self__", None), "__dict__", None)
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, settings, owner]
    elif hasattr(value, "__wrapped__"):  # As a function that Numba compiles is.
        parts = [value.__wrapped__]
    elif callable(value) and not isinstance(value, type):
        parts = [type(value).__call__, getattr(value, "__dict__", None)]
    return type(value).__name__ + ("" if parts is None else _described(parts, depth - 1))
