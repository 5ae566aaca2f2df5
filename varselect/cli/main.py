"""The `varselect` command: its arguments, messages and exit codes."""

import argparse
import atexit
import dataclasses
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn, get_args

from varselect import __version__
from varselect.cli import commands
from varselect.cli.process import TextOnly, stopping_as_ctrl_c
from varselect.data.options import LabelOptions
from varselect.errors import InputError, full_disk, printable
from varselect.neurosat.limits import DEFAULT_ITERATIONS

log = logging.getLogger("varselect")

FILE_HELP = "DIMACS, plain or compressed; - is standard input"
REPORT_HELP = "for report.json, report.md and report.html"
MODEL_HELP = "a checkpoint's folder, a Hub id, a heuristic's name, or shipped"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="varselect", description="Learn which variable a SAT solver should split on."
    )
    parser.add_argument("--version", action="version", version=f"varselect {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., Any], name: str = "", group: Any = subparsers) -> Any:
        sub = group.add_parser(name or run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        return sub.add_argument

    def group(name: str, summary: str) -> Any:
        sub = subparsers.add_parser(name, help=summary)
        return sub.add_subparsers(required=True, metavar="ACTION")

    add = command(commands.quickstart)
    add("paths", nargs="*", metavar="PATH", help="your formulas, in place of generated ones")
    add("--out", default="runs/quickstart", metavar="DIR", help="default: %(default)s")
    _add_workers(add, "labelling processes")

    _add_files(command(commands.info))

    add = command(commands.label)
    add("paths", nargs="+", metavar="PATH", help="CNF files, folders, or YAML definitions")
    add("--out", required=True, metavar="DATA", help="the dataset's folder")
    _add_workers(add, "labelling processes")
    _add_scheduler(add)
    _add_label_options(add)

    _add_recipe(command(commands.train))

    add = command(commands.report)
    add("models", nargs="*", metavar="MODEL", help=f"{MODEL_HELP}; NAME=A,B,C joins seeds")
    add("--data", metavar="DATA", help="a dataset's folder, file or Hub id, for the reward gap")
    add("--dataset-columns", metavar="NAMES", help="as in prompt=cnf,completion=label")
    add("--files", nargs="+", default=[], metavar="PATH", help="formulas to cube, conquer and time")
    add("--workers", type=int, metavar="N", help="that the times are for (default: 16)")
    _add_budget(add, "for each file and selector (default: 60)")
    add("--out", required=True, metavar="DIR", help=REPORT_HELP)
    add("--split", choices=["train", "validation", "test", "all"], help="default: test")
    add("--families", nargs="+", default=[], metavar="NAME", help="report on these alone")
    add("--max-states", type=int, metavar="N", help="report on a seeded sample of this size")
    add("--overwrite", action="store_true", help="replace a report that had other settings")

    add = command(commands.predict)
    _add_files(add)
    _add_model(add)
    _add_split_on(add)
    add("--top", type=int, default=5, metavar="N", help="variables to list (default: 5)")

    add = command(commands.cube)
    _add_cubing(add, "how many to make")
    _add_workers(add, "how many solvers will conquer the cubes")
    add("-o", "--out", default="-", metavar="OUT", help="the iCNF file (default: standard output)")
    _add_seed(add)

    add = command(commands.estimate)
    _add_cubing(add, "how many to make")
    _add_workers(add, "how many solvers will conquer the cubes")
    _add_budget(add, "(default: a small share of the full run, up to 60)")
    _add_seed(add)
    add("--json", dest="as_json", action="store_true", help="print one line of JSON")

    add = command(commands.solve)
    _add_cubing(add, "how many to start with")
    _add_workers(add, "solver processes")
    _add_scheduler(add)
    add("--timeout", type=float, metavar="S", help="give up this many seconds after the start")
    add("--proof", metavar="OUT", help="write a DRAT proof, if the formula is unsatisfiable")
    add("--journal", metavar="FILE", help="record progress here (default: in the user's cache)")
    add("--no-whole", dest="whole", action="store_false", help="give every worker to the cubes")

    actions = group("neurosat", "Solve with NeuroSAT, or report on it.")
    add = command(commands.neurosat_solve, "solve", actions)
    _add_files(add)
    _add_network(add)
    add = command(commands.neurosat_report, "report", actions)
    add("--out", required=True, metavar="DIR", help=REPORT_HELP)
    _add_network(add)
    add("--core-model", metavar="MODEL", help="a NeuroUNSAT (default: the shipped one)")
    add("--pairs", type=int, default=1000, metavar="N", help="of the main table (default: 1000)")
    add("--size", type=int, default=40, metavar="N", help="its variables (default: 40)")
    _add_seed(add)

    actions = group("trace", "Solve with the CDCL-trace model, or report on it.")
    add = command(commands.trace_solve, "solve", actions)
    _add_files(add)
    add("--model", help="a CDCL-trace checkpoint's folder or Hub id (default: the shipped one)")
    add("--show-trace", action="store_true", help="print each step to standard error as it ends")
    add = command(commands.trace_report, "report", actions)
    add("models", nargs="*", metavar="MODEL", help="folders or Hub ids (default: shipped-trace)")
    add("--out", required=True, metavar="DIR", help=REPORT_HELP)
    add("--generations", type=int, default=512, metavar="N", help="in each cell (default: 512)")
    add("--formulas", type=int, default=20, metavar="N", help="to solve of each size (default: 20)")
    _add_seed(add)

    add = command(commands.push)
    add("folder", metavar="CHECKPOINT", help="a checkpoint's or a dataset's folder")
    add("repo_id", metavar="REPO_ID", help="such as user/name")
    add("--public", action="store_true", help="let anyone see it (default: private)")

    add = command(commands.merge)
    add("adapter", metavar="ADAPTER", help="a LoRA run's adapter/ or checkpoint-N/ folder")
    add("--base", required=True, metavar="MODEL", help="the model that the run started from")
    add("--out", required=True, metavar="DIR")

    add = command(commands.import_model_pt, "import")
    add("path", metavar="MODEL_PT")
    add("--base", default="Qwen/Qwen3-4B", help="its shape and tokenizer (default: %(default)s)")
    add("--out", required=True, metavar="DIR")

    add = command(commands.export)
    add("checkpoint", metavar="CHECKPOINT")
    add("-o", "--out", required=True, metavar="FILE", help="ONNX if named .onnx, else a model.pt")

    add = command(commands.export_data, "export-data")
    add("data", metavar="DATA", help="a labelled dataset's folder or Hub id")
    add("--out", required=True, metavar="DIR", help="a new folder, for a file of each split")
    add("--pairs", action="store_true", help="a row for each pair, in place of each state")
    add("--margin", type=float, metavar="N", help="between a pair's scores (default: 0.3)")
    add("--format", dest="file_format", default="parquet", help="parquet (the default) or jsonl")

    actions = group("recipes", "List, copy or check recipes and configs.")
    command(commands.list_recipes, "list", actions)
    add = command(commands.copy_recipe, "copy", actions)
    add("name", metavar="NAME", help="as `varselect recipes list` gives it")
    add("out", metavar="FILE")
    _add_recipe(command(commands.check_recipe, "check", actions))
    return parser


def _add_recipe(add: Callable[..., Any]) -> None:
    add("recipe", metavar="RECIPE")
    add("flags", nargs=argparse.REMAINDER, metavar="--key value", help="replaces a recipe's key")


def _add_workers(add: Callable[..., Any], meaning: str) -> None:
    add("--workers", type=int, metavar="N", help=f"{meaning} (default: all cores)")


def _add_scheduler(add: Callable[..., Any]) -> None:
    add("--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler")


def _add_cubing(add: Callable[..., Any], count_meaning: str) -> None:
    add("file", metavar="FILE", help=FILE_HELP)
    _add_ignore_header(add)
    _add_model(add)
    _add_split_on(add)
    add("--cubes", type=int, metavar="N", help=f"{count_meaning} (default: by formula and workers)")


def _add_split_on(add: Callable[..., Any]) -> None:
    add("--split-on", metavar="VARIABLES", help="split on these alone, as in 1-200,305")


def _add_seed(add: Callable[..., Any]) -> None:
    add("--seed", type=int, default=0, metavar="N", help="of every random choice (default: 0)")


def _add_budget(add: Callable[..., Any], scope: str) -> None:
    add("--budget", dest="budget_s", type=float, metavar="S", help=f"seconds of sampling {scope}")


def _add_model(add: Callable[..., Any]) -> None:
    add("--model", help=f"{MODEL_HELP} (the default)")


def _add_network(add: Callable[..., Any]) -> None:
    add("--model", help="a NeuroSAT checkpoint's folder or Hub id (default: the shipped one)")
    most = "the most to run (default: %(default)s)"
    add("--iterations", type=int, default=DEFAULT_ITERATIONS, metavar="T", help=most)


def _add_files(add: Callable[..., Any]) -> None:
    add("files", nargs="+", metavar="FILE", help=FILE_HELP)
    add("--json", dest="as_json", action="store_true", help="print one JSON line per file")
    _add_ignore_header(add)


def _add_ignore_header(add: Callable[..., Any]) -> None:
    add("--ignore-header", action="store_true", help="read a file whose clause count disagrees")


def _add_label_options(add: Callable[..., Any]) -> None:
    for option in dataclasses.fields(LabelOptions):
        default, description = option.default, option.metadata["help"]
        how: dict[str, Any]
        if isinstance(default, bool):
            how = {"action": argparse.BooleanOptionalAction}
        elif isinstance(default, tuple):
            how = {"nargs": "+", "metavar": "NAME"}
        else:
            kind, *_ = get_args(option.type) or [option.type]
            how = {"type": kind, "metavar": "TEXT" if kind is str else "N"}
            description += "" if default is None else f" (default: {default})"
        # Unset flags stay out of the result, so that a definition's values hold.
        add(
            f"--{option.name.replace('_', '-')}", help=description, default=argparse.SUPPRESS, **how
        )


def _skip_last_collection() -> None:
    """It takes a tenth of a quick command. But triton would report what it leaves as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` this process is the command, whose clock began when the process did."""
    started = time.monotonic() - (time.process_time() if argv is None else 0)
    arguments = vars(build_parser().parse_args(argv))
    run = arguments.pop("run")
    if run is commands.solve:
        arguments["started"] = started
    handler = logging.StreamHandler()
    handler.setFormatter(TextOnly())
    log.addHandler(handler)
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        with stopping_as_ctrl_c():
            atexit.register(_skip_last_collection)
            code = _exit_code(partial(run, **arguments))
    finally:
        log.removeHandler(handler)
    if argv is None and run is commands.solve and code in (0, 10, 20):
        os._exit(code)  # Python would wait for the split in progress, which may take seconds.
    return code


def _exit_code(run: Callable[[], int | None]) -> int:
    try:
        code = run() or 0
        sys.stdout.flush()
        return code
    except InputError as error:
        log.error("%s", error)
    except BrokenPipeError:
        # The reader has left, as `head` does; Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except MemoryError:
        log.error("varselect: out of memory.")
    except Exception as error:
        if full_disk(error):
            log.error("varselect: the disk is full. Make room, and the same command goes on.")
        elif isinstance(error, OSError):
            log.error("%s: %s.", printable(error.filename or "varselect"), error.strerror or error)
        else:
            raise
    except KeyboardInterrupt:
        log.error("Interrupted. The same command resumes labelling, training or a long solve.")
        return 128 + signal.SIGINT
    return 1
