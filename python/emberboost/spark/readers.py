"""What Spark sends to a task, as features and batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from emberboost.data import Batch, Features, from_columns, to_column
from emberboost.spark import vectors


@dataclass(frozen=True)
class FeatureReader:
    """`names` are the user's columns: one, unless the form is "columns"."""

    form: Literal["vector", "array", "columns"]
    names: tuple[str, ...]

    def read(self, arrays: Sequence[pa.Array], missing: float) -> Features:
        if self.form == "columns":
            return from_columns(arrays, self.names, missing)
        if self.form == "array":
            return vectors.from_arrays(arrays[0], self.names[0], missing)
        sizes, indices, values = arrays
        return vectors.from_vectors(sizes, indices, values, self.names[0], missing)


@dataclass(frozen=True)
class BatchReader:
    """The columns are the fields that `titles` lists, in its order, and then the features."""

    titles: Mapping[str, str]
    features: FeatureReader
    missing: float

    def __call__(self, records: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
        for record in records:
            if record.num_rows:
                arrays = iter(record.columns)
                fields = {field: to_column(next(arrays), title) for field, title in self.titles.items()}
                yield Batch(self.features.read(list(arrays), self.missing), **fields)
