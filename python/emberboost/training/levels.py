"""Which levels each categorical feature keeps: the commonest in the training rows, by exact count and then by name."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from emberboost.data.arrays import to_host
from emberboost.data.categories import UNKNOWN, codes_and_names
from emberboost.data.hashing import text_keys
from emberboost.data.store import names_from_bytes, names_to_bytes
from emberboost.training.team import Team

MAX_LEVELS = 8191  # Rarer levels are missing.
_NONE = pa.table({"name": pa.array([], pa.large_string()), "count": pa.array([], pa.int64())})


class LevelCounter:
    """Counts one feature's levels. It holds each distinct name about twice at most, however many rows repeat it."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._tables = [_NONE]
        self._n_unmerged = 0

    def add(self, column: np.ndarray, names: pa.Array | None) -> None:
        codes, names = codes_and_names(column, names, self._what)
        counts = to_host(np.bincount(codes, minlength=len(names) + 1))[:-1]
        self._tables.append(
            pa.table({"name": names.cast(pa.large_string()), "count": counts}).filter(pa.array(counts > 0))
        )
        self._n_unmerged += len(self._tables[-1])
        if self._n_unmerged > max(2**16, len(self._tables[0])):
            self._tables, self._n_unmerged = [_merged(self._tables)], 0

    def kept(self, team: Team) -> tuple[str, ...]:
        """Each worker totals the names whose keys it owns, so that no worker sees them all."""
        own = _merged(self._tables)
        own = own.filter(pc.not_equal(own["name"], UNKNOWN))
        if team.comm.n_workers > 1:
            owners = team.owners(text_keys(own["name"].combine_chunks()))
            parts = [own.filter(pa.array(owners == rank)) for rank in range(team.comm.n_workers)]
            own = _commonest(_merged(map(_unpacked, team.comm.alltoall([_packed(part) for part in parts]))))
            own = pa.concat_tables(map(_unpacked, team.comm.allgather(_packed(own))))
        return tuple(_commonest(own)["name"].to_pylist())


def _merged(tables: Iterable[pa.Table]) -> pa.Table:
    summed = pa.concat_tables(tables).group_by("name", use_threads=False).aggregate([("count", "sum")])
    return pa.table({"name": summed["name"], "count": summed["count_sum"]})


def _commonest(table: pa.Table) -> pa.Table:
    if len(table) > MAX_LEVELS:
        least = np.partition(table["count"].to_numpy(), -MAX_LEVELS)[-MAX_LEVELS]
        table = table.filter(pc.greater_equal(table["count"], least))
    return table.sort_by([("count", "descending"), ("name", "ascending")])[:MAX_LEVELS]


def _packed(table: pa.Table) -> np.ndarray:
    numbers = np.append(len(table), table["count"].to_numpy()).astype("<i8")
    return np.frombuffer(numbers.tobytes() + names_to_bytes(table["name"].combine_chunks()), np.uint8)


def _unpacked(packed: np.ndarray) -> pa.Table:
    data = packed.tobytes()
    counts = np.frombuffer(data, "<i8", int.from_bytes(data[:8], "little"), 8)
    return pa.table({"name": names_from_bytes(data[8 + counts.nbytes :]), "count": counts})
