"""Which features a node may split on, and in which direction: column sampling and constraints."""

import numpy as np

from emberboost.backends.records import Allowed
from emberboost.data.hashing import mix
from emberboost.errors import ParameterError
from emberboost.jit import i64, kernel, u64
from emberboost.objectives.arithmetic import log
from emberboost.params import Settings
from emberboost.training.dataset import Dataset
from emberboost.training.schema import indices_of, per_feature

_TREE, _LEVEL, _NODE = (np.uint64(2**40 * tag) for tag in (1, 2, 3))
_ALL = np.empty((1, 0), bool)
_DRAWS_AT_ONCE = 2**20


class Permissions:
    """Works on the dataset's usable features. Draws are keyed by the features' original indices."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        schema, self._originals, self._settings = dataset.schema, dataset.originals, settings
        signs = per_feature(schema, settings, "monotone_constraints")
        if clash := [feature for feature in schema.categories if signs.get(feature)]:
            raise ParameterError(
                f"{settings.spelled('monotone_constraints')} orders {schema.describe(clash[0])}, whose categories have "
                "no order: drop that constraint, or give the feature as a number."
            )
        self.signs = self._spread(signs, np.int8(0))
        weights = per_feature(schema, settings, "feature_weights")
        if len(weights) == schema.n_features and not any(weights.values()):
            raise ParameterError(f"{settings.spelled('feature_weights')} is 0 for every feature: give some a weight.")
        self._weights = self._spread(weights, np.float64(1)) if weights else None
        groups = [
            indices_of(group, schema, settings, "interaction_constraints")
            for group in settings.interaction_constraints or ()
        ]
        self._members = np.array([np.isin(self._originals, group) for group in groups]) if groups else None
        self._samples = min(settings.colsample_by_tree, settings.colsample_by_level, settings.colsample_by_node) < 1
        self._salts = mix(self._originals.astype(np.uint64)) if self._samples else np.empty(0, np.uint64)
        self.allows_all = not (self._samples or groups or any(signs.values()))

    def plant(self, keys: np.ndarray) -> None:
        """Begin trees whose roots, node 0 onwards, have these keys."""
        self._keys = keys.copy()
        # By node: the groups that hold every feature on its path, and the feature of its parent's split.
        self._paths: dict[int, tuple[np.ndarray, int]] = {}
        if self._samples or self._members is not None:
            candidates = np.ones(len(self._originals), bool) if self._weights is None else self._weights > 0
            self._by_tree = self._draw(
                keys ^ _TREE, candidates[None], np.zeros(len(keys), np.int64), self._settings.colsample_by_tree
            )

    def descend(self, parents: np.ndarray, nodes: np.ndarray, splits: np.ndarray) -> None:
        if self._members is not None:
            described = zip(
                parents.tolist(), nodes["left"][parents].tolist(), splits["feature"][parents].tolist(), strict=True
            )
            for parent, left, feature in described:
                groups = self._members[:, feature] & (self._paths[parent][0] if parent in self._paths else True)
                self._paths[left] = self._paths[left + 1] = groups, feature

    def allowed(self, jobs: np.ndarray, nodes: np.ndarray) -> Allowed:
        """Nodes share a mask where they can, since wide data has millions of features."""
        if not self._samples and self._members is None:
            return Allowed(self.signs, _ALL, np.zeros(jobs.shape, np.int64), _ALL)
        ids, settings = np.maximum(jobs.reshape(-1), 0), self._settings
        masks, mask_of = self._by_tree, nodes["tree"][ids].astype(np.int64)
        if settings.colsample_by_level < 1:
            levels, mask_of = np.unique(nodes["depth"][ids].astype(np.int64) << 32 | mask_of, return_inverse=True)
            trees, depths = levels & 2**32 - 1, (levels >> 32).astype(np.uint64)
            masks = self._draw(self._keys[trees] ^ _LEVEL ^ depths, masks, trees, settings.colsample_by_level)
        if settings.colsample_by_node < 1 or self._members is not None:
            masks = self._draw(nodes["key"][ids] ^ _NODE, masks, mask_of, settings.colsample_by_node)
            mask_of = np.arange(len(ids))
        if self._members is not None:
            for mask, node in zip(masks, ids.tolist(), strict=True):
                if node in self._paths:
                    groups, feature = self._paths[node]
                    reachable = self._members[groups].any(axis=0)
                    reachable[feature] = True
                    mask &= reachable
        return Allowed(
            self.signs, masks, mask_of.reshape(-1, 2), self._by_tree if settings.colsample_by_tree < 1 else _ALL
        )

    def _draw(self, keys: np.ndarray, candidates: np.ndarray, of: np.ndarray, share: float) -> np.ndarray:
        """For each key, a share of the row of candidates that `of` gives it. Every row has as many candidates."""
        n_candidates = np.count_nonzero(candidates[0])
        n = max(1, round(share * n_candidates))
        if n >= n_candidates:
            return candidates[of]
        step, masks = max(1, _DRAWS_AT_ONCE // len(self._salts)), np.empty((len(keys), len(self._salts)), bool)
        draws = np.empty(masks[:step].shape)
        for first in range(0, len(keys), step):
            rows = slice(first, first + step)
            own, shared = draws[: len(keys) - first], (keys[rows], self._salts, self._weights, candidates, of[rows])
            _fill_draws(*shared, own)
            own.partition(n - 1, axis=1)
            limits = own[:, n - 1 : n].copy()
            _fill_draws(*shared, own)  # It costs less than a copy does.
            np.less_equal(own, limits, out=masks[rows])
        return masks

    def _spread(self, given: dict[int, float], default: np.generic) -> np.ndarray:
        values, named = np.full(len(self._originals), default), np.flatnonzero(np.isin(self._originals, list(given)))
        values[named] = [given[feature] for feature in self._originals[named].tolist()]
        return values


@kernel
def _fill_draws(
    keys: np.ndarray,
    salts: np.ndarray,
    weights: np.ndarray | None,
    candidates: np.ndarray,
    of: np.ndarray,
    draws: np.ndarray,
) -> None:
    """The lowest draws are chosen. With weights, they are the times of exponential clocks that run at those rates."""
    for k in range(len(keys)):
        key, is_candidate, out = mix(keys[k]), candidates[of[k]], draws[k]
        for f in range(len(salts)):
            draw = (i64(mix(key ^ salts[f]) >> u64(11)) + 1) * 2.0**-53
            if weights is not None:
                draw = -log(draw) / weights[f]
            out[f] = draw if is_candidate[f] else np.inf
