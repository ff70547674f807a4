"""How a worker's memory budget is spent: on state by row and feature first, then on bins, and on raw rows least."""

from emberboost.data.pages import Pages
from emberboost.errors import ResourceError
from emberboost.params import Settings
from emberboost.training.plan import Resources

_STATE_BYTES = 72  # Of a row with one output: label, weight, key, margin, slopes, and its place in a tree.
_OUTPUT_BYTES = 24  # For each further output: a margin, its value and its slopes.
_FEATURE_BYTES = 85  # Of a sparse feature with two bins: its record, cuts, index, column and room for its sums.
_EARLY = 2**27  # The most raw rows that a worker which spills early keeps in memory.
_SMALL = 2**27  # State up to this size fits in the room that the budget leaves for the interpreter.


class Budget:
    def __init__(self, resources: Resources) -> None:
        self._bytes, self._folder = resources.memory_budget or 2**62, resources.spill_dir
        self.for_raw_rows = self._bytes // 2
        self.spills_past = _EARLY if resources.spills_early else None
        self.for_histograms = max(self._bytes // 4, 2**24)

    def pages_for(self, n_rows: int, n_outputs: int, n_features: int, raw_room: int, settings: Settings) -> Pages:
        """Room for the bins. Raw rows are gone before boosting makes most of its state, so the two share theirs."""
        state = n_rows * (_STATE_BYTES + _OUTPUT_BYTES * (n_outputs - 1))
        if state > max(self._bytes, _SMALL):
            raise ResourceError(
                f"A worker's {n_rows:,} rows need {state >> 20:,} MiB that cannot spill, and its budget is "
                f"{self._bytes >> 20:,} MiB: raise {settings.spelled('memory_budget')} (and the worker's memory to "
                f"match), or raise {settings.spelled('n_workers')}."
            )
        taken = n_features * _FEATURE_BYTES + max(state, self.for_raw_rows - raw_room + state // 2)
        return Pages(self._bytes - taken, self._folder)
