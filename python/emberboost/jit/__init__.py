"""How kernels are compiled, cached and run on threads."""

from emberboost.jit.decorators import compile_seconds, inline, kernel
from emberboost.jit.intrinsics import (
    add_lanes,
    copy_shuffled,
    four_bytes,
    from_bits,
    i32,
    i64,
    interleave_loops,
    leading,
    lowest_bit,
    prefetch,
    read_lanes,
    select,
    to_bits,
    u32,
    u64,
    write_bits,
)
from emberboost.jit.pool import Pool, host_cores, usable_cores

__all__ = [
    "Pool",
    "add_lanes",
    "compile_seconds",
    "copy_shuffled",
    "four_bytes",
    "from_bits",
    "host_cores",
    "i32",
    "i64",
    "inline",
    "interleave_loops",
    "kernel",
    "leading",
    "lowest_bit",
    "prefetch",
    "read_lanes",
    "select",
    "to_bits",
    "u32",
    "u64",
    "usable_cores",
    "write_bits",
]
