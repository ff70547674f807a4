"""The one training function, behind every interface. One machine runs it with a communicator of one."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from emberboost.backends.choice import working_on
from emberboost.collective import Communicator, Solo
from emberboost.data import Batch, Features
from emberboost.data.heap import reusing_freed_memory
from emberboost.data.store import FeatureStore
from emberboost.jit import Pool
from emberboost.model import Forest, Model, Round
from emberboost.params import Settings, Task
from emberboost.training.boosting import Boosting
from emberboost.training.budget import Budget
from emberboost.training.dataset import Encoded
from emberboost.training.gradients import NARROW_ROWS, is_forgiving
from emberboost.training.loading import load
from emberboost.training.plan import Monitor, Plan, Resources
from emberboost.training.team import Team

_THIN = 200  # About the fewest features that are worth storing as sparse.


def train(batches: Iterable[Batch], plan: Plan, resources: Resources, comm: Communicator, monitor: Monitor) -> Model:
    """Train on this worker's batches, of which there may be none, with its peers. All return the same model."""
    return train_many(batches, [(plan, monitor)], resources, comm)[0]


def train_many(
    batches: Iterable[Batch], fits: Sequence[tuple[Plan, Monitor]], resources: Resources, comm: Communicator
) -> list[Model]:
    """Fits of one task, device, columns and `missing`. Rows are read once, and bins shared where they can be."""
    with working_on(fits[0][0].settings.device, resources.gpu) as device, Pool(resources.n_threads) as threads:
        with reusing_freed_memory():
            models = _train_all(batches, fits, resources, Team(comm, threads, device))
        if resources.gpu is not None:  # The cluster may give the card to another process next.
            device.release()
    return models


def _train_all(
    batches: Iterable[Batch], fits: Sequence[tuple[Plan, Monitor]], resources: Resources, team: Team
) -> list[Model]:
    sharing: dict[Any, list[int]] = {}
    for index, (plan, _) in enumerate(fits):
        sharing.setdefault(
            (plan.settings.max_bins, repr(plan.settings.categorical_features), index if plan.start else -1), []
        ).append(index)
    models: dict[int, Model] = {}
    budget = Budget(resources)
    with FeatureStore(budget.for_raw_rows, resources.spill_dir, budget.spills_past) as raw:
        loaded = load(batches, fits[0][0].columns, raw, team)
        for indices in sharing.values():
            is_last = len(models) + len(indices) == len(fits)
            with raw if is_last else FeatureStore(raw.room, resources.spill_dir, budget.spills_past) as store:
                encoded = Encoded(loaded, raw, store, fits[indices[0]][0], team)
                wanted = [fits[index][0].settings for index in indices]
                dataset = encoded.binned(
                    budget, raw.room, any(own.subsample < 1 or own.task == "ranking" for own in wanted)
                )
                if is_last:
                    loaded.columns.clear()
                for index in indices:
                    boosting = Boosting(dataset, *fits[index])
                    boosting.begin(encoded.add_margins)
                    if index == indices[-1]:
                        store.close()  # From here on, only the bins are needed.
                        del encoded
                    models[index] = boosting.run()
    return [models[index] for index in range(len(fits))]


class Unwatched:
    """The monitor of a fit that nobody follows."""

    def begin(self, fingerprint: str, blank: Model) -> Model:
        return blank

    def after_round(self, record: Round, trees: Forest) -> bool:
        return False


def warm_up(settings: Settings, like: Features) -> None:
    """Compile or load the kernels that most such fits need, by training on a few made-up rows stored as `like` is."""
    objective = None if callable(settings.objective) else settings.objective
    given = {
        "objective": objective,
        "min_samples_leaf": min(settings.min_samples_leaf, 2),
        "subsample": settings.subsample,
    }
    # Wide rows of few entries get histograms of another kind, and so other kernels.
    is_thin = like.n_features >= _THIN and like.values.size * 50 < like.n_rows * like.n_features
    width = _THIN if is_thin else 2
    # A full batch is seldom the only one, and many rows are summed by other kernels too.
    is_large = is_forgiving(settings) and (like.n_rows >= 2**13 or like.values.size >= 2**19)
    n_rows = NARROW_ROWS + 1 if is_large else max(16, width)
    _warm_up(settings.task, like.values.dtype, like.indices is None, n_rows, width, **given)


@functools.cache
def _warm_up(task: Task, dtype: np.dtype, is_dense: bool, n_rows: int, width: int, **given: Any) -> None:
    values = np.arange(2 * n_rows, dtype=dtype)
    features = Features.sparse(values, np.arange(2 * n_rows) % width, np.arange(n_rows + 1) * 2, width)
    label = (values[::2] >= n_rows) + 1.0 if given["objective"] != "logistic" else values[::2] / len(values)
    features = Features.dense(values.reshape(n_rows, 2)) if is_dense else features
    batch = Batch(features, label, group=np.arange(n_rows) % (n_rows // 16) if task == "ranking" else None)
    train([batch], Plan(Settings.check(task, {"max_iter": 1, **given})), Resources(), Solo(), Unwatched())
