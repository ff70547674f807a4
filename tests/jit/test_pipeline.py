import numpy as np

from emberboost.jit import from_bits, inline, kernel, to_bits


@inline
def next_up(x):
    return from_bits(to_bits(x) + 1)


@inline
def twice_up(x):
    return next_up(next_up(x))


def test_kernels_share_nested_helpers_that_have_no_code_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("EMBERBOOST_CACHE_DIR", str(tmp_path))

    def once(x):
        return next_up(x)

    def thrice(x):
        return twice_up(next_up(x))

    for n_hits in (0, 1):  # Compiled, and then loaded.
        first, second = kernel(once), kernel(thrice)
        assert (first(1.0), second(1.0)) == (np.nextafter(1.0, 2), 1 + 3 * 2.0**-52)
        assert sum(second.stats.cache_hits.values()) == n_hits
