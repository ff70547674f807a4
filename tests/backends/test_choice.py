import subprocess
import sys

import pytest

from emberboost.errors import ResourceError
from tests.training.fitting import fit
from tests.training.problems import problem


def test_no_cupy_is_an_error_and_not_a_fall_back(monkeypatch):
    given = problem("binary") | {"max_iter": 1}
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ResourceError, match="needs CuPy"):
        fit(**given, device="cuda")
    with pytest.raises(ResourceError, match="needs CuPy"):
        fit(**given).predict(given["X"], device="cuda")


def test_the_cpu_needs_no_gpu_code():
    code = "import sys, emberboost.sklearn as own; own.GBRegressor().fit([[0], [1]], [0, 1]).predict([[1]]); "
    code += "assert not [name for name in sys.modules if 'cupy' in name or 'backends.cuda' in name]"
    subprocess.run([sys.executable, "-c", code], check=True)
