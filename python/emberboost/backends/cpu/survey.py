"""Kernels that read raw features on the way to cuts.

They take `Features.entries()`, so one loop serves dense and sparse rows. A value is *present* if it is neither 0 nor
NaN; zeros and missing values are only counted.
"""

from typing import Any

import numpy as np

from emberboost.data.hashing import mix
from emberboost.jit import inline, kernel, to_bits, u32, u64

_SHORT_RUN = 32


@inline
def _feature(indices: np.ndarray | None, start: int, i: int) -> int:
    return i if indices is None else u32(indices[start + i])


@inline
def is_present(value: float) -> bool:
    return (value < 0) | (value > 0)


@inline
def described(value: float, salt: Any, absent_is_zero: bool) -> tuple[bool, bool, int]:
    """Whether a value is present, whether it is the one of 0 and NaN that an absent entry is not, and its key."""
    present = is_present(value)
    other = (value != value) if absent_is_zero else (value == 0)
    scrambled = mix(u64(to_bits(value) if present else 0) ^ salt)
    return present, other, scrambled if present | other else u64(0)


@inline
def hashed(value: float) -> tuple[int, int]:
    """What stands for a value in a hash set, and where its search starts."""
    # Zeros and NaNs take a sentinel's place, since a branch on them would often be mispredicted.
    bits = to_bits(value) if is_present(value) else -1
    return bits, ((u64(bits) >> u64(32) ^ u64(bits)) * u64(0x9E3779B97F4A7C15)) >> u64(48)


@kernel
def tally(
    values: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    absent_is_zero: bool,
    salts: np.ndarray,  # By feature.
    n_present: np.ndarray,
    n_other: np.ndarray,
    keys: np.ndarray,  # By row: a sum over its entries, so their order and any stored zeros do not matter.
) -> None:
    for row in range(len(keys)):
        start = indptr[row]
        own = values[start : indptr[row + 1]]
        key = u64(0)
        for i in range(len(own)):
            feature = _feature(indices, start, i)
            present, other, own_key = described(np.float64(own[i]), salts[feature], absent_is_zero)
            n_present[feature] += present
            n_other[feature] += other
            key += own_key
        keys[row] = key


@kernel
def collect_distinct(
    values: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    limit: int,
    tables: np.ndarray,  # Open hash sets in which 0 is free; their width is a power of two above `limit` + 1.
    sizes: np.ndarray,
    table_of: np.ndarray,  # By feature; -1 for none, which it becomes once the set holds more than `limit` values.
) -> None:
    mask = u64(tables.shape[1] - 1)
    for row in range(len(indptr) - 1):
        start = indptr[row]
        own = values[start : indptr[row + 1]]
        for i in range(len(own)):
            value, feature = np.float64(own[i]), _feature(indices, start, i)
            if table_of[feature] < 0:
                continue
            table = u32(table_of[feature])
            bits, at = hashed(value)
            while tables[table, at & mask] != bits:
                if tables[table, at & mask] == 0:
                    tables[table, at & mask] = bits
                    sizes[table] += bits != -1
                    if sizes[table] > limit:
                        table_of[feature] = -1
                    break
                at += u64(1)


@kernel
def sample(
    values: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    keys: np.ndarray,
    ceilings: np.ndarray,  # By feature: a present value is taken if its row's key is below this.
    highest: int,
    cursors: np.ndarray,  # By feature: where its next value goes in `out`. With an empty `out`, they only count.
    out: np.ndarray,
) -> None:
    for row in range(len(keys)):
        key = keys[row]
        if key >= highest:
            continue
        start = indptr[row]
        own = values[start : indptr[row + 1]]
        for i in range(len(own)):
            feature = _feature(indices, start, i)
            if key < ceilings[feature] and is_present(own[i]):
                if len(out):
                    out[cursors[feature]] = own[i]
                cursors[feature] += 1


def sort_runs(values: np.ndarray, starts: np.ndarray) -> None:
    """Sort each long run; `choose_gaps` sorts the short ones, of which wide data has too many for Python."""
    for run in np.flatnonzero(np.diff(starts) > _SHORT_RUN).tolist():
        values[starts[run] : starts[run + 1]].sort()


@kernel
def choose_gaps(
    values: np.ndarray,
    starts: np.ndarray,  # Of each feature's run of present values.
    zero_weights: np.ndarray,  # How many sampled values each feature's zeros are worth.
    max_bins: int,
    distinct: np.ndarray,  # Scratch, one longer than the longest run.
    weights: np.ndarray,  # The same.
    n_gaps: np.ndarray,  # By feature.
    gaps: np.ndarray,  # (enough, 2): the values on either side of each cut.
) -> int:
    """Cut each feature into bins of about equal weight; a value that outweighs a bin gets one to itself."""
    n_out = 0
    for feature in range(len(n_gaps)):
        run = values[starts[feature] : starts[feature + 1]]
        if len(run) <= _SHORT_RUN:
            for i in range(1, len(run)):
                while i > 0 and run[i - 1] > run[i]:
                    run[i - 1], run[i] = run[i], run[i - 1]
                    i -= 1
        n, zeros = 0, zero_weights[feature]
        for i in range(len(run) + 1):
            if zeros > 0 and (i == len(run) or run[i] > 0):
                distinct[n], weights[n] = 0.0, zeros
                n, zeros = n + 1, 0.0
            if i < len(run):
                if n == 0 or distinct[n - 1] != run[i]:
                    distinct[n], weights[n] = run[i], 0.0
                    n += 1
                weights[n - 1] += 1

        heavy = 0.0 if n <= max_bins else (len(run) + zero_weights[feature]) / max_bins
        light_bins, light_weight = max_bins, 0.0
        for i in range(n):
            light_bins -= weights[i] >= heavy
            light_weight += weights[i] if weights[i] < heavy else 0.0
        first, filled = n_out, 0.0
        for i in range(n - 1):
            is_heavy = weights[i] >= heavy
            filled += 0.0 if is_heavy else weights[i]
            share = light_weight / max(light_bins, 1)
            closes = filled + 0.5 * weights[i + 1] >= share and light_bins > 1
            if closes:
                # Wait for a gap that float32 can hold, if one comes within a quarter of a bin: exports need that.
                ahead = distinct[min(i + 2 + n // (4 * max_bins), n - 1)]
                closes = not np.float32(distinct[i]) == np.float32(distinct[i + 1]) != np.float32(ahead)
            if (is_heavy or closes) and n_out - first < max_bins - 1:
                gaps[n_out, 0], gaps[n_out, 1] = distinct[i], distinct[i + 1]
                n_out += 1
                light_bins -= not is_heavy
                light_weight, filled = light_weight - filled, 0.0
        n_gaps[feature] = n_out - first
    return n_out
