"""Trees as flat arrays.

A tree's nodes are in breadth-first order, and a split's children are neighbours. A row goes left at a numeric split
if its value is at most `threshold`, and at a set split if its category's number is in the node's set. A missing value
goes left if `missing_left`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEAF = -1

NODE = np.dtype(
    [
        ("threshold", "<f8"),
        ("value", "<f8"),  # What a leaf adds to the margin; at a split, what the node would add as a leaf.
        ("gain", "<f8"),
        ("cover", "<f8"),  # The sum of the hessians of the node's training rows.
        ("feature", "<i4"),  # LEAF at a leaf.
        ("left", "<i4"),  # Counted from the tree's root. The right child follows it.
        ("set_size", "<i4"),  # 0 unless this is a set split.
        ("missing_left", "<i4"),
    ]
)
MEMBER = np.dtype("<i4")
SIZE = np.dtype("<i8")


@dataclass(frozen=True, eq=False)
class Forest:
    """A run of trees. `sizes` counts each tree's nodes; `members` holds the nodes' sorted sets, one after another."""

    nodes: np.ndarray
    sizes: np.ndarray
    members: np.ndarray

    @classmethod
    def join(cls, forests: Sequence["Forest"] = ()) -> "Forest":
        return cls(
            # As bytes, because NumPy compares record dtypes field by field for every array that it joins.
            np.concatenate([np.empty(0, np.uint8), *(forest.nodes.view(np.uint8) for forest in forests)]).view(NODE),
            np.concatenate([np.empty(0, SIZE), *(forest.sizes for forest in forests)]),
            np.concatenate([np.empty(0, MEMBER), *(forest.members for forest in forests)]),
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Forest) and self.to_bytes() == other.to_bytes()

    @property
    def roots(self) -> np.ndarray:
        """Where each tree starts in `nodes`, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @property
    def set_starts(self) -> np.ndarray:
        """Where each node's set starts in `members`, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.nodes["set_size"], dtype=np.int64)])

    @property
    def is_leaf(self) -> np.ndarray:
        return self.nodes["feature"] == LEAF

    @property
    def node_trees(self) -> np.ndarray:
        """The tree that each node is in."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def lefts(self) -> np.ndarray:
        """Where each split's left child is in `nodes`. A leaf is its own."""
        return np.where(self.is_leaf, np.arange(len(self.nodes)), self.roots[self.node_trees] + self.nodes["left"])

    @property
    def member_features(self) -> np.ndarray:
        """The feature of which each of `members` is a level."""
        return np.repeat(self.nodes["feature"], self.nodes["set_size"])

    def trees(self, start: int, stop: int) -> "Forest":
        first, end = self.roots[[start, stop]]
        sets = self.set_starts
        return Forest(self.nodes[first:end], self.sizes[start:stop], self.members[sets[first] : sets[end]])

    def to_bytes(self) -> bytes:
        counts = np.array([len(self.sizes), len(self.nodes), len(self.members)], SIZE)
        return b"".join(array.tobytes() for array in (counts, self.sizes, self.nodes, self.members))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Forest":
        """Raises ValueError unless the bytes are well-formed trees, which kernels may then walk unchecked."""
        n_trees, n_nodes, n_members = np.frombuffer(data, SIZE, 3).tolist()
        nodes_at = (3 + n_trees) * SIZE.itemsize
        members_at = nodes_at + n_nodes * NODE.itemsize
        if min(n_trees, n_nodes, n_members) < 0 or members_at + n_members * MEMBER.itemsize != len(data):
            raise ValueError("the trees' length is wrong")
        forest = cls(
            np.frombuffer(data, NODE, n_nodes, nodes_at).copy(),
            np.frombuffer(data, SIZE, n_trees, 3 * SIZE.itemsize).copy(),
            np.frombuffer(data, MEMBER, n_members, members_at).copy(),
        )
        forest._check_shape()
        return forest

    def _check_shape(self) -> None:
        nodes, sizes = self.nodes, self.sizes
        if ((sizes < 1) | (sizes > len(nodes))).any() or sizes.sum() != len(nodes):
            raise ValueError("the trees' sizes are wrong")
        is_split, root = ~self.is_leaf, self.roots[self.node_trees]
        splits_before = np.concatenate([[0], np.cumsum(is_split)])
        left = 1 + 2 * (splits_before[:-1] - splits_before[root])
        in_order = (nodes["left"] == left) & (root + left > np.arange(len(nodes))) & (nodes["feature"] >= 0)
        if not in_order[is_split].all() or (sizes != 1 + 2 * np.diff(splits_before[self.roots])).any():
            raise ValueError("a tree is not in breadth-first order")
        if (nodes["set_size"] < 0).any() or self.set_starts[-1] != len(self.members) or (self.members < 0).any():
            raise ValueError("the category sets are wrong")
        if np.isnan(nodes["threshold"]).any() or not np.isin(nodes["missing_left"], (0, 1)).all():
            raise ValueError("a split's test is wrong")
