"""From a batch's own category codes to the numbers that a model gives its levels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from emberboost.data.arrays import beside, on_gpu, to_host
from emberboost.data.features import Features
from emberboost.data.tables import level_names
from emberboost.errors import DataError
from emberboost.model import Schema

UNKNOWN = "__unknown"  # What Spark's indexers call a level that they have not seen.


def codes_and_names(column: np.ndarray, names: pa.Array | None, what: str) -> tuple[np.ndarray, pa.Array]:
    """A categorical column as indices into names, with `len(names)` for missing. Unnamed codes name themselves."""
    if on_gpu(column):  # Only the distinct values leave the device. NaNs sort last, and count as one.
        distinct = np.unique(column)
        codes, names = codes_and_names(to_host(distinct), names, what)
        return beside(codes, column)[np.searchsorted(distinct, column)], names
    present = ~np.isnan(column)
    known = column[present]
    if (odd := known[(known != np.floor(known)) | np.isinf(known)]).size:
        raise DataError(f"Categorical {what} holds {odd[0]}: give whole-number codes or names.")
    if names is None:
        if (huge := known[np.abs(known) > 2**53]).size:
            raise DataError(
                f"Categorical {what} holds {huge[0]:.0f}, too large to tell apart: give such ids as strings."
            )
        encoded = pa.array(known).dictionary_encode()
        known, names = encoded.indices.to_numpy(), level_names(encoded.dictionary)
    codes = np.full(len(column), len(names))
    codes[present] = np.where((known >= 0) & (known < len(names)), known, len(names))
    return codes, names


class CategoryEncoder:
    """Replaces each categorical value by its level's place in the schema, or by NaN if it has none."""

    def __init__(self, schema: Schema, features: np.ndarray | None = None) -> None:
        """`features` limits the work to some of the schema's features."""
        self._schema = schema
        known = np.array(sorted(schema.categories), np.int64)
        self._features = known if features is None else np.intersect1d(known, features)
        self._names = {f: pa.array(schema.categories[f].names, pa.large_string()) for f in self._features.tolist()}

    def encode(self, features: Features) -> Features:
        if not len(self._features):
            return features
        block = features.columns(self._features)
        for place, feature in enumerate(self._features.tolist()):
            block[:, place] = self._numbers(feature, block[:, place], features.levels.get(feature))
        return features.with_columns(self._features, block)

    def _numbers(self, feature: int, column: np.ndarray, given_names: pa.Array | None) -> np.ndarray:
        what, kept = self._schema.describe(feature), self._names[feature]
        codes_only = self._schema.categories[feature].codes_only
        if codes_only and given_names is not None:
            raise DataError(f"The imported model has no names for the levels of {what}: give its training codes.")
        codes, names = codes_and_names(column, given_names, what)
        if given_names is None and len(names) and len(kept):
            if (training_codes := self._schema.categories[feature].codes) is not None:
                kept = pa.array(training_codes).cast(pa.large_string())
            elif not pc.any(pc.match_substring_regex(kept, r"^-?\d+$")).as_py():
                raise DataError(
                    f"The model knows {what} by names such as {kept[0].as_py()!r}: give names, not numbers."
                )
        places = pc.index_in(names.cast(pa.large_string()), value_set=kept).to_numpy(zero_copy_only=False)
        numbers = np.append(np.nan_to_num(places, nan=len(kept) - 1) if codes_only else places, np.nan)
        return beside(numbers, codes)[codes]
