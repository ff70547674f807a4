"""The GPU tests without a GPU: they run on the emulator, and then NVIDIA's compiler builds their kernels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from cuda.bindings import nvrtc

HERE = Path(__file__).parent
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


def emulated(arguments, sources, **variables):
    variables |= {"PYTHONPATH": str(HERE / "emulator"), "EMULATED_CACHE": str(sources)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | variables, cwd=HERE.parents[1], capture_output=True, text=True)


def assert_pass(arguments, sources, **variables):
    result = emulated(["-m", "pytest", "-q", "tests/cuda", *arguments], sources, **variables)
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr


def test_the_gpu_tests_pass_and_their_kernels_compile(sources):
    assert_pass([], sources)
    files = sorted(sources.glob("*.cu"))
    assert len(files) > 20
    for index, file in enumerate(files):
        _, program = nvrtc.nvrtcCreateProgram(file.read_bytes(), b"kernels.cu", 0, [], [])
        options = [b"--std=c++17", b"-default-device", b"-arch=sm_90" if index % 2 else b"-arch=sm_75"]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        nvrtc.nvrtcGetProgramLog(program, log := b" " * nvrtc.nvrtcGetProgramLogSize(program)[1])
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()


def test_a_card_with_little_shared_memory(sources):
    assert_pass(["-k", "features or wide_rows"], sources, EMULATED_SHARED_BYTES=str(64 * 1024))


def test_no_gpu_is_an_error(sources):
    code = "from emberboost.sklearn import GBRegressor; GBRegressor(device='cuda').fit([[0], [1]], [0, 1])"
    assert "ResourceError: device='cuda' needs a GPU" in emulated(["-c", code], sources, EMULATED_GPUS="0").stderr
