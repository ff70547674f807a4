"""A row's gradient and hessian as the integers that histograms sum.

On the wide scale they stay float32, and are rounded whenever they are read. On the narrow scale each pair is
overwritten with one int64 *word*, whose high half is the gradient and whose low half is the hessian, so that one
addition sums both. A sum of words is right while neither half overflows: the *load* is a bound on both.
"""

import numpy as np

from emberboost.backends.records import NARROW_BITS
from emberboost.jit import i32, i64, inline, kernel, read_lanes, write_bits

FULL_LOAD = 2**31 - 2**NARROW_BITS
Scales = tuple[np.float32, np.float32, bool]  # The last says whether the pairs are words.


@inline
def scales_of(tree: np.void) -> Scales:
    return tree["scale_g"], tree["scale_h"], tree["is_narrow"] != 0


@inline
def word_at(pairs: np.ndarray, row: int) -> int:
    return read_lanes(pairs, 2 * row, (0,))[0]


@inline
def halves(word: int) -> tuple[int, int]:
    return word >> 32, word & 0xFFFFFFFF


@inline
def load_of(word: int) -> int:
    """No less than either half's magnitude."""
    return abs(word >> 32) | word & 0xFFFFFFFF


@inline
def rounded(pairs: np.ndarray, row: int, scales: Scales) -> tuple[int, int]:
    """Every row has some hessian, so a bin is empty exactly when its hessian is 0."""
    return i64(pairs[2 * row] * scales[0]), max(i64(pairs[2 * row + 1] * scales[1]), 1)


@inline
def quantised(pairs: np.ndarray, row: int, scales: Scales) -> tuple[int, int]:
    """A row's integers, on either scale."""
    return halves(word_at(pairs, row)) if scales[2] else rounded(pairs, row, scales)


@kernel
def make_words(pairs: np.ndarray, scales: Scales) -> tuple[int, int]:
    """Round pairs in place, by way of int32, which AVX2 converts in vectors. Returns their sums."""
    total_g, total_h = 0, 0
    for row in range(len(pairs) // 2):
        g, h = i32(pairs[2 * row] * scales[0]), max(i32(pairs[2 * row + 1] * scales[1]), i32(1))
        write_bits(pairs, 2 * row, h)
        write_bits(pairs, 2 * row + 1, g)
        total_g, total_h = total_g + g, total_h + h
    return total_g, total_h


@kernel
def plant_rows(
    order: np.ndarray, n_summed: int, pairs: np.ndarray, scales: Scales, rows: np.ndarray
) -> tuple[int, int]:
    """Copy some of a round's rows to a root, and sum the first `n_summed` of them."""
    for i in range(len(order)):
        rows[i] = order[i]
    g, h = 0, 0
    for i in range(min(n_summed, len(order))):
        row_g, row_h = quantised(pairs, order[i], scales)
        g, h = g + row_g, h + row_h
    return g, h
