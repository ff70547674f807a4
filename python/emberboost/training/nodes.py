"""The grower's bookkeeping, as kernels: a small tree is grown in less time than Python would take over its nodes.

`free` is a stack of unused histogram slots, whose first element is their number.
"""

import numpy as np

from emberboost.data.hashing import mix
from emberboost.jit import i64, inline, kernel, u64
from emberboost.model import LEAF
from emberboost.objectives.gain import leaf_step


@inline
def _take(free: np.ndarray) -> int:
    free[0] -= 1
    return free[free[0] + 1]


@inline
def _release(node: np.void, free: np.ndarray) -> None:
    if node["slot"] >= 0:
        free[0] += 1
        free[free[0]], node["slot"] = node["slot"], -1


@inline
def _fill(node: np.void, tree: np.void, g: int, h: int, n: int, low: float, high: float, max_depth: int) -> None:
    node["g"], node["h"], node["n"], node["low"], node["high"], node["left"], node["slot"] = g, h, n, low, high, 0, -1
    node["step"] = leaf_step(g * tree["unit_g"], max(h, 1) * tree["unit_h"], tree["l1"], tree["l2"], low, high)
    node["is_open"] = node["depth"] < max_depth and h >> 1 >= tree["min_h"] and n >> 1 >= tree["min_rows"]


@kernel
def plant(
    nodes: np.ndarray,
    trees: np.ndarray,
    sums: np.ndarray,
    keys: np.ndarray,
    max_step: float,
    free: np.ndarray,
    jobs: np.ndarray,
) -> None:
    for t in range(len(trees)):
        root = nodes[t]
        root["tree"], root["depth"], root["key"] = t, 0, keys[t]
        _fill(root, trees[t], sums[t, 0], sums[t, 1], sums[t, 2], -max_step, max_step, i64(1))
        root["slot"], jobs[t, 0], jobs[t, 1] = _take(free), t, -1


@kernel
def expand(
    parents: np.ndarray,
    nodes: np.ndarray,
    n_nodes: int,
    splits: np.ndarray,
    trees: np.ndarray,
    signs: np.ndarray,
    max_depth: int,
) -> None:
    """Give each parent two children, from node `n_nodes` on."""
    for p in range(len(parents)):
        parent, split, left = nodes[parents[p]], splits[parents[p]], n_nodes + 2 * p
        parent["left"] = left
        g, h, n = split["g"], split["h"], split["n"]
        for side in range(2):
            child, splits[left + side]["gain"] = nodes[left + side], 0.0
            child["tree"], child["depth"], child["key"] = (
                parent["tree"],
                parent["depth"] + 1,
                mix(parent["key"] + u64(side)),
            )
            _fill(child, trees[parent["tree"]], g, h, n, parent["low"], parent["high"], max_depth)
            g, h, n = parent["g"] - g, parent["h"] - h, parent["n"] - n
        sign = signs[split["feature"]]
        if sign != 0:
            middle = (nodes[left]["step"] + nodes[left + 1]["step"]) / 2
            nodes[left + (sign < 0)]["high"] = nodes[left + (sign > 0)]["low"] = middle


@kernel
def schedule(
    parents: np.ndarray, nodes: np.ndarray, trees: np.ndarray, counts: np.ndarray, free: np.ndarray, jobs: np.ndarray
) -> tuple[int, int]:
    """Plan the open children's histograms: build the smaller child, and subtract if the parent's was kept.

    `counts` gives the children's rows, or is empty, and then their hessians stand in. Returns the number of jobs, and
    about how many rows they read on all workers.
    """
    n_jobs, n_rows = 0, 0
    for p in range(len(parents)):
        parent = nodes[parents[p]]
        left, rows_a_unit = parent["left"], trees[parent["tree"]]["unit_h"] / trees[parent["tree"]]["row_h"]
        sizes = i64(nodes[left]["h"] * rows_a_unit), i64(nodes[left + 1]["h"] * rows_a_unit)
        if len(counts):
            sizes = counts[p, 0], counts[p, 1]
            for side in range(2):
                nodes[left + side]["is_open"] &= sizes[side] > 1
        smaller = i64(sizes[1] < sizes[0])
        derives = parent["slot"] >= 0 and nodes[left + 1 - smaller]["is_open"] != 0
        if derives:
            nodes[left + 1 - smaller]["slot"], parent["slot"] = parent["slot"], -1
        _release(parent, free)
        for side in range(2):
            if (side == smaller) if derives else (nodes[left + side]["is_open"] != 0):
                nodes[left + side]["slot"] = _take(free)
                jobs[n_jobs, 0], jobs[n_jobs, 1] = left + side, left + 1 - side if derives else -1
                n_jobs, n_rows = n_jobs + 1, n_rows + sizes[side]
    return n_jobs, n_rows


