"""Written by tools/generate_params.py: edit the declarations and run it again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from emberboost.params import TreeParams
from emberboost.spark.params import DeclaredParam, DeclaredParams

P = TypeVar("P", bound=DeclaredParams)


class TreeGetters(DeclaredParams):
    maxIter = DeclaredParam[int](TreeParams, "max_iter")
    maxDepth = DeclaredParam[int](TreeParams, "max_depth")
    maxLeaves = DeclaredParam[int](TreeParams, "max_leaves")
    maxBins = DeclaredParam[int](TreeParams, "max_bins")
    regLambda = DeclaredParam[float](TreeParams, "reg_lambda")
    regAlpha = DeclaredParam[float](TreeParams, "reg_alpha")
    minChildWeight = DeclaredParam[float](TreeParams, "min_child_weight")
    minSplitGain = DeclaredParam[float](TreeParams, "min_split_gain")
    minInstancesPerNode = DeclaredParam[int](TreeParams, "min_samples_leaf")
    maxDeltaStep = DeclaredParam[float](TreeParams, "max_delta_step")
    subsamplingRate = DeclaredParam[float](TreeParams, "subsample")
    samplingMethod = DeclaredParam[str](TreeParams, "sampling_method")
    colsampleByTree = DeclaredParam[float](TreeParams, "colsample_by_tree")
    colsampleByLevel = DeclaredParam[float](TreeParams, "colsample_by_level")
    colsampleByNode = DeclaredParam[float](TreeParams, "colsample_by_node")
    featureWeights = DeclaredParam[Sequence[float] | Mapping[Any, float]](TreeParams, "feature_weights")
    seed = DeclaredParam[int](TreeParams, "random_state")
    objective = DeclaredParam[str | Callable[..., Any]](TreeParams, "objective")
    evalMetric = DeclaredParam[str | Callable[..., Any] | Sequence[str | Callable[..., Any]]](TreeParams, "eval_metric")
    monotoneConstraints = DeclaredParam[Sequence[int] | Mapping[Any, int]](TreeParams, "monotone_constraints")
    interactionConstraints = DeclaredParam[Sequence[Sequence[int | str]]](TreeParams, "interaction_constraints")
    categoricalFeatures = DeclaredParam[Sequence[int | str]](TreeParams, "categorical_features")
    missing = DeclaredParam[float](TreeParams, "missing")
    callbacks = DeclaredParam[Sequence[Callable[..., Any]]](TreeParams, "callbacks")
    device = DeclaredParam[str](TreeParams, "device")
    numThreads = DeclaredParam[int](TreeParams, "n_jobs")
    checkpointDir = DeclaredParam[str](TreeParams, "checkpoint_dir")
    memoryBudget = DeclaredParam[int | str](TreeParams, "memory_budget")

    def getMaxIter(self) -> int:
        return self._get("maxIter")

    def getMaxDepth(self) -> int | None:
        return self._get("maxDepth")

    def getMaxLeaves(self) -> int | None:
        return self._get("maxLeaves")

    def getMaxBins(self) -> int:
        return self._get("maxBins")

    def getRegLambda(self) -> float | None:
        return self._get("regLambda")

    def getRegAlpha(self) -> float | None:
        return self._get("regAlpha")

    def getMinChildWeight(self) -> float | None:
        return self._get("minChildWeight")

    def getMinSplitGain(self) -> float | None:
        return self._get("minSplitGain")

    def getMinInstancesPerNode(self) -> int:
        return self._get("minInstancesPerNode")

    def getMaxDeltaStep(self) -> float | None:
        return self._get("maxDeltaStep")

    def getSubsamplingRate(self) -> float:
        return self._get("subsamplingRate")

    def getSamplingMethod(self) -> str:
        return self._get("samplingMethod")

    def getColsampleByTree(self) -> float:
        return self._get("colsampleByTree")

    def getColsampleByLevel(self) -> float:
        return self._get("colsampleByLevel")

    def getColsampleByNode(self) -> float:
        return self._get("colsampleByNode")

    def getFeatureWeights(self) -> Sequence[float] | Mapping[Any, float] | None:
        return self._get("featureWeights")

    def getSeed(self) -> int:
        return self._get("seed")

    def getObjective(self) -> str | Callable[..., Any] | None:
        return self._get("objective")

    def getEvalMetric(self) -> str | Callable[..., Any] | Sequence[str | Callable[..., Any]] | None:
        return self._get("evalMetric")

    def getMonotoneConstraints(self) -> Sequence[int] | Mapping[Any, int] | None:
        return self._get("monotoneConstraints")

    def getInteractionConstraints(self) -> Sequence[Sequence[int | str]] | None:
        return self._get("interactionConstraints")

    def getCategoricalFeatures(self) -> Sequence[int | str] | None:
        return self._get("categoricalFeatures")

    def getMissing(self) -> float:
        return self._get("missing")

    def getCallbacks(self) -> Sequence[Callable[..., Any]] | None:
        return self._get("callbacks")

    def getDevice(self) -> str:
        return self._get("device")

    def getNumThreads(self) -> int | None:
        return self._get("numThreads")

    def getCheckpointDir(self) -> str | None:
        return self._get("checkpointDir")

    def getMemoryBudget(self) -> int | str | None:
        return self._get("memoryBudget")


class TreeSetters(TreeGetters):
    def setMaxIter(self: P, value: int) -> P:
        """Rounds to train; each adds one tree per output."""
        return self._set(maxIter=value)

    def setMaxDepth(self: P, value: int | None) -> P:
        """Greatest depth of a tree: 6 if unset, or no limit once the leaves are limited."""
        return self._set(maxDepth=value)

    def setMaxLeaves(self: P, value: int | None) -> P:
        """Most leaves in a tree; setting it grows best-first."""
        return self._set(maxLeaves=value)

    def setMaxBins(self: P, value: int) -> P:
        """Most bins of a numeric feature, plus one for missing values."""
        return self._set(maxBins=value)

    def setRegLambda(self: P, value: float | None) -> P:
        """L2 penalty on leaf values; unset, up to 8 average rows' worth."""
        return self._set(regLambda=value)

    def setRegAlpha(self: P, value: float | None) -> P:
        """L1 penalty on leaf values; unset, there is none."""
        return self._set(regAlpha=value)

    def setMinChildWeight(self: P, value: float | None) -> P:
        """Least sum of hessians in a leaf; unset, one average row's."""
        return self._set(minChildWeight=value)

    def setMinSplitGain(self: P, value: float | None) -> P:
        """Gain that a split must exceed; unset, any gain will do."""
        return self._set(minSplitGain=value)

    def setMinInstancesPerNode(self: P, value: int) -> P:
        """Fewest rows in a leaf."""
        return self._set(minInstancesPerNode=value)

    def setMaxDeltaStep(self: P, value: float | None) -> P:
        """Cap on a leaf's step, before the learning rate."""
        return self._set(maxDeltaStep=value)

    def setSubsamplingRate(self: P, value: float) -> P:
        """Share of the rows that a round uses."""
        return self._set(subsamplingRate=value)

    def setSamplingMethod(self: P, value: str) -> P:
        """Sample rows evenly, or favour those with large gradients."""
        return self._set(samplingMethod=value)

    def setColsampleByTree(self: P, value: float) -> P:
        """Share of the features that a tree may use."""
        return self._set(colsampleByTree=value)

    def setColsampleByLevel(self: P, value: float) -> P:
        """Share of its tree's features that a level may use."""
        return self._set(colsampleByLevel=value)

    def setColsampleByNode(self: P, value: float) -> P:
        """Share of its level's features that a node may use."""
        return self._set(colsampleByNode=value)

    def setFeatureWeights(self: P, value: Sequence[float] | Mapping[Any, float] | None) -> P:
        """Relative chance of each feature in column sampling (1 if left out)."""
        return self._set(featureWeights=value)

    def setSeed(self: P, value: int) -> P:
        """Seed of row and column sampling."""
        return self._set(seed=value)

    def setObjective(self: P, value: str | Callable[..., Any] | None) -> P:
        """Loss to minimise, or a function of labels and margins giving gradients and hessians."""
        return self._set(objective=value)

    def setEvalMetric(self: P, value: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] | None) -> P:
        """Metrics to record each round; the first decides early stopping. Unset, the objective's own."""
        return self._set(evalMetric=value)

    def setMonotoneConstraints(self: P, value: Sequence[int] | Mapping[Any, int] | None) -> P:
        """1 where the output may only rise with a feature, -1 where only fall."""
        return self._set(monotoneConstraints=value)

    def setInteractionConstraints(self: P, value: Sequence[Sequence[int | str]] | None) -> P:
        """Groups of features; a path from root to leaf stays within one group. A feature in no group stands alone."""
        return self._set(interactionConstraints=value)

    def setCategoricalFeatures(self: P, value: Sequence[int | str] | None) -> P:
        """Numeric features whose whole values are categories; string columns need no mention."""
        return self._set(categoricalFeatures=value)

    def setMissing(self: P, value: float) -> P:
        """A value that is missing too, as NaN and null always are."""
        return self._set(missing=value)

    def setCallbacks(self: P, value: Sequence[Callable[..., Any]] | None) -> P:
        """Called on the driver with the record of each round; one that returns True stops the fit."""
        return self._set(callbacks=value)

    def setDevice(self: P, value: str) -> P:
        """Where to compute; all devices give the same trees."""
        return self._set(device=value)

    def setNumThreads(self: P, value: int | None) -> P:
        """Threads per worker; unset, as many as it has cores."""
        return self._set(numThreads=value)

    def setCheckpointDir(self: P, value: str | None) -> P:
        """Folder for checkpoints, from which the same fit resumes."""
        return self._set(checkpointDir=value)

    def setMemoryBudget(self: P, value: int | str | None) -> P:
        """Memory per worker for rows; what is past it goes to disk."""
        return self._set(memoryBudget=value)
