"""The round loop. It can start at any round: all that it needs of earlier ones is their trees and their history."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emberboost.data.hashing import mix
from emberboost.errors import DataError
from emberboost.model import Forest, Model, Round
from emberboost.training.dataset import Dataset
from emberboost.training.fingerprint import fingerprint
from emberboost.training.gradients import Gradients
from emberboost.training.grower import Grower
from emberboost.training.metrics import metrics_for
from emberboost.training.objective import objective_for
from emberboost.training.penalties import Penalties
from emberboost.training.plan import Monitor, Plan
from emberboost.training.refit import Refitter
from emberboost.training.rows import RowSet
from emberboost.training.sampling import RowSampler
from emberboost.training.stopping import EarlyStopping


class Boosting:
    """One fit over a dataset: `begin`, then `run`."""

    def __init__(self, dataset: Dataset, plan: Plan, monitor: Monitor) -> None:
        self._dataset, self._plan, self._monitor = dataset, plan, monitor
        self._settings = settings = plan.settings
        if settings.early_stopping_rounds and not set(plan.columns.evaluation_sets[-1:]) & set(dataset.subsets):
            raise DataError(
                f"{settings.spelled('early_stopping_rounds')} needs validation rows, and there are none: mark some."
            )
        self._sets = [RowSet(dataset, name, settings, plan.columns) for name in dataset.subsets]
        self._objective = objective = objective_for(self._sets[0], settings)
        self._metrics = metrics_for(objective, settings)
        self._penalties = Penalties(settings, objective)
        max_step = self._penalties.max_step
        self._grower = Grower(dataset, settings, objective.n_outputs, math.inf if objective.levels else max_step)
        self._refitter = Refitter(self._grower, objective, max_step) if objective.levels else None
        self._gradients = Gradients(objective.n_outputs, objective.rows, settings)
        self._sampler = RowSampler(dataset, settings)

    def begin(self, add_margins: Callable[[Model, np.ndarray], None]) -> None:
        """Find the model to go on from, and its margins."""
        blank = self._blank()
        self._first = blank.n_rounds
        self._model = self._monitor.begin(fingerprint(self._dataset, self._settings, blank), blank)
        self._margins = self._slopes_at = self._objective.margins_from(blank.base)
        if self._model.n_rounds:
            add_margins(self._model, self._margins.array)
        if self._settings.forest:
            self._slopes_at = self._objective.margins_from(blank.base)

    def run(self) -> Model:
        rounds: list[tuple[Round, Forest]] = []
        stopping = self._early_stopping()
        for index in range(self._model.n_rounds, self._first + self._settings.max_iter):
            if stopping and stopping.is_due:
                break
            trees = self._grow(index)
            measured = self._measure()
            rounds.append((Round(index, measured), trees))
            if stopping:
                value = measured[self._sets[-1].name][self._metrics[0].name]
                if math.isnan(value):
                    raise DataError(
                        f"{self._metrics[0].name} is undefined on the validation rows: give rows of both classes."
                    )
                stopping.observe(value)
            if self._monitor.after_round(*rounds[-1]):
                break
        model = self._model.extended(rounds)
        # Sorting is no part of training, so neither the history nor a checkpoint knows of it.
        levels = self._objective.levels
        if len(set(levels)) > 1 and list(levels) == sorted(levels):
            model = replace(model, link="sort")
        if self._settings.forest:
            return self._averaged(model)
        return stopping.trimmed(model) if stopping else model

    def _measure(self) -> dict[str, dict[str, float]]:
        return {
            rows.name: {metric.name: metric.measure(rows, self._margins) for metric in self._metrics}
            for rows in self._sets
        }

    def _averaged(self, model: Model) -> Model:
        """A forest as the average of the rounds that it got to, with its last metrics measured again."""
        factor, before = self._settings.max_iter / model.n_rounds, self._slopes_at.array
        model.forest.nodes["value"] *= factor
        margins = before + (self._margins.array - before) * factor
        shift = self._objective.forest_shift(margins)
        self._margins = self._objective.margins_from(shift, margins)
        history = {
            rows: {name: [*model.history[rows][name][:-1], value] for name, value in named.items()}
            for rows, named in self._measure().items()
            if named
        }
        return replace(model, base=tuple(np.add(model.base, shift).tolist()), history=history)

    def _grow(self, index: int) -> Forest:
        objective, grower, settings = self._objective, self._grower, self._settings
        self._gradients.compute(objective.sources(self._slopes_at), objective.weights)
        # A gain is a squared gradient, which would round to 0. In later rounds that only means a perfect fit.
        if index == 0 and self._gradients.trees["noise"].min() < 1e-300:
            raise DataError("The gradients are below 1e-150, too small to learn from: scale the labels or weights up.")
        n_chosen, chances = self._sampler.choose(index, self._gradients)
        grower.placement.start_round(self._sampler.order, n_chosen, self._gradients.pairs)
        trees, forests = self._penalties.apply(self._gradients.trees), []
        keys = mix(mix(self._sampler.round_key(index) ^ np.arange(1, 1 + objective.n_outputs, dtype=np.uint64)))
        for first in range(0, objective.n_outputs, grower.n_at_once):
            grown = grower.grow(trees[first : first + grower.n_at_once], keys[first : first + grower.n_at_once])
            values = grown.forest.nodes["value"]
            if self._refitter:
                rows = objective.rows
                weights = rows.whole_weights if chances is None else rows.team.as_integers(rows.whole_weights / chances)
                self._refitter.refit(grown, self._slopes_at.array, weights)
            if settings.forest:
                for output, own in enumerate(np.split(values, grown.forest.roots[1:-1]), first):
                    own[:] = objective.exact_steps(own.copy(), self._model.base, output)
            values *= 1 / settings.max_iter if settings.forest else settings.learning_rate
            grower.add(grown, values, self._margins.array)
            forests.append(grown.forest)
        self._margins.changed()
        return forests[0] if len(forests) == 1 else Forest.join(forests)

    def _blank(self) -> Model:
        objective, dataset, start = self._objective, self._dataset, self._plan.start
        if start is None:
            return Model(
                dataset.schema,
                objective.name,
                objective.link,
                objective.best_constant(),
                classes=dataset.targets.classes,
            )
        if self._settings.forest:
            raise DataError("A random forest cannot go on from a model: train a new one with more rounds.")
        if start.link == "sort":
            start = replace(start, link="identity")
        if (start.link, start.n_outputs, start.classes) != (
            objective.link,
            objective.n_outputs,
            dataset.targets.classes,
        ):
            raise DataError(
                f"The model to go on from is a {start.objective} model with {start.n_outputs} outputs, and this fit is "
                f"{objective.name} with {objective.n_outputs}: make them agree, or train a new model."
            )
        # Every list in a history is as long as the rounds; what the old fit did not record is NaN.
        unknown = [math.nan] * start.n_rounds
        history = {
            rows.name: {
                m.name: [*start.history.get(rows.name, {}).get(m.name, ()), *unknown][: start.n_rounds]
                for m in self._metrics
            }
            for rows in self._sets
            if self._metrics
        }
        return replace(start, schema=dataset.schema, objective=objective.name, history=history, best_round=None)

    def _early_stopping(self) -> EarlyStopping | None:
        """On the first metric of the last evaluation set."""
        if not self._settings.early_stopping_rounds:
            return None
        metric = self._metrics[0]
        so_far = self._model.history.get(self._sets[-1].name, {}).get(metric.name, [])[self._first :]
        return EarlyStopping(self._settings.early_stopping_rounds, metric.higher_is_better, self._first, so_far)
