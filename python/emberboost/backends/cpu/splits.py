"""Kernels that subtract dense histograms and search them for numeric splits.

A *job* is (built node, derived node or -1): the derived node's slot holds its parent's histogram until the built
sibling's is subtracted. Of equal gains the first wins: lowest feature, then missing values right, then lowest bin.
"""

import numpy as np

from emberboost.backends.records import Counted
from emberboost.jit import from_bits, i64, inline, kernel, to_bits, u64
from emberboost.objectives.gain import leaf_score, split_gain

RUN = 1024  # Candidates are scored in runs of about this many, which LLVM vectorises and L1 holds.
BIN_BITS = 14
_SCREENED = 48  # The fewest bins of a feature for which `_may_win` saves time.
Planes = tuple[np.ndarray, np.ndarray]  # Of gradients and of hessians.


@inline
def _size(total: int) -> float:
    """A sum's magnitude. With AVX2, LLVM converts a vector of unsigned integers at once, and signed ones one by one."""
    return float(u64(abs(total)))


@inline
def _signed(total: int) -> float:
    return -_size(total) if total < 0 else _size(total)


@inline
def gain_terms(node: np.void, tree: np.void) -> tuple[tuple[float, float, float, float], float]:
    """The `terms` and the `parent` that `split_gain` takes."""
    score = leaf_score(node["g"] * tree["unit_g"], node["h"] * tree["unit_h"], tree["l1"], tree["l2"], node["step"])
    return (tree["l1"], tree["l2"], node["low"], node["high"]), score


@inline
def score_all(left: np.ndarray, n: int, node: np.void, tree: np.void, sign: int, counted: Counted) -> int:
    """Write the bits of the gains of `n` candidates, and return the highest.

    `left` has a row each for their left sides' g, h and n, one for their names, and one for the gains. A name is
    (2 * feature + missing_left) << BIN_BITS | bin.
    """
    terms, parent = gain_terms(node, tree)
    g, h, rows, min_h, min_rows = node["g"], node["h"], node["n"], tree["min_h"], tree["min_rows"]
    unit_g, unit_h = tree["unit_g"], tree["unit_h"]
    left_g, left_h, left_n, gains, best = left[0], left[1], left[2], left[4], 0
    for i in range(n):
        sums, others = (
            (_signed(left_g[i]) * unit_g, u64(left_h[i]) * unit_h),
            (_signed(g - left_g[i]) * unit_g, u64(h - left_h[i]) * unit_h),
        )
        fits = (left_h[i] >= min_h) & (h - left_h[i] >= min_h)
        if len(counted):
            fits &= (left_n[i] >= min_rows) & (rows - left_n[i] >= min_rows)
        gains[i] = to_bits(split_gain(sums, others, terms, parent, sign)) * fits
        best = max(best, gains[i])
    return best


@inline
def score_run(
    left: np.ndarray, n: int, node: np.void, tree: np.void, sign: int, counted: Counted, split: np.void
) -> None:
    """Put the best of `n` candidates into `split`, if it beats what is there."""
    left_g, left_h, left_n, names, gains = left[0], left[1], left[2], left[3], left[4]
    best = score_all(left, n, node, tree, sign, counted)
    if from_bits(best) > max(split["gain"], tree["min_gain"]):
        i = 0
        while gains[i] != best:
            i += 1
        split["gain"], split["g"], split["h"] = from_bits(best), left_g[i], left_h[i]
        split["n"], split["feature"] = left_n[i] if len(counted) else 0, names[i] >> (BIN_BITS + 1)
        split["missing_left"], split["bin"] = (names[i] >> BIN_BITS) & 1, names[i] & ((1 << BIN_BITS) - 1)


@inline
def settle(split: np.void, feature: np.void, following: int, has_missing: bool) -> None:
    """Decide what the node's rows left open, given the next bin that has any: `n_bins` or more if none has."""
    # Cut in the middle of any empty bins, as unseen rows there are closer to one side than to the other.
    split["bin"] = (split["bin"] + following - 1) >> 1 if following < feature["n_bins"] else feature["n_bins"] - 1
    if not has_missing:
        # With none to learn from, a missing value goes where 0 goes. An export to XGBoost, which takes an absent
        # entry for missing, then scores sparse rows as we do.
        split["missing_left"] = feature["zero_bin"] <= split["bin"]


@inline
def _run_up(own: np.ndarray, n_bins: int, counted: Counted, sums: Planes) -> int:
    """Write the running sums, and return their number. The last pair is repeated to fill whole vectors."""
    g, h, n, n_lanes = 0, 0, (n_bins + 31) & ~31, 2 + len(counted)
    for found in range(n_bins):
        g, h = g + own[found * n_lanes], h + own[found * n_lanes + 1]
        sums[0][found], sums[1][found] = g, h
    for found in range(n_bins, n):
        sums[0][u64(found)], sums[1][u64(found)] = g, h
    return n


