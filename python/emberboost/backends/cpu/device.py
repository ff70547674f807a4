"""The CPU as a device."""

from contextlib import nullcontext

import numpy as np

from emberboost.backends.cpu import losses, ranking, selection, shap, survey
from emberboost.backends.cpu.bins import Bins
from emberboost.backends.cpu.dense import DenseHistograms
from emberboost.backends.cpu.drawing import choose_rows
from emberboost.backends.cpu.placement import Placement
from emberboost.backends.cpu.scoring import BLOCK_VALUES, Scorer
from emberboost.backends.cpu.sparse import SparseHistograms
from emberboost.backends.device import Device, Histograms
from emberboost.backends.records import Sharing
from emberboost.data.arrays import to_host
from emberboost.jit import Pool

POOL_BYTES = 2**29  # For histograms. Past it, a parent's is dropped and both children are built.


def _growth(bins: Bins, threads: Pool, sharing: Sharing) -> tuple[Placement, list[Histograms]]:
    placement, has_sparse = Placement(bins, threads, sharing), bins.n_dense < len(bins.features)
    histograms: list[Histograms] = []
    if bins.n_dense or not has_sparse:
        histograms.append(DenseHistograms(bins, placement, threads, sharing))
    if has_sparse:
        histograms.append(SparseHistograms(bins, placement, threads, sharing))
    return placement, histograms


CPU = Device(
    xp=np,
    working=lambda _: nullcontext(),
    release=lambda: None,
    put=to_host,
    losses=losses,
    ranking=ranking,
    selection=selection,
    shap=shap,
    survey=survey,
    choose_rows=choose_rows,
    bins=Bins,
    growth=_growth,
    histogram_room=lambda spare: min(spare, POOL_BYTES),
    rows_at_once=2**22,
    scorer=Scorer,
    block_values=BLOCK_VALUES,
)
