"""A round's gradients and hessians, and the fixed point in which histograms sum them.

Each is stored as a float32. For each output and lane, the scale is the power of two that puts the sum of all rows'
magnitudes just under 2**SUM_BITS, so no sum can overflow, and a row is rounded by less than 2**-59 of that total.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from emberboost.backends.records import TREE, Source
from emberboost.errors import DataError
from emberboost.jit import from_bits
from emberboost.objectives.pointwise import given_slopes
from emberboost.training.team import Team

SUM_BITS = 61
_SAFE_EXPONENT = 60  # Peaks within 2**±60 leave float32 room for the small values, and for the scale itself.
NO_WEIGHTS = np.empty(0)


class Gradients:
    """`pairs` is (n_outputs, 2 * n_rows), and `trees` has the scales and units of each output's tree."""

    def __init__(self, n_outputs: int, n_rows: int, n_everywhere: int, team: Team) -> None:
        self.pairs = team.device.xp.empty((n_outputs, 2 * n_rows), np.float32)
        self.trees = np.zeros(n_outputs, TREE)
        self._n_rows, self._n_everywhere, self._team = n_rows, n_everywhere, team
        self._factors = [(1.0, 1.0)] * n_outputs

    def compute(self, sources: Sequence[Source], weights: np.ndarray) -> None:
        self._factors = [(1.0, 1.0)] * len(sources)
        exponents = self._fill(sources, weights)
        if any(abs(exponent) > _SAFE_EXPONENT for pair in exponents for exponent in pair):
            self._factors = [(2.0**-g, 2.0**-h) for g, h in exponents]
            self._fill(sources, weights)
            exponents = [(0, 0)] * len(sources)
        coarse = [(2.0 ** (30 - g), 2.0 ** (30 - h)) for g, h in exponents]
        team = self._team
        measure = partial(team.device.losses.scaled_magnitudes, self.pairs, coarse)
        totals = team.comm.allreduce(np.sum(team.row_threads.spans(measure, self._n_rows, 2**18 // len(sources)), 0))
        records, n = [], self._n_everywhere
        for output, (sums, scales, factors) in enumerate(zip(totals.tolist(), coarse, self._factors, strict=True)):
            scale_g, scale_h = (scales[i] * 2.0 ** (SUM_BITS - max(30, (sums[i] + n).bit_length())) for i in range(2))
            mean_g, mean_h = (max(sums[i], 1) / scales[i] / factors[i] / n for i in range(2))
            units = 1 / scale_g / factors[0], 1 / scale_h / factors[1]
            records.append((output, scale_g, scale_h, *units, 0.0, 0.0, 0.0, mean_h, mean_g * mean_g / mean_h, 1, 0))
        self.trees[:] = records

    def as_floats(self) -> tuple[np.ndarray, np.ndarray]:
        """The true gradients and hessians, each (n_outputs, n_rows)."""
        factors = self._team.device.xp.asarray(self._factors)
        return self.pairs[:, 0::2] / factors[:, :1], self.pairs[:, 1::2] / factors[:, 1:]

    def _fill(self, sources: Sequence[Source], weights: np.ndarray) -> list[tuple[int, int]]:
        """Store the pairs, and return the exponents of each output's largest gradient and hessian anywhere."""
        fill = partial(self._team.device.losses.fill_gradients, sources, weights, self._factors, pairs=self.pairs)
        bits = np.max(self._team.row_threads.spans(fill, self._n_rows, 2**16 // len(sources)), axis=0)
        peaks = [(from_bits(g), from_bits(h)) for g, h in self._team.comm.allreduce(bits, "max").tolist()]
        if not all(peak < 1e150 for pair in peaks for peak in pair):
            raise DataError(
                "The gradients are past 1e150 or NaN: scale the labels or weights down, or lower the learning rate."
            )
        return [(max(math.frexp(g)[1], -900), max(math.frexp(h)[1], -900)) for g, h in peaks]


def given(gradients: np.ndarray, hessians: np.ndarray) -> list[Source]:
    """Sources for slopes that are already worked out, each (n_outputs, n_rows)."""
    return [Source(given_slopes, g, h, g) for g, h in zip(gradients, hessians, strict=True)]
