"""`fit` on one machine, binning included, beside XGBoost and LightGBM (with and without quantised gradients)."""

import time
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

from integration.benchmarks import measuring
from integration.benchmarks.learners import LEARNERS, held_out_loss
from integration.benchmarks.measuring import OURS

_EQUAL_LOSS = 1.005  # LightGBM's quantised mode counts if its loss is within this of the plain mode's.


def measure(learner, training, held, setup, validates):
    # A small fit first loads libraries and kernels; the cold start has a benchmark of its own.
    small = training.take(slice(max(40_000, training.X.shape[0] // 50)))
    learner(small, replace(setup, rounds=2), small if validates else None)
    ticks, before, start = [], measuring.reset_peak_memory(), time.perf_counter()
    _, predict = learner(training, setup, held if validates else None, lambda: ticks.append(time.perf_counter()))
    return {
        "seconds": time.perf_counter() - start,
        "round": (ticks[-1] - ticks[0]) / (len(ticks) - 1),
        "memory": measuring.memory("VmHWM") - before,
        "loss": held_out_loss(setup.objective, held, predict(held.X)),
    }


def run(workloads, options):
    titles = "Workload", "Threads", "Fit, s", "Fastest peer, s", "Ratio", "Round, ms", "Ratio", "Loss", "Peak MiB"
    measuring.header(*titles)
    ratios = []
    for name, workload in measuring.chosen(workloads, options).items():
        training, held = workload.rows()
        learners = [own for own in options.learners if workload.setup.objective != "aft" or "lightgbm" not in own]
        for threads in options.threads:
            setup = replace(workload.setup, threads=threads, rounds=options.rounds or workload.setup.rounds)
            given = training, held, setup, workload.validates
            contenders = {
                own: partial(measuring.in_own_process, partial(measure, LEARNERS[own], *given)) for own in learners
            }
            results = measuring.in_turn(contenders, options.repeats)
            ours = results.pop(OURS)
            plain, quantised = results.get("lightgbm"), results.get("lightgbm_quantised")
            if plain and quantised and quantised["loss"] > _EQUAL_LOSS * plain["loss"]:
                del results["lightgbm_quantised"]
            results = results or {OURS: ours}
            fastest = min(results, key=lambda own: results[own]["seconds"])
            peer, best_round = results[fastest], min(own["round"] for own in results.values())
            ratios.append((peer["seconds"] / ours["seconds"], best_round / ours["round"]))
            measuring.row(
                *(name, threads, f"{ours['seconds']:.3g}", f"{peer['seconds']:.3g} ({fastest})"),
                *(f"{ratios[-1][0]:.1f}x", f"{ours['round'] * 1000:.3g}", f"{ratios[-1][1]:.1f}x"),
                *(f"{ours['loss'] / peer['loss'] - 1:+.1%}", f"{ours['memory']:.0f} / {peer['memory']:.0f}"),
            )
    if ratios:
        fit, rounds = (f"{geometric_mean(column):.1f}x" for column in zip(*ratios, strict=True))
        measuring.row("Geometric mean", "", "", "", fit, "", rounds, "", "")
