"""Buffers for kernels, and how work is shared out."""

import functools
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from emberboost.backends.cpu.splits import RUN
from emberboost.backends.records import Sharing
from emberboost.data.pages import aligned

# The least work, in about nanoseconds, that repays handing it to another thread.
WORTH_A_THREAD = 120_000
_L1_SIZE = Path("/sys/devices/system/cpu/cpu0/cache/index0/size")


@functools.cache
def l1_bytes() -> int:
    """The size of a core's data cache. It decides only the order of additions, never their result."""
    with suppress(OSError, ValueError):
        return 1024 * int(_L1_SIZE.read_text().strip("K\n"))
    return 2**16


def l1_buffers(n_sums: int, n_others: int) -> tuple[np.ndarray, np.ndarray]:
    """Zeroed sums, and other scratch that is used with them, in one aligned run of addresses.

    AMD's L1 tells lines apart by a hash of their address. Two pages of one such run never share it; two that did
    would throw each other out at every update.
    """
    whole = aligned((n_sums + n_others,), make=np.empty, to=1 << (8 * (n_sums + n_others)).bit_length())
    whole[:n_sums] = 0
    return whole[:n_sums], whole[n_sums:]


def candidate_buffer(features: np.ndarray) -> np.ndarray:
    """The `left` of a split search."""
    return aligned((6, (RUN + 2 * int(features["size"].max(initial=0)) + 72) & ~7))


def even_spans(features: np.ndarray, first: int, stop: int, n_parts: int) -> list[int]:
    """Edges that cut a run of features into parts with about as many bins each."""
    if first == stop:
        return [first] * (n_parts + 1)
    offsets, end = features["offset"][first:stop], features["offset"][stop - 1] + features["size"][stop - 1]
    return (first + np.searchsorted(offsets, np.linspace(offsets[0], end, n_parts + 1))).tolist()


def worker_shares(features: np.ndarray, sharing: Sharing) -> tuple[list[slice], list[int]]:
    """Each worker's part of a histogram of these features, and the first feature and the end of this worker's."""
    edges = even_spans(features, 0, len(features), sharing.n_workers)
    offsets = np.append(features["offset"], features["size"].sum())[edges] * (2 + len(sharing.counted))
    return [slice(*pair) for pair in pairwise(offsets.tolist())], edges[sharing.rank : sharing.rank + 2]
