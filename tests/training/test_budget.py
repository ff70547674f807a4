"""Case C11: too little memory for the data."""

import errno
import os
import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest

from emberboost.backends.cpu import dense, placement
from emberboost.data import Features
from emberboost.data.pages import Pages
from emberboost.data.store import FeatureStore
from emberboost.errors import ResourceError
from emberboost.training import budget
from tests.training.fitting import fit, mixed_rows


@pytest.mark.parametrize("n_bytes", [1, 300_000, 600_000])
def test_spilled_rows_and_paged_bins_give_the_same_model_and_leave_nothing(n_bytes, tmp_path, monkeypatch):
    X, y = mixed_rows(8000)
    given = {"max_iter": 3, "max_bins": 300, "subsample": 0.8, "batch_rows": 1000}
    expected = fit("regression", X, y, **given)
    monkeypatch.setattr(placement, "_SHARD_ROWS", 1000)
    monkeypatch.setattr(dense, "_PAGED_BYTES", 30_000)
    found = fit("regression", X, y, budget=n_bytes, spill_dir=str(tmp_path), threads=2, **given)
    assert found.to_bytes() == expected.to_bytes()
    assert not list(tmp_path.iterdir())


def test_an_array_past_the_budget_is_paged_from_a_file_with_no_name(tmp_path):
    pages = Pages(1000, str(tmp_path))
    kept, paged = pages.zeros((600,), np.uint8), pages.zeros((20, 30), np.uint8)
    paged[3] = 7
    assert (pages.n_paged, kept.sum(), paged.sum()) == (600, 0, 210)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(ResourceError, match=f"spilled to {tmp_path}, as the disk is full"):
        fit("regression", *mixed_rows(100), budget=1, spill_dir=str(tmp_path))


def test_what_cannot_spill_is_named_with_its_setting(monkeypatch):
    monkeypatch.setattr(budget, "_SMALL", 0)
    with pytest.raises(ResourceError, match=r"30,000 rows need 2 MiB that cannot spill.*raise memory_budget"):
        fit("regression", *mixed_rows(30_000), budget=2**20)


@pytest.mark.parametrize(
    ("task", "given"),
    [("classification", {}), ("regression", {"objective": "quantile", "quantiles": np.linspace(0.1, 0.9, 9).tolist()})],
)
def test_every_output_counts_towards_what_cannot_spill(task, given, monkeypatch):
    monkeypatch.setattr(budget, "_SMALL", 0)
    X, _ = mixed_rows(30_000)
    assert fit(task, X, np.arange(30_000) % 2, budget=2**22, max_iter=1).n_rounds == 1
    with pytest.raises(ResourceError, match="30,000 rows need 7 MiB that cannot spill"):
        fit(task, X, np.arange(30_000) % 9, budget=2**22, **given)


@pytest.mark.parametrize(("free", "n_kept"), [(2**40, 0), (2**20, 5)])
def test_rows_spill_early_only_to_a_disk_with_plenty_of_room(free, n_kept, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    batches = [Features.dense(np.full((10, 10), float(number))) for number in range(7)]
    with FeatureStore(5 * 800, str(tmp_path), spills_past=2 * 800) as store:
        indices = [store.append(batch) for batch in batches[:2]]
        store[0] = batches[0]
        assert store.n_bytes == 2 * 800
        indices += [store.append(batch) for batch in batches[2:]]
        assert store.n_bytes == n_kept * 800
        assert [store[index].values.mean() for index in indices] == indices
