"""Each command calls the Python interface and prints its result. Docstrings are the help."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import varselect
from varselect import catalogue
from varselect.cli.results import VERDICTS, Result, answer_lines, for_each_file, solve_files
from varselect.data.options import LabelOptions
from varselect.errors import InputError
from varselect.neurosat.limits import check_size as check_network_size

log = logging.getLogger(__name__)

_NETWORK_TOGETHER, _TRACES_TOGETHER = 32, 1024
_FIGURES = {
    "reward": "reward",
    "accuracy": "accuracy",
    "solved": "share solved",
    "exact": "share of exact pieces",
}


def quickstart(args: Namespace) -> int:
    """Generate formulas, label them, train by SFT and DPO, and report."""
    content = varselect.quickstart(args.out, args.paths, workers=args.workers)
    _show(_overview(content), Path(args.out, "report"))
    return 0


def info(args: Namespace) -> int:
    """Count the variables and clauses of DIMACS files."""

    def describe(counts: Result) -> str:
        return ", ".join(f"{counts[key]} {key}" for key in ("variables", "clauses", "literals"))

    return for_each_file(args, lambda formulas: [*map(varselect.info, formulas)], describe)


def label(args: Namespace) -> int:
    """Turn formulas into a dataset of states, expert labels and cube scores."""
    options = {k: v for k, v in vars(args).items() if k in LabelOptions.__dataclass_fields__}
    manifest = varselect.label(
        args.paths, args.out, workers=args.workers, scheduler=args.scheduler, **options
    )
    for name, split in manifest["splits"].items():
        print(f"{name}: {split['states']} states of {split['formulas']} formulas")
    if barren := manifest["without_states"]:
        log.info("%d formulas gave no state; manifest.json lists them.", len(barren))
    return 1 if manifest["failures"] else 0


def train(args: Namespace) -> int:
    """Run a recipe, as `accelerate launch RECIPE` does."""
    summary = varselect.train(args.recipe, args.flags)
    kept = [point for point in summary["validation"] if point["step"] == summary["kept_step"]]
    figures = " and ".join(
        f"{words} of {at[key]:.3f}"
        for at in kept[:1]
        for key, words in _FIGURES.items()
        if key in at
    )
    reward = f", with a validation {figures}" if kept else ""
    if os.environ.get("RANK", "0") == "0":
        print(f"Kept step {summary['kept_step']} of {summary['steps']}{reward}.")
    return 0


def report(args: Namespace) -> int:
    """Measure the reward gap of checkpoints beside the heuristics."""
    chosen = {key: getattr(args, key) for key in ("split", "families", "max_states", "overwrite")}
    _show(_overview(varselect.make_report(args.models, args.data, args.out, **chosen)), args.out)
    return 0


def predict(args: Namespace) -> int:
    """Name the best variable to split each formula on."""
    # Loaded after the first file is read, so that a bad file is refused at once.
    selector = cache(lambda: varselect.load_selector(args.model))

    def describe(result: Result) -> str:
        if result["variable"] is None:
            return f"nothing to split, since unit propagation shows it {result['status']}"
        return f"split on {result['variable']} (best first: {' '.join(map(str, result['top']))})"

    return for_each_file(
        args,
        lambda formulas: [
            varselect.predict(f, selector(), top=args.top)._asdict() for f in formulas
        ],
        describe,
    )


def cube(args: Namespace) -> int:
    """Split a formula into cubes, and write them as iCNF."""
    formula = _read_beside_output(args, args.out)
    cubes = varselect.cube(formula, args.model, cubes=args.cubes, workers=args.workers)
    varselect.write_icnf(formula, cubes, args.out)
    log.info("Wrote %d cube%s.", len(cubes), "" if len(cubes) == 1 else "s")
    return 0


def solve(args: Namespace) -> int:
    """Solve a formula by cube and conquer. Exits 10 if satisfiable, 20 if not, and 0 if unknown."""
    keys = ("workers", "proof", "journal", "scheduler", "cubes", "whole")
    answer = varselect.solve(
        _read_beside_output(args, args.proof),
        args.model,
        timeout_s=args.timeout,
        **{key: getattr(args, key) for key in keys},
    )
    print(*answer_lines(answer.status, answer.assignment), sep="\n", flush=True)
    return VERDICTS[answer.status][1]


def neurosat_solve(args: Namespace) -> int:
    """Solve formulas with NeuroSAT. On one file it exits as `solve` does."""
    solver = cache(lambda: varselect.NeuroSatSolver(args.model))

    def note(result: Result) -> str:
        if result["core"] is not None:
            return f"CaDiCaL confirms a core of {len(result['core'])} clauses"
        if result["assignment"] is None:
            return f"the guess is {result['guess']}, with confidence {result['confidence']:.2f}"
        return f"checked after {result['iterations']} iterations"

    return solve_files(
        args,
        lambda formulas: solver().solve(formulas, args.iterations),
        note,
        check=check_network_size,
        together=_NETWORK_TOGETHER,
    )


def trace_solve(args: Namespace) -> int:
    """Solve small formulas with the CDCL-trace model. On one file it exits as `solve` does."""
    from varselect.cdcl_trace.language import check_size  # Too heavy for `--help`.

    solver = cache(lambda: varselect.TraceSolver(args.model))
    show = partial(print, file=sys.stderr) if args.show_trace else None
    return solve_files(
        args,
        lambda formulas: solver().solve(formulas, show),
        lambda result: result["reason"] or f"checked after {result['tokens']:,} tokens",
        check=check_size,
        together=1 if show else _TRACES_TOGETHER,
    )


def trace_report(args: Namespace) -> int:
    """Measure CDCL-trace models on fresh formulas, as their paper does and end to end."""
    from varselect.cdcl_trace.report import tables  # Too heavy for `--help`.

    chosen = {key: getattr(args, key) for key in ("generations", "formulas", "seed")}
    _show(tables(varselect.make_trace_report(args.out, args.models, **chosen)), args.out)
    return 0


def neurosat_report(args: Namespace) -> int:
    """Measure NeuroSAT on fresh formulas, as its paper does."""
    from varselect.neurosat.report_page import tables  # Too heavy for `--help`.

    keys = ("core_model", "pairs", "size", "iterations", "seed")
    content = varselect.make_neurosat_report(
        args.out, args.model, **{key: getattr(args, key) for key in keys}
    )
    _show(tables(content), args.out)
    return 0


def push(args: Namespace) -> int:
    """Upload a checkpoint with its model card, or a dataset, to the Hugging Face Hub."""
    print(varselect.push(args.folder, args.repo_id, public=args.public))
    return 0


def merge(args: Namespace) -> int:
    """Make a whole checkpoint of a LoRA adapter and its base."""
    varselect.merge(args.adapter, args.base, args.out)
    return 0


def import_model_pt(args: Namespace) -> int:
    """Turn the published selector's model.pt into a checkpoint."""
    varselect.import_model_pt(args.file, args.out, args.base)
    return 0


