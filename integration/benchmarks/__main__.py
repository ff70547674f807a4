"""Benchmarks beside the peers: `python -m integration.benchmarks [SUITE ...]`. Run them on a quiet Linux machine."""

import argparse
from importlib import import_module

from integration.benchmarks import fitting, workloads
from integration.benchmarks.learners import LEARNERS


def suite(module, function="run"):
    return lambda options: getattr(import_module(f"integration.benchmarks.{module}"), function)(options)


SUITES = {
    "large": lambda options: fitting.run(workloads.LARGE, options),
    "features": lambda options: fitting.run(workloads.FEATURES, options),
    "real": lambda options: fitting.run(workloads.REAL, options),
    "cold": suite("cold_start"),
    "scoring": suite("scoring"),
    "accuracy": suite("accuracy"),
    "spark": suite("on_spark"),
    "sizes": suite("on_spark", "run_sizes"),
    "sweep": suite("sweep.table"),
    "dask": suite("on_dask"),
    "capped": suite("capped"),
    "traffic": suite("sparse_traffic"),
    "gpu": suite("on_gpu"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all but gpu if none")
    parser.add_argument("--only", nargs="+", default=[], metavar="ROW", help="only the rows with these names")
    parser.add_argument("--interfaces", nargs="+", default=[], help="only these columns of the sweep")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rounds", type=int, help="for a quick look at the one-machine fits; 100 if unset")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    options = parser.parse_args()
    for run in [SUITES[name] for name in options.suites or [name for name in SUITES if name != "gpu"]]:
        run(options)
