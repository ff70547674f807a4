"""A classifier's scores as labels and as probabilities. With two classes, scores have one axis."""

import numpy as np

from emberboost.data.arrays import beside, to_host


def likeliest(classes: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Labels are where the margins are, unless they are strings, which a GPU cannot hold."""
    places = (margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)
    return beside(classes, places).take(places) if classes.dtype.kind in "biuf" else classes.take(to_host(places))


def column_per_class(values: np.ndarray) -> np.ndarray:
    return np.stack([1 - values, values], axis=1) if values.ndim == 1 else values
