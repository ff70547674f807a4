"""Two Dask workers in this process, on one card."""

import numpy as np
import pytest

distributed = pytest.importorskip("distributed", reason="needs the dask extra")

import dask.array as da  # noqa: E402

from emberboost import sklearn as local  # noqa: E402
from emberboost.dask import GBClassifier, predict  # noqa: E402

PARAMS = {"max_iter": 2, "max_depth": 3}
X = np.random.default_rng(0).normal(size=(300, 4))
LABELS = (X[:, 0] > X[:, 1]).astype(int)


@pytest.fixture(scope="module")
def client():
    with distributed.Client(processes=False, n_workers=2, dashboard_address="127.0.0.1:0") as connected:
        yield connected


@pytest.fixture(scope="module")
def expected():
    return local.GBClassifier(**PARAMS).fit(X, LABELS)


def test_cupy_chunks_go_in_and_come_out(client, cupy, expected):
    rows, labels = (da.from_array(one, 100).map_blocks(cupy.asarray, meta=cupy.asarray(one[:0])) for one in (X, LABELS))
    model = GBClassifier(device="cuda", n_workers=2, **PARAMS).fit(rows, labels)
    assert model.booster_.to_bytes() == expected.booster_.to_bytes()
    for found, wanted in [
        (model.predict(rows), expected.predict(X)),
        (model.predict_proba(rows), expected.predict_proba(X)),
        (predict(model, rows, "contributions"), expected.booster_.predict(X, "contributions")),
    ]:
        assert isinstance(found._meta, cupy.ndarray)
        np.testing.assert_allclose(found.compute().get(), wanted, atol=1e-12)
    assert model.score(rows, labels) == expected.score(X, LABELS)


def test_host_chunks_are_scored_on_the_card_and_come_back(client, expected):
    found = predict(expected, da.from_array(X, 100), device="cuda").compute()
    assert isinstance(found, np.ndarray)
    np.testing.assert_array_equal(found, expected.booster_.predict(X))
