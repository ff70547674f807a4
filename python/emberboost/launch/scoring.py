"""`predict`: what `emberboost predict` does, as one call. Workers need nothing of each other."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from emberboost.booster import Booster, Output
from emberboost.errors import DataError, ParameterError
from emberboost.inference.classes import column_per_class, likeliest
from emberboost.job import gpu_in_turn
from emberboost.launch.files import Location, PathLike
from emberboost.launch.parquet import Paths, Source
from emberboost.launch.place import Place, find_place
from emberboost.launch.rows import Names, as_list, read_field
from emberboost.params import TreeParams, parameters_of

_log = logging.getLogger(__name__)
_PART = re.compile(r"part-\d{5}-of-(\d{5})\.parquet")


def predict(
    data: Paths,
    model: PathLike | Booster,
    output: PathLike,
    *,
    add: Sequence[Output] = (),
    keep: Names = None,
    features: Names = None,
    base_margin: Names = None,
    iteration_range: tuple[int, int] | None = None,
    device: str = "cpu",
    n_jobs: int | None = None,
    n_workers: int | None = None,
) -> None:
    """Write the rows of `data` in order, with "prediction", a classifier's "probability", and the outputs in `add`.

    `output` is a file if it ends in ".parquet" and there is one worker, and otherwise a folder with a file from each.
    `keep` limits the columns that are carried over. `features` are for a model that was trained without names.
    """
    place, source = find_place(n_workers), Source(data)
    booster = model if isinstance(model, Booster) else Location.of(model).load_model()
    inputs = as_list(features) or list(booster.feature_names or source.data_columns)
    kept, margins = source.schema.names if keep is None else as_list(keep), as_list(base_margin)
    source.require([*inputs, *margins, *as_list(keep)])
    names = list(dict.fromkeys([*inputs, *margins, *kept]))
    device = parameters_of(TreeParams)["device"].check(device)
    if (gpu := gpu_in_turn(device, place.rank_on_host)) is not None:
        device = f"cuda:{gpu}"
    scorer = partial(booster.predict, iteration_range=iteration_range, n_jobs=n_jobs or place.cores, device=device)

    def scored(table: pa.RecordBatch) -> pa.RecordBatch:
        offsets = read_field(table, margins) if margins and len(table) else None
        scores = _scores(booster, add, partial(scorer, table.select(inputs), base_margin=offsets))
        if taken := [name for name in scores if name in kept]:
            raise DataError(f"The input already has a column {taken[0]!r}: list the columns to carry over as keep.")
        return pa.RecordBatch.from_pydict({name: table[name] for name in kept} | scores)

    schema = scored(pa.RecordBatch.from_pylist([], pa.schema(map(source.schema.field, names)))).schema
    folder, n_rows = Location.of(output), 0
    is_file = place.n_workers == 1 and folder.path.endswith(".parquet") and folder.kind != fs.FileType.Directory
    target = folder if is_file else folder / f"part-{place.rank:05}-of-{place.n_workers:05}.parquet"
    source.refuse_inside(target)
    if not isinstance(model, Booster) and Location.of(model).holds(target):
        raise ParameterError(f"Writing {target.title} would replace the model: give another path.")
    with target.writing() as stream, pq.ParquetWriter(stream, schema) as writer:
        for table in source.share(place, names):
            writer.write_batch(scored(table))
            n_rows += len(table)
    if not is_file and place.rank == 0:
        _remove_stale_parts(folder, place)
    _log.info("Wrote %d rows to %s.", n_rows, target.title)


def _scores(booster: Booster, add: Sequence[Output], score: Callable[[Output], np.ndarray]) -> dict[str, pa.Array]:
    margins = score("margin")
    values, classes = booster.to_value(margins), booster.classes
    if classes is None:
        scores = {"prediction": values}
    else:
        scores = {"prediction": likeliest(classes, margins), "probability": column_per_class(values)}
    for output in add:
        scores[output] = margins if output == "margin" else score(output)
    return {name: _nested(array) for name, array in scores.items()}


def _nested(array: np.ndarray) -> pa.Array:
    """A level of lists for each axis after the first."""
    column = pa.array(array.ravel())
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _remove_stale_parts(folder: Location, place: Place) -> None:
    """An earlier run on another number of workers left files that this one does not replace."""
    for entry in folder.files.get_file_info(fs.FileSelector(folder.path)):
        if (match := _PART.fullmatch(entry.base_name)) and int(match[1]) != place.n_workers:
            folder.files.delete_file(entry.path)
