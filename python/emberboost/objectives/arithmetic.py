"""`exp`, `log` and the like from additions, multiplications and divisions alone.

Maths libraries differ in their last bits from host to host; these do not, and LLVM can vectorise them.
"""

import math

from emberboost.jit import from_bits, inline, to_bits

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest whole number in the low bits.
_SQRT_HALF_BITS = to_bits(math.sqrt(0.5))
_SMALLEST = 2.0**-1022
LOG_SQRT_TWO_PI = 0.9189385332046728


@inline
def clamp(x: float, low: float, high: float) -> float:
    x = low if x < low else x
    return high if x > high else x


@inline
def exp(x: float) -> float:
    """Good to about 2 units in the last place. It saturates at e**-708 and e**708."""
    x = clamp(x, -708.0, 708.0)
    shifted = x * 1.4426950408889634 + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = 1 / 2 + r * (1 / 6) + r2 * (1 / 24 + r * (1 / 120))
    middle = 1 / 720 + r * (1 / 5040) + r2 * (1 / 40320 + r * (1 / 362880))
    high = 1 / 3628800 + r * (1 / 39916800) + r2 * (1 / 479001600)
    return (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * from_bits(((to_bits(shifted) + 1023) & 2047) << 52)


@inline
def log(x: float) -> float:
    """For finite x. It saturates at the smallest normal float, so 0 gives about -708."""
    bits = to_bits(_SMALLEST if x < _SMALLEST else x)
    k = (bits - _SQRT_HALF_BITS) >> 52
    m = from_bits(bits - (k << 52))
    s = (m - 1) / (m + 1)
    z = s * s
    z2 = z * z
    z4 = z2 * z2
    low = 2 / 3 + z * (2 / 5) + z2 * (2 / 7 + z * (2 / 9))
    high = 2 / 11 + z * (2 / 13) + z2 * (2 / 15 + z * (2 / 17)) + z4 * (2 / 19)
    return k * _LN2_HIGH + (2 * s + (s * z * (low + z4 * high) + k * _LN2_LOW))


@inline
def log1p(x: float) -> float:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


@inline
def expm1(x: float) -> float:
    return x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120)))) if abs(x) < 2e-3 else exp(x) - 1


@inline
def sigmoid(x: float) -> float:
    return 1 / (1 + exp(-x))


@inline
def logit(p: float) -> float:
    return log(p) - log(1 - p)


@inline
def softplus(x: float) -> float:
    """log(1 + e**x)"""
    return (x if x > 0 else 0.0) + log1p(exp(-abs(x)))


@inline
def identity(x: float) -> float:
    return x


@inline
def _cubic(x: float, terms: tuple[float, float, float, float]) -> float:
    return terms[0] + x * terms[1] + x * x * (terms[2] + x * terms[3])


@inline
def log_normal_tail(z: float) -> float:
    """The log of the chance that a standard normal value exceeds z.

    For x >= 0 that chance is exp(-x**2 / 2) / (x + 5) times a smooth function of u = (x - 5) / (x + 5). The polynomial
    is that function's Chebyshev interpolant on [-1, 1], and is good to about 1e-14.
    """
    x = abs(z)
    t = 1 / (x + 5)
    u = 1 - 10 * t
    u4 = u * u * (u * u)
    total = _cubic(u, (3.66837144945046e-7, 3.04711229966929e-8, -3.23322635239678e-8, -2.49758318698363e-9))
    total = total * u4 + _cubic(
        u, (1.66302534567828e-5, 3.97345780650044e-6, -2.69504863246858e-6, -3.24787607012315e-7)
    )
    total = total * u4 + _cubic(
        u, (-7.97875156724274e-4, 5.44898312611435e-4, -5.93538520449967e-5, -4.97598200360091e-5)
    )
    total = total * u4 + _cubic(u, (0.165020366102533, -0.069118638714735, 0.020795067675161, -0.002993376659755))
    total = total * u4 + _cubic(u, (0.769193049750053, -0.665382502890058, 0.495305615972024, -0.313533156671051))
    log_tail = log(t * total) - 0.5 * x * x
    return log_tail if z >= 0 else log1p(-exp(log_tail))
