"""Measure CDCL-trace models as their paper does, and end to end."""

import logging
import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from varselect.cdcl_trace.environment import AutoregressiveCDCLEnvironment
from varselect.cdcl_trace.formulas import IN_DISTRIBUTION, OUT_OF_DISTRIBUTION
from varselect.cdcl_trace.language import PROCEDURES
from varselect.cdcl_trace.metrics import end_to_end, imitation, reference_calls
from varselect.errors import check_at_least, printable
from varselect.report.render import Page, write_report
from varselect.report.tables import Content, Table
from varselect.runtime.catalogue import SHIPPED_TRACE
from varselect.runtime.files import PathLike
from varselect.runtime.runs import claim_folder

log = logging.getLogger(__name__)

DISTRIBUTIONS = {"in_distribution": IN_DISTRIBUTION, "out_of_distribution": OUT_OF_DISTRIBUTION}
DEFINITIONS = (
    "Formulas are fresh random 3-SAT at 4.26 clauses per variable: 5 to 15 variables in "
    "distribution, and 16 to 25 out of it (OOD). A generation is one whole call, running freely; "
    "the solver runs the procedures that it calls. Token accuracy is the matching positions, reads "
    "included, over the longer length. The paper is Hyner et al., Large Language Models in SAT "
    "Reasoning."
)
OUR_FORMAT = (
    "The paper's format is harder, so its row is no like-for-like comparison. Ours has short steps "
    "that read what they need, variable names from the whole range in training, and no numbers; a "
    "model may see one step at a time."
)
_PAPER = {
    "token_accuracy": [".9999 / .9711", ".9982 / .8672", ".9962 / .7315"],
    "exact_match": [".9961 / .8770", ".9688 / .6504", ".9434 / .4707"],
}


def make_trace_report(
    out: PathLike,
    models: Sequence[PathLike] = (),
    *,
    generations: int = 512,
    formulas: int = 20,
    seed: int = 0,
) -> dict[str, Any]:
    """Write report.json, report.md and report.html to `out`, and return the JSON's content.

    Each model is measured on the procedures that it was trained on, with `generations` calls to a
    cell. One that has all three also solves `formulas` formulas of each size.
    """
    check_at_least(1, generations=generations)
    check_at_least(0, formulas=formulas)
    names = [os.fspath(model) for model in models or [SHIPPED_TRACE]]
    loaded = {name: AutoregressiveCDCLEnvironment(name) for name in names}
    settings = {"generations": generations, "formulas": formulas, "seed": seed}
    calls = cache(lambda name, sizes: reference_calls(PROCEDURES[name], sizes, generations, seed))
    with claim_folder(Path(out), settings | {"models": names}):
        content: dict[str, Any] = settings | {"models": {}, "end_to_end": {}}
        for name, environment in loaded.items():
            log.info("Measuring %s.", name)
            content["models"][name] = {
                procedure: {
                    part: imitation(environment, calls(procedure, sizes))
                    for part, sizes in DISTRIBUTIONS.items()
                }
                for procedure in environment.procedures
            }
            if formulas and set(environment.procedures) == set(PROCEDURES):
                sizes = [*IN_DISTRIBUTION, *OUT_OF_DISTRIBUTION]
                content["end_to_end"][name] = end_to_end(environment, sizes, formulas, seed)
        plots = {"Solved end to end": partial(_draw_solved, runs=content["end_to_end"])}
        page = Page(DEFINITIONS, tables(content), plots if content["end_to_end"] else {})
        write_report(Path(out), content, page)
    return content


def tables(content: Content) -> list[Table]:
    def by_procedure(title: str, note: str, key: str, form: str) -> Table:
        rows = [
            [name, *(_cell(cells.get(procedure, {}), key, form) for procedure in PROCEDURES)]
            for name, cells in content["models"].items()
        ]
        rows += [["the paper's mixed model", *_PAPER[key]]] if key in _PAPER else []
        header = ["model", *(procedure.replace("_", " ") for procedure in PROCEDURES)]
        return Table(f"{title}, in distribution / OOD", note, header, rows)

    counted = f"Of {content['generations']} generations in each cell."
    return [
        by_procedure("Token accuracy", f"{counted} {OUR_FORMAT}", "token_accuracy", ".4f"),
        by_procedure("Exact match", f"{counted} {OUR_FORMAT}", "exact_match", ".4f"),
        by_procedure("Mean tokens of a reference trace", "", "mean_tokens", ",.0f"),
        by_procedure(
            "Traces that exceed the context", "They count as failures.", "over_context", "d"
        ),
        *(_solved(name, run) for name, run in content["end_to_end"].items()),
    ]


def _cell(parts: Content, key: str, form: str) -> str:
    return " / ".join(format(part[key], form) for part in parts.values())


def _solved(name: str, run: Content) -> Table:
    def row(label: str, sizes: Sequence[int]) -> list[str]:
        def total(key: str) -> int:
            return sum(run["by_size"][str(size)][key] for size in sizes)

        shares = [f"{total(f'solved_{status}')} of {total(status)}" for status in ("SAT", "UNSAT")]
        tokens = total("tokens") / (total("SAT") + total("UNSAT"))
        return [label, *shares, str(total("wrong")), f"{tokens:,.0f}"]

    rows = [row(f"{sizes[0]} to {sizes[-1]}", sizes) for sizes in DISTRIBUTIONS.values()]
    rows += [row(size, [size]) for size in run["by_size"]]
    unknown = "".join(f" {count} unknown: {why}." for why, count in run["unknown"].items())
    header = ["variables", "satisfiable", "unsatisfiable", "wrong", "mean tokens"]
    return Table("Solved end to end", f"{name}, against CaDiCaL.{unknown}", header, rows)


def _draw_solved(figure: Figure, runs: Content) -> None:
    axes = figure.subplots()
    for name, run in runs.items():
        rows = run["by_size"].values()
        shares = [(r["solved_SAT"] + r["solved_UNSAT"]) / (r["SAT"] + r["UNSAT"]) for r in rows]
        axes.plot([*map(int, run["by_size"])], shares, marker=".", label=printable(name))
    axes.axvline(IN_DISTRIBUTION[-1] + 0.5, color="grey", linestyle=":")
    axes.set(xlabel="variables", ylabel="share solved", ylim=(0, 1.02))
    axes.legend(frameon=False)
