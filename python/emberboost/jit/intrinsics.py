"""Instructions that Numba has no word for. They are plain LLVM, so they compile for any CPU.

An `index` counts elements from the start of a contiguous array, whatever its shape, and is not checked.
Numba's platforms are all little-endian.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from emberboost.jit.pipeline import HelperCompiler

# Casts. Numba tests every signed index for wrap-around unless it can see that the index is not negative.
i32: Callable[[Any], Any] = np.int32
i64: Callable[[Any], Any] = np.int64
u32: Callable[[Any], Any] = np.uint32
u64: Callable[[Any], Any] = np.uint64

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic
def add_lanes(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Add a tuple of int64 to as many neighbouring elements, with one vector load, add and store."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.Constant(ir.VectorType(_INT64, len(lanes)), None)
        address = _address(context, builder, array, arguments[0], arguments[1], vector.type)
        for lane in range(len(lanes)):
            vector = builder.insert_element(vector, builder.extract_value(arguments[2], lane), _INT32(lane))
        builder.store(builder.add(builder.load(address, align=8), vector), address, align=8)

    return types.void(array, types.int64, types.UniTuple(types.int64, len(lanes))), generate


@intrinsic
def leading(_: Any, lanes: Any, like: Any) -> Any:
    """As many of a tuple's first int64 as the tuple `like` has."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kept = [builder.extract_value(arguments[0], lane) for lane in range(len(like))]
        return context.make_tuple(builder, signature.return_type, kept)

    return types.UniTuple(types.int64, len(like))(lanes, like), generate


@intrinsic
def read_lanes(_: Any, array: Any, index: Any, like: Any) -> Any:
    """As many neighbouring int64 as the tuple `like` has, with one vector load."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(
            _address(context, builder, array, arguments[0], arguments[1], ir.VectorType(_INT64, len(like))), align=1
        )
        lanes = [builder.extract_element(vector, _INT32(lane)) for lane in range(len(like))]
        return context.make_tuple(builder, signature.return_type, lanes)

    return types.UniTuple(types.int64, len(like))(array, types.int64, like), generate


@intrinsic
def write_bits(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store a number of any type as it is. A view of the array would take a third of a second to compile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments[0], arguments[1], arguments[2].type))

    return types.void(array, types.int64, value), generate


@intrinsic
def four_bytes(_: Any, array: Any, index: Any) -> Any:
    """Four neighbouring uint8 from one load, which leaves the CPU room for more loads in flight."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.zext(
            builder.load(_address(context, builder, array, arguments[0], arguments[1], _INT32), align=1), _INT64
        )
        parts = [builder.and_(builder.lshr(word, _INT64(shift)), _INT64(255)) for shift in (0, 8, 16, 24)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.int64, 4)(array, types.int64), generate


@intrinsic
def copy_shuffled(_: Any, target: Any, starts: Any, source: Any, index: Any, order: Any) -> Any:
    """Copy eight uint32 to each of some `starts`. The octal digits of `order` say which goes where, from the lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind, shuffled = ir.VectorType(_INT32, 8), ir.VectorType(_INT32, 8)(None)
        values = builder.load(_address(context, builder, source, arguments[2], arguments[3], kind), align=4)
        digits = builder.insert_element(shuffled, builder.trunc(arguments[4], _INT32), _INT32(0))
        digits = builder.lshr(builder.shuffle_vector(digits, digits, kind(None)), kind(list(range(0, 24, 3))))
        lanes = builder.and_(digits, kind([7] * 8))
        for lane in map(_INT32, range(8)):
            value = builder.extract_element(values, builder.extract_element(lanes, lane))
            shuffled = builder.insert_element(shuffled, value, lane)
        for start in (builder.extract_value(arguments[1], i) for i in range(len(starts))):
            builder.store(shuffled, _address(context, builder, target, arguments[0], start, kind), align=4)

    return types.void(target, types.UniTuple(types.int64, len(starts)), source, types.int64, types.int64), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a uint64 that has one."""
    return types.int64(types.uint64), lambda context, builder, _, given: builder.cttz(given[0], ir.IntType(1)(1))


@intrinsic
def select(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second` for int64, which LLVM is told not to turn into a branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading an element into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments[0], arguments[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])  # For reading, into L2, as data.

    return types.void(array, types.int64), generate


@intrinsic
def interleave_loops(_: Any) -> Any:
    """Have each of the function's loops above this call work on four vectors at once.

    A long chain of arithmetic, such as `exp`, leaves most of the CPU idle unless other chains are mixed in with it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        hint = builder.module.add_metadata(["llvm.loop.interleave.count", _INT32(4)])
        loop = builder.module.add_metadata([builder.function.name])
        loop.operands = (loop, hint)  # LLVM knows a loop's record by its naming itself first.
        for block in builder.function.blocks:  # Which branch closes a loop is settled only when blocks are merged.
            if block.is_terminated and block.terminator.opname == "br":
                block.terminator.set_metadata("llvm.loop", loop)

    return types.void(), generate


def to_bits(value: float) -> int:
    """A float64's bits as an int64. They order non-negative floats, and LLVM vectorises an integer maximum."""
    return struct.unpack("q", struct.pack("d", value))[0]


def from_bits(bits: int) -> float:
    return struct.unpack("d", struct.pack("q", bits))[0]


def _compile_as_bitcast(function: Any, source: Any, target: Any) -> None:
    @intrinsic
    def bitcast(_: Any, value: Any) -> Any:
        return target(source), lambda context, builder, _, given: builder.bitcast(
            given[0], context.get_value_type(target)
        )

    options = {"forceinline": True, "pipeline_class": HelperCompiler}
    overload(function, jit_options=options, strict=False)(lambda value: lambda value: bitcast(value))


_compile_as_bitcast(to_bits, types.float64, types.int64)
_compile_as_bitcast(from_bits, types.int64, types.float64)
