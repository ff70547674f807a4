"""Query groups, brought together.

Features never move. Each group is handled by the worker that holds most of it; every round, the other workers send it
their rows' margins and get their gradients back. Rows that were partitioned by group therefore stay where they are.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from emberboost.backends.cpu import ranking
from emberboost.backends.links import mapped
from emberboost.data.arrays import to_host
from emberboost.errors import DataError
from emberboost.objectives.arithmetic import log
from emberboost.training.team import Route, Team

KINDS = {"ndcg": ranking.NDCG, "map": ranking.MAP, "pairwise": ranking.PAIRWISE}


class Groups:
    """The groups of one set of rows. `weights` has one for each group that this worker handles."""

    def __init__(
        self, ids: np.ndarray, keys: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, column: str, team: Team
    ) -> None:
        self._team, xp = team, team.device.xp
        self._route = Route(team, xp.asarray(_handlers(ids, team)))
        ids = self._route.send(ids)
        by_key = np.argsort(self._route.send(keys))
        # Groups stay in the order in which they came, so that gathering their margins reads memory in order.
        _, firsts, places = np.unique(ids, return_index=True, return_inverse=True)
        self._arrangement = by_key[np.argsort(firsts[places][by_key], kind="stable")]
        leaders = firsts[places][self._arrangement]  # By arranged row: the first row of its group to have come.
        self._starts = np.searchsorted(leaders, np.append(np.sort(firsts), xp.full(1, len(ids))))
        self._n_groups, starts, own_starts = len(firsts), to_host(self._starts), np.searchsorted(leaders, leaders)
        self._labels = self._bring(labels)
        self._orders = (xp.arange(len(ids)) - own_starts).astype(np.uint32)
        longest = int(np.diff(starts).max(initial=0))
        self._discounts = log(2.0) / mapped(log, xp.arange(longest + ranking.PADDING) + 2.0)
        self._ideals: dict[tuple[int, int], np.ndarray] = {}
        by_row = xp.ones(len(ids)) if weights is None else self._bring(weights)[: len(ids)]
        self.weights = by_row[self._starts[:-1]]
        if (odd := by_row != by_row[own_starts]).any():
            pair = f"{float(by_row[own_starts][odd][0])} and {float(by_row[odd][0])}"
            raise DataError(f"{column} holds {pair} within one query group: give all of a group's rows its weight.")
        n_parts = team.row_threads.n_parts(len(ids), 2**11)
        self._parts = list(pairwise(np.searchsorted(starts, np.linspace(0, len(ids), n_parts + 1)).tolist()))

    def slopes(self, margins: np.ndarray, kind: int, truncation: int) -> list[np.ndarray]:
        """LambdaMART's gradients and hessians."""
        device = self._team.device
        scores, slopes = self._bring(margins), device.xp.empty((2, len(self._orders)))
        ideals = (
            np.ones_like(self.weights)
            if kind == ranking.PAIRWISE
            else self._ideal(kind, truncation if kind == ranking.NDCG else 2**31)
        )

        def work(part: tuple[int, int]) -> None:
            groups = self._starts[part[0] :], self._labels, scores, self._orders, ideals[slice(*part)]
            device.ranking.slopes(groups, self._discounts, kind, truncation, slopes)

        self._team.row_threads.map(work, self._parts)
        return [self._route.answer(own.take(self._places)) for own in slopes]

    def scores(self, margins: np.ndarray, kind: int, k: int) -> np.ndarray:
        """Each group's NDCG or average precision over its first k places; 0 if it has no relevant row."""
        ideal = self._ideal(kind, k)
        return self._raw_scores(self._bring(margins), self._orders, kind, k) / np.where(ideal > 0, ideal, 1)

    @cached_property
    def _places(self) -> np.ndarray:
        """Where each row that came is arranged. Only slopes need it, so validation rows never do."""
        return np.argsort(self._arrangement)

    def _bring(self, values: np.ndarray) -> np.ndarray:
        """The values of this worker's groups, in their order, followed by the padding that kernels may read."""
        brought = self._team.device.xp.zeros(len(self._arrangement) + ranking.PADDING)
        brought[: -ranking.PADDING] = self._route.send(values).take(self._arrangement)
        return brought

    def _ideal(self, kind: int, k: int) -> np.ndarray:
        if (kind, k) not in self._ideals:
            self._ideals[kind, k] = self._raw_scores(self._labels, self._orders.copy(), kind, k)
        return self._ideals[kind, k]

    def _raw_scores(self, scores: np.ndarray, orders: np.ndarray, kind: int, k: int) -> np.ndarray:
        out = self._team.device.xp.empty(self._n_groups)

        def work(part: tuple[int, int]) -> None:
            self._team.device.ranking.group_scores(
                self._starts[part[0] :], self._labels, scores, orders, self._discounts, kind, k, out[slice(*part)]
            )

        self._team.row_threads.map(work, self._parts)
        return out


def _handlers(ids: np.ndarray, team: Team) -> np.ndarray:
    """For each row, the rank that holds most rows of its group."""
    if team.comm.n_workers == 1:
        return np.zeros(len(ids), np.int64)
    own, places, counts = np.unique(to_host(ids), return_inverse=True, return_counts=True)
    route = Route(team, team.owners(own))
    distinct, claimed = np.unique(route.send(own), return_inverse=True)
    bids = route.send(counts) * team.comm.n_workers + np.repeat(np.arange(team.comm.n_workers), route.sizes)
    best = np.zeros(len(distinct), np.int64)
    np.maximum.at(best, claimed, bids)
    return route.answer(best[claimed] % team.comm.n_workers)[places]
