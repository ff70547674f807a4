"""Weighted quantiles of groups. Entries stay where they are, so all of them count as still in play."""

from typing import Any

import numpy as np

from emberboost.backends.cpu.selection import key_of
from emberboost.backends.cuda.modules import module


def _run(name: str, *arguments: Any) -> int:
    module("selection.cu", KEY_OF=key_of).for_each(name, len(arguments[0]), *arguments, n_changed=1)
    return len(arguments[0])


def ranks(values: Any, sought: Any, side: Any = "left") -> Any:
    return np.searchsorted(values, sought, side)


def enter(*arguments: Any) -> int:
    return _run("enter", *arguments)


def weigh(*arguments: Any) -> None:
    _run("weigh", *arguments[:-1], arguments[-1].shape[1], arguments[-1])


def keep(*arguments: Any) -> int:
    return _run("keep", *arguments)
