"""Counting and sampling raw features, on the way to cuts."""

from typing import Any

import cupy
import numpy as np

from emberboost.backends.cpu.survey import described, hashed, is_present
from emberboost.backends.cuda.modules import module


def _run(name: str, rows: tuple[Any, ...], *arguments: Any, n_changed: int) -> None:
    names = {"DESCRIBED": described, "HASHED": hashed, "IS_PRESENT": is_present}
    kernels = module("entries.cuh", "survey.cu", Value=rows[0].dtype, **names)
    kernels.for_each(name, len(rows[2]) - 1, *rows, *arguments, n_changed=n_changed)


def tally(
    values: cupy.ndarray,
    indices: cupy.ndarray | None,
    indptr: cupy.ndarray,
    absent_is_zero: bool,
    salts: np.ndarray,
    n_present: np.ndarray,
    n_other: np.ndarray,
    keys: cupy.ndarray,
) -> None:
    _run("tally", (values, indices, indptr), int(absent_is_zero), salts, keys, n_present, n_other, n_changed=2)


def collect_distinct(
    values: cupy.ndarray,
    indices: cupy.ndarray | None,
    indptr: cupy.ndarray,
    limit: int,
    tables: np.ndarray,
    sizes: np.ndarray,
    table_of: np.ndarray,
) -> None:
    _run("collect_distinct", (values, indices, indptr), limit, tables.shape[1], tables, sizes, table_of, n_changed=3)


def sample(
    values: cupy.ndarray,
    indices: cupy.ndarray | None,
    indptr: cupy.ndarray,
    keys: cupy.ndarray,
    ceilings: np.ndarray,
    highest: int,
    cursors: np.ndarray,
    out: cupy.ndarray,
) -> None:
    _run("sample", (values, indices, indptr), keys, ceilings, highest, out if len(out) else None, cursors, n_changed=1)