@kernel
def keep_best(found: np.ndarray, originals: np.ndarray) -> None:
    """Leave in `found[0]` the best of (any number, n_jobs, 2) candidates; of equal gains, the lowest feature's."""
    for source in range(1, len(found)):
        for j in range(found.shape[1]):
            for side in range(2):
                best, other = found[0, j, side], found[source, j, side]
                is_tied = other["gain"] == best["gain"] and other["gain"] > 0
                if other["gain"] > best["gain"] or (
                    is_tied and originals[other["feature"]] < originals[best["feature"]]
                ):
                    found[0, j, side] = other


@kernel
def adopt(
    jobs: np.ndarray,
    best: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    max_depth: int,
    free: np.ndarray,
    reserve: int,
    ready: np.ndarray,
) -> int:
    """Record the splits, and list in `ready` the nodes that have one.

    A node keeps its histogram if its children may need it, as long as `reserve` slots stay free.
    """
    n = 0
    for j in range(len(jobs)):
        for side in range(2):
            node = jobs[j, side]
            if node >= 0:
                splits[node] = best[j, side]
                if best[j, side]["gain"] > 0:
                    ready[n] = node
                    n += 1
                if best[j, side]["gain"] == 0 or nodes[node]["depth"] + 1 >= max_depth:
                    _release(nodes[node], free)
    for i in range(n):
        if free[0] < reserve:
            _release(nodes[ready[i]], free)
    return n


@kernel
def harvest(
    nodes: np.ndarray,
    splits: np.ndarray,
    trees: np.ndarray,
    is_cut: np.ndarray,  # By node: split while growing, but a leaf in the end.
    features: np.ndarray,
    cuts: np.ndarray,
    originals: np.ndarray,
    out: np.ndarray,  # NODE records, whose values are still steps.
    sources: np.ndarray,  # By node of `out`: the node that it was.
    sizes: np.ndarray,
    places: np.ndarray,  # By node: its place in `out`, or that of the leaf that it lies under.
) -> int:
    """Write the trees in breadth-first order, which owes nothing to the order in which they grew."""
    n = 0
    for node in range(len(nodes)):
        places[node] = -1
    for t in range(len(trees)):
        root = at = n
        sources[n] = t
        n += 1
        while at < n:
            node, split, made = nodes[sources[at]], splits[sources[at]], out[at]
            places[sources[at]] = at
            made["value"], made["cover"], made["feature"] = node["step"], node["h"] * trees[t]["unit_h"], LEAF
            if node["left"] and not is_cut[sources[at]]:
                made["feature"], made["left"], made["gain"] = originals[split["feature"]], n - root, split["gain"]
                made["threshold"] = cuts[features[split["feature"]]["offset"] + split["bin"]]
                made["set_size"], made["missing_left"] = split["set_size"], split["missing_left"]
                sources[n], sources[n + 1] = node["left"], node["left"] + 1
                n += 2
            at += 1
        sizes[t] = n - root
    for node in range(len(nodes)):
        left = nodes[node]["left"]
        if left and places[left] < 0:
            places[left] = places[left + 1] = places[node]
    return n


@kernel
def harvest_sets(made: np.ndarray, sources: np.ndarray, splits: np.ndarray, members: np.ndarray) -> None:
    """Write the sets of the nodes that `harvest` made, each in ascending order."""
    start = 0
    for node in range(len(made)):
        levels, size = splits[sources[node]]["members"], i64(made[node]["set_size"])
        for i in range(size):
            place = start
            for other in range(size):
                place += levels[other] < levels[i]
            members[place] = levels[i]
        start += size