def export(args: Namespace) -> int:
    """Write a checkpoint as the published selector's model.pt, or as ONNX."""
    is_onnx = Path(args.out).suffix.lower() == ".onnx"
    (varselect.export_onnx if is_onnx else varselect.export_model_pt)(args.checkpoint, args.out)
    return 0


def list_recipes(args: Namespace) -> int:
    """Name the recipes, dataset definitions and accelerate configs that come with varselect."""
    for name, path in catalogue.entries().items():
        print(f"{name:34}{catalogue.purpose(path)}")
    return 0


def copy_recipe(args: Namespace) -> int:
    """Copy one of them to a new file, to edit or to launch."""
    catalogue.copy(args.name, Path(args.out))
    return 0


def check_recipe(args: Namespace) -> int:
    """List all that is wrong with a recipe, or else its expected steps and memory."""
    print(varselect.check_recipe(args.recipe, args.flags))
    return 0


def _read_beside_output(args: Namespace, out: str | None) -> Any:
    # Set before NumPy loads: its idle BLAS threads would spin on the cores that cubing needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    formula = varselect.read_dimacs(args.file, ignore_header=args.ignore_header)
    if "-" not in (args.file, out) and out and Path(out).exists() and Path(out).samefile(args.file):
        raise InputError(f"{out}: is the formula itself. Give another file to write.")
    return formula


def _show(tables: Sequence[Any], folder: str | Path) -> None:
    from varselect.report.render import print_tables  # Too heavy for `--help`.

    print_tables(tables)
    log.info("The whole report is in %s.", Path(folder, "report.html"))


def _overview(content: Result) -> Sequence[Any]:
    from varselect.report.tables import overview  # Too heavy for `--help`.

    return overview(content)
