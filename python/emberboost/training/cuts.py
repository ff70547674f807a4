"""Cuts that depend on the training rows as a set, and not on their order, placement or storage.

A feature with few distinct values gets a bin for each. Any other is cut at the quantiles of a sample of its present
values, which the rows' keys choose. Each worker cuts a share of the features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import TypeVar

import numpy as np

from emberboost.backends.cpu import survey
from emberboost.data import Features
from emberboost.data.arrays import to_host
from emberboost.training.duplicates import numbered
from emberboost.training.loading import Part
from emberboost.training.team import Team

T = TypeVar("T")

SAMPLE_PER_BIN = 128
_LEAST_SAMPLE = 2**15
_BAND = 2**21  # Sampled values that a worker cuts at a time, which bounds the temporaries of very wide data.
_FEATURE_COST = 8  # A feature takes about the memory of this many values.


@dataclass(frozen=True)
class Census:
    """By feature, over some rows of all workers."""

    n_present: np.ndarray
    n_zero: np.ndarray
    n_missing: np.ndarray
    n_stored_here: np.ndarray  # On this worker: the values that differ from an absent one.
    n_rows: int


class Reader:
    """Passes over some of a worker's batches, of which each thread takes a fixed share."""

    def __init__(self, read: Callable[[Part], Features], parts: Sequence[Part], team: Team) -> None:
        self.read, self.team, self.survey = read, team, team.device.survey
        n_shares = max(1, min(team.row_threads.n_threads, len(parts)))
        self.shares = [parts[share::n_shares] for share in range(n_shares)]
        self.n_rows = sum(part.rows.stop - part.rows.start for part in parts)

    def map(self, function: Callable[[int], T]) -> list[T]:
        return self.team.row_threads.map(function, range(len(self.shares)))


def take_census(reader: Reader, salts: np.ndarray, absent_is_zero: bool, keys: np.ndarray) -> Census:
    """Count each feature's values, and write each row's key."""
    n_rows = reader.team.count(reader.n_rows)

    def tally(share: int) -> np.ndarray:
        counts = np.zeros((2, len(salts)), np.int64)
        for part in reader.shares[share]:
            reader.survey.tally(
                *reader.read(part).entries(), absent_is_zero, salts, counts[0], counts[1], keys[part.rows]
            )
        return counts.astype(np.int32 if n_rows < 2**31 else np.int64)

    own = reduce(iadd, reader.map(tally))
    n_stored_here = own[0] + own[1]
    n_present, n_other = reader.team.comm.allreduce(own)
    n_absent = n_rows - n_present - n_other
    return Census(n_present, *((n_absent, n_other) if absent_is_zero else (n_other, n_absent)), n_stored_here, n_rows)


