"""Every parameter, with its type, default, range and one sentence.

An estimator takes the parameters of the groups that it inherits from. A default of None means "not set".
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from emberboost.errors import ParameterError
from emberboost.params import rules
from emberboost.params.rules import Rule, either, list_of, number, one_of, whole

T = TypeVar("T")

MAX_BINS = 4096
MAX_DEPTH = 1000
DEFAULT_DEPTH = 6

_FRACTION = number(0, 1, above=True)
_LEVEL = number(0, 1, above=True, below=True)
_POSITIVE = number(0, above=True)
_NAME_OR_FUNCTION = either(rules.TEXT, rules.FUNCTION, text="a name or a function")
_FEATURES = list_of(rules.FEATURE, "a list of feature names or indices")


@dataclass(frozen=True)
class Parameter:
    """One declared parameter. `shapes_model` is false for those that only say where and how a fit runs."""

    name: str
    spark_name: str
    annotation: Any
    default: Any
    rule: Rule
    doc: str
    shapes_model: bool

    def check(self, value: Any, *, spark: bool = False) -> Any:
        """Return the plain form of `value`, or raise naming the parameter as the caller's interface spells it."""
        if value is None:
            return self.default
        try:
            return self.rule.convert(value)
        except (TypeError, ValueError, OverflowError):
            name = self.spark_name if spark else self.name
            raise ParameterError(f"{name} must be {self.rule.text}, not {value!r:.200}.") from None


def parameters_of(group: type) -> dict[str, Parameter]:
    """The parameters of a group, or of a class that inherits several, by Python name."""
    return {
        entry.name: Parameter(
            name=entry.name,
            spark_name=entry.metadata["spark"] or _camel_case(entry.name),
            annotation=entry.type,
            default=entry.default,
            rule=entry.metadata["rule"],
            doc=entry.metadata["doc"],
            shapes_model=entry.metadata["shapes_model"],
        )
        for entry in fields(group)
        if "rule" in entry.metadata
    }


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def declare(default: T, rule: Rule, doc: str, *, spark: str = "", shapes_model: bool = True) -> T:
    return field(default=default, metadata={"rule": rule, "doc": doc, "spark": spark, "shapes_model": shapes_model})


