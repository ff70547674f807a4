"""Kernels over query groups: LambdaMART's gradients, and NDCG and MAP.

Group q is the rows from `starts[q]` to `starts[q + 1]`, in the order of their keys, which breaks ties in score.
A row's gain is its label, and it is relevant if that is above 0. `discounts[p]` is 1 / log2(p + 2).
"""

import numpy as np

from emberboost.jit import i64, inline, kernel, u64
from emberboost.objectives.arithmetic import exp, log1p

NDCG, MAP, PAIRWISE = range(3)
PADDING = 8  # Loops run on to a multiple of this, which spares them a scalar tail; arrays by row have as much to spare.
_COUNTED = 200  # Up to this size, counting who beats whom in vectors is quicker than a sort's mispredicted branches.


@inline
def _padded(n: int) -> int:
    return (n + PADDING - 1) & -PADDING


@inline
def _rank(scores: np.ndarray, order: np.ndarray) -> None:
    """Sort `order`, which lists the group's rows, by falling score."""
    is_sorted = True
    for i in range(len(order) - 1):
        row, below = order[i], order[i + 1]
        is_sorted &= (scores[row] > scores[below]) | ((scores[row] == scores[below]) & (row < below))
    if is_sorted:
        return
    if len(order) <= _COUNTED:
        for row in range(len(order)):
            score, place = scores[row], 0
            for other in range(_padded(len(order))):
                beats = (scores[other] > score) | ((scores[other] == score) & (other < row))
                place += beats & (other < len(order))
            order[u64(place)] = row
        return
    gap = 1  # Shell sort is quick on last round's order.
    while gap < len(order) // 24:
        gap = gap * 9 // 4 + 1
    while gap > 0:
        for i in range(gap, len(order)):
            row, at = order[i], i
            while at >= gap:
                other = order[at - gap]
                if scores[other] > scores[row] or (scores[other] == scores[row] and other < row):
                    break
                order[at], at = other, at - gap
            order[at] = row
        gap = gap * 4 // 9


def slopes(groups: tuple[np.ndarray, ...], discounts: np.ndarray, kind: int, truncation: int, out: np.ndarray) -> None:
    """`groups` are the first five arguments of `lambdas`, and `out` takes the gradients and the hessians."""
    lambdas(*groups, discounts, kind, truncation, np.zeros((8, len(discounts))), out[0], out[1])  # type: ignore[call-arg, arg-type]


@kernel
def lambdas(
    starts: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,  # Each group's rows, counted from its start, as last ranked.
    ideals: np.ndarray,  # By group: its best DCG, or for MAP its relevant rows.
    discounts: np.ndarray,
    kind: int,
    truncation: int,
    scratch: np.ndarray,  # Zeroed, (8, rows of the largest group + PADDING)
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    y, s, odds, hits, precisions = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    g, h, pulls = scratch[5], scratch[6], scratch[7]
    for q in range(len(ideals)):
        start, n = starts[q], starts[q + 1] - starts[q]
        order = orders[start : start + n]
        _rank(scores[start:], order)
        seen, summed, most = 0.0, 0.0, 1.0 if kind != NDCG else 0.0
        for i in range(n):
            y[i], s[i], g[i], h[i] = labels[start + order[i]], scores[start + order[i]], 0.0, 0.0
            most = max(most, y[i]) if kind == NDCG else most
            if kind == MAP:
                y[i] = y[i] > 0
                seen, summed = seen + y[i], summed + y[i] / (i + 1)
                hits[i], precisions[i] = seen, summed
        for i in range(n):
            odds[i] = exp(s[i] - s[0])  # Rows more than 708 below the top count as tied, which no fit comes near.
        # Pairs that are already far apart matter less, once there are scores to tell them apart by.
        floor, total = 0.01 if s[0] > s[n - 1] else 1.0, 0.0
        # A row's pairs are summed as integers, because LLVM may not reorder a sum of floats into vectors.
        scale = 2.0**50 / (most * n * (1 if kind == NDCG else n))
        for i in range(min(truncation, n - 1) if ideals[q] > 0 else 0):
            top_y, top_s, top_odds, top_discount = y[i], s[i], odds[i], discounts[i]
            top_precision = (hits[i] + 1 - top_y) / (i + 1) - precisions[i]
            own_g, own_h, own_total, first = 0, 0, 0, u64(i + 1)
            for k in range(_padded(n - i - 1)):
                j = first + u64(k)
                sign = (1.0 if top_y > y[j] else -1.0 if top_y < y[j] else 0.0) if k < n - i - 1 else 0.0
                change: float
                if kind == NDCG:
                    change = abs(top_y - y[j]) * (top_discount - discounts[j])
                elif kind == MAP:
                    change = abs(top_precision + precisions[j] - (hits[j] + y[j]) / (i + k + 2))
                else:
                    change = 1.0
                distance = floor + abs(top_s - s[j]) if kind != PAIRWISE else 1.0
                pulls[k] = sign * change / distance  # A test for sign 0 here would keep the loop from AVX2's vectors.
            # Two loops, because LLVM vectorises only those with few arrays that might overlap.
            for k in range(_padded(n - i - 1)):
                j, sign = first + u64(k), pulls[k]
                wrong = (odds[j] if sign > 0 else top_odds) / (top_odds + odds[j])
                pull, bend = abs(sign) * wrong, abs(sign) * wrong * (1 - wrong)
                g[j], h[j] = g[j] + sign * wrong, h[j] + bend
                whole = i64(pull * scale)
                own_g, own_h, own_total = (
                    own_g + (whole if sign > 0 else -whole),
                    own_h + i64(bend * scale),
                    own_total + whole,
                )
            g[i], h[i], total = g[i] - own_g / scale, h[i] + own_h / scale, total + 2 * own_total / scale
        # A group's pull grows only with the log of its pairs', so that large groups do not drown the others.
        factor = log1p(total / ideals[q]) / total if total > 0 else 0.0
        for i in range(n):
            gradients[start + order[i]], hessians[start + order[i]] = g[i] * factor, max(h[i], 0.0) * factor


@kernel
def group_scores(
    starts: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,
    discounts: np.ndarray,
    kind: int,
    k: int,
    out: np.ndarray,  # By group: DCG, or the sum of precisions at relevant rows, over the first k places.
) -> None:
    """Rows of equal score share their places, as in scikit-learn, so the result owes nothing to their order."""
    for q in range(len(out)):
        y, s, order = labels[starts[q] :], scores[starts[q] :], orders[starts[q] : starts[q + 1]]
        _rank(s, order)
        first, seen, total = 0, 0.0, 0.0
        while first < min(k, len(order)):
            stop, gains, weights = first, 0.0, 0.0
            while stop < len(order) and s[order[stop]] == s[order[first]]:
                gains += y[order[stop]] if kind == NDCG else y[order[stop]] > 0
                weights += 0.0 if stop >= k else discounts[stop] if kind == NDCG else 1.0
                stop += 1
            seen += gains
            total += gains * weights / (stop - first) * (1.0 if kind == NDCG else seen / stop)
            first = stop
        out[q] = total
