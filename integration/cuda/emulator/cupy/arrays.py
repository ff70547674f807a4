"""NumPy arrays that are as strict as CuPy's: they never become, or mix with, NumPy's own unasked."""

import ctypes
import functools
from types import SimpleNamespace

import numpy as np

_FUNCTIONS = """append argsort ascontiguousarray atleast_2d bincount column_stack concatenate count_nonzero cumsum
empty_like flatnonzero isin ix_ ones_like searchsorted sort split stack unique where zeros_like clip""".split()  # noqa: SIM905
_METHODS = "all any argmax astype copy item ravel reshape sum take transpose view max min".split()  # noqa: SIM905


def unwrapped(value):
    if isinstance(value, ndarray):
        return value.held
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(unwrapped, value)) if type(value) in (tuple, list) else value


def wrapped(value):
    if isinstance(value, np.ndarray | np.generic):
        assert value.dtype.kind in "biuf", f"Unsupported dtype {value.dtype}"
        return ndarray(np.asarray(value))
    return type(value)(map(wrapped, value)) if type(value) in (tuple, list) else value


def on_device(function):
    def call(*arguments, **named):
        assert "initial" not in named and "mode" not in named, "CuPy lacks this argument"
        return wrapped(function(*unwrapped(arguments), **{name: unwrapped(own) for name, own in named.items()}))

    return call


class Pointer:
    def __init__(self, array):
        self.ptr, self._n_bytes = array.ctypes.data, array.nbytes

    def copy_from_host_async(self, address, n_bytes):
        assert n_bytes <= self._n_bytes
        ctypes.memmove(self.ptr, address, n_bytes)

    def copy_to_host_async(self, address, n_bytes):
        assert n_bytes <= self._n_bytes
        ctypes.memmove(address, self.ptr, n_bytes)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __module__ = "cupy"
    __cuda_array_interface__ = None
    __array_priority__ = 100
    device = SimpleNamespace(id=0)
    data = property(lambda self: Pointer(self.held))

    def __init__(self, held):
        self.held = held

    def __getattr__(self, name):
        if name in _METHODS:
            return on_device(getattr(self.held, name))
        if name in ("T", "dtype", "flags", "nbytes", "ndim", "shape", "size", "tolist"):
            return wrapped(getattr(self.held, name))
        raise AttributeError(name)

    def get(self):
        return self.held.copy()

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *arguments, **named):
        return on_device(ufunc)(*arguments, **named) if method == "__call__" else NotImplemented

    def __array_function__(self, function, _, arguments, named):
        return on_device(function)(*arguments, **named) if function.__name__ in _FUNCTIONS else NotImplemented

    def __getitem__(self, index):
        return wrapped(self.held[unwrapped(index)])

    def __setitem__(self, index, value):
        assert not isinstance(value, tuple | list)
        self.held[unwrapped(index)] = unwrapped(value)

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))


for _name in ("len", "bool", "int", "float", "repr"):
    _forward = functools.partialmethod(lambda self, name: getattr(self.held, name)(), f"__{_name}__")
    setattr(ndarray, f"__{_name}__", _forward)
