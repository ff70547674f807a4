"""One set of rows (training, or an evaluation set) as objectives and metrics see it."""

import numpy as np

from emberboost.data import Columns
from emberboost.data.arrays import to_host
from emberboost.errors import ParameterError
from emberboost.params import Settings
from emberboost.training.dataset import Dataset
from emberboost.training.groups import Groups
from emberboost.training.team import joint_property


class RowSet:
    """Its joint properties and methods talk to the other workers, so all must use them together."""

    def __init__(self, dataset: Dataset, name: str, settings: Settings, described: Columns) -> None:
        self.dataset, self.team, self.described = dataset, dataset.team, described
        self.name, self.span = name, dataset.subsets[name]
        targets = dataset.targets
        self.label, self.upper = targets.label[:, self.span], targets.upper[:, self.span]
        self.weight = None if targets.weight is None else targets.weight[self.span]
        self.n_rows = self.label.shape[1]
        xp = self.team.device.xp
        self.scratch = xp.empty(self.n_rows)
        if settings.class_weight is not None and name == "train":
            factors = xp.asarray(self._class_factors(settings))[self.label[0].astype(np.int64)]
            self.weight = factors if self.weight is None else self.weight * factors
        self.total_weight = float(self.team.count(self.n_rows)) if self.weight is None else self.team.sum(self.weight)
        if self.total_weight == 0:
            raise ParameterError(f"{settings.spelled('class_weight')} is 0 for every class: give some a weight.")

    def has_weights(self) -> bool:
        """Whether any row on any worker has a weight other than 1."""
        return self.weight is not None and self.team.count(int(np.count_nonzero(self.weight != 1))) > 0

    def label_ranges(self) -> np.ndarray:
        """For each label, its highest value on any worker less its lowest."""
        own = [self.label.min(axis=1).tolist(), self.label.max(axis=1).tolist()] if self.n_rows else []
        return np.ptp([end for ends in self.team.gather(own) for end in ends], axis=0)

    def mean(self, values: np.ndarray) -> float:
        return self.team.sum(values if self.weight is None else values * self.weight) / self.total_weight

    def class_shares(self) -> np.ndarray:
        """Each class's share of the weight."""
        n_classes = len(self.dataset.targets.classes or ())
        # The whole weights are below 2**53 in all, so these float sums are exact.
        own = np.bincount(self.label[0].astype(np.int64), self._whole_weights().astype(np.float64), n_classes)
        sums = self.team.comm.allreduce(to_host(own).astype(np.int64))
        return sums / sums.sum()

    @joint_property
    def whole_weights(self) -> np.ndarray:
        return self._whole_weights()

    @joint_property
    def groups(self) -> Groups:
        assert self.dataset.targets.group is not None
        ids, keys = self.dataset.targets.group[self.span], self.dataset.distinct_keys[self.span]
        return Groups(ids, keys, self.label[0], self.weight, self.described.describe("weight"), self.team)

    def _whole_weights(self) -> np.ndarray:
        return self.team.as_integers(self.team.device.xp.ones(self.n_rows) if self.weight is None else self.weight)

    def _class_factors(self, settings: Settings) -> np.ndarray:
        classes, given = self.dataset.targets.classes or (), settings.class_weight
        if isinstance(given, str) or given is None:
            shares = self.class_shares()
            return 1 / (np.count_nonzero(shares) * np.where(shares > 0, shares, 1))
        # A fold may lack a class that has a weight; only if some class has none is a typo the likelier cause.
        if (unknown := [label for label in given if label not in classes]) and any(
            label not in given for label in classes
        ):
            raise ParameterError(
                f"{settings.spelled('class_weight')} has the label {unknown[0]!r}: "
                f"use the classes, {list(classes)!r:.200}."
            )
        return np.array([given.get(label, 1.0) for label in classes])
