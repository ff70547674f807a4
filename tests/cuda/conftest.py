"""These tests need a GPU, or the emulator in integration/cuda."""

import pytest

from emberboost.backends.choice import working_on
from emberboost.errors import ResourceError


@pytest.fixture(autouse=True)
def cupy():
    try:
        with working_on("cuda") as device:
            return device.xp
    except ResourceError as error:
        pytest.skip(str(error).partition(":")[0])


@pytest.fixture
def scale(cupy):
    """How many times more rows a real card gets than the emulator."""
    return 1 if "emulator" in cupy.__file__ else 100
