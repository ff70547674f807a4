"""What a worker is told to do, and how its progress is followed."""

from dataclasses import dataclass, field
from typing import Protocol

from emberboost.data import Columns
from emberboost.model import Forest, Model, Round
from emberboost.params import Settings


@dataclass(frozen=True)
class Plan:
    """One fit, as every worker gets it. `start` is a finished model to add `max_iter` rounds to."""

    settings: Settings
    columns: Columns = field(default_factory=Columns)
    start: Model | None = None


@dataclass(frozen=True)
class Resources:
    """What one worker may use. Raw rows past `memory_budget` bytes spill to `spill_dir`, or the temporary folder."""

    n_threads: int = 1
    memory_budget: int | None = None
    spill_dir: str | None = None
    gpu: int | None = None  # The number of the card that the cluster assigned.
    spills_early: bool = False  # Whether raw rows go to disk well before the budget says that they must.


class Monitor(Protocol):
    """Follows a fit. Every rank calls its own monitor at the same points, and all must give the same answers."""

    def begin(self, fingerprint: str, blank: Model) -> Model:
        """Return the model to go on from: `blank`, or `blank.extended(...)` by rounds of an earlier attempt.

        Two fits have the same fingerprint if they have the same rows, shaping parameters and start, so that only then
        are earlier rounds valid.
        """

    def after_round(self, record: Round, trees: Forest) -> bool:
        """Take a finished round, and return True to stop."""
