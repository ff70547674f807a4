"""The histograms of the sparse features: for each slot, a list of the bins that have rows."""

from itertools import accumulate, pairwise

import numpy as np

from emberboost.backends.cpu import list_splits, lists
from emberboost.backends.cpu.bins import Bins
from emberboost.backends.cpu.placement import Placement
from emberboost.backends.cpu.scratch import WORTH_A_THREAD, candidate_buffer, even_spans
from emberboost.backends.cpu.shelf import Shelf, new_lists
from emberboost.backends.cpu.sparse_bins import Rows, first_place
from emberboost.backends.records import SPLIT, Allowed, Sharing
from emberboost.data.pages import aligned
from emberboost.jit import Pool

_BINS_A_THREAD = 2**15
_CACHED_ENTRIES = 2**19  # With more, a small node misses the cache at every row.
_NO_TASKS = np.empty((0, 4), np.int64)


class SparseHistograms:
    """Threads share out the rows to build lists. To search, they share out the features that this worker owns."""

    are_lists = True

    def __init__(self, bins: Bins, placement: Placement, threads: Pool, sharing: Sharing) -> None:
        self._features, self._bins, self._placement, self._threads = bins.features, bins.sparse, placement, threads
        self._counted, self._width, self._n_places = sharing.counted, 3 + len(sharing.counted), bins.sparse.n_places
        n_words = -(-self._n_places // 64)
        self._scratch = [
            (aligned((64 * n_words * (self._width - 1),)), np.zeros(n_words, np.uint64))
            for _ in range(threads.n_threads)
        ]
        edges = even_spans(bins.features, bins.n_dense, len(bins.features), sharing.n_workers)
        n_parts = threads.n_parts(self._n_places / sharing.n_workers, _BINS_A_THREAD)
        self._by_worker = self._places(edges)
        self._by_part = self._places(even_spans(bins.features, edges[sharing.rank], edges[sharing.rank + 1], n_parts))
        self._shelves = [Shelf(sharing.n_slots, self._width) for _ in range(n_parts)]
        self._buffers = [(candidate_buffer(bins.features), candidate_buffer(bins.features)) for _ in range(n_parts)]
        n_entries = len(bins.sparse.entries)
        self._row_cost = (4 + 2 * n_entries / max(1, bins.n_rows)) * (4 if n_entries > _CACHED_ENTRIES else 1)
        self._has_irregular = bins.sparse.has_irregular
        self._drops_twins = sharing.allows_all and sharing.n_workers == 1
        # What is yet to be summed: tasks, and lists with their spans by source and job.
        self._nothing = _NO_TASKS, new_lists(0, self._width), np.empty((0, 0, 2), np.int64)
        self._pending, self._room = self._nothing, 0

    @property
    def _rows(self) -> Rows:
        return self._bins.rows_without_twins if self._drops_twins else self._bins.rows

    def build(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed, n_rows: int) -> None:
        if jobs[0, 0] == 0:
            for shelf in self._shelves:
                shelf.clear()
        placement, self._trees = self._placement, trees
        tasks = placement.divide(jobs, nodes, self._threads.n_parts(n_rows * self._row_cost, 2 * WORTH_A_THREAD), 0)
        rooms = [lists.room_for(own, *placement.arrays[:2], self._rows.starts, self._n_places) for own in tasks]
        if len(tasks) == len(self._shelves) == len(self._by_worker) == 1:  # The rows can go straight to the shelf.
            self._pending, self._room = (tasks[0], *self._nothing[1:]), rooms[0]
            return
        tops = [0, *accumulate(room + 1 for room in rooms)]
        out, spans = new_lists(tops[-1], self._width), np.empty((len(tasks), len(jobs), 2), np.int64)

        def build_part(part: int) -> int:
            own = tasks[part], *self._nothing[1:]
            return self._sum(jobs, nodes, part, own, (0, self._n_places), out, tops[part], spans[part]) - tops[part]

        self._pending, self._room = (_NO_TASKS, out, spans), sum(self._threads.map(build_part, range(len(tasks))))

    def outgoing(self, jobs: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        """Each message has a row for each job's span within it, and then the lists."""
        out, messages = new_lists(self._room + len(self._by_worker) * len(jobs) + 1, self._width), []
        for places in self._by_worker:
            out[: len(jobs)] = 0
            top = self._sum(jobs, nodes, 0, self._pending, places, out, len(jobs), out)
            messages.append(out[:top])
            out = out[top:]
        self._pending = self._nothing
        return messages

    def receive(self, jobs: np.ndarray, nodes: np.ndarray, incoming: list[np.ndarray]) -> None:
        tops = [0, *accumulate(map(len, incoming))]
        spans = np.array([message[: len(jobs), :2] + top for message, top in zip(incoming, tops, strict=False)])
        joined = np.concatenate(incoming, out=new_lists(tops[-1], self._width))
        self._pending, self._room = (_NO_TASKS, joined, spans), tops[-1]

    def search(self, jobs: np.ndarray, nodes: np.ndarray, trees: np.ndarray, allowed: Allowed) -> np.ndarray:
        found = np.zeros((len(self._shelves), len(jobs), 2), SPLIT)
        pending, self._pending = self._pending, self._nothing
        shared = jobs, nodes, trees, self._counted, self._features, self._has_irregular, *allowed[:3]

        def search_part(part: int) -> None:
            shelf, places = self._shelves[part], self._by_part[part]
            shelf.make_room(min(self._room, len(jobs) * (places[1] - places[0])), jobs, nodes)
            shelf.top = self._sum(jobs, nodes, part, pending, places, shelf.bins, shelf.top, shelf.spans, True)
            list_splits.search(*shared, shelf.bins, shelf.spans, *self._buffers[part], found[part])

        self._threads.map(search_part, range(len(self._shelves)))
        return found

    def _sum(
        self,
        jobs: np.ndarray,
        nodes: np.ndarray,
        thread: int,
        sources: tuple[np.ndarray, np.ndarray, np.ndarray],
        places: tuple[int, int],
        out: np.ndarray,
        top: int,
        spans: np.ndarray,
        by_slot: bool = False,
    ) -> int:
        rows = *self._placement.arrays, self._counted, *self._rows, self._bins.owners
        return lists.sum_up(
            jobs, nodes, self._trees, *rows, *self._scratch[thread], *sources, places, out, top, spans, by_slot
        )

    def _places(self, edges: list[int]) -> list[tuple[int, int]]:
        """The runs of places between some features."""
        n = len(self._features)
        return list(pairwise(int(first_place(self._features, f)) if f < n else self._n_places for f in edges))
