"""The features of a batch of rows, dense or in CSR form."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from emberboost.data.arrays import beside, module_of, on_gpu
from emberboost.errors import DataError
from emberboost.jit import kernel

MAX_FEATURES = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Features:
    """Make one with `dense` or `sparse`. NaN is missing, and an entry absent from a sparse row has the value `absent`.

    A feature in `levels` is categorical: its value is an index into those names, which hold for this batch only.
    Dense values may be on a GPU.
    """

    n_rows: int
    n_features: int
    values: np.ndarray  # float32 or float64; (n_rows, n_features) in C order when dense, else flat.
    indices: np.ndarray | None = None  # int32, in any order within a row.
    indptr: np.ndarray | None = None  # int64, from 0.
    absent: float = 0.0
    levels: Mapping[int, pa.Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Arrow's buffers are read-only, and Numba would compile every kernel again for arrays that are not.
        for name in ("values", "indices", "indptr"):
            if isinstance(array := getattr(self, name), np.ndarray):
                object.__setattr__(self, name, _read_only(array))

    @classmethod
    def dense(cls, values: np.ndarray, missing: float = math.nan) -> "Features":
        """Wrap a matrix of numbers, with no copy if it is float32 or float64 in C order and `missing` is NaN."""
        return cls(len(values), values.shape[1], as_floats(values, missing), absent=absent_value(missing))

    @classmethod
    def sparse(
        cls, values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_features: int, missing: float = math.nan
    ) -> "Features":
        """Wrap CSR arrays, in which no row repeats an index. `indptr` may start past 0, as that of a slice does."""
        if n_features > MAX_FEATURES:
            raise DataError(f"The rows have {n_features:,} features: at most {MAX_FEATURES:,} are supported.")
        entries = slice(indptr[0], indptr[-1])
        values, indices = values[entries], indices[entries]
        if (np.diff(indptr) < 0).any() or not len(values) == len(indices) == indptr[-1] - indptr[0]:
            raise DataError("The sparse rows are malformed: their indices and values do not line up.")
        if len(indices) and not 0 <= indices.min() <= indices.max() < n_features:
            worst = indices.min() if indices.min() < 0 else indices.max()
            raise DataError(f"A sparse row has index {worst}, outside its size of {n_features}: correct the row.")
        return cls(
            len(indptr) - 1,
            n_features,
            as_floats(values, missing),
            np.ascontiguousarray(indices, np.int32),
            indptr.astype(np.int64) - indptr[0],
            absent_value(missing),
        )

    @property
    def n_bytes(self) -> int:
        arrays = (self.values, self.indices, self.indptr, *self.levels.values())
        return sum(array.nbytes for array in arrays if array is not None)

    def from_gpu(self, move: Callable[[np.ndarray], np.ndarray]) -> "Features":
        return replace(self, values=move(self.values)) if on_gpu(self.values) else self

    def take(self, rows: np.ndarray) -> "Features":
        """The rows where a Boolean mask is true."""
        n_rows = int(np.count_nonzero(rows))
        if self.indices is None or self.indptr is None:
            return replace(self, n_rows=n_rows, values=self.values[rows])
        lengths = np.diff(self.indptr)
        kept = np.repeat(rows, lengths)
        indptr = np.concatenate([[0], np.cumsum(lengths[rows])])
        return replace(self, n_rows=n_rows, values=self.values[kept], indices=self.indices[kept], indptr=indptr)

    def span(self, start: int, stop: int) -> "Features":
        """A run of rows, sharing this one's memory."""
        stop = min(stop, self.n_rows)
        if stop - start == self.n_rows:
            return self
        if self.indices is None or self.indptr is None:
            return replace(self, n_rows=stop - start, values=self.values[start:stop])
        indptr = self.indptr[start : stop + 1]
        values, indices = self.values[indptr[0] : indptr[-1]], self.indices[indptr[0] : indptr[-1]]
        return replace(self, n_rows=stop - start, values=values, indices=indices, indptr=indptr - indptr[0])

    def to_dense(self) -> "Features":
        if self.indices is None:
            return self
        return replace(self, values=self.columns(np.arange(self.n_features)), indices=None, indptr=None)

    def columns(self, features: np.ndarray) -> np.ndarray:
        """The values of some features, given in ascending order, as a new (n_rows, len(features)) matrix."""
        if self.indices is None or self.indptr is None:
            return self.values.take(beside(features, self.values), axis=1)
        block = np.full((self.n_rows, len(features)), self.absent, self.values.dtype)
        _scatter(self.values, locate(features, self.indices, self.n_features), self.indptr, block)
        return block

    def with_columns(self, features: np.ndarray, block: np.ndarray) -> "Features":
        """A copy with no levels, in which some features, given in ascending order, have the values in `block`."""
        if self.indices is None:
            values = self.values.copy()
            values[:, beside(features, values)] = block
            return replace(self, values=values, levels={})
        kept = locate(features, self.indices, self.n_features) < 0
        new_rows, new_places = np.nonzero(block != self.absent)
        rows = np.concatenate([self._entry_rows()[kept], new_rows])
        order = np.argsort(rows, kind="stable")
        return replace(
            self,
            values=np.concatenate([self.values[kept], block[new_rows, new_places]], dtype=self.values.dtype)[order],
            indices=np.concatenate([self.indices[kept], features[new_places]], dtype=np.int32)[order],
            indptr=np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=self.n_rows))]),
            levels={},
        )

    def narrowed(self, features: np.ndarray) -> "Features":
        """Only some features, given in ascending order, and numbered from 0."""
        if len(features) == self.n_features:
            return self
        if self.indices is None or self.indptr is None:
            return Features(self.n_rows, len(features), self.columns(features), absent=self.absent)
        place = locate(features, self.indices, self.n_features)
        kept = place >= 0
        if kept.all():
            return Features(self.n_rows, len(features), self.values, place, self.indptr, self.absent)
        indptr = np.concatenate([[0], np.cumsum(kept)])[self.indptr]
        return Features(self.n_rows, len(features), self.values[kept], place[kept], indptr, self.absent)

    def blocks(self, features: np.ndarray, n_values: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows, each with a dense matrix of some features that holds about `n_values`."""
        own, step = self, max(64, n_values // max(1, len(features)))
        if self.indices is not None:
            own, features = self.narrowed(features), np.arange(len(features))
        for start in range(0, self.n_rows, step):
            yield slice(start, start + step), own.span(start, start + step).narrowed(features).to_dense().values

    def entries(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Flat values, indices and indptr, for a kernel that takes either form. Dense rows have no indices."""
        if self.indptr is not None:
            return self.values, self.indices, self.indptr
        indptr = module_of(self.values).arange(self.n_rows + 1) * self.n_features
        return self.values.reshape(-1), None, indptr if on_gpu(indptr) else _read_only(indptr)

    def _entry_rows(self) -> np.ndarray:
        assert self.indptr is not None
        return np.repeat(np.arange(self.n_rows), np.diff(self.indptr))


def absent_value(missing: float) -> float:
    return math.nan if missing == 0 else 0.0


def as_floats(values: np.ndarray, missing: float) -> np.ndarray:
    """Numbers as float32, if that holds all values of their type, or else float64; `missing` becomes NaN."""
    dtype = np.dtype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
    floats = (
        module_of(values).ascontiguousarray(values, dtype)
        if on_gpu(values)
        else np.require(values, dtype, ["C", "A", "E"])
    )
    if math.isnan(missing):
        return floats
    with np.errstate(over="ignore"):
        own = values.dtype.type(missing) if values.dtype.kind == "f" else np.float64(missing)
    if np.isinf(own):
        return floats
    # Zero by its bits, because CuPy takes a subnormal float32 for 0; any other value as an array, because NumPy 1 would
    # round a scalar to the type of `floats`.
    is_missing = floats.view(f"u{dtype.itemsize}") << 1 == 0 if own == 0 else floats == beside(np.array([own]), floats)
    return np.where(is_missing, dtype.type(np.nan), floats)


def locate(features: np.ndarray, indices: np.ndarray, n_features: int) -> np.ndarray:
    """Each index's int32 place in the ascending `features`, or -1."""
    if len(features) == 0:
        return np.full(len(indices), -1, np.int32)
    if n_features <= 16 * len(indices):
        table = np.full(n_features, -1, np.int32)
        table[features] = np.arange(len(features), dtype=np.int32)
        return table.take(indices)
    place = np.searchsorted(features, indices).astype(np.int32)
    place[features.take(place, mode="clip") != indices] = -1
    return place


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _scatter(values: np.ndarray, places: np.ndarray, indptr: np.ndarray, block: np.ndarray) -> None:
    for row in range(len(block)):
        for entry in range(indptr[row], indptr[row + 1]):
            if places[entry] >= 0:
                block[row, places[entry]] = values[entry]
