"""Which rows a round takes. A row's draw is keyed by its content, the seed and the round."""

import numpy as np

from emberboost.data.hashing import key_of
from emberboost.params import Settings
from emberboost.training.dataset import Dataset
from emberboost.training.gradients import Gradients, given

_FLOOR = 0.1  # Of the mean gradient: keeps rows that are already well fitted from getting huge weights when drawn.


class RowSampler:
    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self._dataset, self._settings = dataset, settings
        self._seed = key_of(settings.random_state) >> np.uint64(1)
        self.order = dataset.team.device.xp.arange(dataset.bins.n_rows, dtype=np.uint32)
        self._spare = np.empty_like(self.order[dataset.train])

    def round_key(self, index: int) -> np.uint64:
        return self._seed + np.uint64(index << 20)

    def choose(self, index: int, gradients: Gradients) -> tuple[int, np.ndarray | None]:
        """Put a round's rows at the front of `order`. Returns their number, and each row's chance if those differ."""
        settings, train = self._settings, self._dataset.train
        if settings.subsample == 1:
            return train.stop, None
        chances = self._by_gradient(gradients) if settings.sampling_method == "gradient" else None
        keys, salt = self._dataset.distinct_keys[train], int(self.round_key(index) >> np.uint64(1))
        device = self._dataset.team.device
        by_row = device.xp.full(1, settings.subsample) if chances is None else chances
        return device.choose_rows(keys, salt, by_row, self.order, self._spare, self._dataset.team.row_threads), chances

    def _by_gradient(self, gradients: Gradients) -> np.ndarray:
        """Chances in proportion to the gradients, up to 1. A drawn row's slopes are divided by its chance."""
        team, n = self._dataset.team, self._dataset.n_training
        g, h = gradients.as_floats()
        sizes = np.zeros_like(g[0])
        for own in g:
            sizes += np.abs(own)
        sizes += _FLOOR * team.sum(sizes) / n or 1.0
        wanted = self._settings.subsample * n
        factor = wanted / team.sum(sizes)
        for _ in range(3):  # Rows that are certain leave some of their share to the others.
            is_certain = sizes * factor >= 1
            if rest := team.sum(np.where(is_certain, 0.0, sizes)):
                factor = max(factor, (wanted - team.count(int(is_certain.sum()))) / rest)
        chances = np.minimum(sizes * factor, 1.0)
        row_h = gradients.trees["row_h"].copy()  # Rows that are not drawn must not raise what a row counts for.
        gradients.compute(given(g, h), 1 / chances)
        gradients.trees["row_h"] = row_h
        return chances
