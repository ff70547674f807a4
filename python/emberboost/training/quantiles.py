"""Exact weighted quantiles of values that are spread over the workers, with no row leaving its worker."""

from itertools import pairwise

import numpy as np

from emberboost.backends.cpu.selection import SIGN
from emberboost.training.team import Team


def grouped_quantiles(
    values: np.ndarray,
    shifts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_groups: int,
    level: float,
    team: Team,
) -> np.ndarray:
    """For each group, the least of its `values - shifts` with `level` of its weight at or below it; 0 if it is empty.

    `labels` holds 1 + each row's group, or 0 to leave the row out. `weights` are int64 from `Team.as_integers`.
    """
    bits = 8 if n_groups <= 2048 else 4
    selection, threads = team.device.selection, team.row_threads
    keys, groups, kept_weights = (np.empty_like(weights, dtype) for dtype in (np.uint64, np.uint32, np.int64))
    n_parts = threads.n_parts(len(values), 2**15)
    starts = [len(values) * part // n_parts for part in range(n_parts + 1)]
    live = [(keys[a:b], groups[a:b], kept_weights[a:b]) for a, b in pairwise(starts)]
    spans = np.zeros((n_parts, n_groups, 2), np.uint64)

    def enter(part: int) -> int:
        rows = slice(starts[part], starts[part + 1])
        return selection.enter(values[rows], shifts[rows], labels[rows], weights[rows], *live[part], spans[part])

    def weigh(part: int) -> None:
        selection.weigh(*live[part], lows, steps, sums[part])

    def keep(part: int) -> int:
        return selection.keep(*live[part], lows, steps, buckets, spans[part])

    sizes, needed, every = threads.map(enter, range(n_parts)), None, np.arange(n_groups)
    while True:
        live = [(own[0][:n], own[1][:n], own[2][:n]) for own, n in zip(live, sizes, strict=True)]
        merged = team.comm.allreduce(spans.max(axis=0), "max")
        lows, highs = ~merged[:, 0], merged[:, 1]
        if (highs <= lows).all():
            found = np.where(highs >= SIGN, highs ^ SIGN, ~highs).view(np.float64)
            return np.where(highs == lows, found, 0.0)
        widths = np.frexp(np.where(highs > lows, highs - lows, 0).astype(np.float64))[1]
        steps, sums = np.maximum(widths - bits, 0).astype(np.uint64), np.zeros((n_parts, n_groups, 2**bits), np.int64)
        threads.map(weigh, range(n_parts), alone=sum(sizes) < 2**16)
        below = np.cumsum(team.comm.allreduce(sums.sum(axis=0)), axis=1)
        if needed is None:
            needed = np.maximum(np.ceil(below[:, -1] * level).astype(np.int64), 1)
        chosen = np.argmax(below >= needed[:, None], axis=1)
        needed = needed - np.where(chosen > 0, below[every, chosen - 1], 0)
        buckets, spans[:] = chosen.astype(np.uint64), 0
        sizes = threads.map(keep, range(n_parts), alone=sum(sizes) < 2**16)


def quantile(values: np.ndarray, weights: np.ndarray, level: float, team: Team) -> float:
    return float(grouped_quantiles(values, np.zeros_like(values), np.ones_like(values), weights, 1, level, team)[0])
