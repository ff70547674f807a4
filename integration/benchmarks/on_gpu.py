"""`device="cuda"` beside XGBoost's: `fit` from NumPy and from CuPy arrays, `predict`, and the histogram kernel."""

import time
from functools import partial
from itertools import product
from statistics import median

import cupy
import xgboost as xgb

from emberboost.backends.cuda.histograms import Histograms
from emberboost.jit import usable_cores
from integration.benchmarks import learners, measuring
from integration.benchmarks.learners import Setup, held_out_loss
from integration.benchmarks.measuring import OURS
from integration.benchmarks.real_data import Rows
from integration.benchmarks.workloads import Workload, dense

SHAPES = {
    "10M x 28": Workload(dense, 10_000_000),
    "1M x 500": Workload(partial(dense, n_features=500)),
    "1M x 50, 10 classes": Workload(partial(dense, n_features=50), setup=Setup("multiclass")),
}
LEARNERS = {OURS: learners.emberboost, "xgboost": learners.xgboost}


def finished(function, *arguments, **named):
    """The seconds until the card has done the work, and the result."""
    start = time.perf_counter()
    result = function(*arguments, **named)
    cupy.cuda.runtime.deviceSynchronize()
    return time.perf_counter() - start, result


def run(options):
    scoring, kernels = [], []
    measuring.header("Rows", "Depth", "Rounds", "Arrays", "Fit, s", "XGBoost, s", "Ratio", "Loss")
    for name, workload in measuring.chosen(SHAPES, options).items():
        (training, held), objective = workload.rows(), workload.setup.objective
        forms = {"NumPy": training, "CuPy": Rows(cupy.asarray(training.X), cupy.asarray(training.y))}
        for learner, rows in product(LEARNERS.values(), forms.values()):
            learner(rows, Setup(objective, 2, threads=usable_cores(), device="cuda"))  # Compiles, and loads libraries.
        for depth, rounds in product((6, 10), [options.rounds] if options.rounds else (100, 500)):
            setup = Setup(objective, rounds, depth, threads=usable_cores(), device="cuda")
            for form, rows in forms.items():
                times, models = race({own: partial(fit, rows, setup) for own, fit in LEARNERS.items()}, options.repeats)
                ours, theirs = (
                    held_out_loss(objective, held, predict(cupy.asarray(held.X)).get())
                    for _, predict in models.values()
                )
                measuring.row(name, depth, rounds, form, *compared(times), f"{ours / theirs - 1:+.1%}")
            predicts = {own: partial(predict, forms["CuPy"].X) for own, (_, predict) in models.items()}
            scoring.append((name, depth, rounds, "Values", *compared(race(predicts, 5)[0], 1000)))
            if depth == 6 and rounds <= 100:
                scoring.append((name, depth, rounds, "SHAP, 100k rows", *explained(models, forms["CuPy"].X[:100_000])))
        kernels.append((name, *root_histograms(forms["CuPy"], objective)))
    measuring.header("Rows", "Depth", "Rounds", "Output", "Predict, ms", "XGBoost, ms", "Ratio")
    for cells in scoring:
        measuring.row(*cells)
    measuring.header("Rows", "Roots' histograms, ms", "Bandwidth floor, ms", "Ratio")
    for cells in kernels:
        measuring.row(*cells)


def race(functions, n_repeats):
    """Each contender's median seconds, and its last result."""
    runs = [{own: finished(function) for own, function in functions.items()} for _ in range(n_repeats)]
    return [median(run[own][0] for run in runs) for own in functions], {own: runs[-1][own][1] for own in functions}


def compared(times, unit=1):
    return f"{times[0] * unit:.3g}", f"{times[1] * unit:.3g}", f"{times[1] / times[0]:.1f}x"


def explained(models, X):
    ours = partial(models[OURS][0].predict, X, "contributions")
    theirs = partial(models["xgboost"][0].predict, xgb.DMatrix(X), pred_contribs=True)
    return compared(race({OURS: ours, "xgboost": theirs}, 3)[0], 1000)


def root_histograms(rows, objective):
    """The floor is a row's bins, slopes and index, read once a tree at the rate of a large copy on the card."""
    build, timed = Histograms.build, []

    def timed_build(self, jobs, *others):
        cupy.cuda.runtime.deviceSynchronize()
        timed.append((finished(build, self, jobs, *others)[0], len(jobs)))

    Histograms.build = timed_build
    try:
        learners.emberboost(rows, Setup(objective, 20, 1, device="cuda"))
    finally:
        Histograms.build = build
    source, target = cupy.random.random((2, 2**28))
    copy = partial(target.data.copy_from_device, source.data, source.nbytes)
    rate = 2 * source.nbytes / median(finished(copy)[0] for _ in range(9))
    taken, floor = median(own for own, _ in timed), timed[0][1] * len(rows.X) * (rows.X.shape[1] + 12) / rate
    return f"{taken * 1000:.3g}", f"{floor * 1000:.3g}", f"{taken / floor:.1f}x"
