"""A worker's rows, ready for boosting: from raw features to bins."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emberboost.backends.cpu.bins import choose_stores
from emberboost.backends.records import FEATURE, SPARSE
from emberboost.data import Features
from emberboost.data.categories import CategoryEncoder
from emberboost.data.hashing import mix
from emberboost.data.heap import release_unused
from emberboost.data.store import FeatureStore
from emberboost.inference import Predictor
from emberboost.jit import kernel
from emberboost.model import LEAF, Model, Schema
from emberboost.params import Settings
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
    keys: np.ndarray  # Of each row's content. Empty unless a fit samples rows or ranks them.
    key_sums: list[int]  # By subset, on this worker.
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
                batch = encoder.encode(plan.columns.named(raw[part.index])).narrowed(self._features)
                # A view would keep the old indices alive, if they came in one Arrow buffer with the values.
                store[part.index] = batch if batch.indices is None else replace(batch, values=batch.values.copy())

            team.row_threads.map(encode, loaded.parts)
            release_unused(store.n_bytes)
        else:
            self._store = raw

    def binned(self, budget: Budget, raw_room: int, keeps_keys: bool) -> Dataset:
        loaded, team, settings, start = self._loaded, self._team, self._plan.settings, self._plan.start
        targets = read_targets(loaded, settings.task, self._plan.columns, start.classes if start else None, team)
        n_rows, n_outputs = targets.label.shape[1], 1 if team.device.is_gpu else _n_outputs(targets, settings)
        pages = budget.pages_for(n_rows, n_outputs, len(self._features), raw_room, settings)
        read, parts = self._staged() if team.device.is_gpu else (self._read, loaded.parts)
        training, others = (Reader(read, [p for p in parts if p.is_training == want], team) for want in (True, False))
        keys = team.device.xp.empty(n_rows, np.uint64)
        usable, features, edges, most_entries = self._survey(training, others, keys)
        keys = targets.keys(keys)
        bins, starts = team.device.bins(features, edges, n_rows, pages), [part.rows.start for part in parts]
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
            keys if keeps_keys else keys[:0].copy(),
            [int(keys[span].view(np.int64).sum()) for span in loaded.subsets.values()],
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

    def _survey(
        self, training: Reader, others: Reader, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Write the rows' keys. Returns the usable features, their records, each bin's largest value, and the most
        sparse entries that this worker can have. With millions of features, what is freed when matters."""
        settings, subsets, salts = self._plan.settings, self._loaded.subsets, mix(self._features.astype(np.uint64))
        census = take_census(training, salts, settings.missing != 0, keys)
        has_missing, n_stored = census.n_missing > 0, census.n_stored_here
        if len(subsets) > 1:
            held_out = take_census(others, salts, settings.missing != 0, keys)
            has_missing, n_stored = has_missing | (held_out.n_missing > 0), n_stored + held_out.n_stored_here
            del held_out
        del salts
        n_levels = np.zeros(len(self._features), np.int32)
        for feature, levels in self._schema.categories.items():
            n_levels[np.searchsorted(self._features, feature)] = max(1, len(levels.names))
        n_cuts, cuts = find_cuts(training, census, n_levels == 0, keys[subsets["train"]], settings.max_bins)
        n_bins = np.where(n_levels > 0, n_levels, n_cuts + 1)
        usable, stores = _stores(census, n_bins, has_missing, n_levels > 0, settings.missing != 0)
        most_entries = int(n_stored[usable[stores == SPARSE]].sum())
        del census, n_stored
        features = np.zeros(len(usable), FEATURE)
        features["store"], features["is_categorical"] = stores, n_levels[usable] > 0
        features["n_bins"], features["size"] = n_bins[usable], (n_bins + has_missing)[usable]
        del n_bins, n_levels
        firsts = np.cumsum(n_cuts)
        firsts -= n_cuts
        edges = np.empty(int(features["size"].sum()))
        _spread_cuts(features, usable, firsts, cuts, settings.missing != 0, edges)
        return usable, features, edges, most_entries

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


def _n_outputs(targets: Targets, settings: Settings) -> int:
    if targets.classes:
        return len(targets.classes) if len(targets.classes) > 2 or settings.objective == "multiclass" else 1
    return max(len(targets.label), np.size(settings.quantiles) if settings.objective == "quantile" else 1)


def _distinct(indices: np.ndarray | None) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower than this sort."""
    in_order = np.sort(np.asarray(indices))
    return np.concatenate([in_order[:1], in_order[1:][in_order[1:] != in_order[:-1]]])


def _stores(
    census: Census, n_bins: np.ndarray, has_missing: np.ndarray, is_categorical: np.ndarray, absent_is_zero: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The features whose training rows fill two bins or more, the sparse ones last, and their stores."""
    is_partly_missing = (census.n_missing > 0) & (census.n_missing < census.n_rows)
    usable = np.flatnonzero((n_bins > 1) | is_partly_missing).astype(np.int32)
    n_absent = (census.n_zero if absent_is_zero else census.n_missing) * ~is_categorical
    density = np.divide(census.n_rows - n_absent[usable], census.n_rows, dtype=np.float32)
    stores = choose_stores((n_bins + has_missing)[usable], density, census.n_rows)
    is_sparse = stores == SPARSE
    usable, stores = (np.concatenate([own[~is_sparse], own[is_sparse]]) for own in (usable, stores))
    return usable, stores


@kernel
def _spread_cuts(
    features: np.ndarray,
    usable: np.ndarray,
    firsts: np.ndarray,
    cuts: np.ndarray,
    absent_is_zero: bool,
    edges: np.ndarray,
) -> None:
    offset = 0
    for f in range(len(features)):
        feature = features[f]
        for found in range(feature["size"]):
            edge = np.inf
            if found < feature["n_bins"] - 1:
                edge = found + 0.5 if feature["is_categorical"] else cuts[firsts[usable[f]] + found]
            edges[offset + found] = edge
            feature["zero_bin"] += edge < 0
        feature["offset"], feature["absent_bin"] = offset, feature["zero_bin"] if absent_is_zero else feature["n_bins"]
        offset += feature["size"]
