from unittest import mock

from emberboost.data import heap


def test_eager_trimming_comes_back_when_the_last_fit_ends(monkeypatch):
    settings = {}
    monkeypatch.setattr(heap, "_GLIBC", mock.Mock(mallopt=settings.__setitem__))
    monkeypatch.delenv("MALLOC_MMAP_THRESHOLD_", raising=False)
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    with heap.reusing_freed_memory():
        assert not settings
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    with heap.reusing_freed_memory():
        with heap.reusing_freed_memory():
            pass
        assert settings[heap._TRIM_THRESHOLD] > 65536
    assert settings[heap._TRIM_THRESHOLD] == 65536
