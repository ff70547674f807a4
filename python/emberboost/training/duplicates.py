"""Telling equal rows apart, so that sampling takes them independently."""

import numpy as np

from emberboost.data.hashing import mix
from emberboost.training.team import Route, Team


def numbered(keys: np.ndarray, team: Team) -> np.ndarray:
    """New keys, in which the k rows that share a key anywhere get its k variants. Which gets which cannot matter."""
    keys = mix(keys)
    route = Route(team, team.owners(keys))
    owned = route.send(keys)
    ordinals = np.zeros_like(owned)
    in_order = np.sort(owned)
    if (in_order[1:] == in_order[:-1]).any():
        places = team.device.xp.arange(len(owned))
        ordinals[np.argsort(owned)] = places - np.searchsorted(in_order, in_order)
    return mix(keys + route.answer(ordinals))
