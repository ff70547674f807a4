"""What a back end provides.

Arrays by row are on the device. Arrays by feature, node or leaf are NumPy's on any device, and so is what a kernel
reduces its rows to: the back end copies them as it must.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from emberboost.backends.layout import Layout
from emberboost.backends.records import Allowed, Sharing
from emberboost.data import Features
from emberboost.jit import Pool


class Placement(Protocol):
    """Where each node's rows are."""

    def start_round(self, order: np.ndarray, n_chosen: int, gradients: np.ndarray) -> None:
        """`order` lists the round's sampled rows first, as `choose_rows` left it."""

    def reserve(self, n_nodes: int) -> None: ...

    def plant(self, trees: np.ndarray) -> np.ndarray:
        """Give all rows to each tree's root, node 0 onwards, and return this worker's sums of (g, h, rows) for each.

        From here on, those trees' gradients are the back end's own, to overwrite.
        """

    def partition(self, parents: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Send the rows of `parents` to their children. Returns the sampled rows in each child, or an empty array if
        counting them takes a wait or an exchange: to tell the smaller child by its hessian reads few more rows."""

    def add_leaves(
        self, nodes: np.ndarray, trees: np.ndarray, values: np.ndarray, margins: np.ndarray, sampled_only: bool
    ) -> None:
        """Add the value of each unsplit node to its rows' margins."""


class Histograms(Protocol):
    """Those of some features. A *job* is (built node, derived node or -1)."""

    are_lists: bool  # If not, the workers' outgoing parts are of one shape, and `receive` takes their sum.

    def build(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed, n_rows: int) -> None:
        """Sum this worker's rows of each job's built node, about `n_rows` in all, into the node's slot."""

    def outgoing(self, jobs: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        """For each worker, the built histograms of the features that it owns."""

    def receive(self, jobs: np.ndarray, nodes: np.ndarray, incoming: Any) -> None: ...

    def search(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed) -> np.ndarray:
        """Derive the jobs' histograms over the owned features. Returns (any number, n_jobs, 2) candidate splits."""


class Scorer(Protocol):
    def add_margins(
        self, features: Features, places: np.ndarray, trees: slice, margins: np.ndarray, leaves: np.ndarray | None
    ) -> None:
        """The rows hold the layout's features at `places`. `margins` and `leaves` are by row, and on the device."""


@dataclass(frozen=True)
class Device:
    xp: Any  # NumPy or CuPy.
    # Holds while a thread computes, on the card of that number if one is given.
    working: Callable[[int | None], AbstractContextManager[None]]
    release: Callable[[], None]  # Gives cached memory back, for other processes.
    put: Callable[[np.ndarray], np.ndarray]  # Numbers from anywhere, as an array on the device.
    # Modules of kernels, with the same names and arguments on each device.
    losses: Any
    ranking: Any
    selection: Any
    shap: Any
    survey: Any
    choose_rows: Callable[..., int]
    bins: Callable[..., Any]
    growth: Callable[[Any, Pool, Sharing], tuple[Placement, list[Histograms]]]
    # Given what the worker's budget spares for histograms, the bytes that they may take on the device.
    histogram_room: Callable[[int], int]
    rows_at_once: int  # Trees are grown together while their rows fit this.
    scorer: Callable[[Layout], Scorer]
    block_values: int  # Of rows that are made dense to be scored.

    @property
    def is_gpu(self) -> bool:
        return self.xp is not np