def find_cuts(
    reader: Reader, census: Census, is_numeric: np.ndarray, keys: np.ndarray, max_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """The number of cuts of each feature, and all cuts. A value at most its cut lies below it."""
    team, size = reader.team, max(_LEAST_SAMPLE, SAMPLE_PER_BIN * max_bins)
    large = np.flatnonzero(is_numeric & (census.n_present > size))
    exact = _distinct_values(reader, large, len(is_numeric), max_bins)
    if len(exact) < len(large):
        keys = numbered(keys, team)
    ceilings = np.where(is_numeric, 2**52, 0)
    ceilings[large] = size / census.n_present[large] * 2**52
    ceilings[list(exact)] = 0
    bands = _bands(np.minimum(census.n_present, size) * (ceilings > 0), team.comm.n_workers)
    starts, values = _sample(reader, (keys >> np.uint64(12)).view(np.int64), ceilings)
    del ceilings

    n_cuts, cuts = [], []
    for edges in bands:
        own = slice(*edges[team.comm.rank : team.comm.rank + 2])
        runs = list(
            zip(
                team.comm.alltoall([np.diff(starts[first : stop + 1]) for first, stop in pairwise(edges)]),
                team.comm.alltoall([values[starts[first] : starts[stop]] for first, stop in pairwise(edges)]),
                strict=True,
            )
        )
        if few := {feature - own.start: found for feature, found in exact.items() if own.start <= feature < own.stop}:
            lengths = np.zeros(own.stop - own.start, np.int64)
            lengths[list(few)] = [len(found) for found in few.values()]
            runs.append((lengths, np.concatenate(list(few.values()))))
        lengths, joined = _interleaved(runs)
        weights = census.n_zero[own] * is_numeric[own] * np.maximum(lengths, 1) / np.maximum(census.n_present[own], 1)
        n_gaps, gaps = _gaps(lengths, joined, weights, max_bins, team)
        n_cuts += team.comm.allgather(n_gaps.astype(np.int32))
        cuts += team.comm.allgather(thresholds(*gaps.T))
    del starts, values
    return np.concatenate(n_cuts), np.concatenate(cuts)


def thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A value in [below, above) near the middle, and on a float32 rounding boundary if one lies there."""
    with np.errstate(over="ignore", invalid="ignore"):
        middle = below / 2 + above / 2
        middle = np.where((middle >= below) & (middle < above), middle, below)
        low, high = below.astype(np.float32), above.astype(np.float32)
        last = np.minimum(middle.astype(np.float32), np.nextafter(high, np.float32(-np.inf)))
        # Past the largest float32, rounding goes on as if 2**128 came next.
        ends = (
            np.clip(end.astype(np.float64), -(2.0**128), 2.0**128)
            for end in (last, np.nextafter(last, np.float32(np.inf)))
        )
        boundary = sum(ends) / 2
        boundary = np.where(boundary.astype(np.float32) == last, boundary, np.nextafter(boundary, -np.inf))  # type: ignore[union-attr]
    return np.where(low < high, boundary, middle)


def _distinct_values(reader: Reader, features: np.ndarray, n_features: int, limit: int) -> dict[int, np.ndarray]:
    """The present values of those `features` that have at most `limit` of them."""
    if not len(features):
        return {}

    def collect(share: int) -> tuple[np.ndarray, np.ndarray]:
        tables, sizes = np.zeros((len(features), 4 << limit.bit_length()), np.int64), np.zeros(len(features), np.int64)
        table_of = np.full(n_features, -1, np.int32)
        table_of[features] = np.arange(len(features))
        for part in reader.shares[share]:
            if (sizes <= limit).any():
                reader.survey.collect_distinct(*reader.read(part).entries(), limit, tables, sizes, table_of)
        return tables, sizes

    collected, comm = reader.map(collect), reader.team.comm
    is_few = comm.allreduce(np.max([sizes for _, sizes in collected], axis=0), "max") <= limit
    tables = np.hstack([tables[is_few] for tables, _ in collected])
    places, columns = np.nonzero((tables != 0) & (tables != -1))
    found = np.concatenate(comm.allgather(np.column_stack([places, tables[places, columns]])))
    found = found[np.argsort(found[:, 0], kind="stable")]
    runs = np.split(found[:, 1].copy().view(np.float64), np.searchsorted(found[:, 0], np.arange(1, is_few.sum())))
    distinct = zip(features[is_few].tolist(), map(np.unique, runs), strict=False)
    return {feature: values for feature, values in distinct if len(values) <= limit}


def _bands(n_values: np.ndarray, n_workers: int) -> list[list[int]]:
    """Runs of features, each given by the edges that share it out evenly among the workers."""
    work = np.zeros(len(n_values) + 1, np.int64)
    np.cumsum(n_values + _FEATURE_COST, out=work[1:])
    n_shares = (int(work[-1]) // (_BAND * n_workers) + 1) * n_workers
    edges = np.searchsorted(work, np.linspace(0, work[-1], n_shares + 1).astype(np.int64)).tolist()
    return [edges[first : first + n_workers + 1] for first in range(0, n_shares, n_workers)]


def _sample(reader: Reader, keys: np.ndarray, ceilings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each feature's values start, with the end of the last, and the values. One pass counts, and one fills."""
    cursors, highest = np.zeros((len(reader.shares), len(ceilings) + 1), np.int64), int(ceilings.max(initial=0))
    values = reader.team.device.xp.empty(0)

    def visit(share: int) -> None:
        for part in reader.shares[share] if highest else ():
            reader.survey.sample(
                *reader.read(part).entries(), keys[part.rows], ceilings, highest, cursors[share, 1:], values
            )

    reader.map(visit)
    starts = cursors.sum(axis=0)
    values = reader.team.device.xp.empty(int(np.cumsum(starts, out=starts)[-1]))
    for own in cursors[::-1]:
        own[:] = np.subtract(starts, own, out=starts)
    del starts
    reader.map(visit)
    return cursors[-1], to_host(values)


def _interleaved(runs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Join several (lengths by feature, values by feature) into one."""
    if len(runs) == 1:
        return runs[0]
    lengths = np.sum([own for own, _ in runs], axis=0)
    cursors, joined = np.cumsum(lengths) - lengths, np.empty(lengths.sum())
    for own, values in runs:
        joined[np.repeat(cursors - (np.cumsum(own) - own), own) + np.arange(len(values))] = values
        cursors += own
    return lengths, joined


def _gaps(
    lengths: np.ndarray, values: np.ndarray, zero_weights: np.ndarray, max_bins: int, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    starts, n_gaps = np.concatenate([[0], np.cumsum(lengths)]), np.empty(len(lengths), np.int64)

    def choose(span: slice) -> np.ndarray:
        own = starts[span.start : span.stop + 1]
        survey.sort_runs(values, own)
        gaps, longest = np.empty((np.minimum(lengths[span], max_bins).sum(), 2)), lengths[span].max(initial=0) + 1
        scratch = np.empty(longest), np.empty(longest)
        return gaps[: survey.choose_gaps(values, own, zero_weights[span], max_bins, *scratch, n_gaps[span], gaps)]

    return n_gaps, np.concatenate(team.threads.spans(choose, len(lengths), 1 if len(values) > 2**15 else 2**15))
