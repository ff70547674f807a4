"""How well scores order the rows of each query."""

from typing import Any

import numpy as np

from emberboost.errors import DataError
from emberboost.job import fit_locally
from emberboost.params import Settings
from emberboost.sklearn.rows import to_batches
from emberboost.training.plan import Plan


def ranking_quality(settings: Settings, y: Any, scores: Any, sample_weight: Any, group: Any) -> float:
    """The first metric of a fit with these settings, negated if it is one for which lower is better."""
    if group is None:
        raise DataError(
            "A ranker needs to know each row's query: pass their ids to score as group. A search does so after "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    metric = settings.metrics[0] if settings.metrics else "map" if settings.objective == "map" else "ndcg"
    # A round that adds nothing to the scores checks and measures the rows exactly as a fit does.
    idle = {"max_iter": 1, "learning_rate": 1e-300, "eval_metric": metric, "n_jobs": settings.n_jobs}
    settings = Settings.check("ranking", idle)
    rows = {"X": np.zeros((len(scores), 1)), "y": y, "group": group, "base_margin": scores}
    rows |= {} if sample_weight is None else {"sample_weight": sample_weight}
    batches, columns = to_batches(rows, {}, settings, None)
    ((value,),) = fit_locally(batches, Plan(settings, columns)).history["train"].values()
    return value if isinstance(metric, str) or getattr(metric, "higher_is_better", False) else -value
