"""Which nodes to split next. Depth-wise and best-first growth differ only in this.

Nodes are split in *waves*, because each wave costs a few dispatches and a round trip between the workers.
"""

import numpy as np

from emberboost.jit import inline, kernel


class DepthWise:
    """Every node that has a split is split. If a level is too wide for one wave, the deepest go first."""

    def __init__(self) -> None:
        self._waiting = np.empty(0, np.int64)

    def pop(self, ready: np.ndarray, limit: int, nodes: np.ndarray, splits: np.ndarray) -> np.ndarray:
        """The next wave, given the nodes that have found a split since the last."""
        waiting = np.concatenate([self._waiting, ready]) if len(self._waiting) else ready
        self._waiting = waiting[:-limit]
        return waiting[-limit:]

    def cut(self, n_nodes: int) -> np.ndarray:
        """Which split nodes are leaves after all."""
        return np.zeros(n_nodes, bool)


class BestFirst:
    """Gives exactly the trees that splitting the best leaf, one at a time, would give.

    A wave also splits nodes that are likely to get their turn. Those that never do are cut back at the end.
    """

    def __init__(self, n_trees: int, max_leaves: int) -> None:
        self._max_leaves, self._turns_left = max_leaves, np.full(n_trees, max_leaves - 1)
        self._heaps = np.zeros((n_trees + 1, 2), np.int64)  # The last is scratch.
        self._is_cut = np.ones(0, bool)

    def pop(self, ready: np.ndarray, limit: int, nodes: np.ndarray, splits: np.ndarray) -> np.ndarray:
        if len(nodes) > len(self._is_cut):
            self._is_cut = np.concatenate([self._is_cut, np.ones(len(nodes), bool)])
            room = min(len(self._is_cut), self._max_leaves) + 2
            self._heaps, old = np.zeros((len(self._heaps), room), np.int64), self._heaps
            self._heaps[:, : old.shape[1]] = old
        wave = np.empty(limit, np.int64)
        return wave[: _next_wave(ready, nodes, splits, self._heaps, self._turns_left, self._is_cut, wave)]

    def cut(self, n_nodes: int) -> np.ndarray:
        return self._is_cut[:n_nodes]


@inline
def _goes_before(first: int, second: int, nodes: np.ndarray, splits: np.ndarray) -> bool:
    """The higher gain, or else the lower key."""
    if splits[first]["gain"] != splits[second]["gain"]:
        return splits[first]["gain"] > splits[second]["gain"]
    return nodes[first]["key"] < nodes[second]["key"]


@inline
def _take_turn(heap: np.ndarray, nodes: np.ndarray, splits: np.ndarray) -> int:
    """Replace the first node of a heap by those of its children that have a split. `heap[0]` is its length."""
    node, last, at = heap[1], heap[heap[0]], 1
    heap[0] -= 1
    while 2 * at <= heap[0]:
        below = 2 * at + (2 * at < heap[0] and _goes_before(heap[2 * at + 1], heap[2 * at], nodes, splits))
        if _goes_before(last, heap[below], nodes, splits):
            break
        heap[at], at = heap[below], below
    heap[at], left = last, nodes[node]["left"]
    for child in range(left, left + 2 if left else 0):
        if splits[child]["gain"] > 0:
            at = heap[0] = heap[0] + 1
            while at > 1 and _goes_before(child, heap[at >> 1], nodes, splits):
                heap[at], at = heap[at >> 1], at >> 1
            heap[at] = child
    return node


@kernel
def _next_wave(
    ready: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    heaps: np.ndarray,
    turns_left: np.ndarray,
    is_cut: np.ndarray,
    wave: np.ndarray,
) -> int:
    for i in range(len(ready)):
        if ready[i] < len(turns_left):
            heaps[ready[i], 0], heaps[ready[i], 1] = 1, ready[i]
    n, guess = 0, heaps[-1]
    for tree in range(len(turns_left)):
        heap = heaps[tree]
        while heap[0] and turns_left[tree] and nodes[heap[1]]["left"]:
            is_cut[_take_turn(heap, nodes, splits)] = False
            turns_left[tree] -= 1
        # Play on as if no new node would jump the queue, for a share of the turns that leaves room for some to.
        for i in range(heap[0] + 1):
            guess[i] = heap[i]
        for _ in range(min(turns_left[tree], turns_left[tree] // 2 + 2, 4 * len(wave))):
            if guess[0] == 0 or n == len(wave):
                break
            wave[n] = _take_turn(guess, nodes, splits)
            n += nodes[wave[n]]["left"] == 0
    return n
