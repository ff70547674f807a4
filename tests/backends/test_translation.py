"""What the translation refuses. That it keeps each function's meaning is shown by the tests in tests/cuda."""

import numpy as np
import pytest

from emberboost.backends.cuda.translation import Translation
from emberboost.objectives.arithmetic import sigmoid


def writes_to_a_copy(nodes: np.ndarray) -> None:
    node = nodes[0]
    node["left"] = 1


def makes_a_list(x: float) -> float:
    return [x, x][0]


@pytest.mark.parametrize(("function", "message"), [(writes_to_a_copy, "copy of the record"), (makes_a_list, "No CUDA")])
def test_what_would_mean_something_else_is_refused(function, message):
    with pytest.raises(NotImplementedError, match=message):
        Translation().name_of(function)


def test_callees_come_first_and_once():
    translation = Translation()
    assert translation.name_of(sigmoid) == translation.name_of(sigmoid)
    assert list(translation.definitions) == ["arithmetic_clamp", "arithmetic_exp", "arithmetic_sigmoid"]
