"""Exact areas under the ROC and precision-recall curves. The workers sort the scores together, a range each."""

import math

import numpy as np

from emberboost.data.arrays import to_host
from emberboost.training.team import Team

_SAMPLES = 64


def area(scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None, is_roc: bool, team: Team) -> float:
    """`weights` are from `Team.as_integers`. NaN where a class has no rows. The precision-recall area is step-wise."""
    comm, xp = team.comm, team.device.xp
    sides = [_sorted(scores[mask], None if weights is None else weights[mask]) for mask in (is_positive, ~is_positive)]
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
    (positives, hits), (negatives, _) = sides
    below = [
        xp.arange(len(own) + 1) if w is None else np.append(xp.zeros(1, np.int64), np.cumsum(w)) for own, w in sides
    ]
    by_rank = np.concatenate(comm.allgather(np.array([[int(own[-1]) for own in below]])))
    before, (n_positive, n_negative) = by_rank[: comm.rank].sum(axis=0).tolist(), by_rank.sum(axis=0).tolist()
    if not n_positive or (is_roc and not n_negative):
        return math.nan
    lower = before[1] + below[1][np.searchsorted(negatives, positives)]
    if is_roc:
        credit = (lower + before[1] + below[1][np.searchsorted(negatives, positives, "right")]) / (2 * n_negative)
    else:
        found = n_positive - before[0] - below[0][np.searchsorted(positives, positives)]
        credit = found / (found + n_negative - lower)
    return team.sum(credit if hits is None else credit * hits) / n_positive


def _sorted(scores: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    if weights is None:
        return np.sort(scores), None
    order = np.argsort(scores)
    return scores[order], weights[order]
