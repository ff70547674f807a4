"""The kernel that searches categorical features for set splits.

Levels are ranked by the step that their rows want, and the candidates are the runs at either end of that ranking.
Picking the best of many levels fits noise, so the more levels a feature has, the more it is held back: each level's
step is shrunk towards the node's, a level needs some rows to be ranked, and a set needs more.
"""

import numpy as np

from emberboost.backends.cpu.splits import gain_terms
from emberboost.backends.records import MAX_SET, Counted
from emberboost.jit import i64, inline, kernel, u64
from emberboost.objectives.gain import split_gain

SMOOTHING, LEVEL_ROWS, SET_ROWS, PRICE = range(4)  # The parts of a caution.


@inline
def offer(keys: np.ndarray, levels: np.ndarray, n_offered: int, key: float, level: int) -> None:
    """Keep the MAX_SET smallest keys in order; of equal keys, the earlier level."""
    if n_offered >= MAX_SET and key >= keys[MAX_SET - 1]:
        return
    at = min(n_offered, MAX_SET - 1)
    while at > 0 and keys[at - 1] > key:
        keys[at], levels[at] = keys[at - 1], levels[at - 1]
        at -= 1
    keys[at], levels[at] = key, level


@inline
def _rank(keys: np.ndarray, levels: np.ndarray, n: int) -> None:
    """Fill rows 0 and 1 with the two ends of the `n` levels in row 2. Buckets bring them to `offer` nearly in order."""
    own, heads, following = keys[2], levels[3], levels[4]
    low, high = np.inf, -np.inf
    for i in range(n):
        low, high, heads[i] = min(low, own[i]), max(high, own[i]), -1
    scale = (n - 1) / (high - low) if 1e-290 < high - low < 1e290 else 0.0
    for i in range(n - 1, -1, -1):
        bucket = u64((own[i] - low) * scale if scale else 0.0)
        following[i], heads[bucket] = heads[bucket], i
    for end in range(2):
        n_offered = 0
        for step in range(n):
            if n_offered >= min(MAX_SET, (n + 1) // 2):
                break
            i = heads[n - 1 - step if end else step]
            while i >= 0:
                offer(keys[end], levels[end], n_offered, -own[i] if end else own[i], levels[2, i])
                i, n_offered = following[i], n_offered + 1


@inline
def level_key(sum_g: int, sum_h: int, node: np.void, tree: np.void, caution: np.ndarray) -> tuple[bool, float]:
    """Whether a level with these sums is ranked, and by what."""
    h = sum_h * tree["unit_h"]
    key = (sum_g * tree["unit_g"] + h * node["step"]) / (h + caution[SMOOTHING] * tree["row_h"])
    return h > 0 and h >= caution[LEVEL_ROWS] * tree["row_h"], key


@inline
def _key_levels(
    own: np.ndarray,
    n_levels: int,
    node: np.void,
    tree: np.void,
    counted: Counted,
    caution: np.ndarray,
    keys: np.ndarray,
    levels: np.ndarray,
) -> int:
    """List the levels that are ranked, with their keys. In a deep node most fall short, which one comparison shows."""
    n_lanes, n_found, n_ranked = 2 + len(counted), 0, 0
    too_light = i64(min(caution[LEVEL_ROWS] * tree["row_h"] / tree["unit_h"] * (1 - 2.0**-40), 2.0**62))
    for level in range(n_levels):
        levels[u64(n_found)] = level
        n_found += own[u64(level * n_lanes + 1)] > too_light
    for i in range(n_found):
        level, n = levels[i], u64(n_ranked)
        is_ranked, keys[n] = level_key(own[u64(level * n_lanes)], own[u64(level * n_lanes + 1)], node, tree, caution)
        levels[n] = level
        n_ranked += is_ranked
    return n_ranked


@inline
def best_set(
    own: np.ndarray,
    feature: np.void,
    node: np.void,
    tree: np.void,
    n_lanes: int,
    caution: np.ndarray,
    levels: np.ndarray,  # A row for those with the lowest keys, and one for those with the highest.
    n_ranked: int,
    split: np.void,
) -> bool:
    """Put the feature's best split into `split` if it beats what is there, and say whether it did."""
    terms, parent = gain_terms(node, tree)
    unit_g, unit_h, n_levels = tree["unit_g"], tree["unit_h"], feature["n_bins"]
    set_h, penalty = caution[SET_ROWS] * tree["row_h"], caution[PRICE] * tree["noise"]
    missing = (0, 0, 0)
    if feature["size"] > n_levels:
        missing = own[n_levels * n_lanes], own[n_levels * n_lanes + 1], own[n_levels * n_lanes + n_lanes - 1]

    improved = False
    for end in range(3):  # The lowest keys, the highest, and last every level against the missing values.
        for missing_left in range(1 + (missing[1] > 0 and end < 2)):
            g, h, rows = missing[0] * missing_left, missing[1] * missing_left, missing[2] * missing_left
            for size in range(1, 1 + (min(MAX_SET, (n_ranked + 1) // 2) if end < 2 else 1)):
                if end < 2:
                    at = levels[end, size - 1] * n_lanes
                    g, h, rows = g + own[at], h + own[at + 1], rows + own[at + n_lanes - 1]
                else:
                    g, h, rows = node["g"] - missing[0], node["h"] - missing[1], node["n"] - missing[2]
                smaller = min(h, node["h"] - h)
                if smaller < tree["min_h"] or (end < 2 and smaller * unit_h < set_h):
                    continue
                if n_lanes == 3 and min(rows, node["n"] - rows) < tree["min_rows"]:
                    continue
                sums, others = (g * unit_g, h * unit_h), ((node["g"] - g) * unit_g, (node["h"] - h) * unit_h)
                gain = split_gain(sums, others, terms, parent, 0) - (penalty * size if end < 2 else 0.0)
                if gain > max(split["gain"], tree["min_gain"]):
                    improved = True
                    split["gain"], split["g"], split["h"], split["n"] = gain, g, h, rows if n_lanes == 3 else 0
                    split["bin"], split["set_size"] = n_levels - 1, size if end < 2 else 0
                    split["missing_left"] = missing_left if missing[1] > 0 else 2 * h > node["h"]
                    for member in range(split["set_size"]):
                        split["members"][member] = levels[end, member]
    return improved


@kernel
def search_sets(
    jobs: np.ndarray,
    nodes: np.ndarray,
    trees: np.ndarray,
    pool: np.ndarray,  # Finished histograms.
    counted: Counted,
    features: np.ndarray,
    chosen: np.ndarray,  # The categorical features to search.
    cautions: np.ndarray,  # (len(chosen), 4)
    masks: np.ndarray,
    mask_of: np.ndarray,
    keys: np.ndarray,  # (3, MAX_SET + the most levels) float64 scratch.
    levels: np.ndarray,  # The same, with 5 rows of int64.
    splits: np.ndarray,  # (n_jobs, 2), zeroed.
) -> None:
    n_lanes = 2 + len(counted)
    for j in range(len(jobs)):
        for side in range(2):
            if jobs[j, side] < 0 or not nodes[jobs[j, side]]["is_open"]:
                continue
            node, split = nodes[jobs[j, side]], splits[j, side]
            tree = trees[node["tree"]]
            for c in range(len(chosen)):
                if masks.shape[1] == 0 or masks[mask_of[j, side], chosen[c]]:
                    feature = features[chosen[c]]
                    own = pool[node["slot"]][feature["offset"] * n_lanes :]
                    n_ranked = _key_levels(own, feature["n_bins"], node, tree, counted, cautions[c], keys[2], levels[2])
                    _rank(keys, levels, n_ranked)
                    if best_set(own, feature, node, tree, n_lanes, cautions[c], levels, n_ranked, split):
                        split["feature"] = chosen[c]


def cautions_for(n_levels: np.ndarray) -> np.ndarray:
    """By feature: in average rows, the smoothing and the least of a level and of a set; and in units of the gain that
    noise gives, the price of each level in a set. Up to 4 levels there is no caution, and from 24 all of it."""
    return np.clip((n_levels[:, None] - 4) / 20, 0, 1) * np.array([10.0, 5.0, 50.0, 1.0])
