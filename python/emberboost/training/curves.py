"""Exact areas under the ROC and precision-recall curves. The workers sort the scores together, a range each."""

import math

import numpy as np

from emberboost.data.arrays import to_host
from emberboost.training.team import Team

_SAMPLES = 64


def area(scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None, is_roc: bool, team: Team) -> float:
    """`weights` are from `Team.as_integers`. NaN where a class has no rows. The precision-recall area is step-wise."""
    comm, xp, is_small = team.comm, team.device.xp, len(scores) < 2**15

    def sorted_side(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        rows = np.flatnonzero(mask)  # Several times faster than indexing by the mask.
        return _sorted(scores.take(rows), None if weights is None else weights.take(rows))

    sides = team.row_threads.map(sorted_side, (is_positive, ~is_positive), is_small)
    if comm.n_workers > 1:
        # The result is exact whatever the ranges are; they only share out the work.
        sample = np.sort(np.concatenate(comm.allgather(to_host(scores[:: max(1, len(scores) // _SAMPLES)].copy()))))
        bounds = xp.asarray(sample[np.arange(1, comm.n_workers) * len(sample) // comm.n_workers])
        for side, (own, own_weights) in enumerate(sides):
            edges = np.searchsorted(own, bounds).tolist()
            received = np.concatenate(team.alltoall(np.split(own, edges)))
            sides[side] = _sorted(
                received, None if own_weights is None else np.concatenate(team.alltoall(np.split(own_weights, edges)))
            )
    (positives, hits), _ = sides
    running = [None if w is None else np.append(xp.zeros(1, np.int64), np.cumsum(w)) for _, w in sides]
    totals = [len(own) if sums is None else int(sums[-1]) for (own, _), sums in zip(sides, running, strict=True)]
    by_rank = np.concatenate(comm.allgather(np.array([totals])))
    before, (n_positive, n_negative) = by_rank[: comm.rank].sum(axis=0).tolist(), by_rank.sum(axis=0).tolist()
    if not n_positive or (is_roc and not n_negative):
        return math.nan

    def weight_below(query: tuple[int, str]) -> np.ndarray:
        """For each positive, the weight of one side's rows on all workers that score lower, or "right": no higher."""
        places, sums = team.device.selection.ranks(sides[query[0]][0], positives, query[1]), running[query[0]]
        return before[query[0]] + (places if sums is None else sums.take(places))

    lower, other = team.row_threads.map(weight_below, [(1, "left"), (1, "right") if is_roc else (0, "left")], is_small)
    credit = (
        (lower + other) / (2 * n_negative)
        if is_roc
        else (n_positive - other) / (n_positive + n_negative - other - lower)
    )
    return team.sum(credit if hits is None else credit * hits) / n_positive


def _sorted(scores: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    if weights is None:
        return np.sort(scores), None
    order = np.argsort(scores)
    return scores[order], weights[order]
