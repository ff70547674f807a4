"""A model ready for scoring."""

from collections.abc import Iterator

import numpy as np

from emberboost.backends.choice import device_of
from emberboost.backends.cpu.device import CPU
from emberboost.backends.device import Device, Scorer
from emberboost.backends.layout import Layout
from emberboost.data import Features
from emberboost.data.arrays import card_of
from emberboost.data.categories import CategoryEncoder
from emberboost.errors import DataError
from emberboost.model import Model


class Predictor:
    """Reads only the `features` that the trees use. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model, self.layout = model, Layout(model)
        self.features = self.layout.features
        self._encoder = CategoryEncoder(model.schema, self.features)
        self._scorers: dict[int | None, Scorer] = {}  # By card.

    def prepare(self, features: Features, device: Device = CPU) -> Iterator[np.ndarray]:
        """The rows in dense blocks of the used features, with categories numbered and NaN for missing."""
        return (block for _, block in self.encoded(features).blocks(self.features, device.block_values))

    def encoded(self, features: Features) -> Features:
        """The rows, checked and with categories numbered."""
        schema = self.model.schema
        if features.n_features != schema.n_features:
            raise DataError(
                f"The rows have {features.n_features} features, but the model was trained on {schema.n_features}: "
                "give it the same features."
            )
        for feature, names in features.levels.items():
            if feature not in schema.categories and feature in self.features and len(names):
                raise DataError(
                    f"The model knows {schema.describe(feature)} as a number, but got categories: give numbers."
                )
        return self._encoder.encode(features)

    def add_margins(
        self,
        features: Features,
        places: np.ndarray,
        rounds: range,
        margins: np.ndarray,
        leaves: np.ndarray | None = None,
    ) -> None:
        """Add some rounds' trees to (n_rows, n_outputs) margins; note each row's leaf in each tree if asked.

        The encoded rows hold the used features at `places`. The work is done on the device that holds the margins.
        """
        trees = slice(rounds.start * self.model.n_outputs, rounds.stop * self.model.n_outputs)
        if (card := card_of(margins)) not in self._scorers:
            self._scorers[card] = device_of(margins).scorer(self.layout)
        self._scorers[card].add_margins(features, places, trees, margins, leaves)
