"""A worker's rows, ready for boosting: from raw features to bins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from emberboost.backends.cpu.bins import choose_stores
from emberboost.backends.records import FEATURE, SPARSE
from emberboost.data import Features
from emberboost.data.categories import CategoryEncoder
from emberboost.data.hashing import mix
from emberboost.data.pages import Pages
from emberboost.data.store import FeatureStore
from emberboost.inference import Predictor
from emberboost.jit import kernel
from emberboost.model import LEAF, Model, Schema
from emberboost.training.budget import Budget
from emberboost.training.cuts import Census, Reader, find_cuts, take_census
from emberboost.training.duplicates import numbered
from emberboost.training.loading import Loaded, Part
from emberboost.training.plan import Plan
from emberboost.training.schema import agree_on_schema
from emberboost.training.targets import Targets, read_targets
from emberboost.training.team import Team, joint_property

_NARROW = 2**16  # Up to this width, keeping a few numbers for every declared feature costs less than renumbering.


@dataclass(frozen=True)
class Dataset:
    team: Team
    schema: Schema
    targets: Targets
    subsets: dict[str, slice]
    n_training: int  # On all workers.
    bins: Any  # The device's, of the features that can be split on.
    originals: np.ndarray  # Each of those features' index in the user's rows.
    keys: np.ndarray  # Of each row's content.
    pool_bytes: int  # What the worker with the least memory can spare for histograms.

    @property
    def train(self) -> slice:
        return self.subsets["train"]

    @joint_property
    def distinct_keys(self) -> np.ndarray:
        """`keys` with equal training rows told apart."""
        return np.concatenate([numbered(self.keys[self.train], self.team), self.keys[self.train.stop :]])


class Encoded:
    """The raw rows with their categories numbered, and only the `features` that occur in them."""

    def __init__(self, loaded: Loaded, raw: FeatureStore, store: FeatureStore, plan: Plan, team: Team) -> None:
        """`store` takes the encoded batches; it may be `raw`, if that is not needed again."""
        self._loaded, self._store, self._plan, self._team = loaded, store, plan, team
        self._schema = agree_on_schema(loaded, raw, plan, team)
        self._features = self._occurring(raw)
        encoder = CategoryEncoder(self._schema)
        if self._schema.categories or len(self._features) < loaded.n_features:

            def encode(part: Part) -> None:
                store[part.index] = encoder.encode(plan.columns.named(raw[part.index])).narrowed(self._features)

            team.row_threads.map(encode, loaded.parts)
        else:
            self._store = raw

    def binned(self, budget: Budget, pages: Pages) -> Dataset:
        loaded, team, settings, start = self._loaded, self._team, self._plan.settings, self._plan.start
        targets = read_targets(loaded, settings.task, self._plan.columns, start.classes if start else None, team)
        n_rows, train = targets.label.shape[1], loaded.subsets["train"]
        read, parts = self._staged() if team.device.is_gpu else (self._read, loaded.parts)
        training, others = (Reader(read, [p for p in parts if p.is_training == want], team) for want in (True, False))
        keys, salts = team.device.xp.empty(n_rows, np.uint64), mix(self._features.astype(np.uint64))
        census = take_census(training, salts, settings.missing != 0, keys)
        has_missing, n_stored = census.n_missing > 0, census.n_stored_here
        if len(loaded.subsets) > 1:
            held_out = take_census(others, salts, settings.missing != 0, keys)
            has_missing, n_stored = has_missing | (held_out.n_missing > 0), n_stored + held_out.n_stored_here
        n_levels = np.zeros(len(self._features), np.int64)
        for feature, levels in self._schema.categories.items():
            n_levels[np.searchsorted(self._features, feature)] = max(1, len(levels.names))
        n_cuts, cuts = find_cuts(training, census, n_levels == 0, keys[train], settings.max_bins)
        usable, features, edges = _lay_out(census, has_missing, n_levels, n_cuts, cuts, settings.missing != 0)
        del census, cuts
        bins, starts = team.device.bins(features, edges, n_rows, pages), [part.rows.start for part in parts]
        most_entries = int(n_stored[usable[bins.n_dense :]].sum())
        bins.fill(lambda i: read(parts[i]), starts, usable, most_entries, team.threads)
        originals = self._features[usable]
        return Dataset(
            team,
            self._schema,
            targets,
            loaded.subsets,
            loaded.n_training,
            bins,
            originals,
            targets.keys(keys),
            min(team.gather(team.device.histogram_room(budget.for_histograms))),
        )

    def add_margins(self, model: Model, margins: np.ndarray) -> None:
        """Add a model's trees to (n_outputs, n_rows) margins, in the order in which training would have."""
        predictor = Predictor(model)
        places = np.searchsorted(self._features, predictor.features)

        def add(part: Part) -> None:
            own = margins[:, part.rows].T.copy()
            predictor.add_margins(self._read(part), places, range(model.n_rounds), own)
            margins[:, part.rows] = own.T

        self._team.row_threads.map(add, self._loaded.parts)

    def _read(self, part: Part) -> Features:
        return self._store[part.index]

    def _staged(self) -> tuple[Callable[[Part], Features], list[Part]]:
        from emberboost.training.staging import Staged  # It needs CuPy.

        staged = Staged(self._read, self._loaded.parts)
        return staged.read, staged.parts

    def _occurring(self, raw: FeatureStore) -> np.ndarray:
        if not self._loaded.is_sparse or self._loaded.n_features <= _NARROW:
            return np.arange(self._loaded.n_features, dtype=np.int32)
        needed = [np.array(list(self._schema.categories), np.int32)]
        if self._plan.start is not None:
            split_on = self._plan.start.forest.nodes["feature"]
            needed.append(split_on[split_on != LEAF])
        own = self._team.threads.map(lambda part: _distinct(raw[part.index].indices), self._loaded.parts)
        return _distinct(np.concatenate(self._team.comm.allgather(_distinct(np.concatenate(needed + own)))))


