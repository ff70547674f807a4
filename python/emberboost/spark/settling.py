"""Spark reuses its Python workers, with chores between tasks that grow with all that a worker has ever imported."""

import gc
import sys
from functools import cache
from zipimport import zipimporter


@cache
def settle() -> None:
    """Call this when the kernels are loaded. Without it, the chores can take ten times as long as a small task."""
    # Every task is followed by a full collection, which would visit each of Numba's objects again.
    gc.collect()
    gc.freeze()
    # Spark 3.5 invalidates import caches before every task, and each of these then reads the index of pyspark.zip.
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
