"""LambdaMART's gradients, and NDCG and MAP."""

from typing import Any

import cupy

from emberboost.backends.cpu import ranking
from emberboost.backends.cuda.modules import module


def _run(name: str, n_groups: int, *arguments: Any) -> None:
    names = {"LAMBDAS": ranking.lambdas, "GROUP_SCORES": ranking.group_scores, "PADDING": ranking.PADDING}
    # Blocks of one warp, since there may be too few groups to fill the card with larger ones.
    module("ranking.cu", **names).launch(name, (n_groups // 32 + 1,), 32, n_groups, *arguments)


def slopes(groups: tuple[Any, ...], discounts: cupy.ndarray, kind: int, truncation: int, out: cupy.ndarray) -> None:
    n_groups = len(groups[-1])
    scratch = cupy.zeros(8 * (out.shape[1] + ranking.PADDING * n_groups))
    _run("lambdas", n_groups, *groups, discounts, kind, truncation, scratch, out[0], out[1])


def group_scores(*arguments: Any) -> None:
    _run("group_scores", len(arguments[-1]), *arguments)
