"""The memory of sparse histograms, whose lists are as long as their nodes need."""

import numpy as np

from emberboost.data.heap import release_unused

_LARGE = 2**22  # Bins. Below this, room is cheaper than the time to save it.


def new_lists(n_bins: int, width: int) -> np.ndarray:
    """Large arrays of every size come and go in a wide fit, and the heap would end up with room for all at once."""
    release_unused(8 * n_bins * width)
    return np.empty((n_bins, width), np.int64)


class Shelf:
    """The lists of the nodes that have slots, one after another in `bins`, up to `top`."""

    def __init__(self, n_slots: int, width: int) -> None:
        self.bins, self.top, self._width = new_lists(0, width), 0, width
        self.spans = np.zeros((n_slots + 1, 3), np.int64)  # By slot: start, stop, and whether it is worth packing.

    def clear(self) -> None:
        """A large array is given up, as the roots' exchange needs the memory."""
        self.bins, self.top = new_lists(0, self._width) if len(self.bins) > _LARGE else self.bins, 0

    def make_room(self, n_bins: int, jobs: np.ndarray, nodes: np.ndarray) -> None:
        """For the lists of the jobs' built nodes: close the gaps between the others, in a larger array if need be."""
        if self.top + n_bins < len(self.bins):
            return
        kept, width = np.setdiff1d(nodes["slot"][nodes["slot"] >= 0], nodes["slot"][jobs[:, 0]]), self._width
        source, needed = self.bins.reshape(-1), int(np.diff(self.spans[kept, :2]).sum()) + n_bins
        if 8 * needed >= 7 * len(self.bins) or len(self.bins) < _LARGE:
            self.bins = new_lists(max(needed * 3 // 2 + 1, min(2 * len(self.bins), _LARGE)), width)
        target, self.top = self.bins.reshape(-1), 0  # NumPy moves flat runs that overlap without a temporary.
        for start, stop, slot in sorted(zip(*self.spans[kept, :2].T.tolist(), kept.tolist(), strict=True)):
            first, self.top = self.top, self.top + stop - start
            target[first * width : self.top * width] = source[start * width : stop * width]
            self.spans[slot, :2] = first, self.top
