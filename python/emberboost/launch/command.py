"""The `emberboost` command."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from emberboost.errors import EmberboostError, ParameterError
from emberboost.launch.fit import PARAMETERS, TIMEOUT, train
from emberboost.launch.flags import add_flag, flag_of
from emberboost.launch.scoring import predict
from emberboost.params import refuse_unknown
from emberboost.params.settings import OBJECTIVES

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
_PATHS: dict[str, Any] = _SEVERAL | {"metavar": "PATH"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = _parser()
    parsed, unknown = parser.parse_known_args(arguments)
    options = vars(parsed)
    command = options.pop("command")
    if unknown:
        parser.exit(2, f"emberboost: error: {_explain(unknown, command is train)}\n")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("emberboost").setLevel(logging.WARNING if options.pop("quiet", False) else logging.INFO)
    # A launcher stops a worker with SIGTERM. Taken as Ctrl-C, it leaves a checkpoint of every finished round.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command(**options)
    except EmberboostError as error:
        print(f"emberboost: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("emberboost: stopped.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "emberboost", description="Gradient-boosted trees on Parquet: on one machine, under mpirun or on Kubeflow."
    )
    parser.add_argument("--version", action="version", version=f"emberboost {version('emberboost')}")
    commands = parser.add_subparsers(required=True, metavar="{train,predict}")
    for command, summary, add_flags in (
        (train, "Train a model.", _train_flags),
        (predict, "Score rows with a model.", _predict_flags),
    ):
        own = commands.add_parser(
            command.__name__,
            help=summary,
            description=summary,
            usage=f"%(prog)s --data PATH {'--label COLUMN' if command is train else '--model PATH'} --output PATH ...",
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            prog=f"emberboost {command.__name__}",
        )
        own.set_defaults(command=command)
        own.add_argument("--data", required=True, help="Parquet files or folders, as paths or URIs.", **_PATHS)
        own.add_argument("--quiet", action="store_true", help="Print only warnings and errors.")
        add_flags(own)
    return parser


def _train_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", required=True, metavar="PATH", help="The model file to write.")
    add("--model", metavar="PATH", help="A model to add --max-iter rounds to.")
    add("--task", choices=OBJECTIVES, help="Unset, from the objective or the labels.")
    add("--forest", action="store_true", help="Train a random forest.")
    add("--validation-data", help="Parquet files or folders of validation rows.", **_PATHS)
    add = parser.add_argument_group("columns").add_argument
    add("--label", help="What to predict; several give several outputs.", **_SEVERAL)
    add("--features", help="Unset, every column that has no other part.", **_SEVERAL)
    add("--ignore", help="Columns that are not features.", **_SEVERAL)
    add("--weight", metavar="COLUMN", help="Each row's weight.")
    add("--group", metavar="COLUMN", help="Each row's query, for ranking.")
    add("--validation", metavar="COLUMN", help="True for the rows that are only measured.")
    add("--base-margin", help="Added to each row's margin.", **_SEVERAL)
    add("--lower-bound", metavar="COLUMN", help="The least survival time, for the aft objective.")
    add("--upper-bound", metavar="COLUMN", help="The greatest survival time; infinite if censored.")
    group = parser.add_argument_group("parameters", "Write a list as a,b and a dict as a=1,b=2, or either as JSON.")
    for name, parameter in PARAMETERS.items():
        if name != "callbacks":
            add_flag(group, replace(parameter, default=TIMEOUT) if name == "timeout" else parameter)


def _predict_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="PATH", help="A model file, or the folder of one that Spark saved.")
    add("--output", required=True, metavar="PATH", help="A folder, or on one machine a file that ends in .parquet.")
    outputs = "margin", "leaf", "contributions", "interactions"
    add("--add", nargs="+", action="extend", choices=outputs, help="Further columns to write.")
    add("--keep", help="The input columns to carry over; unset, all.", nargs="*", metavar="COLUMN")
    add("--features", help="The features in order, for a model that was trained without names.", **_SEVERAL)
    add("--base-margin", help="Added to each row's margin.", **_SEVERAL)
    add("--iteration-range", nargs=2, type=int, metavar=("START", "STOP"), help="Use only these rounds.")
    for name in ("device", "n_jobs", "n_workers"):
        add_flag(parser, PARAMETERS[name])


def _explain(unknown: Sequence[str], has_parameters: bool) -> str:
    """Gives our flag for a typo, or for another library's name."""
    flag = unknown[0].partition("=")[0]
    name = flag.lstrip("-").replace("-", "_")
    try:
        refuse_unknown([name], PARAMETERS)
    except ParameterError as error:
        name = str(error).rpartition(": use ")[2].rstrip(".")
    is_ours = has_parameters and flag.startswith("-") and name in PARAMETERS and flag_of(name) != flag
    return f"Unknown argument {flag}: {f'use {flag_of(name)}' if is_ours else 'see --help'}."
