"""Made-up data of many shapes. Each has a noisy signal in which features interact, so that trees grow in full."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse

from integration.benchmarks import real_data
from integration.benchmarks.learners import Setup
from integration.benchmarks.real_data import Rows

N_HELD_OUT = 100_000


def signal(X, seed=0):
    """Of unit variance, from the first 24 columns of a dense matrix."""
    rng, X = np.random.default_rng(seed), X[:, :24]
    total = np.zeros(len(X), np.float32)
    for _ in range(12):
        a, b, c = (X[:, column] for column in rng.integers(0, X.shape[1], 3))
        total += rng.normal() * a * (b > 0) + rng.normal() * np.sin(2 * c)
    return (total - total.mean()) / total.std()


def labelled(X, strength, objective, rng, n_classes=10):
    noisy = strength(0) + rng.normal(size=X.shape[0]) / 2
    if objective == "multiclass":
        return Rows(X, np.argmax([2 * strength(k) + rng.gumbel(size=X.shape[0]) for k in range(n_classes)], axis=0))
    if objective == "ndcg":
        return Rows(X, np.digitize(noisy, [0, 0.8, 1.4, 2]), {"group": np.arange(X.shape[0]) // 50})
    if objective == "aft":  # Times past 2 are censored.
        return Rows(X, np.minimum(np.exp(noisy), 2), {"upper": np.where(np.exp(noisy) > 2, np.inf, np.exp(noisy))})
    if objective == "tweedie":
        return Rows(X, rng.gamma(rng.poisson(np.exp(strength(0) / 2 - 1))))
    return Rows(X, (noisy > 0) * 1.0 if objective == "binary" else noisy)


def dense(n_rows, objective, rng, n_features=28, missing=0.0, n_classes=10):
    X = rng.standard_normal((n_rows, n_features), np.float32)
    rows = labelled(X, partial(signal, X), objective, rng, n_classes)
    if missing:
        X[rng.random(X.shape, np.float32) < missing] = np.nan
    return rows


def few_valued(n_rows, objective, rng):
    """20 columns of 3 to 12 values, and 10 more that are one-hot encoded into 80."""
    counts = [rng.integers(0, size, n_rows) - size // 2 for size in rng.integers(3, 13, 20)]
    levels = [rng.integers(0, 8, n_rows) for _ in range(10)]
    X = np.array([*counts, *(own == level for own in levels for level in range(8))], np.float32).T.copy()
    return labelled(X, partial(signal, np.array([*counts[:14], *levels], np.float32).T - 0.5), objective, rng)


def categorical(n_rows, objective, rng):
    """16 numbers and 12 categories of 4 to 2,000 levels."""
    X, sizes = rng.standard_normal((n_rows, 16), np.float32), np.geomspace(4, 2000, 12).astype(int)
    codes = [(size * rng.random(n_rows) ** 2).astype(np.int32) for size in sizes]
    effects = np.array([rng.normal(size=size)[own] for size, own in zip(sizes, codes, strict=True)], np.float32)
    frame = pd.DataFrame(X).add_prefix("x").assign(**{f"c{i}": pd.Categorical(own) for i, own in enumerate(codes)})
    return labelled(frame, partial(signal, np.hstack([effects.T, X])), objective, rng)


def sparse(n_rows, objective, rng, width=1000, n_entries=10, zipf=None, counts=False):
    """Each feature, however rare, has an effect of its own."""
    size = n_rows * n_entries
    if zipf:  # By the inverse of the continuous distribution, cut off at the width.
        ranks = ((1 - rng.random(size) * (1 - width ** (1 - zipf))) ** (1 / (1 - zipf))).astype(np.int64) - 1
    else:
        ranks = rng.integers(0, width, size)
    values = np.ones(size, np.float32) if counts else rng.random(size, np.float32) + 0.5
    total = (np.sin(ranks * 12.9898) ** 15 * values).reshape(n_rows, -1).sum(axis=1)
    parts = values, (ranks * 1_000_003 % width).astype(np.int32), np.arange(n_rows + 1) * n_entries
    X = scipy.sparse.csr_matrix(parts, shape=(n_rows, width))
    X.sum_duplicates()
    return labelled(X, lambda _: (total - np.median(total)) / total.std(), objective, rng)


@dataclass(frozen=True)
class Workload:
    make: object
    n_rows: int = 1_000_000
    setup: Setup = field(default_factory=Setup)
    validates: bool = False

    def rows(self):
        """The training rows and the held-out ones."""
        if isinstance(self.make, str):
            return real_data.load(self.make).split(0)
        n_held = min(N_HELD_OUT, max(20_000, self.n_rows // 5))
        rows = self.make(self.n_rows + n_held, self.setup.objective, np.random.default_rng(0))
        return rows.take(slice(self.n_rows)), rows.take(slice(self.n_rows, None))


BASE = Workload(dense)
TEXT = partial(sparse, width=2**18, n_entries=40, zipf=1.1, counts=True)
LONG_TAIL = partial(sparse, width=50_000_000, zipf=1.1, counts=True)
LARGE = {
    "1M x 28": BASE,
    "10M x 28": replace(BASE, n_rows=10_000_000),
    "100k x 1000": Workload(partial(dense, n_features=1000), 100_000),
    "depth 10": replace(BASE, setup=Setup(depth=10)),
    "255 leaves": replace(BASE, setup=Setup(depth=None, leaves=255)),
    "10 classes": Workload(dense, 200_000, Setup("multiclass")),
    "30% missing": Workload(partial(dense, missing=0.3)),
    "few values": Workload(few_valued),
    "sparse 1%": Workload(sparse),
    "sampling": replace(BASE, setup=Setup(subsample=0.7, colsample=0.7)),
    "validation": replace(BASE, validates=True),
    "500 rounds": replace(BASE, setup=Setup(rounds=500)),
}
FEATURES = {
    "categorical": Workload(categorical, 500_000),
    "ranking": Workload(dense, 500_000, Setup("ndcg")),
    "quantile": Workload(dense, 500_000, Setup("quantile")),
    "tweedie": Workload(dense, 500_000, Setup("tweedie")),
    "survival": Workload(dense, 500_000, Setup("aft")),
    "hashed text": Workload(TEXT, 200_000),
    "3M x 8": Workload(partial(dense, n_features=8), 3_000_000, Setup("squared_error")),
    "300k x 120, depth 8": Workload(partial(dense, n_features=120), 300_000, Setup("squared_error", depth=8)),
    "150k x 60, 4 classes": Workload(partial(dense, n_features=60, n_classes=4), 150_000, Setup("multiclass", depth=4)),
    "2M x 18, 31 leaves": Workload(partial(dense, n_features=18), 2_000_000, Setup(depth=None, leaves=31)),
    "120k x 350, depth 5": Workload(partial(dense, n_features=350, missing=0.1), 120_000, Setup("tweedie", depth=5)),
    "600k x 45, depth 7": Workload(partial(dense, n_features=45), 600_000, Setup("squared_error", depth=7)),
}
REAL = {name: Workload(name, setup=Setup(objective)) for name, objective in real_data.OBJECTIVES.items()}
