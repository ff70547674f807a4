"""Kernels that search lists for splits.

One pass without branches gives each bin the sums from there to its feature's end, and those are scored together. For
regular bins they are all of the candidates there are, so only a feature that beats the best so far, or that has an
irregular bin, is then looked at in full.
"""

import numpy as np

from emberboost.backends.cpu.lists import feature_of, first_from
from emberboost.backends.cpu.sparse_bins import bin_at, first_place
from emberboost.backends.cpu.splits import BIN_BITS, RUN, score_all, score_run, settle
from emberboost.backends.records import Counted
from emberboost.jit import i64, inline, kernel, select, to_bits, u64

Sums = tuple[int, int, int]


@inline
def _plus(sums: Sums, bins: np.ndarray, at: int, n_lanes: int) -> Sums:
    return sums[0] + bins[at, 1], sums[1] + bins[at, 2], sums[2] + bins[at, n_lanes]


@inline
def _offer(left: np.ndarray, n: int, sums: Sums, name: int) -> int:
    left[0, n], left[1, n], left[2, n], left[3, n] = sums[0], sums[1], sums[2], name
    return n + u64(1)


@inline
def _sum_tails(bins: np.ndarray, tree: np.void, n_lanes: int, tails: np.ndarray) -> int:
    """Write each bin's sums up to its feature's end. Returns about how many bins `lists.pack` would drop."""
    tail_g, tail_h, tail_n = tails[0], tails[1], tails[2]
    at, previous, g, h, rows, n_idle = u64(len(bins)), -1, 0, 0, 0, 0
    while at:
        at -= u64(1)
        is_new, previous, bin_h = feature_of(bins[at, 0] ^ previous) != 0, bins[at, 0], bins[at, 2]
        g, h = select(is_new, 0, g) + bins[at, 1], select(is_new, 0, h) + bin_h
        tail_g[at], tail_h[at], n_idle = g, h, n_idle + (bin_h == 0)
        if n_lanes == 3:
            rows = tail_n[at] = select(is_new, 0, rows) + bins[at, 3]
    min_h, min_rows = tree["min_h"], tree["min_rows"]
    for i in range(len(bins)):
        n_idle += (tail_h[i] < min_h) | (tail_n[i] < min_rows)
    return n_idle


@inline
def _offer_feature(
    bins: np.ndarray,
    stored: Sums,
    node: np.void,
    feature: np.void,
    first: int,
    left: np.ndarray,
    n: int,
    n_lanes: int,
) -> int:
    """Add to `left` the candidates of the feature that has these bins, from place `first`, in the dense order."""
    stop, missing, absent_bin = len(bins), (0, 0, 0), feature["absent_bin"]
    absent = node["g"] - stored[0], node["h"] - stored[1], node["n"] - stored[2]
    if absent_bin == feature["n_bins"]:
        missing, absent = absent, missing
    elif bin_at(bins[stop - 1, 0] >> 32, first, absent_bin) == feature["n_bins"]:
        missing, stop = _plus(missing, bins, stop - 1, n_lanes), stop - 1
    for missing_left in range(1 + (missing[1] > 0)):
        sums, is_due = missing if missing_left else (0, 0, 0), absent[1] > 0
        name = (2 * i64(feature_of(bins[0, 0])) + missing_left) << BIN_BITS
        for at in range(stop + 1):
            found = bin_at(bins[at, 0] >> 32, first, absent_bin) if at < stop else 1 << BIN_BITS
            if is_due and found > absent_bin:
                sums, is_due = (sums[0] + absent[0], sums[1] + absent[1], sums[2] + absent[2]), False
                n = _offer(left, n, sums, name + absent_bin)
            if at < stop and bins[at, 2]:
                sums = _plus(sums, bins, at, n_lanes)
                n = _offer(left, n, sums, name + found)
    return n


