"""How much each feature matters to the trees."""

import numpy as np

from emberboost.errors import ParameterError
from emberboost.model.fitted import Model


def importances(model: Model, kind: str = "gain") -> tuple[np.ndarray, np.ndarray]:
    """The used features in ascending order, and each one's share of all splits' gain, count or cover."""
    if kind not in ("gain", "split", "cover"):
        raise ParameterError(f"The kind of importance must be 'gain', 'split' or 'cover', not {kind!r}.")
    splits = model.forest.nodes[~model.forest.is_leaf]
    features, place = np.unique(splits["feature"], return_inverse=True)
    totals = np.bincount(place, None if kind == "split" else splits[kind], len(features))
    return features, totals / (totals.sum() or 1.0)
