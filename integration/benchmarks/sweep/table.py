"""Every feature through every interface, on few rows and on many, beside the fastest peer that has it."""

import multiprocessing
import os
import sys
import tempfile
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

from integration.benchmarks import measuring
from integration.benchmarks.measuring import OURS
from integration.benchmarks.sweep.cases import BINARY, CASES, SIZES, table

INTERFACES = {
    "scikit-learn": ("local",),
    "Spark": ("spark",),
    "Connect": ("spark", True),
    "Dask": ("cluster",),
    "command": ("command",),
}
COLD, JOBS = "first fit", ["predict", "SHAP", "save and load", "export", "tuning"]
_NOISY = 0.3  # Seconds. A shorter job is timed three times.


def best_seconds(job, n_warming=0):
    """None if a peer fails: some refuse, in some interfaces, what they document."""
    try:
        times = [measuring.seconds(job) for _ in range(1 + n_warming)][n_warming:]
    except Exception as error:
        print(f"Failed: {str(error)[:300]}", file=sys.stderr)
        return None
    return min(times + [measuring.seconds(job) for _ in range(2 * (times[0] < _NOISY))])


def sweep(title, options):
    """Ratios by row and size. It is run in a process of its own, which starts with an empty kernel cache."""
    warnings.simplefilter("ignore")
    (module, *given), ratios = INTERFACES[title], {}

    def note(row, size, times):
        ours, peers = times.pop(OURS), {name: seconds for name, seconds in times.items() if seconds}
        if peers:
            peer = min(peers, key=peers.get)
            ratios[row, size] = peers[peer] / ours
            print(
                f"{title}, {row}, {size}: {ours:.3g} s, {peer} {peers[peer]:.3g} s: {ratios[row, size]:.1f}x",
                file=sys.stderr,
            )

    def contenders(case):
        return {name: own for name, own in case.contenders(way.threads).items() if name in (OURS, *way.peers)}

    def time_fits(row, case, size, timer):
        fits = {name: partial(way.fit, name, case, params, rows[size]) for name, params in contenders(case).items()}
        note(row, size, {name: timer(fit) for name, fit in fits.items()})

    with tempfile.TemporaryDirectory() as folder:
        os.environ["EMBERBOOST_CACHE_DIR"] = folder
        with import_module(f"integration.benchmarks.sweep.{module}").opened(Path(folder), *given) as way:
            rows = {size: way.load(table(n_rows)) for size, n_rows in (SIZES | {"warming": 40_000}).items()}
            time_fits(COLD, BINARY, "small", measuring.seconds)
            for row, case in measuring.chosen(CASES, options).items():
                for size in ("small", "warming"):
                    way.fit(OURS, case, contenders(case)[OURS] | {"max_iter": 2}, rows[size])
                for size in SIZES:
                    time_fits(row, case, size, best_seconds)
            wanted = measuring.chosen(dict.fromkeys(JOBS), options)
            for size in SIZES if wanted else ():
                jobs = {name: way.jobs(name, BINARY, params, rows[size]) for name, params in contenders(BINARY).items()}
                for row in wanted.keys() & jobs[OURS]:
                    note(row, size, {name: best_seconds(own[row], row != "tuning") for name, own in jobs.items()})
    return ratios


def run(options):
    titles, cells = options.interfaces or list(INTERFACES), defaultdict(dict)
    for title in titles:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for (row, size), ratio in process.submit(sweep, title, options).result().items():
                cells[row, title][size] = f"{ratio:.{1 if ratio >= 0.1 else 2}f}"
    measuring.header("Feature", *titles)
    for row in [*CASES, *JOBS, COLD]:
        if any((row, title) in cells for title in titles):
            measuring.row(row, *(" / ".join(cells.get((row, title), {}).values()) for title in titles))
