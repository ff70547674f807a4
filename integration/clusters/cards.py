"""Two emulated GPUs for the processes that a test starts, and a record of which of them each worker used."""

import json
import os
from pathlib import Path

import numpy as np

_PATHS = [str(Path(__file__).parents[1] / "cuda/emulator"), os.environ.get("PYTHONPATH")]
EMULATED = {"PYTHONPATH": os.pathsep.join(filter(None, _PATHS)), "EMULATED_GPUS": "2"}


def witness(folder=None, more=tuple):
    """A metric that notes in `folder` the current card of each worker that calls it, followed by `more()`."""

    def error(labels, predictions):
        if folder:
            import cupy

            Path(folder, str(os.getpid())).write_text(json.dumps([cupy.cuda.Device().id, *more()]))
        return np.abs(labels - predictions)

    return error


def witnessed(folder):
    return sorted(json.loads(path.read_text()) for path in Path(folder).iterdir())
