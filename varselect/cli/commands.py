"""Each command takes its arguments as keywords, calls the Python interface and prints the result.

Docstrings are the help. Imports inside functions are too heavy for `--help`.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import varselect
from varselect.cli.process import OutOfTime, until
from varselect.cli.results import (
    VERDICTS,
    Result,
    answer_lines,
    estimate_lines,
    for_each_file,
    solve_files,
)
from varselect.errors import InputError
from varselect.neurosat.limits import check_size as check_network_size
from varselect.runtime import catalogue

log = logging.getLogger(__name__)

_NETWORK_TOGETHER, _TRACES_TOGETHER = 32, 1024
_FIGURES = {"reward": "reward", "accuracy": "accuracy", "solved": "share solved"}
_FIGURES |= {"exact": "share of exact segments", "own_reward": "own reward"}
_FIGURES |= {"pair_accuracy": "pair accuracy"}


def quickstart(out: str, **options: Any) -> None:
    """Generate formulas, label them, train by SFT and DPO, and report."""
    from varselect.report.tables import overview

    _show(overview(varselect.quickstart(out, **options)), Path(out, "report"))


def info(**inputs: Any) -> int:
    """Count the variables and clauses of DIMACS files."""

    def describe(counts: Result) -> str:
        return ", ".join(f"{counts[key]} {key}" for key in ("variables", "clauses", "literals"))

    return for_each_file(lambda formulas: [*map(varselect.info, formulas)], describe, **inputs)


def label(**options: Any) -> int:
    """Turn formulas into a dataset of states, expert labels and cube scores."""
    manifest = varselect.label(**options)
    for name, split in manifest["splits"].items():
        print(f"{name}: {split['states']} states of {split['formulas']} formulas")
    if stateless := manifest["without_states"]:
        log.info("%d formulas gave no state; manifest.json lists them.", len(stateless))
    return 1 if manifest["failures"] else 0


def train(recipe: str, flags: list[str]) -> None:
    """Run a recipe, as `accelerate launch RECIPE` does."""
    summary = varselect.train(recipe, flags)
    kept = {at["step"]: at for at in summary["validation"][::-1]}.get(summary["kept_step"], {})
    figures = [f"{words} of {kept[key]:.3f}" for key, words in _FIGURES.items() if key in kept]
    figures = figures or [f"top-1 of {kept.get('top1', 0):.3f}"]
    validation = f", with a validation {' and '.join(figures)}" if kept else ""
    if os.environ.get("RANK", "0") == "0":
        print(f"Kept step {summary['kept_step']} of {summary['steps']}{validation}.")


def report(out: str, **options: Any) -> None:
    """Measure the reward gap and solving times of checkpoints, beside the heuristics."""
    from varselect.report.tables import overview

    _show(overview(varselect.make_report(out=out, **options)), out)


def predict(model: str | None, top: int, split_on: str | None, **inputs: Any) -> int:
    """Name the best variable to split each formula on."""
    # Loaded after the first file is read, so that a bad file is refused at once.
    selector = cache(lambda: varselect.load_selector(model))

    def compute(formulas: list[Any]) -> list[Result]:
        run = partial(varselect.predict, selector=selector(), top=top, split_on=split_on)
        return [run(formula)._asdict() for formula in formulas]

    def describe(result: Result) -> str:
        if result["variable"] is None and result["status"] == "UNKNOWN":
            return "nothing to split, since no variable that may be picked is free"
        if result["variable"] is None:
            return f"nothing to split, since unit propagation shows it {result['status']}"
        return f"split on {result['variable']} (best first: {' '.join(map(str, result['top']))})"

    return for_each_file(compute, describe, check=lambda read: read.splitting(split_on), **inputs)


def cube(file: str, ignore_header: bool, out: str, **options: Any) -> None:
    """Split a formula into cubes, and write them as iCNF."""
    with _releasing_reader(out):
        formula = _read_beside_output(file, ignore_header, out, is_icnf=True)
        varselect.write_icnf(formula, cubes := varselect.cube(formula, **options), out)
    log.info("Wrote %d cube%s.", len(cubes), "" if len(cubes) == 1 else "s")


def estimate(file: str, ignore_header: bool, as_json: bool, **options: Any) -> None:
    """Estimate the time to cube and conquer a formula, by solving a sample of its cubes."""
    found = varselect.estimate(_read_beside_output(file, ignore_header, None), **options)
    lines = [json.dumps({"file": file, **found._asdict()})] if as_json else estimate_lines(found)
    print(*lines, sep="\n")


def solve(
    file: str, ignore_header: bool, timeout: float | None, started: float, **options: Any
) -> int:
    """Solve a formula by cube and conquer. Exits 10 if satisfiable, 20 if not, and 0 if unknown."""
    deadline = started + timeout if timeout and timeout > 0 else None  # `solve` refuses the rest.
    status, assignment = "UNKNOWN", None
    with suppress(OutOfTime), _releasing_reader(options["proof"]):
        with until(deadline):
            formula = _read_beside_output(file, ignore_header, options["proof"])
            options["model"] = options["model"] and varselect.load_selector(options["model"])
            run = varselect.solve  # Importing it takes time too.
        left = timeout if deadline is None else max(deadline - time.monotonic(), 1e-9)
        status, assignment = run(formula, timeout_s=left, **options)
    print(*answer_lines(status, assignment), sep="\n")
    return VERDICTS[status][1]


def neurosat_solve(model: str | None, iterations: int, **inputs: Any) -> int:
    """Solve formulas with NeuroSAT. On one file it exits as `solve` does."""
    solver = cache(lambda: varselect.NeuroSatSolver(model))

    def note(result: Result) -> str:
        if result["core"] is not None:
            return f"CaDiCaL confirms a core of {len(result['core'])} clauses"
        if result["assignment"] is None:
            return f"the guess is {result['guess']}, with confidence {result['confidence']:.2f}"
        return f"checked after {result['iterations']} iterations"

    inputs |= {"check": check_network_size, "together": _NETWORK_TOGETHER}
    return solve_files(lambda formulas: solver().solve(formulas, iterations), note, **inputs)


def trace_solve(model: str | None, show_trace: bool, **inputs: Any) -> int:
    """Solve small formulas with the CDCL-trace model. On one file it exits as `solve` does."""
    from varselect.cdcl_trace.language import check_size

    def note(result: Result) -> str:
        return result["reason"] or f"checked after {result['tokens']:,} tokens"

    solver = cache(lambda: varselect.TraceSolver(model))
    show = partial(print, file=sys.stderr) if show_trace else None
    inputs |= {"check": check_size, "together": 1 if show else _TRACES_TOGETHER}
    return solve_files(lambda formulas: solver().solve(formulas, show), note, **inputs)


def trace_report(out: str, **options: Any) -> None:
    """Measure CDCL-trace models on fresh formulas, as their paper does and end to end."""
    from varselect.cdcl_trace.report import tables

    _show(tables(varselect.make_trace_report(out, **options)), out)


def neurosat_report(out: str, **options: Any) -> None:
    """Measure NeuroSAT on fresh formulas, as its paper does."""
    from varselect.neurosat.report_page import tables

    _show(tables(varselect.make_neurosat_report(out, **options)), out)


def push(**options: Any) -> None:
    """Upload a checkpoint with its model card, or a dataset, to the Hugging Face Hub."""
    print(varselect.push(**options))


def merge(**options: Any) -> None:
    """Make a whole checkpoint of a LoRA adapter and its base."""
    varselect.merge(**options)


def import_model_pt(**options: Any) -> None:
    """Turn the published selector's model.pt into a checkpoint."""
    varselect.import_model_pt(**options)


