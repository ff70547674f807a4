"""A round's gradients and hessians, and the fixed point in which histograms sum them.

Each is stored as a float32, and summed as an integer. For each output and lane, the *wide* scale is the power of two
that puts the sum of all rows' magnitudes just under 2**SUM_BITS, so no sum can overflow, and a row is rounded by less
than 2**-59 of that total. The *narrow* scale gives the average row 16 bits, which a CPU sums faster. A round takes it
only where the rows are many and of like size: none is too large for it, and hardly any are faint on it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from emberboost.backends.records import NARROW_BITS, TREE, Source
from emberboost.errors import DataError
from emberboost.jit import from_bits
from emberboost.objectives.pointwise import given_slopes
from emberboost.params import Settings
from emberboost.training.rows import RowSet

SUM_BITS = 61
NARROW_ROWS = 2**15  # The fewest for the narrow scale.
_MEAN_BITS = 16
_FAINT, _MOST_FAINT = 32, 1 / 64  # A slope under this integer is faint, unless it is 0; and their share of the rows.
_PEAK_BITS = 30  # On the scale in which magnitudes are first summed.
_SAFE_EXPONENT = 60  # Peaks within 2**±60 leave float32 room for the small values, and for the scale itself.
NO_WEIGHTS = np.empty(0)


class Gradients:
    """`pairs` is (n_outputs, 2 * n_rows), and `trees` has the scales and units of each output's tree.

    A back end may overwrite an output's pairs once its tree is planted, so read them before that.
    """

    def __init__(self, n_outputs: int, rows: RowSet, growth: Settings | None = None) -> None:
        """Only slopes that trees grow from, with the settings `growth`, can take the narrow scale."""
        self._n_rows, self._n_everywhere, self._team = rows.n_rows, rows.dataset.n_training, rows.team
        self.pairs = rows.team.device.xp.empty((n_outputs, 2 * rows.n_rows), np.float32)
        self.trees, self._factors = np.zeros(n_outputs, TREE), [(1.0, 1.0)] * n_outputs
        self._may_be_narrow = (
            growth is not None
            and is_forgiving(growth)
            and self._n_everywhere >= NARROW_ROWS
            # Light rows that just reach a least weight would be rounded to below it.
            and not (growth.min_child_weight and rows.has_weights())
        )
        self._has_set_lambda = growth is not None and growth.reg_lambda is not None

    def compute(self, sources: Sequence[Source], weights: np.ndarray) -> None:
        self._factors = [(1.0, 1.0)] * len(sources)
        exponents = self._fill(sources, weights)
        if any(abs(exponent) > _SAFE_EXPONENT for pair in exponents for exponent in pair):
            self._factors = [(2.0**-g, 2.0**-h) for g, h in exponents]
            self._fill(sources, weights)
            exponents = [(0, 0)] * len(sources)
        coarse = [(2.0 ** (_PEAK_BITS - g), 2.0 ** (_PEAK_BITS - h)) for g, h in exponents]
        totals, n = self._total(self._team.device.losses.scaled_magnitudes, coarse).tolist(), self._n_everywhere
        narrow = self._narrow_shifts(coarse, totals) if self._may_be_narrow else None
        shifts = narrow or [[SUM_BITS - max(_PEAK_BITS, (own + n).bit_length()) for own in sums] for sums in totals]
        records = []
        for output, (sums, scales, factors) in enumerate(zip(totals, coarse, self._factors, strict=True)):
            scale_g, scale_h = (scales[i] * 2.0 ** shifts[output][i] for i in range(2))
            mean_g, mean_h = (max(sums[i], 1) / scales[i] / factors[i] / n for i in range(2))
            units, noise = (1 / scale_g / factors[0], 1 / scale_h / factors[1]), mean_g * mean_g / mean_h
            records.append((output, scale_g, scale_h, *units, 0.0, 0.0, 0.0, mean_h, noise, 1, 0, bool(narrow)))
        self.trees[:] = records

    def as_floats(self) -> tuple[np.ndarray, np.ndarray]:
        """The true gradients and hessians, each (n_outputs, n_rows)."""
        factors = self._team.device.xp.asarray(self._factors)
        return self.pairs[:, 0::2] / factors[:, :1], self.pairs[:, 1::2] / factors[:, 1:]

    def _narrow_shifts(self, coarse: list[tuple[float, float]], totals: list[list[int]]) -> list[list[int]] | None:
        """The powers of two from the coarse scales to the narrow ones, if those suit every output."""
        shifts = [[_MEAN_BITS - (own // self._n_everywhere).bit_length() for own in sums] for sums in totals]
        if _PEAK_BITS + max(map(max, shifts)) >= NARROW_BITS:
            return None
        limits, count = (_FAINT / np.ldexp(coarse, shifts)).tolist(), self._team.device.losses.count_faint
        if self._total(count, list(map(tuple, limits))).max() > _MOST_FAINT * self._n_everywhere:
            return None
        # The default penalty keeps a few rows of faint hessian from making a step of their own. A set one may not.
        if self._has_set_lambda and self._total(count, [(0.0, h) for _, h in limits]).any():
            return None
        return shifts

    def _total(self, measure: Callable[..., Any], by_output: list[Any]) -> np.ndarray:
        spans, least = self._team.row_threads.spans, 2**18 // len(by_output)
        sums = np.add.reduce(spans(partial(measure, self.pairs, by_output), self._n_rows, least))
        return self._team.comm.allreduce(sums)

    def _fill(self, sources: Sequence[Source], weights: np.ndarray) -> list[tuple[int, int]]:
        """Store the pairs, and return the exponents of each output's largest gradient and hessian anywhere."""
        fill = partial(self._team.device.losses.fill_gradients, sources, weights, self._factors, pairs=self.pairs)
        bits = np.maximum.reduce(self._team.row_threads.spans(fill, self._n_rows, 2**16 // len(sources)))
        peaks = [(from_bits(g), from_bits(h)) for g, h in self._team.comm.allreduce(bits, "max").tolist()]
        if not all(peak < 1e150 for pair in peaks for peak in pair):
            raise DataError(
                "The gradients are past 1e150 or NaN: scale the labels or weights down, or lower the learning rate."
            )
        return [(max(math.frexp(g)[1], -900), max(math.frexp(h)[1], -900)) for g, h in peaks]


def is_forgiving(settings: Settings) -> bool:
    """Whether steps are shrunk and later rounds correct them, so that they have no use for more than 16 bits."""
    return settings.learning_rate <= 0.5 and not settings.forest


def given(gradients: np.ndarray, hessians: np.ndarray) -> list[Source]:
    """Sources for slopes that are already worked out, each (n_outputs, n_rows)."""
    return [Source(given_slopes, g, h, g) for g, h in zip(gradients, hessians, strict=True)]
