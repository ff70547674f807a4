"""The kernels that move rows about, beside plain NumPy."""

import numpy as np
import pytest

from emberboost.backends.cpu import drawing, partition
from emberboost.data.hashing import mix
from emberboost.jit import Pool, kernel

route = kernel(lambda source, target, column, goes_left: partition._route(source, target, column, goes_left))


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 1])
def test_rows_go_to_their_sides_and_nowhere_else(share):
    rng = np.random.default_rng(0)
    column, goes_left = rng.integers(0, 256, 10_000, np.uint8), (rng.random(256) < share).astype(np.uint8)
    for n in [*range(40), *range(130, 150), 9001]:
        source, room = rng.permutation(10_000)[:n].astype(np.uint32), np.full(n + 32, 10**6, np.uint32)
        is_left = goes_left[column[source]] == 1
        assert route(source, room[16:-16], column, goes_left) == is_left.sum()
        assert room.tolist() == [*[10**6] * 16, *source[is_left], *source[~is_left][::-1], *[10**6] * 16]


@pytest.mark.parametrize("n_rows", [0, 1, 200_001])
@pytest.mark.parametrize("chance", [0.0, 0.3, 1.0, None])
def test_threads_draw_the_same_rows_in_order(n_rows, chance):
    rng = np.random.default_rng(0)
    keys, chances = rng.integers(0, 2**64, n_rows, np.uint64), rng.random(n_rows) if chance is None else np.r_[chance]
    is_drawn = (mix(keys ^ np.uint64(7)) >> np.uint64(11)) * 2.0**-53 < chances
    order = np.arange(n_rows + 5, dtype=np.uint32)
    with Pool(3) as threads:
        assert drawing.choose_rows(keys, 7, chances, order, np.empty(n_rows, np.uint32), threads) == is_drawn.sum()
    np.testing.assert_array_equal(
        order, np.r_[np.flatnonzero(is_drawn), np.flatnonzero(~is_drawn), n_rows : n_rows + 5]
    )