@inline
def _search_run(
    bins: np.ndarray,
    tails: np.ndarray,
    node: np.void,
    tree: np.void,
    features: np.ndarray,
    signs: np.ndarray,
    mask: np.ndarray,
    left: np.ndarray,
    counted: Counted,
    split: np.void,
) -> None:
    at, n, sign, is_due, gains, n_lanes = 0, u64(0), 0, False, tails[4], 2 + len(counted)
    while True:
        best = to_bits(max(split["gain"], tree["min_gain"]))
        while not is_due and at < len(bins) and gains[u64(at)] <= best and not bins[u64(at), 0] & 1:
            at += 1
        f = feature_of(bins[min(at, len(bins) - 1), 0])
        if is_due or at == len(bins) or signs[f] != sign:
            score_run(left, i64(n), node, tree, sign, counted, split)
            if at == len(bins):
                break
            n, sign, is_due = u64(0), i64(signs[f]), False
            continue
        first, is_better = at, not bins[u64(at), 0] & 1
        while first > 0 and feature_of(bins[u64(first - 1), 0]) == f:
            first -= 1
        while at < len(bins) and feature_of(bins[u64(at), 0]) == f:
            at += 1
        stored = tails[0, first], tails[1, first], tails[2, first]
        if stored[1] >= tree["min_h"] and (len(mask) == 0 or mask[f]):
            n = _offer_feature(bins[first:at], stored, node, features[f], first_place(features, f), left, n, n_lanes)
            is_due = is_better or n >= RUN


@inline
def _settle(bins: np.ndarray, node: np.void, features: np.ndarray, split: np.void) -> None:
    feature, first = features[split["feature"]], first_place(features, split["feature"])
    following, absent_h, has_missing = i64(feature["n_bins"]), node["h"], False
    for at in range(first_from(bins, first), first_from(bins, first + feature["size"] - 1)):
        if bins[at, 2]:
            found = bin_at(bins[at, 0] >> 32, first, feature["absent_bin"])
            following = min(following, found) if found > split["bin"] else following
            absent_h, has_missing = absent_h - bins[at, 2], found == feature["n_bins"]
    if absent_h > 0:
        following = min(following, feature["absent_bin"]) if feature["absent_bin"] > split["bin"] else following
        has_missing |= feature["absent_bin"] == feature["n_bins"]
    settle(split, feature, following, has_missing)


@kernel
def search(
    jobs: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    counted: Counted,
    features: np.ndarray,
    has_irregular: bool,
    signs: np.ndarray,
    masks: np.ndarray,
    mask_of: np.ndarray,
    lists: np.ndarray,
    spans: np.ndarray,  # By slot.
    left: np.ndarray,
    tails: np.ndarray,  # Scratch, as `left` is.
    splits: np.ndarray,  # (n_jobs, 2), zeroed.
) -> None:
    """Find each open node's best split, and whether its list is worth packing."""
    n_lanes = 2 + len(counted)
    for index in range(2 * len(jobs)):
        j, side = index >> 1, index & 1
        if jobs[j, side] < 0 or not nodes[jobs[j, side]]["is_open"]:
            continue
        node, split, mask = nodes[jobs[j, side]], splits[j, side], masks[mask_of[j, side]]
        tree, span = trees[node["tree"]], spans[node["slot"]]
        bins, stop, n_idle = lists[span[0] : span[1]], 0, 0
        while stop < len(bins):
            first, stop = stop, min(stop + RUN, len(bins))
            while stop < len(bins) and feature_of(bins[u64(stop - 1), 0] ^ bins[u64(stop), 0]) == 0:
                stop += 1
            n_idle += _sum_tails(bins[first:stop], tree, n_lanes, tails)
            if score_all(tails, stop - first, node, tree, 0, counted) > to_bits(split["gain"]) or has_irregular:
                _search_run(bins[first:stop], tails, node, tree, features, signs, mask, left, counted, split)
        span[2] = 4 * n_idle > len(bins)
        if split["gain"] > 0:
            _settle(bins, node, features, split)
