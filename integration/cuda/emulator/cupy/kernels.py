"""`RawModule`, compiled by g++ against `threads.h`."""

import ctypes
import hashlib
import os
import re
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

from cupy.arrays import ndarray

_HEADER = Path(__file__).with_name("threads.h").read_text()
_FLAGS = "-std=c++17 -O1 -shared -fPIC -ffp-contract=off -fno-strict-aliasing -fno-gnu-unique -U_FORTIFY_SOURCE -w"
_CHECKS = "-fsanitize=alignment -fno-sanitize-recover=all"  # A GPU refuses a misaligned access too.
_ONE_AT_A_TIME = threading.Lock()


def folder():
    """It keeps each module's CUDA source too."""
    own = Path(os.environ.get("EMULATED_CACHE") or Path.home() / ".cache" / "emberboost-emulator")
    own.mkdir(parents=True, exist_ok=True)
    return own


class RawModule:
    def __init__(self, code, options):
        assert "--fmad=false" in options
        library = folder() / (hashlib.sha256((_HEADER + _FLAGS + code).encode()).hexdigest()[:24] + ".so")
        if not library.exists():
            library.with_suffix(".cu").write_text(code)
            source = re.sub(
                r"extern __shared__ (\w+) (\w+)\[\];", r"static \1* const \2 = (\1*)emulator::shared;", code
            )
            source = re.sub(
                r"^KERNEL (?:[A-Z_]+ )?(\w+)\([^\n]*(?:\}$|\n.*?^\}$)",
                r'\g<0>\nextern "C" const char* launch_\1(const unsigned* sizes, const long long* given, '
                r"const char* kinds) { return emulator::launch(\1, sizes, given, kinds); }",
                source,
                flags=re.DOTALL | re.MULTILINE,
            )
            with tempfile.TemporaryDirectory(dir=folder()) as scratch:
                command = [
                    "g++",
                    *_FLAGS.split(),
                    *_CHECKS.split(),
                    "-Wl,-Bsymbolic",
                    "-xc++",
                    "-",
                    "-o",
                    f"{scratch}/out",
                ]
                subprocess.run(command, input=_HEADER + source, text=True, check=True)
                os.replace(f"{scratch}/out", library)
        self._library = ctypes.CDLL(str(library))

    def get_function(self, name):
        return RawKernel(getattr(self._library, f"launch_{name}"))


class RawKernel:
    shared_size_bytes = 0
    max_dynamic_shared_size_bytes = 48 * 1024

    def __init__(self, function):
        self._function, function.restype = function, ctypes.c_char_p

    def __call__(self, grid, block, arguments, shared_mem=0):
        (n_x, n_y), (n_threads,) = (*grid, 1)[:2], block
        assert n_x > 0 and 0 < n_y < 2**16 and 0 < n_threads <= 1024
        assert shared_mem <= self.max_dynamic_shared_size_bytes
        kinds, given = zip(*map(_passed, arguments), strict=True)
        with _ONE_AT_A_TIME:
            fault = self._function(struct.pack("3I", n_x, n_y, n_threads), b"".join(given), "".join(kinds).encode())
        assert not fault, f"{self._function.__name__}: {fault.decode()}, with arguments of the kinds {''.join(kinds)}"


def _passed(argument):
    if isinstance(argument, ndarray):
        assert argument.flags.c_contiguous, "a kernel would misread this array"
        return "p", struct.pack("Q", argument.data.ptr)
    assert type(argument) in (int, float), f"CuPy would not pass a {type(argument)} as 8 bytes"
    return (
        ("f", struct.pack("d", argument))
        if type(argument) is float
        else ("0i"[argument != 0], struct.pack("q", argument))
    )
