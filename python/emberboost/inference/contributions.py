"""SHAP contributions and interactions. An absent feature is averaged out by the cover of the trees' nodes."""

from typing import Any

import numpy as np

from emberboost.backends.choice import device_of
from emberboost.backends.cpu.shap import EDGE, Trees, trace_paths
from emberboost.backends.layout import Layout
from emberboost.data import Features
from emberboost.data.arrays import beside, module_of, to_host
from emberboost.inference.predictor import Predictor

_BLOCK_ROWS = 256
_BLOCK_VALUES = 2**22  # Blocks are shorter where deep trees or many features would take more scratch than this.


class Explainer:
    """Works on the predictor's used features. Threads may share it, and a row's result depends on no other row."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, layout = predictor, predictor.layout
        self._values = np.where(predictor.model.forest.is_leaf, layout.values, 0.0)
        self._edges = _edges(layout)
        tree = predictor.model.forest.node_trees
        self._means = np.bincount(tree, self._values * self._edges["reach"], len(layout.roots))
        # n points are exact for a path with up to 2n features.
        self._n_points = (np.maximum.reduceat(self._edges["n_features"], layout.roots) + 1) // 2
        self._rules = _quadrature_rules(self._n_points)

    def fill(self, features: Features, rounds: range, margins: np.ndarray, out: np.ndarray) -> None:
        """Explain some rounds' trees, added to the starting (n_rows, n_outputs) `margins`.

        `out` holds zeros. It is (n_rows, n_outputs, n_used_features + 1) for contributions, and has one more such axis
        for interactions. The work is done on the device that holds it.
        """
        predictor, layout, n_outputs = self._predictor, self._predictor.layout, out.shape[1]
        trees = slice(rounds.start * n_outputs, rounds.stop * n_outputs)
        bias = out[:, :, -1] if out.ndim == 3 else out[:, :, -1, -1]
        bias[:] = margins + beside(self._means[trees].reshape(-1, n_outputs).sum(axis=0), margins)
        n_levels, n_points = int(layout.depths.max(initial=0)) + 1, self._rules.shape[2]
        step = int(np.clip(_BLOCK_VALUES // (2 * n_levels * n_points + out[:1].size + 1), 1, _BLOCK_ROWS))
        described = layout.steps, layout.sets, self._values, self._edges
        forest = Trees(*described, layout.roots[trees], self._n_points[trees], self._rules)
        device, start = device_of(out), 0
        for rows in predictor.prepare(features, device):
            step = max(1, len(rows)) if device.is_gpu else step
            for first in range(0, len(rows), step):
                columns = device.losses.as_doubles(beside(rows[first : first + step], out).T)
                n_used, n_rows = columns.shape
                singles = device.xp.zeros((n_outputs, n_used, n_rows))
                pairs = None if out.ndim == 3 else device.xp.zeros((n_outputs, n_used, n_used, n_rows))
                device.shap.explain_block(columns, forest, n_levels, singles, pairs)
                _store(singles, pairs, out[start : (start := start + n_rows)])


def spread(values: np.ndarray, used: np.ndarray, n_features: int, *, sparse: bool) -> Any:
    """What `fill` gave, over all features. One output has no axis of its own; sparse outputs come in a list."""
    n_rows, n_outputs, *used_shape = values.shape
    places, width = np.append(used, n_features).astype(np.int64), n_features + 1
    if sparse:
        from scipy.sparse import csr_matrix

        # The interactions of a row are flattened, as a sparse matrix has only two axes.
        indices = places if len(used_shape) == 1 else np.add.outer(places * width, places).ravel()
        shape, matrices = (n_rows, width ** len(used_shape)), []
        for output in range(n_outputs):
            narrow = csr_matrix(to_host(values[:, output]).reshape(n_rows, len(indices)))
            matrices.append(csr_matrix((narrow.data, indices[narrow.indices], narrow.indptr), shape))
        return matrices[0] if n_outputs == 1 else matrices
    if len(used) < n_features:
        narrow, values = values, module_of(values).zeros((n_rows, n_outputs, *[width] * len(used_shape)))
        grid: Any = (..., *np.ix_(*[beside(places, values)] * len(used_shape)))
        values[grid] = narrow
    return values[:, 0] if n_outputs == 1 else values


def _edges(layout: Layout) -> np.ndarray:
    nodes = layout.forest.nodes
    edges = np.zeros(len(nodes), EDGE)
    edges["parent"], edges["share"] = np.arange(len(nodes)), 1.0
    splits = np.flatnonzero(~layout.forest.is_leaf)
    children = layout.steps["left"][splits] + np.array([[0], [1]])
    covers = nodes["cover"][children].clip(0)
    totals = covers.sum(axis=0)
    edges["share"][children] = np.divide(covers, totals, out=np.full(covers.shape, 0.5), where=totals > 0)
    edges["parent"][children], edges["feature"][children] = splits, nodes["feature"][splits]
    trace_paths(edges)
    return edges


def _quadrature_rules(sizes: np.ndarray) -> np.ndarray:
    """Gauss-Legendre points and weights on [0, 1], laid out as `explain` wants them."""
    greatest = sizes.max(initial=0)
    rules = np.zeros((2, greatest + 1, greatest))
    for size in np.unique(sizes[sizes > 0]).tolist():
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[:, size, :size] = (points + 1) / 2, weights / 2
    return rules


def _store(singles: np.ndarray, pairs: np.ndarray | None, out: np.ndarray) -> None:
    if pairs is None:
        out[:, :, :-1] = singles.transpose(2, 0, 1)
        return
    halves = out[:, :, :-1, :-1]
    halves[:] = (pairs + pairs.transpose(0, 2, 1, 3)).transpose(3, 0, 1, 2) / 2
    diagonal = module_of(out).arange(singles.shape[1])
    halves[:, :, diagonal, diagonal] = singles.transpose(2, 0, 1) - halves.sum(axis=3)