@inline
def _may_win(sums: Planes, n: int, start: tuple[int, int], node: np.void, tree: np.void, split: np.void) -> bool:
    """Whether a split whose left side is `start` plus one of `n` pairs of `sums` might beat `split`.

    No side scores more than g * g / (h + l2), and to compare that takes no division.
    """
    best = max(split["gain"], tree["min_gain"])
    unit_g, unit_h, min_h, g, h = tree["unit_g"], tree["unit_h"], tree["min_h"], node["g"], node["h"]
    bar, l2 = (best + gain_terms(node, tree)[1]) / unit_g * (unit_h / unit_g) * (1 - 2.0**-40), tree["l2"] / unit_h
    n_hopes = 0
    for i in range(n):
        left_g, left_h = start[0] + sums[0][i], start[1] + sums[1][i]
        first, second, below, above = _size(left_g), _size(g - left_g), u64(left_h) + l2, u64(h - left_h) + l2
        is_short = first * first * above + second * second * below < bar * (below * above)
        n_hopes += (min(left_h, h - left_h) >= min_h) & (not is_short)
    return n_hopes > 0


@inline
def _search_node(
    histogram: np.ndarray,
    node: np.void,
    tree: np.void,
    features: np.ndarray,
    signs: np.ndarray,
    allowed: np.ndarray,
    counted: Counted,
    left: np.ndarray,
    split: np.void,
) -> None:
    left_g, left_h, left_n, names = left[0], left[1], left[2], left[3]
    n, sign, is_due, sums = u64(0), 0, False, (left[4], left[5])  # The gains' row is free until a run is scored.
    n_rows, n_lanes = node["h"] * tree["unit_h"] / tree["row_h"], 2 + len(counted)
    for f in range(len(features) + 1):
        if f == len(features) or is_due or signs[f] != sign:
            score_run(left, i64(n), node, tree, sign, counted, split)
            if f == len(features):
                break
            n, sign, is_due = u64(0), i64(signs[f]), False
        if features[f]["is_categorical"] or (len(allowed) and not allowed[f]):
            continue
        own, n_bins = histogram[features[f]["offset"] * n_lanes :], i64(features[f]["n_bins"])
        has_missing = features[f]["size"] > n_bins and own[n_bins * n_lanes + 1] > 0
        is_screened = _SCREENED <= n_bins < 2 * n_rows  # Fewer rows leave few bins to score in any case.
        n_sums = _run_up(own, n_bins, counted, sums) if is_screened else 0
        for missing_left in range(1 + has_missing):
            g, h, rows = 0, 0, 0
            if missing_left:
                g, h, rows = own[n_bins * n_lanes], own[n_bins * n_lanes + 1], own[n_bins * n_lanes + n_lanes - 1]
            if is_screened and not _may_win(sums, n_sums, (g, h), node, tree, split):
                continue
            name = (2 * f + missing_left) << BIN_BITS
            for found in range(n_bins):
                at = u64(found * n_lanes)
                bin_h = own[at + u64(1)]
                g, h = g + own[at], h + bin_h
                left_g[n], left_h[n], names[n] = g, h, name + found
                if len(counted):
                    rows += own[at + u64(2)]
                    left_n[n] = rows
                n += u64(bin_h != 0)
            is_due = is_screened or n >= RUN

    if split["gain"] > 0:
        feature = features[split["feature"]]
        own, n_bins = histogram[feature["offset"] * n_lanes :], feature["n_bins"]
        following = split["bin"] + 1
        while following < n_bins and own[following * n_lanes + 1] == 0:
            following += 1
        settle(split, feature, following, feature["size"] > n_bins and own[n_bins * n_lanes + 1] > 0)


@kernel
def search(
    jobs: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    pool: np.ndarray,
    counted: Counted,
    features: np.ndarray,
    first: int,
    stop: int,
    signs: np.ndarray,  # By feature: its monotone constraint.
    masks: np.ndarray,  # (any number, n_features) of allowed features, or of width 0 if all are.
    mask_of: np.ndarray,  # (n_jobs, 2)
    left: np.ndarray,  # (6, RUN + twice the most bins) int64 scratch.
    splits: np.ndarray,  # (n_jobs, 2), zeroed.
) -> None:
    """Derive the jobs' histograms over a run of features, and find each open node's best split there."""
    n_lanes, own = 2 + len(counted), features[first:stop]
    start, end = own[0]["offset"] * n_lanes, (own[-1]["offset"] + own[-1]["size"]) * n_lanes
    for j in range(len(jobs)):
        built = pool[nodes[jobs[j, 0]]["slot"]]
        if jobs[j, 1] >= 0:
            part, whole = built[start:end], pool[nodes[jobs[j, 1]]["slot"]][start:end]
            for i in range(len(part)):
                whole[i] -= part[i]
        for side in range(2):
            if jobs[j, side] >= 0 and nodes[jobs[j, side]]["is_open"]:
                node, split = nodes[jobs[j, side]], splits[j, side]
                mask = masks[mask_of[j, side]][first:stop]
                _search_node(
                    pool[node["slot"]], node, trees[node["tree"]], own, signs[first:stop], mask, counted, left, split
                )
                split["feature"] += first
