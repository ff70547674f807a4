"""Reading a worker's batches: their features go to a store, and all else into arrays with the training rows first."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from emberboost.backends.device import Device
from emberboost.data import TRAIN, Batch, Columns
from emberboost.data.arrays import beside, on_gpu, to_host
from emberboost.data.store import FeatureStore
from emberboost.errors import DataError
from emberboost.training.team import Team

MAX_ROWS = 2**31 - 1  # On one worker.


@dataclass(frozen=True)
class Part:
    """A batch in the store, and the worker's rows that it holds."""

    index: int
    rows: slice
    is_training: bool


@dataclass(frozen=True)
class Loaded:
    n_features: int
    is_sparse: bool  # Whether every batch on every worker is.
    parts: list[Part]
    columns: dict[str, np.ndarray]  # The fields of Batch that are given on any worker. Labels may still be strings.
    subsets: dict[str, slice]  # "train", then each evaluation set that has rows on any worker.
    n_training: int  # On all workers.
    named: list[set[int]]  # By declared subset: the features that come with named levels on any worker.


def load(batches: Iterable[Batch], described: Columns, store: FeatureStore, team: Team) -> Loaded:
    """Rows of weight 0 are dropped, so that they shape nothing."""
    names = ("train", *described.evaluation_sets)
    pieces: list[list[tuple[int, int, dict[str, np.ndarray]]]] = [[] for _ in names]
    widths, is_sparse, n_weightless = set(), True, 0
    named: list[set[int]] = [set() for _ in names]
    for batch in batches:
        batch = batch.from_gpu(team.device.xp.asarray if team.device.is_gpu else to_host)
        _check_lengths(batch, described)
        if batch.features.n_rows == 0:
            continue
        widths.add(batch.features.n_features)
        _check_widths(widths, described)
        is_sparse &= batch.features.indices is not None
        subset = _subsets(batch, described)
        if batch.weight is not None:
            weight = as_numbers(
                team.device.put(batch.weight) if on_gpu(batch.weight) else batch.weight, "weight", described
            )
            subset = beside(subset, weight)
            require(weight, (weight >= 0) & (weight < np.inf), described.describe("weight"), "finite and 0 or more")
            n_weightless += int(np.count_nonzero((weight == 0) & (subset == TRAIN)))
            subset = np.where(weight == 0, -1, subset)
        for number in range(len(names)):
            if (chosen := subset == number).any():
                own = batch if chosen.all() else batch.take(chosen)
                named[number].update(f for f, levels in own.features.levels.items() if len(levels) or number == TRAIN)
                # Copies, because a view would keep alive the whole Arrow batch that a spill is meant to free.
                columns = {name: column.copy() for name, column in own.columns().items() if name != "subset"}
                pieces[number].append((store.append(own.features), own.features.n_rows, columns))

    ordered = [piece for subset_pieces in pieces for piece in subset_pieces]
    sizes = [sum(n_rows for _, n_rows, _ in subset_pieces) for subset_pieces in pieces]
    if sum(sizes) > MAX_ROWS:
        raise DataError(f"A worker has {sum(sizes):,} rows, and takes at most {MAX_ROWS:,}: use more workers.")
    shapes = {name: column.shape[1:] for _, _, columns in ordered for name, column in columns.items()}
    reports = team.gather([sorted(widths), is_sparse, sizes, n_weightless, shapes, list(map(sorted, named))])
    widths = {width for report in reports for width in report[0]}
    totals = [sum(report[2][number] for report in reports) for number in range(len(names))]
    _check_rows(totals, sum(report[3] for report in reports), described)
    _check_widths(widths, described)
    shapes = {name: tuple(shape) for report in reports for name, shape in report[4].items()}
    edges = [0, *accumulate(n_rows for _, n_rows, _ in ordered)]
    spans = [slice(*edge) for edge in pairwise([0, *accumulate(sizes)])]
    return Loaded(
        n_features=widths.pop(),
        is_sparse=all(report[1] for report in reports),
        parts=[
            Part(piece[0], slice(*edge), edge[0] < sizes[0])
            for piece, edge in zip(ordered, pairwise(edges), strict=True)
        ],
        columns={name: _joined(ordered, name, shape, described, team.device) for name, shape in shapes.items()},
        subsets={name: span for name, span, total in zip(names, spans, totals, strict=True) if total},
        n_training=totals[0],
        named=[{f for report in reports for f in report[5][number]} for number in range(len(names))],
    )