def _with_default(group: type, name: str, default: T) -> T:
    return field(default=default, metadata=next(entry for entry in fields(group) if entry.name == name).metadata)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeParams:
    """What every estimator takes."""

    max_iter: int = declare(100, whole(1, 10**6), "Rounds to train; each adds one tree per output.")
    max_depth: int | None = declare(
        None, whole(1, MAX_DEPTH), "Greatest depth of a tree: 6 if unset, or no limit once the leaves are limited."
    )
    max_leaves: int | None = declare(None, whole(2, 2**17), "Most leaves in a tree; setting it grows best-first.")
    max_bins: int = declare(255, whole(2, MAX_BINS), "Most bins of a numeric feature, plus one for missing values.")
    reg_lambda: float | None = declare(
        None, number(0), "L2 penalty on leaf values; unset, up to 8 average rows' worth."
    )
    reg_alpha: float | None = declare(None, number(0), "L1 penalty on leaf values; unset, there is none.")
    min_child_weight: float | None = declare(
        None, number(0), "Least sum of hessians in a leaf; unset, one average row's."
    )
    min_split_gain: float | None = declare(None, number(0), "Gain that a split must exceed; unset, any gain will do.")
    min_samples_leaf: int = declare(1, whole(1, 2**62), "Fewest rows in a leaf.", spark="minInstancesPerNode")
    max_delta_step: float | None = declare(None, _POSITIVE, "Cap on a leaf's step, before the learning rate.")
    subsample: float = declare(1.0, _FRACTION, "Share of the rows that a round uses.", spark="subsamplingRate")
    sampling_method: str = declare(
        "uniform", one_of("uniform", "gradient"), "Sample rows evenly, or favour those with large gradients."
    )
    colsample_by_tree: float = declare(1.0, _FRACTION, "Share of the features that a tree may use.")
    colsample_by_level: float = declare(1.0, _FRACTION, "Share of its tree's features that a level may use.")
    colsample_by_node: float = declare(1.0, _FRACTION, "Share of its level's features that a node may use.")
    feature_weights: Sequence[float] | Mapping[Any, float] | None = declare(
        None, rules.per_feature(number(0)), "Relative chance of each feature in column sampling (1 if left out)."
    )
    random_state: int = declare(0, whole(-(2**63), 2**64 - 1), "Seed of row and column sampling.", spark="seed")
    objective: str | Callable[..., Any] | None = declare(
        None, _NAME_OR_FUNCTION, "Loss to minimise, or a function of labels and margins giving gradients and hessians."
    )
    eval_metric: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] | None = declare(
        None,
        either(_NAME_OR_FUNCTION, list_of(_NAME_OR_FUNCTION, "a list of them")),
        "Metrics to record each round; the first decides early stopping. Unset, the objective's own.",
    )
    monotone_constraints: Sequence[int] | Mapping[Any, int] | None = declare(
        None, rules.per_feature(whole(-1, 1)), "1 where the output may only rise with a feature, -1 where only fall."
    )
    interaction_constraints: Sequence[Sequence[int | str]] | None = declare(
        None,
        list_of(_FEATURES, "a list of lists of feature names or indices"),
        "Groups of features; a path from root to leaf stays within one group. A feature in no group stands alone.",
    )
    categorical_features: Sequence[int | str] | None = declare(
        None, _FEATURES, "Numeric features whose whole values are categories; string columns need no mention."
    )
    missing: float = declare(math.nan, rules.MISSING, "A value that is missing too, as NaN and null always are.")
    callbacks: Sequence[Callable[..., Any]] | None = declare(
        None,
        list_of(rules.FUNCTION, "a list of functions"),
        "Called on the driver with the record of each round; one that returns True stops the fit.",
        shapes_model=False,
    )
    device: str = declare("cpu", rules.DEVICE, "Where to compute; all devices give the same trees.", shapes_model=False)
    n_jobs: int | None = declare(
        None,
        either(whole(1, 1024), whole(-1, -1), text="a whole number from 1 to 1,024, or -1 for every core"),
        "Threads per worker; unset, as many as it has cores.",
        spark="numThreads",
        shapes_model=False,
    )
    checkpoint_dir: str | None = declare(
        None, rules.PATH, "Folder for checkpoints, from which the same fit resumes.", shapes_model=False
    )
    memory_budget: int | str | None = declare(
        None, rules.BYTE_SIZE, "Memory per worker for rows; what is past it goes to disk.", shapes_model=False
    )


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingParams(TreeParams):
    """Each round corrects the rounds before it."""

    learning_rate: float = declare(0.1, _POSITIVE, "Factor on each tree's values.", spark="stepSize")
    early_stopping_rounds: int | None = declare(
        None, whole(1, 10**6), "Stop after this many rounds with no better validation metric, and keep the best."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ForestParams(TreeParams):
    """Each round starts afresh on its own sample, and the rounds are averaged."""

    subsample: float = _with_default(TreeParams, "subsample", 0.63)
    colsample_by_node: float = _with_default(TreeParams, "colsample_by_node", 0.5)


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierParams:
    class_weight: str | Mapping[Any, float] | None = declare(
        None,
        either(one_of("balanced"), rules.dict_of(rules.LABEL, number(0), "a dict from label to weight")),
        "Factor on the weight of each class's training rows; 'balanced' gives the classes equal total weight.",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class RegressorParams:
    quantiles: float | Sequence[float] = declare(
        0.5,
        either(_LEVEL, list_of(_LEVEL, "a list of them", min_length=1)),
        "Levels that the quantile objective predicts, one output each.",
    )
    huber_delta: float | None = declare(
        None, _POSITIVE, "Error past which the Huber loss is linear; unset, it follows the labels' spread."
    )
    tweedie_power: float = declare(1.5, number(1, 2, above=True, below=True), "Variance power of the Tweedie loss.")
    aft_distribution: str = declare(
        "normal", one_of("normal", "logistic", "extreme"), "Distribution of the log survival time's noise."
    )
    aft_scale: float = declare(1.0, _POSITIVE, "Scale of the log survival time's noise.")


@dataclass(kw_only=True, eq=False, repr=False)
class RankerParams:
    ranking_truncation: int = declare(
        30, whole(1, 10**6), "A pair of rows is learned from when one of them is within this many of its group's top."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ClusterParams:
    """Where and how a distributed fit runs."""

    n_workers: int | None = declare(
        None, whole(1, 4096), "Workers; unset, from the cluster and the data.", spark="numWorkers", shapes_model=False
    )
    execution_mode: str = declare(
        "auto",
        one_of("auto", "barrier", "tasks"),
        "Run the workers as a barrier stage or as ordinary tasks; 'auto' takes a barrier where Spark allows one.",
        shapes_model=False,
    )
    tracker_host: str | None = declare(
        None, rules.TEXT, "Address at which workers reach the tracker; unset, the driver's.", shapes_model=False
    )
    port_range: str | Sequence[int] | None = declare(
        None, rules.PORT_RANGE, "Ports that the tracker and workers may listen on; unset, any.", shapes_model=False
    )
    timeout: float = declare(
        60.0, number(0, 86400, above=True), "Seconds of silence after which a worker is lost.", shapes_model=False
    )
    max_retries: int = declare(3, whole(0, 100), "Times that a fit goes on after losing a worker.", shapes_model=False)
    encrypt: bool | None = declare(
        None, rules.FLAG, "Use TLS between workers; it is always on when the cluster encrypts.", shapes_model=False
    )