def _distinct(indices: np.ndarray | None) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower than this sort."""
    in_order = np.sort(np.asarray(indices))
    return in_order[np.diff(in_order, prepend=-1) != 0]


def _lay_out(
    census: Census,
    has_missing: np.ndarray,
    n_levels: np.ndarray,
    n_cuts: np.ndarray,
    cuts: np.ndarray,
    absent_is_zero: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features whose training rows fill two bins or more, their FEATURE records, and each bin's largest value."""
    n_bins = np.where(n_levels > 0, n_levels, n_cuts + 1)
    is_partly_missing = (census.n_missing > 0) & (census.n_present + census.n_zero > 0)
    usable = np.flatnonzero((n_bins > 1) | is_partly_missing)
    n_rows = census.n_present + census.n_zero + census.n_missing
    density = np.where(n_levels > 0, 1, 1 - (census.n_zero if absent_is_zero else census.n_missing) / n_rows)
    stores = choose_stores((n_bins + has_missing)[usable], density[usable])
    order = np.argsort(stores == SPARSE, kind="stable")
    usable, features = usable[order], np.zeros(len(usable), FEATURE)
    features["store"] = stores[order]
    features["n_bins"], features["size"] = n_bins[usable], (n_bins + has_missing)[usable]
    features["offset"] = np.cumsum(features["size"], dtype=np.int64) - features["size"]
    features["is_categorical"] = n_levels[usable] > 0
    edges = np.empty(int(features["size"].sum()))
    _spread_cuts(features, (np.cumsum(n_cuts) - n_cuts)[usable], cuts, edges)
    features["absent_bin"] = features["zero_bin" if absent_is_zero else "n_bins"]
    return usable, features, edges


@kernel
def _spread_cuts(features: np.ndarray, firsts: np.ndarray, cuts: np.ndarray, edges: np.ndarray) -> None:
    for f in range(len(features)):
        feature = features[f]
        for found in range(feature["size"]):
            edge = np.inf
            if found < feature["n_bins"] - 1:
                edge = found + 0.5 if feature["is_categorical"] else cuts[firsts[f] + found]
            edges[feature["offset"] + found] = edge
            feature["zero_bin"] += edge < 0