def require(values: np.ndarray, holds: np.ndarray, column: str, rule: str) -> None:
    """Raise, naming the column and the first value for which the rule does not hold."""
    if not holds.all():
        value = values[~holds].tolist()[0]
        shown = "a null or NaN" if value is None or value != value else repr(value)
        raise DataError(f"{column} holds {shown}, but every value must be {rule}: correct or drop those rows.")


def as_numbers(values: np.ndarray, name: str, described: Columns) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise DataError(f"{described.describe(name)} holds {values.ravel()[:1].tolist()[0]!r}: it must hold numbers.")
    return values.astype(np.float64, copy=False)


def _subsets(batch: Batch, described: Columns) -> np.ndarray:
    if batch.subset is None:
        return np.zeros(batch.features.n_rows, np.int8)
    known = np.isin(batch.subset, beside(np.arange(1 + len(described.evaluation_sets)), batch.subset))
    require(batch.subset, known, described.describe("subset").replace("Subset", "Validation"), "true or false")
    return batch.subset.astype(np.int16)


def _joined(
    pieces: list[tuple[int, int, dict[str, np.ndarray]]],
    name: str,
    shape: tuple[int, ...],
    described: Columns,
    device: Device,
) -> np.ndarray:
    """A column of all rows, which is on the device if it holds numbers."""
    arrays = []
    for _, n_rows, columns in pieces:
        if name not in columns and name != "weight":
            raise DataError(f"{described.describe(name)} is given for some rows only: give it for validation rows too.")
        arrays.append(columns.pop(name) if name in columns else np.ones(n_rows))
        if arrays[-1].shape[1:] != shape:
            sizes = f"{np.prod(arrays[-1].shape[1:], dtype=int)} and {np.prod(shape, dtype=int)}"
            raise DataError(f"{described.describe(name)} has rows of sizes {sizes}: give every row the same size.")
    if len({array.dtype.kind in "OSU" for array in arrays}) > 1:
        # A batch of nothing but nulls has no type of its own, so that is the likelier cause.
        arrays = [to_host(array).astype(object) for array in arrays]
    if any(map(on_gpu, arrays)):
        return np.concatenate([device.put(array) for array in arrays])
    joined = np.concatenate(arrays) if arrays else np.empty((0, *shape), bool)
    return device.put(joined) if joined.dtype.kind in "biuf" else joined


def _check_lengths(batch: Batch, described: Columns) -> None:
    for name, column in batch.columns().items():
        most_axes = 2 if name in ("label", "base_margin") else 1
        if column.shape[:1] != (batch.features.n_rows,) or column.ndim > most_axes or (len(column) and not column.size):
            raise DataError(
                f"{described.describe(name)} has shape {column.shape} for {batch.features.n_rows} rows: "
                "give one value a row."
            )


def _check_widths(widths: set[int], described: Columns) -> None:
    if len(widths) > 1:
        raise DataError(
            f"{described.describe('features')} has rows of sizes {min(widths)} and {max(widths)}: "
            "give every row the same size."
        )
    if 0 in widths:
        raise DataError(f"{described.describe('features')} has rows of size 0: give at least one feature.")


def _check_rows(totals: list[int], n_weightless: int, described: Columns) -> None:
    if totals[0]:
        return
    if n_weightless:
        raise DataError(f"{described.describe('weight')} is 0 in every training row: not all weights may be zero.")
    if any(totals):
        raise DataError(
            f"There are no training rows: all {sum(totals)} rows are validation rows. Leave some for training."
        )
    raise DataError("There are no rows to train on: the input is empty.")
