"""Drawing a round's sample of rows."""

from itertools import accumulate
from typing import Any

import numpy as np

from emberboost.data.hashing import mix
from emberboost.jit import Pool, i64, inline, kernel, select, u64


@inline
def is_drawn(key: Any, salt: int, chance: float) -> bool:
    return i64(mix(key ^ u64(salt)) >> u64(11)) * 2.0**-53 < chance


def choose_rows(
    keys: np.ndarray, salt: int, chances: np.ndarray, order: np.ndarray, spare: np.ndarray, threads: Pool
) -> int:
    """Put the rows that a round takes at the front of `order` and the others after them. One chance may serve all."""
    drawn = threads.spans(lambda span: (span, _draw(keys, salt, chances, span.start, spare[span])), len(keys))
    starts = [0, *accumulate(n for _, n in drawn)]

    def move(part: int) -> None:
        (span, n), start = drawn[part], starts[part]
        order[start : start + n] = spare[span][:n]
        order[starts[-1] - start :][span.start : span.stop - n] = spare[span][n:][::-1]

    threads.map(move, range(len(drawn)))
    return starts[-1]


@kernel
def _draw(keys: np.ndarray, salt: int, chances: np.ndarray, first: int, out: np.ndarray) -> int:
    """Fill `out` with the rows from `first` on: those that are drawn from its front, and the others from its back."""
    n = 0
    for i in range(len(out)):
        row = u64(first + i)
        is_taken = is_drawn(keys[row], salt, chances[row if len(chances) > 1 else u64(0)])
        out[u64(select(is_taken, n, len(out) - 1 + n - i))] = row
        n += is_taken
    return n