def export(checkpoint: str, out: str) -> None:
    """Write a checkpoint as the published selector's model.pt, or as ONNX."""
    is_onnx = ".onnx" in Path(out.lower()).suffixes[-2:]
    (varselect.export_onnx if is_onnx else varselect.export_model_pt)(checkpoint, out)


def export_data(**options: Any) -> None:
    """Write a labelled dataset in TRL's columns, for other trainers."""
    for split, count in varselect.export_dataset(**options).items():
        print(f"{split}: {count} rows")


def list_recipes() -> None:
    """Name the recipes, dataset definitions and accelerate configs that come with varselect."""
    for name, path in catalogue.entries().items():
        print(f"{name:34}{catalogue.purpose(path)}")


def copy_recipe(name: str, out: str) -> None:
    """Copy one of them to a new file, to edit or to launch."""
    from varselect.cnf.outputs import writing_output

    source = catalogue.find(name)
    if Path(out).exists():
        raise InputError(f"{out}: already exists. Choose another file.")
    with writing_output(out) as scratch:
        scratch.write_bytes(source.read_bytes())


def check_recipe(recipe: str, flags: list[str]) -> None:
    """List all that is wrong with a recipe, or else its expected steps and memory."""
    print(varselect.check_recipe(recipe, flags))


def _read_beside_output(
    file: str, ignore_header: bool, out: str | None, is_icnf: bool = False
) -> Any:
    # Set before NumPy loads: its idle BLAS threads would spin on the cores that cubing needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from varselect.cnf.outputs import check_output

    formula = varselect.read_dimacs(file, ignore_header=ignore_header)
    if "-" not in (file, out) and out and Path(out).exists() and Path(out).samefile(file):
        raise InputError(f"{out}: is the formula itself. Give another file to write.")
    if out:
        check_output(out, is_icnf)
    return formula


@contextmanager
def _releasing_reader(out: str | None) -> Iterator[None]:
    """A reader that waits at a named pipe must not wait on after a command that ended early."""
    try:
        yield
    except BaseException:
        if out and Path(out).is_fifo():
            with suppress(OSError):
                os.close(os.open(out, os.O_WRONLY | os.O_NONBLOCK))
        raise


def _show(tables: Sequence[Any], folder: str | Path) -> None:
    from varselect.report.render import print_tables

    print_tables(tables)
    log.info("The whole report is in %s.", Path(folder, "report.html"))
