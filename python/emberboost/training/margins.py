"""Each row's margins so far, and the values that the link makes of them."""

import numpy as np

from emberboost.backends.links import mapped
from emberboost.errors import DataError
from emberboost.objectives import LINKS
from emberboost.training.team import Team


class Margins:
    """`array` is (n_outputs, n_rows). Call `changed` after writing to it."""

    def __init__(self, base: tuple[float, ...], given: np.ndarray | None, n_rows: int, link: str, team: Team) -> None:
        self.array = team.device.xp.empty((len(base), n_rows))
        self.array[:] = team.device.xp.asarray(base)[:, None]
        if given is not None:
            if len(given) not in (1, len(base)):
                raise DataError(
                    f"The base margins have {len(given)} values a row: give 1, or {len(base)} for the outputs."
                )
            self.array += given
        self.link, self._team = link, team
        self._values = self.array if link == "identity" else np.empty_like(self.array)
        self._is_current = False

    def changed(self) -> None:
        self._is_current = False

    def values(self) -> np.ndarray:
        """Worked out once a round, for the metrics and the next round's gradients alike."""
        if not self._is_current and self.link != "identity":
            self._team.row_threads.spans(self._link_span, self.array.shape[1], 2**16 // len(self.array) + 1)
        self._is_current = True
        return self._values

    def under(self, link: str, rows: slice) -> np.ndarray:
        """The margins that would give some rows their values under a link of one output."""
        if link == self.link:
            return self.array[:, rows]
        values = self.values()[:, rows]
        return values if link == "identity" else mapped(LINKS[link][1], values)

    def _link_span(self, span: slice) -> None:
        losses = self._team.device.losses
        if self.link == "softmax":
            losses.softmax(self.array, span.start, span.stop, self._values)
        else:
            for margins, values in zip(self.array, self._values, strict=True):
                losses.map_kernel(LINKS[self.link][0])(margins[span], values[span])
